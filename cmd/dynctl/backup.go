package main

import (
	"context"
	"fmt"
	"io"
	"time"

	"github.com/dustin/go-humanize/english"
	"github.com/spf13/cobra"

	"dynring/client"
	"dynring/cmd/dynctl/backups"
)

func newBackupCommand(a *app) *cobra.Command {
	var options backups.Options
	var verify bool
	cmd := &cobra.Command{
		Use:   "backup DIR",
		Short: "Save the whole cluster in a folder, while it runs",
		Long: `Save keys, tables, schema, users, configuration and znodes in a new folder. The backup holds
every write that was acknowledged before it began. If it is interrupted, the same command goes on
with it. It holds password hashes and all data unencrypted, so only you can read its files.`,
		Example: "  dynctl backup /backups/monday\n  dynctl backup --verify /backups/monday",
		Args:    cobra.ExactArgs(1),
		RunE: a.run(func(ctx context.Context, c *client.Client, args []string) error {
			if verify {
				return a.withBackup("verified", &options, func() (backups.Summary, error) { return backups.Verify(ctx, args[0], options.Progress) })
			}
			return a.withBackup("backed up", &options, func() (backups.Summary, error) { return backups.Take(ctx, c, args[0], options) })
		}),
	}
	addRetryFlag(cmd, &options.RetryFor)
	cmd.Flags().BoolVar(&verify, "verify", false, "take no backup, but check that the one in DIR is whole; this needs no cluster")
	return cmd
}

func newRestoreCommand(a *app) *cobra.Command {
	var options backups.Options
	cmd := &cobra.Command{
		Use:   "restore DIR",
		Short: "Fill a new cluster of any size from a backup",
		Long: `Fill a new, empty cluster of any size from a backup. All of DIR is checked before anything is
written. Only admin can log in until it ends. If it is interrupted, run the same command again.`,
		Example: "  dynctl restore /backups/monday",
		Args:    cobra.ExactArgs(1),
		RunE: a.run(func(ctx context.Context, c *client.Client, args []string) error {
			return a.withBackup("restored", &options, func() (backups.Summary, error) { return backups.Restore(ctx, c, args[0], options) })
		}),
	}
	addRetryFlag(cmd, &options.RetryFor)
	return cmd
}

func (a *app) withBackup(verb string, options *backups.Options, do func() (backups.Summary, error)) error {
	start, progress := time.Now(), a.newProgress()
	options.Progress = progress
	s, err := do()
	if progress.End(); err != nil {
		return err
	}
	for _, name := range s.Dropped {
		a.warn(name + " was dropped or truncated while the backup ran, wholly or by a family; that data is not in the backup")
	}
	return a.print(s, func(w io.Writer) {
		fmt.Fprintf(w, "%s %s (%s) in %s and %s, and %s, in %v\n", verb, english.Plural(int(s.Records), "record", ""), byteCount(s.Bytes),
			english.Plural(s.Buckets, "bucket", ""), english.Plural(s.Tables, "table", ""), english.Plural(s.Znodes, "znode", ""), time.Since(start).Round(time.Millisecond))
		fmt.Fprintf(w, "the backup holds every write that cluster %s acknowledged before %s\n", s.Cluster, s.Began.Format(time.RFC3339))
	})
}
