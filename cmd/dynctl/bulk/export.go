package bulk

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"dynring/client"
	"dynring/cmd/dynctl/datafile"
)

const (
	// readAhead is the number of batches that are fetched while an earlier one is written.
	readAhead = 3
	// Until the size of the values is known, batches are short.
	firstBatchKeys = 4
)

// ExportOptions tune an export.
type ExportOptions struct {
	R         string
	Prefix    string
	Overwrite bool // what is at the path already
	RetryFor  time.Duration
	Progress  Progress
}

// Export writes a bucket's keys to path. It is no snapshot: writes made meanwhile may or may not show.
func Export(ctx context.Context, c *client.Client, bucket, path string, o ExportOptions) (Summary, error) {
	format, err := CheckTarget(path, o.Overwrite)
	if err != nil {
		return Summary{}, err
	}
	// A wrong address should fail now, not when the patience ends.
	if err := c.Ping(ctx); err != nil {
		return Summary{}, err
	}
	o.Progress.Begin("exporting", -1)
	ex := &exporter{ExportOptions: o, client: c, bucket: bucket, retry: &Retrier{Patience: o.RetryFor, Progress: o.Progress}}
	ex.batchKeys.Store(firstBatchKeys)

	outcome := path + " was not written, since it cannot hold these keys"
	fill := func(write sink) error {
		if err := ex.run(ctx, write); err != nil {
			return fmt.Errorf("the export stopped after %d keys: %w", ex.summary.Keys, err)
		}
		return ex.unfit.Err(outcome)
	}
	switch format {
	case datafile.CSV:
		err = datafile.WriteWhole(path, func(file io.Writer) error { return writeCSV(file, fill) })
	case datafile.JSONLines:
		err = datafile.WriteWhole(path, func(file io.Writer) error { return writeJSONLines(file, fill) })
	default:
		outcome = path + " holds all keys but these"
		err = writeFolder(path, o.Overwrite, fill)
	}
	return ex.summary, err
}

// CheckTarget refuses a path that an export must not write to. It gives datafile.Unknown for a folder.
func CheckTarget(path string, overwrite bool) (datafile.Format, error) {
	format := datafile.FormatOf(path)
	info, err := os.Stat(path)
	if err != nil {
		extension := strings.ToLower(filepath.Ext(path))
		if path == "-" || slices.Contains([]string{".json", ".tsv", ".txt", ".xlsx", ".gz", ".tar", ".zip"}, extension) {
			return 0, fmt.Errorf("%s is not a .jsonl or .csv file; for a folder of that name, end it with a slash", path)
		}
		return format, nil
	}
	occupied := info.Size() > 0
	if info.IsDir() {
		entries, err := os.ReadDir(path)
		if err != nil {
			return 0, err
		}
		format, occupied = datafile.Unknown, len(entries) > 0
	} else if format == datafile.Unknown || !info.Mode().IsRegular() {
		return 0, fmt.Errorf("%s is not a folder, a .jsonl file or a .csv file", path)
	}
	if occupied && !overwrite {
		return 0, fmt.Errorf("%s is not empty; choose a new name, or pass --overwrite", path)
	}
	return format, nil
}

type exporter struct {
	ExportOptions
	client    *client.Client
	bucket    string
	retry     *Retrier
	batchKeys atomic.Int64 // follows the size of the values

	// Only the writing goroutine touches these.
	summary Summary
	unfit   Problems
}

// run fetches several batches at once, and writes them in the order of the listing.
func (ex *exporter) run(ctx context.Context, write sink) error {
	group, ctx := errgroup.WithContext(ctx)
	queue := make(chan chan []record, readAhead)
	group.Go(func() error {
		defer close(queue)
		return ex.list(ctx, func(keys []string) error {
			fetched := make(chan []record)
			group.Go(func() error {
				defer close(fetched)
				return ex.fetch(ctx, keys, fetched)
			})
			return send(ctx, queue, fetched)
		})
	})
	group.Go(func() error {
		for fetched := range queue {
			for records := range fetched {
				if err := ex.write(records, write); err != nil {
					return err
				}
			}
		}
		return nil
	})
	return group.Wait()
}

