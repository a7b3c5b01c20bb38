package bulk

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"dynring/client"
	"dynring/cmd/dynctl/datafile"
)

const (
	importWorkers = 4
	batchKeys     = 500
	batchBytes    = 1 << 20
	// A record above aloneBytes travels by itself as raw bytes, which spares it the cost of JSON.
	aloneBytes = 64 << 10
)

// ImportOptions tune an import.
type ImportOptions struct {
	W                  string
	Sloppy             *bool
	TTL                time.Duration // for values without an expiry of their own
	KeepLast           bool          // of a key that a file has twice; otherwise the file is refused
	IgnoreOtherColumns bool          // of a CSV file
	RetryFor           time.Duration
	Progress           Progress
}

// source is read twice, so that a fault anywhere in it is found before anything is written.
type source interface {
	check(context.Context, Progress) (records, skipped int, err error)
	read(visit func(record) error) error
	Close() error
}

func openSource(path string, o ImportOptions) (source, error) {
	info, err := os.Stat(path)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, errors.Unwrap(err))
	}
	if info.IsDir() {
		root, err := os.OpenRoot(path)
		return folderSource{root}, err
	}
	s := &fileSource{parse: readJSONLines, keepLast: o.KeepLast}
	switch format := datafile.FormatOf(path); {
	case format == datafile.Unknown || !info.Mode().IsRegular():
		return nil, fmt.Errorf("%s is not a folder, a .jsonl file or a .csv file; to store one file as a value, use dynctl put", path)
	case format == datafile.CSV:
		s.parse = func(file io.Reader, visit visitor) error { return readCSV(file, o.IgnoreOtherColumns, visit) }
	}
	s.file, err = os.Open(path)
	return s, err
}

// Import overwrites the keys that path holds, and leaves the bucket's others alone.
func Import(ctx context.Context, c *client.Client, bucket, path string, o ImportOptions) (Summary, error) {
	from, err := openSource(path, o)
	if err != nil {
		return Summary{}, err
	}
	defer from.Close()
	o.Progress.Begin("checking", -1)
	total, skipped, err := from.check(ctx, o.Progress)
	if err != nil {
		return Summary{}, err
	}
	// A wrong address should fail now, not when the patience ends.
	if err := c.Ping(ctx); err != nil {
		return Summary{}, err
	}

	o.Progress.Begin("importing", total)
	im := &importer{
		ImportOptions: o, client: c, bucket: bucket,
		retry:   &Retrier{Patience: o.RetryFor, Progress: o.Progress},
		summary: Summary{Skipped: skipped},
	}
	if err := im.run(ctx, from); err != nil {
		return im.summary, fmt.Errorf("stopped with %d of %d keys imported, and it is safe to run again: %w", im.summary.Keys, total, err)
	}
	if im.expired > 0 {
		o.Progress.Warn(fmt.Sprintf("skipped what has already expired: %d of %d keys", im.expired, total))
	}
	im.summary.Skipped += im.expired
	return im.summary, nil
}

type importer struct {
	ImportOptions
	client  *client.Client
	bucket  string
	retry   *Retrier
	expired int

	mu      sync.Mutex
	summary Summary
}

func (im *importer) run(ctx context.Context, from source) error {
	workers, ctx := errgroup.WithContext(ctx)
	workers.SetLimit(importWorkers)
	var batch []record
	size := 0
	flush := func() {
		if full := batch; len(full) > 0 {
			workers.Go(func() error { return im.sendBatch(ctx, full) })
		}
		batch, size = nil, 0
	}
	err := from.read(func(r record) error {
		switch r.values = slices.DeleteFunc(r.values, hasExpired); {
		case len(r.values) == 0:
			im.expired++
			im.Progress.Add(1)
		case len(r.values) > 1 || r.size() > aloneBytes:
			workers.Go(func() error { return im.sendAlone(ctx, r) })
		default:
			if batch, size = append(batch, r), size+r.size(); len(batch) == batchKeys || size >= batchBytes {
				flush()
			}
		}
		return ctx.Err()
	})
	if err == nil {
		flush()
	}
	return cmp.Or(workers.Wait(), err)
}

func hasExpired(v client.Value) bool { return !v.Expires.IsZero() && time.Until(v.Expires) <= 0 }

func (im *importer) ttl(v client.Value) time.Duration {
	if v.Expires.IsZero() {
		return im.TTL
	}
	return max(time.Until(v.Expires), time.Millisecond)
}

// sendBatch repeats even a write of unknown outcome: it overwrites with the same bytes, and
// no other record has its key.
func (im *importer) sendBatch(ctx context.Context, pending []record) error {
	return im.retry.Do(ctx, func() error {
		ops := make([]client.Op, len(pending))
		for i, r := range pending {
			v := r.values[0]
			ops[i] = client.Op{Kind: client.OpPut, Key: r.key, Value: v.Data, ContentType: v.ContentType, TTL: im.ttl(v)}
		}
		results, err := im.client.Batch(ctx, im.bucket, ops, client.BatchOptions{W: im.W, Sloppy: im.Sloppy})
		if err != nil {
			return err
		}
		var failed []record
		for i, r := range pending {
			fault := results[i].Err
			if errors.Is(fault, client.ErrContextRequired) {
				fault = im.replace(ctx, r)
			}
			if fault == nil {
				im.done(r)
				continue
			}
			if err = aboutKey(r.key, fault); !client.Temporary(fault) {
				return err
			}
			failed = append(failed, r)
		}
		pending = failed
		return err
	})
}

func (im *importer) sendAlone(ctx context.Context, r record) error {
	err := im.retry.Do(ctx, func() error {
		if len(r.values) == 1 {
			if err := im.put(ctx, r.key, r.values[0], ""); !errors.Is(err, client.ErrContextRequired) {
				return err
			}
		}
		return im.replace(ctx, r)
	})
	if err != nil {
		return aboutKey(r.key, err)
	}
	im.done(r)
	return nil
}

// replace writes each value with the context of one read. None has seen the others, so
// several become siblings again.
func (im *importer) replace(ctx context.Context, r record) error {
	old, err := im.client.Get(ctx, im.bucket, r.key, client.ReadOptions{R: im.W, Sloppy: im.Sloppy})
	if err != nil && !errors.Is(err, client.ErrNotFound) {
		return err
	}
	for _, v := range r.values {
		if err := im.put(ctx, r.key, v, old.Context); err != nil {
			return err
		}
	}
	return nil
}

func (im *importer) put(ctx context.Context, key string, v client.Value, seen string) error {
	o := client.WriteOptions{Context: seen, ContentType: v.ContentType, TTL: im.ttl(v), W: im.W, Sloppy: im.Sloppy}
	_, err := im.client.Put(ctx, im.bucket, key, v.Data, o)
	return err
}

func (im *importer) done(r record) {
	im.mu.Lock()
	im.summary.add(r)
	im.mu.Unlock()
	im.Progress.Add(1)
}

func aboutKey(key string, err error) error { return fmt.Errorf("key %.200q: %w", key, err) }
