package client

import (
	"context"
	"fmt"
	"net/http"
	"strconv"
	"time"

	"dynring/api/wire"
)

// Cell is one version of a column.
type Cell struct {
	Column    string // FAMILY:QUALIFIER
	Value     []byte
	Timestamp int64     // microseconds
	Expires   time.Time // zero: never
}

// CellOptions tune the read of one cell.
type CellOptions struct {
	At *int64 // the newest version at or before this time
	R  string
}

// ChangeOptions tune a write to a table.
type ChangeOptions struct {
	// Timestamp is that of the steps that have none; by default the server's. A write
	// that has one is safe to repeat.
	Timestamp *int64
	W         string
}

// PutCellOptions tune the write of one cell.
type PutCellOptions struct {
	Timestamp *int64
	TTL       time.Duration // zero is the family's; or NoExpiry
	W         string
}

// Set writes one cell. With neither TTL nor Expires it expires as its family says.
type Set struct {
	Column    string
	Value     []byte
	Timestamp *int64
	TTL       time.Duration // or NoExpiry
	Expires   time.Time
}

// Delete removes a column or, if Column has no colon, a family's qualifiers from Start up
// to End. An empty one is no bound.
type Delete struct {
	Column, Start, End string
	Timestamp          *int64
}

// Change is what is done to one row as a unit, deletes before sets.
type Change struct {
	Row       string
	DeleteRow bool
	Delete    []Delete
	Set       []Set
}

// GetCell reads a column's newest version, or fails with ErrNotFound.
func (c *Client) GetCell(ctx context.Context, table, row, column string, o CellOptions) (Cell, error) {
	r, err := c.do(ctx, request{
		method: http.MethodGet,
		path:   pathOf(tablesPath, table, "rows", row, column),
		query:  queryOf("at", formatTimestamp(o.At), "r", o.R),
	})
	if err != nil {
		return Cell{}, err
	}
	cell := Cell{Column: column, Value: r.body}
	if cell.Timestamp, err = r.timestamp(); err != nil {
		return Cell{}, err
	}
	cell.Expires, err = r.expires()
	return cell, err
}

// PutCell writes a cell, and returns its timestamp.
func (c *Client) PutCell(ctx context.Context, table, row, column string, value []byte, o PutCellOptions) (int64, error) {
	r, err := c.do(ctx, request{
		method: http.MethodPut,
		path:   pathOf(tablesPath, table, "rows", row, column),
		query:  queryOf("timestamp", formatTimestamp(o.Timestamp), "ttl", wire.FormatTTL(o.TTL), "w", o.W),
		body:   value,
	})
	if err != nil {
		return 0, err
	}
	return r.timestamp()
}

// Timestamp returns the server's time, for writes to the table that must be safe to repeat.
func (c *Client) Timestamp(ctx context.Context, table string) (int64, error) {
	var now wire.Timestamp
	err := c.doJSON(ctx, request{method: http.MethodGet, path: pathOf(tablesPath, table, "timestamp")}, nil, &now)
	return now.Timestamp, err
}

// ChangeRows applies each change as a unit; no two may be for one row. A bad change refuses
// them all. After ErrUnknownOutcome any of them may have been applied.
func (c *Client) ChangeRows(ctx context.Context, table string, changes []Change, o ChangeOptions) error {
	body := wire.RowChanges{Rows: make([]wire.RowChange, len(changes))}
	for i := range changes {
		body.Rows[i] = wire.RowChange{RowKey: wire.RowKey(wire.Encode(changes[i].Row)), Change: changes[i].encode()}
	}
	return c.doJSON(ctx, o.post(pathOf(tablesPath, table, "rows")), body, nil)
}

// ChangeRow applies one change as a unit.
func (c *Client) ChangeRow(ctx context.Context, table string, change Change, o ChangeOptions) error {
	return c.doJSON(ctx, o.post(pathOf(tablesPath, table, "rows", change.Row)), change.encode(), nil)
}

func (o ChangeOptions) post(path string) request {
	return request{method: http.MethodPost, path: path, query: queryOf("timestamp", formatTimestamp(o.Timestamp), "w", o.W)}
}

// longText is the size above which a value goes in base64. As text, escapes could make it
// six times as long, and too long for a request.
const longText = 1 << 20

func (change *Change) encode() wire.Change {
	out := wire.Change{DeleteRow: change.DeleteRow, Delete: make([]wire.Delete, len(change.Delete)), Set: make([]wire.Set, len(change.Set))}
	for i, d := range change.Delete {
		out.Delete[i] = wire.Delete{
			Column: wire.Column(wire.Encode(d.Column)), Timestamp: d.Timestamp,
			Start: wire.Start(wire.Encode(d.Start)), End: wire.End(wire.Encode(d.End)),
		}
	}
	for i, s := range change.Set {
		out.Set[i] = wire.Set{Column: wire.Column(wire.Encode(s.Column)), Value: wire.NewValue(s.Value), Timestamp: s.Timestamp, Expires: s.Expires}
		if len(s.Value) > longText {
			out.Set[i].Value = wire.Value{Base64: s.Value}
		}
		if s.TTL != 0 {
			out.Set[i].TTL = new(wire.FormatTTL(s.TTL))
		}
	}
	return out
}

func (r reply) timestamp() (int64, error) {
	timestamp, err := strconv.ParseInt(r.header.Get(wire.HeaderTimestamp), 10, 64)
	if err != nil {
		return 0, fmt.Errorf("reading %s: %w", wire.HeaderTimestamp, err)
	}
	return timestamp, nil
}

func formatTimestamp(timestamp *int64) string {
	if timestamp == nil {
		return ""
	}
	return strconv.FormatInt(*timestamp, 10)
}
