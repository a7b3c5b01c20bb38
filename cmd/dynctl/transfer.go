package main

import (
	"context"
	"fmt"
	"io"
	"time"

	"github.com/dustin/go-humanize/english"
	"github.com/spf13/cobra"

	"dynring/client"
	"dynring/cmd/dynctl/bulk"
)

const formatsHelp = `PATH is one of:
  a folder       each file is a value, and its relative path the key
  a .jsonl file  lines such as {"key": "a", "value": "text"}; may hold siblings
  a .csv file    a header such as key,value above the rows
Both kinds of file may also give content_type and expires, and any bytes as key_base64 and value_base64.`

func newImportCommand(a *app) *cobra.Command {
	var options bulk.ImportOptions
	cmd := &cobra.Command{
		Use:   "import BUCKET PATH",
		Short: "Load a folder, a .jsonl file or a .csv file into a bucket",
		Long: `Load keys into a bucket, overwriting those of the same name. All of PATH is checked before
anything is written. An import that stops is safe to run again.

` + formatsHelp,
		Example: "  dynctl import site ./public\n  dynctl import users users.csv --ttl 30d",
		Args:    cobra.ExactArgs(2),
		RunE: a.run(func(ctx context.Context, c *client.Client, args []string) error {
			return a.transfer("imported", func(progress bulk.Progress) (bulk.Summary, error) {
				options.Progress = progress
				return bulk.Import(ctx, c, args[0], args[1], options)
			})
		}),
	}
	addWriteQuorumFlag(cmd.Flags(), &options.W)
	addSloppyFlag(cmd.Flags(), &options.Sloppy)
	addRetryFlag(cmd, &options.RetryFor)
	cmd.Flags().Var(ttlFlag(&options.TTL), "ttl", "expiry of the values that have none of their own")
	cmd.Flags().BoolVar(&options.KeepLast, "keep-last", false, "if the file has a key twice, take the last and do not refuse it")
	cmd.Flags().BoolVar(&options.IgnoreOtherColumns, "ignore-other-columns", false, "leave out a CSV file's unknown columns and do not refuse it")
	return cmd
}

func newExportCommand(a *app) *cobra.Command {
	var options bulk.ExportOptions
	cmd := &cobra.Command{
		Use:   "export BUCKET PATH",
		Short: "Save a bucket as a folder, a .jsonl file or a .csv file",
		Long: `Save a bucket's keys in a form that import reads back. Only .jsonl can hold every key; the
others name the keys that they cannot hold, and fail.

` + formatsHelp,
		Example: "  dynctl export users users.jsonl\n  dynctl export site ./public --r 1",
		Args:    cobra.ExactArgs(2),
		RunE: a.run(func(ctx context.Context, c *client.Client, args []string) error {
			return a.transfer("exported", func(progress bulk.Progress) (bulk.Summary, error) {
				options.Progress = progress
				return bulk.Export(ctx, c, args[0], args[1], options)
			})
		}),
	}
	addReadQuorumFlag(cmd.Flags(), &options.R)
	addRetryFlag(cmd, &options.RetryFor)
	cmd.Flags().StringVar(&options.Prefix, "prefix", "", "only keys that start with this `TEXT`")
	cmd.Flags().BoolVar(&options.Overwrite, "overwrite", false, "replace the file, or the folder's files of the same names")
	return cmd
}

func addRetryFlag(cmd *cobra.Command, target *time.Duration) {
	*target = 30 * time.Second
	cmd.Flags().Var(durationFlag(target), "retry-for", "how long to keep trying while the cluster is unavailable or overloaded")
}

func (a *app) transfer(verb string, move func(bulk.Progress) (bulk.Summary, error)) error {
	start, progress := time.Now(), a.newProgress()
	summary, err := move(progress)
	progress.End()
	if err != nil {
		return err
	}
	return a.print(summary, func(w io.Writer) {
		fmt.Fprintf(w, "%s %s (%s) in %v", verb, english.Plural(summary.Keys, "key", ""), byteCount(summary.Bytes), time.Since(start).Round(time.Millisecond))
		if summary.Skipped > 0 {
			fmt.Fprintf(w, ", skipped %d", summary.Skipped)
		}
		fmt.Fprintln(w)
	})
}
