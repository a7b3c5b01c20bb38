package rest

import (
	"bufio"
	"fmt"
	"math"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"dynring/api/wire"
	"dynring/auth"
	"dynring/quorum"
	"dynring/record"
	"dynring/table"
)

func rowRoutes(store *table.Store) []route {
	const rows = "/v1/tables/{table}/rows"
	a, columns, write := tableAPI{store}, []string{"column"}, []string{"timestamp", "w"}
	choice := []string{"column", "column_start", "column_end"}
	read := slices.Concat(choice, []string{"versions", "at", "since", "cells", "cursor", "r"})
	scan := slices.Concat([]string{"start", "end", "prefix", "reverse", "limit"}, read)
	return []route{
		{method: http.MethodGet, pattern: rows + "/{row}", params: read, lists: columns, needs: onSomeFamily(auth.Read), serve: a.readRow},
		{method: http.MethodPost, pattern: rows + "/{row}", params: write, body: true, needs: onSomeFamily(auth.Write), serve: a.changeRow},
		{method: http.MethodDelete, pattern: rows + "/{row}", params: slices.Concat(choice, write), lists: columns, needs: onSomeFamily(auth.Write), serve: a.deleteRow},
		{method: http.MethodGet, pattern: rows, params: scan, lists: columns, needs: onSomeFamily(auth.Read), serve: a.scan},
		{method: http.MethodPost, pattern: rows, params: write, body: true, needs: onSomeFamily(auth.Write), serve: a.changeRows},
	}
}

var errEmptyRow = &httpError{http.StatusNotFound, wire.CodeNotFound, "the row has no such cells: they were never written, or were deleted, or have expired"}

func (a tableAPI) readRow(c *call) error {
	q, err := a.queryOf(c)
	if err != nil {
		return err
	}
	q.Row = []byte(c.args[1])
	rows, cursor, err := a.readPage(c, q)
	if err != nil {
		return err
	}
	row := table.Row{Key: q.Row}
	if len(rows) > 0 {
		row = rows[0]
	} else if cursor == "" && c.query.Get("cursor") == "" {
		return errEmptyRow
	}
	c.streamJSON(http.StatusOK, func(w *bufio.Writer) {
		e := rowEncoder{w: w}
		e.openRow(row)
		e.closePage(cursor)
	})
	return nil
}

func (a tableAPI) scan(c *call) error {
	q, err := a.queryOf(c)
	if err != nil {
		return err
	}
	q.Start, q.End, q.Prefix = []byte(c.query.Get("start")), []byte(c.query.Get("end")), []byte(c.query.Get("prefix"))
	reverse, err := param(c, "reverse", parseBool)
	if err != nil {
		return err
	}
	q.Reverse = reverse != nil && *reverse
	if q.RowLimit, err = param(c, "limit", countUpTo(table.MaxRows)); err != nil {
		return err
	}
	rows, cursor, err := a.readPage(c, q)
	if err != nil {
		return err
	}
	c.streamJSON(http.StatusOK, func(w *bufio.Writer) {
		e := rowEncoder{w: w}
		e.text(`{"rows":[`)
		for i, row := range rows {
			e.separate(i)
			e.openRow(row)
			e.text("}")
		}
		e.text("]")
		e.closePage(cursor)
	})
	return nil
}

// queryOf reads the parameters that reads of a cell, a row and many rows have in common.
func (a tableAPI) queryOf(c *call) (q table.Query, err error) {
	if q.Table, err = a.tableOf(c); err != nil || c.query == nil {
		return q, err
	}
	if q.Level, err = param(c, "r", quorum.ParseLevel); err != nil {
		return q, err
	}
	if q.Columns, err = columnsOf(c, q.Table); err != nil {
		return q, err
	}
	if q.CellLimit, err = param(c, "cells", countUpTo(math.MaxInt32)); err != nil {
		return q, err
	}
	if c.query.Get("versions") == "all" {
		q.Versions = table.MaxVersions
	} else if q.Versions, err = param(c, "versions", countUpTo(table.MaxVersions)); err != nil {
		return q, err
	}
	q.Times, err = timesOf(c)
	return q, err
}

