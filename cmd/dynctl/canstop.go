package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/spf13/cobra"

	"dynring/client"
	"dynring/status"
	"dynring/wait"
)

func newNodeCanStopCommand(a *app) *cobra.Command {
	var patience time.Duration
	cmd := &cobra.Command{
		Use:   "can-stop NAME",
		Short: "Say whether every quorum holds without a node",
		Long: `Say whether every quorum holds without a node: those of each bucket and table, and the
majority of the voters. Nothing is reserved, so stop one node at a time.

Exit status: 0 it can stop, 1 it cannot or no node answers, 3 there is no such node.`,
		Example: "  dynctl node can-stop db2 --wait 5m && ssh db2 systemctl restart dynring",
		Args:    cobra.ExactArgs(1),
		RunE: a.run(func(ctx context.Context, c *client.Client, args []string) error {
			verdict, err := awaitCanStop(ctx, c, args[0], patience)
			if err != nil {
				return err
			}
			if err := a.print(verdict, func(w io.Writer) { printStop(w, args[0], verdict) }); err != nil || verdict.Safe {
				return err
			}
			return exitError{status: exitFailed}
		}),
	}
	cmd.Flags().DurationVar(&patience, "wait", 0, "keep asking for this long until the answer is yes")
	return cmd
}

// awaitCanStop rides out a node that is still starting, as the one restarted last may be.
func awaitCanStop(ctx context.Context, c *client.Client, name string, patience time.Duration) (status.Stop, error) {
	for deadline := time.Now().Add(patience); ; {
		verdict, err := c.CanStop(ctx, name)
		mayChange := err == nil && !verdict.Safe || errors.Is(err, client.ErrUnreachable) || errors.Is(err, client.ErrUnavailable)
		if !mayChange || !time.Now().Before(deadline) || !wait.For(ctx, 250*time.Millisecond) {
			return verdict, err
		}
	}
}

func printStop(w io.Writer, name string, verdict status.Stop) {
	if verdict.Safe {
		fmt.Fprintf(w, "yes: every quorum holds without %s\n", printable(name))
	} else {
		fmt.Fprintf(w, "no: without %s,\n", printable(name))
	}
	for _, reason := range verdict.Reasons {
		fmt.Fprintln(w, " ", printable(reason))
	}
	for _, note := range verdict.Notes {
		fmt.Fprintln(w, "note:", printable(note))
	}
}
