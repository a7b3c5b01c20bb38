package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/spf13/cobra"

	"dynring/client"
	"dynring/status"
)

func newNodeCommand(a *app) *cobra.Command {
	return newGroup("node", "Stop or take out nodes; starting one with --join adds it",
		newNodeCanStopCommand(a), newNodeRemoveCommand(a), newNodeCancelCommand(a))
}

func newNodeRemoveCommand(a *app) *cobra.Command {
	var yes, force, noWait bool
	cmd := &cobra.Command{
		Use:   "remove NAME",
		Short: "Show what would move, ask, and take a live or a dead node out",
		Long: `Show what would move, ask, and take a live or a dead node out.

The cluster carries on with the move if this command is interrupted; "dynctl node cancel"
calls it off. To replace a node, do not remove it: start an empty one under its name.`,
		Example: "  dynctl node remove db4",
		Args:    cobra.ExactArgs(1),
		RunE: a.run(func(ctx context.Context, c *client.Client, args []string) error {
			name := args[0]
			plan, err := c.PlanRemoval(ctx, name)
			if err != nil {
				return err
			}
			if plan.NeedsForce != "" && !force {
				return errors.New(plan.NeedsForce)
			}
			if err := printRemoval(a.stderr, name, plan); err != nil {
				return err
			}
			if err := a.confirm(ctx, "Remove "+printable(name)+"?", yes); err != nil {
				return err
			}
			// The node that we talk to may be the one that goes.
			others, err := a.connectToAll(ctx, c)
			if err != nil {
				return err
			}
			if err := c.RemoveNode(ctx, name, plan.Plan, force); err != nil {
				return err
			}
			if !noWait {
				if err := a.awaitRemoval(ctx, others, name); err != nil {
					return err
				}
			}
			return a.print(plan, func(w io.Writer) {
				if !noWait {
					fmt.Fprintln(w, "removed", printable(name))
				}
			})
		}),
	}
	cmd.Flags().BoolVar(&yes, "yes", false, "do not ask")
	cmd.Flags().BoolVar(&force, "force", false, "go on even if fewer nodes than copies are left")
	cmd.Flags().BoolVar(&noWait, "no-wait", false, "return once the move has begun")
	return cmd
}

func printRemoval(out io.Writer, name string, plan status.Removal) error {
	w := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	how := "hands its data over, and then stops"
	if plan.Down {
		how = "is down, so its data is copied from the other replicas, and its disk can never rejoin"
	}
	fmt.Fprintf(w, "%s %s. About %s will be copied.\n\nNODE\tOWNS\tWILL OWN\n", printable(name), how, byteCount(plan.Bytes))
	for _, n := range plan.Nodes {
		fmt.Fprintf(w, "%s\t%.1f%%\t%.1f%%\n", printable(n.Name), 100*n.Before, 100*n.After)
	}
	for _, warning := range plan.Warnings {
		fmt.Fprintf(w, "\nWarning: %s.\n", warning)
	}
	fmt.Fprintln(w)
	return w.Flush()
}

// connectToAll returns a client that goes on to the other members when those of c fail it.
func (a *app) connectToAll(ctx context.Context, c *client.Client) (*client.Client, error) {
	cluster, err := c.Status(ctx)
	if err != nil {
		return nil, err
	}
	var addresses []string
	for _, n := range cluster.Nodes {
		if n.Up {
			addresses = append(addresses, n.Address)
		}
	}
	return c.With(addresses), nil
}

func (a *app) awaitRemoval(ctx context.Context, c *client.Client, name string) error {
	bar := a.newProgress()
	bar.Begin("moving data", 100)
	defer bar.End()
	shown, waitsFor, since, told := 0, "", time.Now(), ""
	for tick := time.Tick(100 * time.Millisecond); ; {
		cluster, err := c.Status(ctx)
		if err != nil {
			return fmt.Errorf("cannot follow the move, which goes on: %w", err)
		}
		i := slices.IndexFunc(cluster.Nodes, func(n status.Node) bool { return n.Name == name })
		if i < 0 {
			return nil
		}
		if cluster.Nodes[i].State != "leaving" || cluster.Move == nil {
			return fmt.Errorf("the removal of %s was called off", printable(name))
		}
		percent, now := int(100*cluster.Move.Progress), strings.Join(cluster.Move.WaitsFor, "; ")
		if percent > shown || now != waitsFor {
			bar.Add(max(0, percent-shown))
			shown, waitsFor, since = max(shown, percent), now, time.Now()
		} else if time.Since(since) > 10*time.Second && now != told {
			bar.Warn("still waiting: " + printable(now))
			told = now
		}
		select {
		case <-tick:
		case <-ctx.Done():
			return fmt.Errorf("the move goes on; dynctl node cancel %s calls it off", printable(name))
		}
	}
}

func newNodeCancelCommand(a *app) *cobra.Command {
	return &cobra.Command{
		Use:     "cancel NAME",
		Short:   "Call off a node's join or removal",
		Example: "  dynctl node cancel db4",
		Args:    cobra.ExactArgs(1),
		RunE: a.run(func(ctx context.Context, c *client.Client, args []string) error {
			return c.CancelMove(ctx, args[0])
		}),
	}
}
