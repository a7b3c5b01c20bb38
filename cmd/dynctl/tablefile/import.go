package tablefile

import (
	"cmp"
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/dustin/go-humanize/english"
	"golang.org/x/sync/errgroup"

	"dynring/client"
	"dynring/cmd/dynctl/bulk"
)

const (
	importWorkers = 4
	batchRows     = 500
	batchCells    = 2000
	batchBytes    = 512 << 10
)

// ImportOptions tune an import.
type ImportOptions struct {
	// Key names the column of row keys in a file that has one row a line.
	Key string
	// Columns, with Key, are the only ones to expect, spelt as they are to be stored.
	Columns            []string
	Family             string // of the columns that name none
	IgnoreOtherColumns bool
	KeepLast           bool // of what the file sets twice; otherwise the file is refused

	Timestamp *int64        // of the cells that have none; by default the server's time
	TTL       time.Duration // of the cells that have no expiry; by default their family's
	W         string
	RetryFor  time.Duration
	Progress  bulk.Progress
}

// Import writes the cells that the file at path holds, and leaves the table's others alone.
func Import(ctx context.Context, c *client.Client, table, path string, o ImportOptions) (Summary, error) {
	definition, err := c.Table(ctx, table)
	if err == nil && definition.CQL {
		err = fmt.Errorf("%q is a CQL table; load it with COPY FROM in cqlsh", table)
	}
	if err != nil {
		return Summary{}, err
	}
	from, err := openSource(path, definition, o)
	if err != nil {
		return Summary{}, err
	}
	defer from.file.Close()
	o.Progress.Begin("checking", -1)
	if err := from.check(ctx); err != nil {
		return Summary{}, err
	}

	o.Progress.Begin("importing", from.cells)
	im := &importer{ImportOptions: o, client: c, table: table, retry: &bulk.Retrier{Patience: o.RetryFor, Progress: o.Progress}}
	if err := im.run(ctx, from); err != nil {
		return im.summary, fmt.Errorf("stopped with %d of %d cells imported, and it is safe to run again: %w", im.summary.Cells, from.cells, err)
	}
	im.skipped(im.expired, "that had already expired")
	im.skipped(im.empty, "with a row key but no value")
	im.skipped(im.superseded, "that a later one repeats")
	return im.summary, nil
}

type importer struct {
	ImportOptions
	client *client.Client
	table  string
	retry  *bulk.Retrier

	expired, empty, superseded int // lines

	mu      sync.Mutex
	summary Summary
}

func (im *importer) skipped(lines int, why string) {
	if im.summary.Skipped += lines; lines > 0 {
		im.Progress.Warn(fmt.Sprintf("skipped %s %s", english.Plural(lines, "line", ""), why))
	}
}

// batch is the cells of one request, by row.
type batch struct {
	changes            []client.Change
	rows               map[string]int // into changes
	firstLine          int
	cells, size, bytes int // size counts the names too, and bytes only the values
}

func (b *batch) add(r record, cell client.Set) {
	if b.rows == nil {
		b.rows, b.firstLine = map[string]int{}, r.line
	}
	at, ok := b.rows[r.row]
	if !ok {
		at, b.changes = len(b.changes), append(b.changes, client.Change{Row: r.row})
		b.rows[r.row] = at
	}
	b.changes[at].Set = append(b.changes[at].Set, cell)
	b.cells, b.size, b.bytes = b.cells+1, b.size+len(r.row)+len(cell.Column)+len(cell.Value), b.bytes+len(cell.Value)
}

// holds reports whether the batch has so many times its due.
func (b *batch) holds(times int) bool {
	return len(b.changes) >= times*batchRows || b.cells >= times*batchCells || b.size >= times*batchBytes
}

func (im *importer) run(ctx context.Context, from *source) error {
	if im.Timestamp == nil { // With it, a batch that is sent twice makes no second version.
		err := im.retry.Do(ctx, func() error {
			now, err := im.client.Timestamp(ctx, im.table)
			im.Timestamp = &now
			return err
		})
		if err != nil {
			return err
		}
	}
	workers, ctx := errgroup.WithContext(ctx)
	workers.SetLimit(importWorkers)
	var pending batch
	flush := func() {
		if full := pending; full.cells > 0 {
			workers.Go(func() error { return im.send(ctx, full) })
		}
		pending = batch{}
	}
	err := from.pass(func(r record, fault error) error {
		if fault != nil {
			return fmt.Errorf("the file changed during the import: %w", fault)
		}
		if im.skips(r, from) {
			im.Progress.Add(len(r.cells))
			return ctx.Err()
		}
		for _, cell := range r.cells {
			if cell.TTL == 0 && cell.Expires.IsZero() {
				cell.TTL = im.TTL
			}
			if pending.add(r, cell); pending.holds(2) { // only a very long line is cut
				flush()
			}
		}
		if pending.holds(1) {
			flush()
		}
		return ctx.Err()
	})
	if err == nil {
		flush()
	}
	return cmp.Or(workers.Wait(), err)
}

func (im *importer) skips(r record, from *source) bool {
	switch {
	case from.superseded.has(r.line):
		im.superseded++
	case len(r.cells) == 0:
		im.empty++
	case !r.cells[0].Expires.IsZero() && time.Until(r.cells[0].Expires) <= 0:
		im.expired++
	default:
		return false
	}
	return true
}

func (im *importer) send(ctx context.Context, b batch) error {
	err := im.retry.Do(ctx, func() error {
		return im.client.ChangeRows(ctx, im.table, b.changes, client.ChangeOptions{Timestamp: im.Timestamp, W: im.W})
	})
	if err != nil {
		return fmt.Errorf("the cells from line %d on: %w", b.firstLine, err)
	}
	im.mu.Lock()
	im.summary.Cells += b.cells
	im.summary.Bytes += int64(b.bytes)
	im.mu.Unlock()
	im.Progress.Add(b.cells)
	return nil
}