func countUpTo(most int) func(string) (int, error) {
	return func(text string) (int, error) {
		count, err := strconv.Atoi(text)
		if err != nil || count < 1 || count > most {
			return 0, fmt.Errorf("%q is not a whole number from 1 to %d", text, most)
		}
		return count, nil
	}
}

func timesOf(c *call) (_ *table.Times, err error) {
	since, at := c.query.Has("since"), c.query.Has("at")
	if !since && !at {
		return nil, nil
	}
	times := table.Times{First: math.MinInt64, Last: math.MaxInt64}
	if since {
		times.First, err = param(c, "since", wire.ParseTimestamp)
	}
	if at && err == nil {
		times.Last, err = param(c, "at", wire.ParseTimestamp)
	}
	if err == nil && times.First > times.Last {
		err = invalid("since is later than at, so no cell could match")
	}
	return &times, err
}

// columnsOf reads the choice of columns. None is all.
func columnsOf(c *call, t *table.Table) (columns []table.Columns, err error) {
	names, start, end := c.query["column"], []byte(c.query.Get("column_start")), []byte(c.query.Get("column_end"))
	bounded := len(start)+len(end) > 0
	if bounded && names == nil {
		for _, f := range t.Families {
			names = append(names, f.Name)
		}
	}
	for _, name := range names {
		switch family, qualifier, single := strings.Cut(name, ":"); {
		case name == "":
			return nil, invalid("the parameter column is empty; give FAMILY or FAMILY:QUALIFIER, or leave it out")
		case single && bounded:
			return nil, invalid("column_start and column_end bound the qualifiers of a family, but %.100q is one column; give the family alone", name)
		case single:
			columns = append(columns, table.Column(family, []byte(qualifier)))
		default:
			columns = append(columns, table.Columns{Family: family, Start: start, End: end})
		}
	}
	return columns, nil
}

// readPage reads from the request's cursor on, and counts the page against the budget.
func (a tableAPI) readPage(c *call, q table.Query) (rows []table.Row, cursor string, err error) {
	if q.Columns, err = c.readableColumns(q); err != nil {
		return nil, "", err
	}
	if q.After, err = q.ParseCursor(c.query.Get("cursor")); err != nil {
		return nil, "", err
	}
	page, err := a.store.Read(c.r.Context(), q)
	if err != nil {
		return nil, "", err
	}
	size := 0
	for _, row := range page.Rows {
		size += len(row.Key)
		for i := range row.Cells {
			size += len(row.Cells[i].Qualifier) + len(row.Cells[i].Fields[0].Value)
		}
	}
	return page.Rows, q.Cursor(page.Next), c.lease.grow(size)
}

// rowEncoder writes the JSON of wire.Row with no reflection, and no allocation for each cell.
type rowEncoder struct {
	w      *bufio.Writer
	column []byte
}

func (e *rowEncoder) text(s string) { _, _ = e.w.WriteString(s) } // errors show when it is flushed

func (e *rowEncoder) separate(i int) {
	if i > 0 {
		e.text(",")
	}
}

// openRow writes all of a row but its closing brace.
func (e *rowEncoder) openRow(row table.Row) {
	e.text("{")
	wire.WriteField(e.w, "row", row.Key)
	e.text(`,"cells":[`)
	for i := range row.Cells {
		e.separate(i)
		e.cell(&row.Cells[i])
	}
	e.text("]")
}

func (e *rowEncoder) cell(cell *table.Cell) {
	field := &cell.Fields[0]
	e.column = append(append(append(e.column[:0], cell.Family...), ':'), cell.Qualifier...)
	e.text("{")
	wire.WriteField(e.w, "column", e.column)
	out := strconv.AppendInt(append(e.w.AvailableBuffer(), `,"timestamp":`...), field.Timestamp, 10)
	if field.Expires != record.Never {
		out = append(field.Expires.Wall().AppendFormat(append(out, `,"expires":"`...), time.RFC3339Nano), '"')
	}
	_, _ = e.w.Write(append(out, ','))
	wire.WriteField(e.w, "value", field.Value)
	e.text("}")
}

func (e *rowEncoder) closePage(cursor string) {
	if cursor != "" {
		e.text(",")
		wire.WriteField(e.w, "cursor", []byte(cursor))
	}
	e.text("}")
}
