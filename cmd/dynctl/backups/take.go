package backups

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"dynring/backup/archive"
	"dynring/client"
	"dynring/cmd/dynctl/bulk"
	"dynring/record"
	"dynring/ring"
)

// stepsInPart lets the bar move within a part.
const stepsInPart = 100

// Take backs a cluster up into a folder, or goes on with the unfinished backup there.
func Take(ctx context.Context, c *client.Client, dir string, o Options) (_ Summary, err error) {
	o.Progress.Begin("preparing", -1)
	w, err := archive.Create(ctx, dir)
	if err != nil {
		return Summary{}, fmt.Errorf("%s: %w", dir, err)
	}
	defer func() { err = errors.Join(err, w.Close()) }()
	t := taker{client: c, sender: newSender(o), progress: o.Progress, w: w}
	if w.Plan != nil {
		o.Progress.Warn("going on with the backup that began at " + w.Plan.Began.Wall().Format(time.RFC3339))
	} else if err := t.sender.do(ctx, func() error { return c.BeginBackup(ctx, w) }); err != nil {
		return Summary{}, err
	}
	if err := t.readAll(ctx); err != nil {
		return Summary{}, fmt.Errorf("the backup is unfinished, and the same command goes on with it: %w", err)
	}
	return summarize(&w.Contents), nil
}

type taker struct {
	client   *client.Client
	sender   *sender
	progress bulk.Progress

	mu sync.Mutex
	w  *archive.Writer
}

func (t *taker) readAll(ctx context.Context) error {
	t.progress.Begin("backing up", stepsInPart*len(t.w.Parts))
	for _, first := range []bool{true, false} {
		readers, ctx := errgroup.WithContext(ctx)
		readers.SetLimit(pagesAtOnce)
		for i, part := range t.w.Parts {
			if part.First == first {
				readers.Go(func() error { return t.readPart(ctx, i) })
			}
		}
		if err := readers.Wait(); err != nil {
			return err
		}
	}
	if err := t.checkOtherFamilies(ctx); err != nil {
		return err
	}
	return t.w.Finish()
}

func (t *taker) readPart(ctx context.Context, part int) error {
	for shown := 0; ; {
		t.mu.Lock()
		request, left := t.w.Rest(part)
		t.mu.Unlock()
		if !left {
			t.progress.Add(stepsInPart - shown)
			return nil
		}
		steps := stepsTo(t.w.Parts[part], request.Start)
		t.progress.Add(steps - shown)
		shown = steps

		page, err := t.fetch(ctx, request)
		if err == nil {
			t.mu.Lock()
			err = t.w.AddPage(part, page)
			t.mu.Unlock()
		}
		if err != nil {
			return err
		}
	}
}

// stepsTo says how far into a part a position is. Only hashes are spread evenly enough to tell.
func stepsTo(p archive.Part, position []byte) int {
	if p.Layout.Ordered() {
		return 0
	}
	start, end := ring.TokenOf(p.Start).Cell(), ring.Cells
	if p.End != nil {
		end = ring.TokenOf(p.End).Cell()
	}
	return stepsInPart * (ring.TokenOf(position).Cell() - start) / (end - start)
}

func (t *taker) fetch(ctx context.Context, request archive.PageRequest) (page []byte, err error) {
	err = t.sender.do(ctx, func() error {
		page, err = t.client.BackupPage(ctx, request)
		return err
	})
	return page, err
}

// checkOtherFamilies finds those that were read to their end before their table was truncated
// or dropped, so that its rows do not come back in part.
func (t *taker) checkOtherFamilies(ctx context.Context) error {
	struck := map[record.Space]bool{}
	for i, part := range t.w.Parts {
		struck[part.Name] = struck[part.Name] || t.w.Dropped(i)
	}
	for i, part := range t.w.Parts {
		if !struck[part.Name] || part.Start != nil || t.w.Dropped(i) {
			continue
		}
		request, _ := t.w.Rest(i)
		encoded, err := t.fetch(ctx, request)
		if err != nil {
			return err
		}
		page, err := archive.DecodePage(encoded)
		if err == nil && page.Dropped {
			err = t.w.AddPage(i, encoded)
		}
		if err != nil {
			return err
		}
	}
	return nil
}