func send[T any](ctx context.Context, to chan<- T, value T) error {
	select {
	case to <- value:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (ex *exporter) list(ctx context.Context, visit func(keys []string) error) error {
	for o := (client.ListOptions{Prefix: ex.Prefix, R: ex.R}); ; {
		var page client.Page
		err := ex.retry.Do(ctx, func() (err error) {
			page, err = ex.client.List(ctx, ex.bucket, o)
			return err
		})
		for keys := page.Keys; err == nil && len(keys) > 0; {
			n := min(len(keys), int(ex.batchKeys.Load()))
			err, keys = visit(keys[:n]), keys[n:]
		}
		if o.Cursor = page.Cursor; err != nil || o.Cursor == "" {
			return err
		}
	}
}

// fetch takes several rounds when the values do not fit one reply.
func (ex *exporter) fetch(ctx context.Context, keys []string, fetched chan<- []record) error {
	for perRound := len(keys); len(keys) > 0; {
		asked := keys[:min(perRound, len(keys))]
		var records []record
		var again []string
		err := ex.retry.Do(ctx, func() (err error) {
			records, again, err = ex.get(ctx, asked)
			return err
		})
		if err != nil {
			return err
		}
		if len(again) > 0 {
			perRound = max(len(asked)-len(again), 1)
		}
		keys = append(again, keys[len(asked):]...)
		ex.adapt(records)
		if err := send(ctx, fetched, records); err != nil {
			return err
		}
	}
	return nil
}

// get returns the keys to ask for again, or an error if asking again would not help.
func (ex *exporter) get(ctx context.Context, keys []string) (records []record, again []string, err error) {
	results, err := ex.read(ctx, keys)
	if err != nil {
		return nil, nil, err
	}
	for i, result := range results {
		switch fault := result.Err; {
		case fault == nil:
			records = append(records, record{key: keys[i], values: result.Values})
		case errors.Is(fault, client.ErrNotFound): // deleted since it was listed
		case client.Temporary(fault), errors.Is(fault, client.ErrTooLarge):
			again, err = append(again, keys[i]), aboutKey(keys[i], fault)
		default:
			return nil, nil, aboutKey(keys[i], fault)
		}
	}
	if len(again) < len(keys) {
		err = nil
	}
	return records, again, err
}

// read fetches a lone key as raw bytes. Batches shrink to that when values are large, where JSON costs most.
func (ex *exporter) read(ctx context.Context, keys []string) ([]client.Result, error) {
	if len(keys) == 1 && ex.batchKeys.Load() < firstBatchKeys {
		object, err := ex.client.Get(ctx, ex.bucket, keys[0], client.ReadOptions{R: ex.R})
		return []client.Result{{Object: object, Err: err}}, nil
	}
	ops := make([]client.Op, len(keys))
	for i, key := range keys {
		ops[i] = client.Op{Kind: client.OpGet, Key: key}
	}
	return ex.client.Batch(ctx, ex.bucket, ops, client.BatchOptions{R: ex.R})
}

func (ex *exporter) adapt(records []record) {
	size := 0
	for _, r := range records {
		size += r.size()
	}
	if size > 0 {
		fitting := int64(len(records)) * batchBytes / int64(size)
		ex.batchKeys.Store(max(1, min(fitting, 2*ex.batchKeys.Load(), batchKeys)))
	}
}

func (ex *exporter) write(records []record, write sink) error {
	for _, r := range records {
		switch err := write(r); {
		case err == nil:
			ex.summary.add(r)
		case errors.As(err, new(unfitError)):
			ex.unfit.Add(aboutKey(r.key, err))
		default:
			return err
		}
	}
	ex.Progress.Add(len(records))
	return nil
}
