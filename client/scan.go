package client

import (
	"context"
	"iter"
	"net/http"
	"net/url"
	"strconv"

	"dynring/api/wire"
)

// AllVersions asks for as many versions as a family keeps.
const AllVersions = -1

// RowOptions choose the cells of a row. The zero value is every column's newest version.
type RowOptions struct {
	Columns []string // each FAMILY or FAMILY:QUALIFIER
	// ColumnStart, which is included, and ColumnEnd bound the qualifiers of the families.
	ColumnStart, ColumnEnd string
	Versions               int    // of each column, or AllVersions
	Since, At              *int64 // the earliest and the latest timestamp
	Cells                  int    // in a page; zero leaves it to the node
	Cursor                 string // from the page before
	R                      string
}

// ScanOptions choose rows, and their cells.
type ScanOptions struct {
	// Start is included and End is not, in either direction. They and Prefix need an ordered table.
	Start, End, Prefix string
	Reverse            bool
	Limit              int // rows in a page; zero leaves it to the node
	RowOptions
}

// Row holds cells by column, newest first.
type Row struct {
	Key   string
	Cells []Cell
}

// RowPage is part of a result. It may be short, even empty, and its last row may go on in
// the next page. Only the last page has no cursor.
type RowPage struct {
	Rows   []Row
	Cursor string
}

// ReadRowPage returns one page of a row, or ErrNotFound if the row has none of the chosen cells.
func (c *Client) ReadRowPage(ctx context.Context, table, row string, o RowOptions) (RowPage, error) {
	var body wire.CellPage
	err := c.doJSON(ctx, request{method: http.MethodGet, path: pathOf(tablesPath, table, "rows", row), query: o.query()}, nil, &body)
	if err != nil || len(body.Cells) == 0 {
		return RowPage{Cursor: body.Cursor}, err
	}
	return RowPage{Rows: decodeRows(body.Row), Cursor: body.Cursor}, nil
}

// ReadRow returns the chosen cells of a row from all its pages, or ErrNotFound.
func (c *Client) ReadRow(ctx context.Context, table, row string, o RowOptions) (cells []Cell, err error) {
	for {
		page, err := c.ReadRowPage(ctx, table, row, o)
		if err != nil {
			return nil, err
		}
		for _, part := range page.Rows {
			cells = append(cells, part.Cells...)
		}
		if o.Cursor = page.Cursor; o.Cursor == "" {
			break
		}
	}
	if cells == nil {
		return nil, &Error{http.StatusNotFound, wire.CodeNotFound, "the row has no such cells"}
	}
	return cells, nil
}

// ScanPage returns one page of rows.
func (c *Client) ScanPage(ctx context.Context, table string, o ScanOptions) (RowPage, error) {
	query := o.query("start", o.Start, "end", o.End, "prefix", o.Prefix, "limit", formatCount(o.Limit))
	if o.Reverse {
		query.Set("reverse", "true")
	}
	var body wire.RowPage
	if err := c.doJSON(ctx, request{method: http.MethodGet, path: pathOf(tablesPath, table, "rows"), query: query}, nil, &body); err != nil {
		return RowPage{}, err
	}
	return RowPage{Rows: decodeRows(body.Rows...), Cursor: body.Cursor}, nil
}

// Scan yields the rows of every page. A row that spans pages comes in parts, one after
// the other under the same key. An error is the last thing it yields.
func (c *Client) Scan(ctx context.Context, table string, o ScanOptions) iter.Seq2[Row, error] {
	return func(yield func(Row, error) bool) {
		for next := o; ; {
			page, err := c.ScanPage(ctx, table, next)
			if err != nil {
				yield(Row{}, err)
				return
			}
			for _, row := range page.Rows {
				if !yield(row, nil) {
					return
				}
			}
			if next.Cursor = page.Cursor; next.Cursor == "" {
				return
			}
		}
	}
}

// query takes more names and values in turn.
func (o RowOptions) query(more ...string) url.Values {
	query := queryOf(append(more,
		"column_start", o.ColumnStart, "column_end", o.ColumnEnd, "versions", formatCount(o.Versions),
		"since", formatTimestamp(o.Since), "at", formatTimestamp(o.At),
		"cells", formatCount(o.Cells), "cursor", o.Cursor, "r", o.R)...)
	if query["column"] = o.Columns; o.Versions == AllVersions {
		query.Set("versions", "all")
	}
	return query
}

func formatCount(count int) string {
	if count == 0 {
		return ""
	}
	return strconv.Itoa(count)
}

func decodeRows(encoded ...wire.Row) []Row {
	rows := make([]Row, len(encoded))
	for i, row := range encoded {
		rows[i] = Row{Key: wire.Bytes(row.RowKey).String(), Cells: make([]Cell, len(row.Cells))}
		for j, cell := range row.Cells {
			value := cell.Value.Base64
			if cell.Value.Text != nil {
				value = []byte(*cell.Value.Text)
			}
			rows[i].Cells[j] = Cell{wire.Bytes(cell.Column).String(), value, cell.Timestamp, cell.Expires}
		}
	}
	return rows
}
