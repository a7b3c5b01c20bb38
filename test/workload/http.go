package workload

import (
	"context"
	"errors"
	"strings"
	"time"

	"dynring/client"
)

// Family is the one that Rows needs in a table that it reaches over HTTP.
const Family = "f"

type tableOverHTTP struct {
	*client.Client
	table string
}

func (t tableOverHTTP) Change(ctx context.Context, change RowChange) error {
	request := client.Change{Row: change.Row, DeleteRow: change.Value == "" && len(change.Columns) == len(Columns)}
	for _, column := range change.Columns {
		if column = Family + ":" + column; change.Value != "" {
			request.Set = append(request.Set, client.Set{Column: column, Value: []byte(change.Value)})
		} else if !request.DeleteRow {
			request.Delete = append(request.Delete, client.Delete{Column: column})
		}
	}
	return t.ChangeRow(ctx, t.table, request, client.ChangeOptions{Timestamp: &change.Timestamp})
}

func (t tableOverHTTP) Read(ctx context.Context, key string) (Row, error) {
	cells, err := t.ReadRow(ctx, t.table, key, client.RowOptions{})
	return appendCells(nil, client.Row{Key: key, Cells: cells})[0], err
}

func (t tableOverHTTP) Scan(ctx context.Context) (rows []Row, _ error) {
	const rowsInPage = 12
	for part, err := range t.Client.Scan(ctx, t.table, client.ScanOptions{Limit: rowsInPage}) {
		if err != nil {
			return nil, err
		}
		rows = appendCells(rows, part)
	}
	return rows, nil
}

// appendCells adds a row, or more of the last one.
func appendCells(rows []Row, part client.Row) []Row {
	if len(rows) == 0 || rows[len(rows)-1].Key != part.Key {
		rows = append(rows, Row{Key: part.Key, Cells: map[string]string{}})
	}
	for _, c := range part.Cells {
		rows[len(rows)-1].Cells[strings.TrimPrefix(c.Column, Family+":")] = string(c.Value)
	}
	return rows
}

type configOverHTTP struct{ *client.Client }

func (c configOverHTTP) Get(ctx context.Context, key string) (value, version string, err error) {
	entry, err := c.GetConfig(ctx, key)
	if errors.Is(err, client.ErrNotFound) {
		err = nil
	}
	return string(entry.Value), entry.ETag, err
}

func (c configOverHTTP) Swap(ctx context.Context, key, value, version string) error {
	_, err := c.SetConfig(ctx, key, []byte(value), client.Conditions{IfMatch: version})
	return err
}

const lockTTL = time.Second

type locksOverHTTP struct{ *client.Client }

func (l locksOverHTTP) Acquire(ctx context.Context, name string) (Hold, error) {
	lease, err := l.Client.Acquire(ctx, name, client.LockOptions{TTL: lockTTL, Wait: 3 * Beat})
	return Hold{lease.Token, lease.Expires, func(ctx context.Context) error { return l.Release(ctx, lease) }}, err
}
