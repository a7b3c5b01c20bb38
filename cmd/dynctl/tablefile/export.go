package tablefile

import (
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"golang.org/x/sync/errgroup"

	"dynring/api/wire"
	"dynring/client"
	"dynring/cmd/dynctl/bulk"
	"dynring/cmd/dynctl/datafile"
)

// ExportOptions tune an export.
type ExportOptions struct {
	client.ScanOptions
	Overwrite bool // the file that is there already
	RetryFor  time.Duration
	Progress  bulk.Progress
}

// Export writes a table's cells to path, one a line. It is no snapshot: writes made
// meanwhile may or may not show.
func Export(ctx context.Context, c *client.Client, table, path string, o ExportOptions) (Summary, error) {
	format := datafile.FormatOf(path)
	if format == datafile.Unknown {
		return Summary{}, fmt.Errorf("%s must end in .csv or .jsonl; to print cells, use dynctl table scan", path)
	}
	target, err := bulk.CheckTarget(path, o.Overwrite)
	if err == nil && target != format {
		err = fmt.Errorf("%s is a folder", path)
	}
	if err != nil {
		return Summary{}, err
	}
	ex := &exporter{ExportOptions: o, client: c}
	if ex.table, err = c.Table(ctx, table); err != nil {
		return Summary{}, err
	}
	o.Progress.Begin("exporting", -1)
	write := ex.writeJSONLines
	if format == datafile.CSV {
		write = ex.writeCSV
	}
	err = datafile.WriteWhole(path, func(file io.Writer) error { return write(ctx, file) })
	return ex.summary, err
}

type exporter struct {
	ExportOptions
	client  *client.Client
	table   wire.Table
	summary Summary
}

func (ex *exporter) writeJSONLines(ctx context.Context, file io.Writer) error {
	return ex.run(ctx, func(row string, cell client.Cell) error {
		line := LineOf(row, cell)
		line.Expires = ex.expiryOf(cell)
		return datafile.WriteJSONLine(file, line)
	})
}

func (ex *exporter) writeCSV(ctx context.Context, file io.Writer) error {
	w, err := datafile.NewCSVWriter(file, cellColumns, "timestamp", "expires")
	if err != nil {
		return err
	}
	cells := datafile.Row{}
	err = ex.run(ctx, func(row string, cell client.Cell) error {
		cells["row"], cells["column"], cells["value"] = row, cell.Column, string(cell.Value)
		cells["timestamp"], cells["expires"] = FormatTimestamp(cell.Timestamp), ex.expiryOf(cell)
		return w.Write(cells)
	})
	return errors.Join(err, w.Flush())
}

// expiryOf spells out that a cell is exempt from its family's ttl, which an import would otherwise apply.
func (ex *exporter) expiryOf(cell client.Cell) string {
	if ttl := familyOf(ex.table, cell.Column).TTL; cell.Expires.IsZero() && ttl != nil && *ttl != wire.FormatTTL(wire.NoExpiry) {
		return never
	}
	return bulk.FormatTime(cell.Expires)
}

// run fetches the next page while it writes one.
func (ex *exporter) run(ctx context.Context, write func(row string, cell client.Cell) error) error {
	both, ctx := errgroup.WithContext(ctx)
	pages := make(chan []client.Row)
	both.Go(func() error {
		defer close(pages)
		return ex.fetch(ctx, pages)
	})
	both.Go(func() error {
		for rows := range pages {
			before := ex.summary.Cells
			for _, row := range rows {
				for _, cell := range row.Cells {
					if err := write(row.Key, cell); err != nil {
						return err
					}
					ex.summary.Cells++
					ex.summary.Bytes += int64(len(cell.Value))
				}
			}
			ex.Progress.Add(ex.summary.Cells - before)
		}
		return nil
	})
	if err := both.Wait(); err != nil {
		return fmt.Errorf("the export stopped after %d cells, and no file was written: %w", ex.summary.Cells, err)
	}
	return nil
}

func (ex *exporter) fetch(ctx context.Context, pages chan<- []client.Row) error {
	retry := &bulk.Retrier{Patience: ex.RetryFor, Progress: ex.Progress}
	for next := ex.ScanOptions; ; {
		var page client.RowPage
		err := retry.Do(ctx, func() (err error) {
			page, err = ex.client.ScanPage(ctx, ex.table.Name, next)
			return err
		})
		if err != nil {
			return err
		}
		select {
		case pages <- page.Rows:
		case <-ctx.Done():
			return ctx.Err()
		}
		if next.Cursor = page.Cursor; next.Cursor == "" {
			return nil
		}
	}
}
