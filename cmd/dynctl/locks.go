package main

import (
	"context"
	"fmt"
	"io"
	"time"

	"github.com/spf13/cobra"

	"dynring/api/wire"
	"dynring/client"
)

func newLocksCommand(a *app) *cobra.Command {
	return newGroup("locks", "List and break locks", newLocksListCommand(a), newLocksBreakCommand(a))
}

func newLocksListCommand(a *app) *cobra.Command {
	return &cobra.Command{
		Use:     "list [PREFIX]",
		Short:   "List the held locks",
		Example: "  dynctl locks list jobs/",
		Args:    cobra.MaximumNArgs(1),
		RunE: a.run(func(ctx context.Context, c *client.Client, args []string) error {
			locks, err := c.Locks(ctx, optional(args))
			if err != nil {
				return err
			}
			return a.print(wire.LockPage{Locks: locks}, func(w io.Writer) {
				fmt.Fprintln(w, "NAME\tOWNER\tTOKEN\tTTL\tSINCE\tWAITERS")
				for _, l := range locks {
					fmt.Fprintf(w, "%s\t%s\t%d\t%s\t%s\t%d\n", printable(l.Name), printable(l.Owner), l.Token, l.TTL, l.Since.Format(time.RFC3339), l.Waiters)
				}
			})
		}),
	}
}

func newLocksBreakCommand(a *app) *cobra.Command {
	var yes bool
	cmd := &cobra.Command{
		Use:   "break NAME",
		Short: "Take a lock from its holder",
		Long: `Take a lock from its holder. The next waiter gets it at once, while the old holder learns of it
only when it next renews; until then only the fencing token keeps the two apart.`,
		Example: "  dynctl locks break nightly",
		Args:    cobra.ExactArgs(1),
		RunE: a.run(func(ctx context.Context, c *client.Client, args []string) error {
			l, err := c.LockHolder(ctx, args[0])
			if err != nil {
				return fmt.Errorf("%s: %w", printable(args[0]), err)
			}
			question := fmt.Sprintf("%q has held %s since %s, and may still be at work. Break it?", l.Owner, printable(l.Name), l.Since.Format(time.RFC3339))
			if err := a.confirm(ctx, question, yes); err != nil {
				return err
			}
			return c.BreakLock(ctx, l.Name, l.Token)
		}),
	}
	cmd.Flags().BoolVar(&yes, "yes", false, "do not ask")
	return cmd
}

// optional returns the one argument, or "" if there is none.
func optional(args []string) string { return append(args, "")[0] }
