package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"dynring/client"
	"dynring/status"
)

func newRepairCommand(a *app) *cobra.Command {
	var scrub bool
	cmd := &cobra.Command{
		Use:   "repair",
		Short: "Compare all replicas now, and mend what differs",
		Long: "Compare all replicas now, and mend what differs. Nodes do this by themselves every minute,\n" +
			"so there is no need to schedule it. If you interrupt the command, the repair goes on.",
		Example: "  dynctl repair\n  dynctl repair --scrub",
		Args:    cobra.ExactArgs(0),
		RunE: a.run(func(ctx context.Context, c *client.Client, _ []string) error {
			bar, task, percent := a.newProgress(), "", 0
			run, err := c.Repair(ctx, scrub, func(run status.RepairRun) {
				if run.Task != task {
					task, percent = run.Task, 0
					bar.Begin(task, 100)
				}
				gained := max(0, int(100*run.Progress)-percent)
				bar.Add(gained)
				percent += gained
			})
			if bar.End(); err != nil {
				return err
			}
			return errors.Join(a.print(run, func(w io.Writer) { printRepair(w, run) }), unfinished(run))
		}),
	}
	cmd.Flags().BoolVar(&scrub, "scrub", false, "first reread every record from the disks, to find damage")
	return cmd
}

func printRepair(w io.Writer, run status.RepairRun) {
	fmt.Fprintf(w, "repair ended after %.1fs\n\nNODE\tDAMAGED\tMENDED\tTRAFFIC\n", run.Seconds)
	for _, n := range run.Nodes {
		fmt.Fprintf(w, "%s\t%d\t%d\t%s\n", printable(n.Name), n.Damaged, n.Mended, byteCount(n.Bytes))
	}
}

func unfinished(run status.RepairRun) error {
	var lines []string
	for _, n := range run.Nodes {
		if n.Error != "" {
			lines = append(lines, printable(n.Name+": "+strings.ReplaceAll(n.Error, "\n", "; ")))
		}
	}
	if lines == nil {
		return nil
	}
	return fmt.Errorf("not all replicas could be compared; they will be once all nodes are up:\n  %s", strings.Join(lines, "\n  "))
}

// describeRepair is a node's cell in the status table.
func describeRepair(r status.Repair) string {
	text := "-"
	if !r.Verified.IsZero() {
		text = r.Verified.Local().Format(time.DateTime)
	}
	switch {
	case r.Task == status.TaskIndexing:
		text = r.Task
	case r.Task != "":
		text += fmt.Sprintf(", %s %.0f%%", r.Task, 100*r.Progress)
	}
	if r.Damaged > 0 {
		text += fmt.Sprintf(", %d damaged", r.Damaged)
	}
	return text
}
