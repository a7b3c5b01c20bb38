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

func newBucketCommand(a *app) *cobra.Command {
	return newGroup("bucket", "Show and change a bucket's settings, or drop it", newBucketGetCommand(a), newBucketSetCommand(a), newBucketDropCommand(a))
}

func (a *app) printSettings(s wire.BucketReply) error {
	if s.Warning != "" {
		a.warn("warning: " + s.Warning)
	}
	return a.print(s, func(w io.Writer) {
		fmt.Fprintf(w, "n\t%d\nr\t%s\nw\t%s\nttl\t%s\nsloppy\t%t\nrequire-context\t%t\n", *s.N, *s.R, *s.W, *s.TTL, *s.Sloppy, *s.RequireContext)
	})
}

func newBucketGetCommand(a *app) *cobra.Command {
	return &cobra.Command{
		Use:     "get BUCKET",
		Short:   "Show a bucket's settings",
		Example: "  dynctl bucket get sessions",
		Args:    cobra.ExactArgs(1),
		RunE: a.run(func(ctx context.Context, c *client.Client, args []string) error {
			settings, err := c.BucketSettings(ctx, args[0])
			if err != nil {
				return err
			}
			return a.printSettings(settings)
		}),
	}
}

func newBucketSetCommand(a *app) *cobra.Command {
	cmd := &cobra.Command{
		Use:     "set BUCKET",
		Short:   "Change the settings that are given, and keep the others",
		Example: "  dynctl bucket set sessions --ttl 7d\n  dynctl bucket set carts --sloppy --require-context\n  dynctl bucket set ledger --n 5",
		Args:    cobra.ExactArgs(1),
	}
	var r, w string
	var ttl time.Duration
	var change wire.BucketSettings
	flags := cmd.Flags()
	n := flags.Int("n", 0, "copies of each key; data moves in the background")
	addReadQuorumFlag(flags, &r)
	addWriteQuorumFlag(flags, &w)
	flags.Var(ttlFlag(&ttl), "ttl", `how long values live unless a put says otherwise, or "none"`)
	addSloppyFlag(flags, &change.Sloppy)
	requireContext := flags.Bool("require-context", false, "refuse writes without a context")
	cmd.RunE = a.run(func(ctx context.Context, c *client.Client, args []string) error {
		change.N, change.RequireContext = ifGiven(cmd, "n", *n), ifGiven(cmd, "require-context", *requireContext)
		change.R, change.W = ifGiven(cmd, "r", wire.Level(r)), ifGiven(cmd, "w", wire.Level(w))
		change.TTL = ifGiven(cmd, "ttl", wire.FormatTTL(ttl))
		if change == (wire.BucketSettings{}) {
			return misuse("no setting is given; see dynctl bucket set --help")
		}
		settings, err := c.ConfigureBucket(ctx, args[0], change)
		if err != nil {
			return err
		}
		return a.printSettings(settings)
	})
	return cmd
}

func ifGiven[T any](cmd *cobra.Command, flag string, value T) *T {
	if cmd.Flags().Changed(flag) {
		return &value
	}
	return nil
}

func newBucketDropCommand(a *app) *cobra.Command {
	var yes bool
	cmd := &cobra.Command{
		Use:     "drop BUCKET",
		Short:   "Delete all of a bucket's keys, and its settings",
		Example: "  dynctl bucket drop scratch --yes",
		Args:    cobra.ExactArgs(1),
		RunE: a.run(func(ctx context.Context, c *client.Client, args []string) error {
			if err := a.confirm(ctx, "Delete every key of "+printable(args[0])+", for good?", yes); err != nil {
				return err
			}
			return c.DropBucket(ctx, args[0])
		}),
	}
	cmd.Flags().BoolVar(&yes, "yes", false, "do not ask")
	return cmd
}
