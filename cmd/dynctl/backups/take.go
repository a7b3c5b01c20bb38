package backups

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"dynring/backup/archive"
	"dynring/client"
	"dynring/cmd/dynctl/bulk"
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
		return Summary{}, fmt.Errorf("the backup is unfinished, and the same command goes on with it: %w", cmp.Or(context.Cause(ctx), err))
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
	if t.w.Schema == nil {
		if err := t.add(ctx, func() ([]byte, error) { return t.client.BackupSchema(ctx) }, t.w.AddSchema); err != nil {
			return err
		}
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

		fetch := func() ([]byte, error) { return t.client.BackupPage(ctx, request) }
		if err := t.add(ctx, fetch, func(page []byte) error { return t.w.AddPage(part, page) }); err != nil {
			return err
		}
	}
}

// add fetches a piece and writes it.
func (t *taker) add(ctx context.Context, fetch func() ([]byte, error), write func([]byte) error) error {
	var piece []byte
	if err := t.sender.do(ctx, func() (err error) { piece, err = fetch(); return err }); err != nil {
		return err
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	return write(piece)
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
