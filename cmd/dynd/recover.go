package main

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/spf13/cobra"

	"dynring/node"
	"dynring/status"
)

func newRecoverCommand(s *settings) *cobra.Command {
	var lost []string
	var yes bool
	cmd := &cobra.Command{
		Use:   "recover --lost NAME,...",
		Short: "Carry on from this node when a majority of the voters is gone for good",
		Long: `Carry on from this node when a majority of the voters is gone for good.

Run it on one surviving node, while that is stopped, and then start the node as usual.
It becomes the only voter, and the lost nodes are removed and can never return.`,
		Example: "  dynd recover --data-dir /var/lib/dynring --lost b,c",
		Args:    noArguments,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if err := s.readSources(); err != nil {
				return misuseError{err}
			}
			if len(lost) == 0 {
				return misuseError{errors.New("--lost must name the nodes that are gone")}
			}
			if !holdsNode(s.node.DataDir) { // opening it would leave files there
				return fmt.Errorf("%s is no node's data folder, or cannot be read; run this on a surviving node, as its user and with its --data-dir", s.node.DataDir)
			}
			out := cmd.ErrOrStderr()
			confirm := func(plan status.Removal) error { return confirmRecovery(plan, lost, yes, cmd.InOrStdin(), out) }
			if err := node.Recover(s.node.DataDir, node.SystemEnv(s.logger(out)), lost, confirm); err != nil {
				return err
			}
			_, err := fmt.Fprintln(out, "Done. Start this node, and then add empty nodes with --join.")
			return err
		},
	}
	cmd.Flags().StringSliceVar(&lost, "lost", nil, "`NAME,...` of the nodes whose disks are gone")
	cmd.Flags().BoolVar(&yes, "yes", false, "do not ask")
	return cmd
}

func confirmRecovery(plan status.Removal, lost []string, yes bool, in io.Reader, out io.Writer) error {
	text := fmt.Sprintf("This makes this node the only voter, and bars for good: %s\n  - %s\n", strings.Join(lost, ", "), strings.Join(plan.Warnings, "\n  - "))
	if !yes {
		text += "Go on? [y/N] "
	}
	if _, err := io.WriteString(out, text); err != nil || yes {
		return err
	}
	answer, _ := bufio.NewReader(in).ReadString('\n') // no answer is no
	if answer = strings.ToLower(strings.TrimSpace(answer)); answer != "y" && answer != "yes" {
		return errors.New("nothing was changed; answer y, or pass --yes")
	}
	return nil
}
