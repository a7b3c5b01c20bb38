package backups

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"golang.org/x/sync/errgroup"

	"dynring/backup/archive"
	"dynring/client"
)

// Restore verifies a backup, and then fills an empty cluster from it, or one that an earlier
// run has filled in part.
func Restore(ctx context.Context, c *client.Client, dir string, o Options) (Summary, error) {
	contents, err := read(ctx, dir, "verifying", o.Progress, func(archive.Piece) error { return nil })
	if err != nil {
		return Summary{}, fmt.Errorf("%s cannot be restored, and nothing was written: %w", dir, err)
	}
	restore, sender := contents.Restore(), newSender(o)
	if err := sender.do(ctx, func() error { return c.BeginRestore(ctx, restore) }); err != nil {
		return Summary{}, err
	}
	err = fill(ctx, c, dir, contents, o)
	if err == nil {
		err = sender.do(ctx, func() error { return c.EndRestore(ctx, restore) })
	}
	if err != nil {
		return Summary{}, fmt.Errorf("the restore is unfinished; run the same command again: %w", cmp.Or(context.Cause(ctx), err))
	}
	return summarize(contents), nil
}

var errReplaced = errors.New("the folder has come to hold another backup")

func fill(ctx context.Context, c *client.Client, dir string, contents *archive.Contents, o Options) error {
	id, sender := contents.Plan.ID, newSender(o)
	writers, ctx := errgroup.WithContext(ctx)
	writers.SetLimit(pagesAtOnce)
	_, err := read(ctx, dir, "restoring", o.Progress, func(p archive.Piece) error {
		switch {
		case p.Plan != nil && p.Plan.ID != id:
			return errReplaced
		case p.Znodes != nil:
			return sender.do(ctx, func() error { return c.RestoreZnodes(ctx, id, p.Znodes) })
		case len(p.Records) > 0:
			if family, kept := contents.Schema.Family(contents.Parts[p.Part]); kept {
				batch := archive.Batch{Family: family, Records: p.Records}
				writers.Go(func() error { return sender.do(ctx, func() error { return c.RestoreRecords(ctx, id, batch) }) })
			}
		}
		return nil
	})
	return cmp.Or(writers.Wait(), err)
}
