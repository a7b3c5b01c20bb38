package rest

import (
	"net/http"
	"strconv"
	"strings"
	"time"

	"dynring/api/wire"
	"dynring/auth"
	"dynring/quorum"
	"dynring/record"
	"dynring/table"
)

func cellRoutes(store *table.Store) []route {
	const pattern = "/v1/tables/{table}/rows/{row}/{column}"
	a := tableAPI{store}
	return []route{
		{method: http.MethodGet, pattern: pattern, params: []string{"at", "r"}, needs: onColumn(auth.Read), serve: a.getCell},
		{method: http.MethodPut, pattern: pattern, params: []string{"timestamp", "ttl", "w"}, body: true, needs: onColumn(auth.Write), serve: a.putCell},
		{method: http.MethodDelete, pattern: pattern, params: []string{"timestamp", "w"}, needs: onColumn(auth.Write), serve: a.deleteCell},
	}
}

var errNoSuchCell = &httpError{http.StatusNotFound, wire.CodeNotFound, "no such cell: it was never written, or was deleted, or has expired"}

// splitColumn reads the name of one column.
func splitColumn(column string) (family string, qualifier []byte, err error) {
	family, rest, ok := strings.Cut(column, ":")
	if !ok {
		return "", nil, invalid("the column %.100q has no colon; write FAMILY:QUALIFIER, where the qualifier may be empty", column)
	}
	return family, []byte(rest), nil
}

func (a tableAPI) getCell(c *call) error {
	q, err := a.queryOf(c)
	if err != nil {
		return err
	}
	family, qualifier, err := splitColumn(c.args[2])
	if err != nil {
		return err
	}
	var fields []table.Field
	if row := []byte(c.args[1]); q.Times == nil {
		fields, err = a.store.Get(c.r.Context(), q.Table, row, family, qualifier, q.Level)
	} else {
		q.Row, q.Columns = row, []table.Columns{table.Column(family, qualifier)}
		fields, err = a.store.First(c.r.Context(), q)
	}
	if err != nil {
		return err
	}
	if len(fields) == 0 {
		return errNoSuchCell
	}
	cell := &fields[0]
	c.setTimestamp(cell.Timestamp)
	if cell.Expires != record.Never {
		c.w.Header()[wire.HeaderExpires] = []string{cell.Expires.Wall().Format(time.RFC3339Nano)}
	}
	return c.replyValue("", cell.Value)
}

func (a tableAPI) putCell(c *call) error {
	w, op, err := a.cellOp(c, table.Set)
	if err != nil {
		return err
	}
	ttl, err := param(c, "ttl", wire.ParseTTL)
	if err != nil {
		return err
	}
	if op.Value, err = c.readBody(table.MaxValueSize); err != nil {
		return err
	}
	if op.Expires, err = w.expiryAfter(ttl); err != nil {
		return err
	}
	return w.writeOps(c, op)
}

func (a tableAPI) deleteCell(c *call) error {
	w, op, err := a.cellOp(c, table.DeleteColumn)
	if err != nil {
		return err
	}
	return w.writeOps(c, op)
}

func (a tableAPI) cellOp(c *call, kind table.Kind) (w tableWrite, op table.Op, err error) {
	if w, err = a.writeOf(c); err == nil {
		op.Kind = kind
		op.Family, op.Qualifier, err = splitColumn(c.args[2])
	}
	return w, op, err
}

// tableWrite is what all the steps of one request have in common.
type tableWrite struct {
	store *table.Store
	table *table.Table
	level quorum.Level
	// timestamp is that of the steps that have none. It stays table.Now until one needs
	// the server's, since a write that needs no clock works on a node whose clock is wrong.
	timestamp int64
}

func (a tableAPI) writeOf(c *call) (w tableWrite, err error) {
	w = tableWrite{store: a.store, timestamp: table.Now}
	if w.level, err = param(c, "w", quorum.ParseLevel); err != nil {
		return w, err
	}
	if c.query.Has("timestamp") {
		if w.timestamp, err = param(c, "timestamp", wire.ParseTimestamp); err != nil {
			return w, err
		}
	}
	w.table, err = a.tableOf(c)
	return w, err
}

// timeOf returns a step's own timestamp, if it has one, or the request's.
func (w *tableWrite) timeOf(own *int64) (_ int64, err error) {
	switch {
	case own != nil && *own < wire.MinTimestamp:
		return 0, invalid("a timestamp is at least %d", int64(wire.MinTimestamp))
	case own != nil:
		return *own, nil
	case w.timestamp == table.Now:
		w.timestamp, err = w.store.Timestamp()
	}
	return w.timestamp, err
}

// expiryAfter counts from now, whatever the write's timestamp. Zero is left to the family.
func (w *tableWrite) expiryAfter(ttl time.Duration) (record.Time, error) {
	switch {
	case ttl == 0:
		return 0, nil
	case ttl == wire.NoExpiry:
		return record.Never, nil
	case ttl > table.MaxTTL:
		return 0, invalid(`ttl is at most 100 years; give "none" for no expiry`)
	}
	now, err := w.store.Timestamp()
	return record.Time(now + ttl.Microseconds()), err
}

// writeOps applies steps to the row in the path, at the request's time.
func (w *tableWrite) writeOps(c *call, ops ...table.Op) error {
	timestamp, err := w.timeOf(nil)
	if err != nil {
		return err
	}
	for i := range ops {
		ops[i].Timestamp = timestamp
	}
	return w.write(c, table.Change{Table: w.table, Row: []byte(c.args[1]), Ops: ops})
}

func (w *tableWrite) write(c *call, changes ...table.Change) error {
	if err := c.requireChanges(changes); err != nil {
		return err
	}
	if err := w.store.Write(c.r.Context(), w.level, changes...); err != nil {
		return err
	}
	if w.timestamp != table.Now {
		c.setTimestamp(w.timestamp)
	}
	c.w.WriteHeader(http.StatusNoContent)
	return nil
}

func (c *call) setTimestamp(timestamp int64) {
	c.w.Header()[wire.HeaderTimestamp] = []string{strconv.FormatInt(timestamp, 10)}
}
