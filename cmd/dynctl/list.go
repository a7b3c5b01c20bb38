package main

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"dynring/api/wire"
	"dynring/client"
)

func newListCommand(a *app) *cobra.Command {
	var options client.ListOptions
	var limit uint
	cmd := &cobra.Command{
		Use:   "list [BUCKET]",
		Short: "List a bucket's keys, or the buckets",
		Long: `List a bucket's keys in ring order, or the buckets. A name that holds a control character,
is not UTF-8 or starts with a quote is printed in quotes, with escapes.`,
		Example: "  dynctl list\n  dynctl list photos --prefix 2026/ | sort",
		Args:    cobra.MaximumNArgs(1),
		RunE: a.run(func(ctx context.Context, c *client.Client, args []string) error {
			if len(args) == 1 {
				return a.listKeys(ctx, c, args[0], options, limit)
			}
			if options != (client.ListOptions{}) || limit != 0 {
				return misuse("--prefix, --limit and --r need a bucket")
			}
			return a.listBuckets(ctx, c)
		}),
	}
	cmd.Flags().StringVar(&options.Prefix, "prefix", "", "only keys that start with this `TEXT`")
	cmd.Flags().UintVar(&limit, "limit", 0, "stop after `N` keys")
	addReadQuorumFlag(cmd.Flags(), &options.R)
	return cmd
}

// listKeys prints keys as they come, the JSON too, since a bucket may not fit in memory.
func (a *app) listKeys(ctx context.Context, c *client.Client, bucket string, options client.ListOptions, limit uint) error {
	out := bufio.NewWriter(a.stdout)
	options.Limit = int(min(limit, 1000))
	count, lead := uint(0), `{"keys":[`
	for key, err := range c.Keys(ctx, bucket, options) {
		if err != nil {
			return errors.Join(err, out.Flush())
		}
		if a.json {
			entry, _ := wire.Marshal(wire.NewKey(key)) // a key always encodes
			fmt.Fprintf(out, "%s%s", lead, bytes.TrimSpace(entry))
			lead = ","
		} else {
			fmt.Fprintln(out, printable(key))
		}
		if count++; count == limit {
			break
		}
	}
	if a.json && count == 0 {
		fmt.Fprint(out, lead)
	}
	if a.json {
		fmt.Fprintln(out, "]}")
	}
	return out.Flush()
}

func (a *app) listBuckets(ctx context.Context, c *client.Client) error {
	names, err := c.Buckets(ctx)
	if err != nil {
		return err
	}
	return a.print(wire.NewBucketList(names), func(w io.Writer) {
		for _, name := range names {
			fmt.Fprintln(w, printable(name))
		}
	})
}
