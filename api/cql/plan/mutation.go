package plan

import (
	"bytes"
	"slices"

	"dynring/api/cql/expr"
	"dynring/api/cql/fault"
	"dynring/api/cql/schema"
	"dynring/record"
	"dynring/table"
)

// opOverhead is about what an op takes in memory, beside its bytes.
const opOverhead = 150

// Reader fetches the stored fields of a row, for the changes to a list that depend on them.
type Reader interface {
	Fields(t *schema.Table, key []byte, family string, qualifier []byte) ([]table.Field, error)
}

// Mutation gathers what a statement or a batch writes, as one change for each partition.
type Mutation struct {
	Reader Reader
	// Timestamp is for the statements that have none. If it is NoTimestamp, it becomes the server's.
	Timestamp int64
	Changes   []table.Change
	Tables    []*schema.Table // beside Changes

	index map[partition]int // of Changes, from the second on
	size  int
	row   rowWriter

	// Most mutations have one change, and so need no allocations for these.
	oneChange [1]table.Change
	oneTable  [1]*schema.Table
}

type partition struct {
	table uint64
	key   string
}

func (m *Mutation) timestamp(env *expr.Env) (_ int64, err error) {
	if m.Timestamp == NoTimestamp {
		m.Timestamp, err = env.Timestamp()
	}
	return m.Timestamp, err
}

// change returns the index of a partition's change.
func (m *Mutation) change(t *schema.Table, key []byte) int {
	switch {
	case len(m.Changes) == 0:
		m.Changes, m.Tables = m.oneChange[:0], m.oneTable[:0]
	case m.Changes[0].Table.ID == t.Stored.ID && bytes.Equal(m.Changes[0].Row, key):
		return 0
	default:
		id := partition{t.Stored.ID, string(key)}
		if i, ok := m.index[id]; ok {
			return i
		}
		if m.index == nil {
			m.index = map[partition]int{}
		}
		m.index[id] = len(m.Changes)
	}
	m.Changes, m.Tables = append(m.Changes, table.Change{Table: t.Stored, Row: key}), append(m.Tables, t)
	return len(m.Changes) - 1
}

// Size returns about the bytes that the changes take once they are encoded.
func (m *Mutation) Size() int { return m.size }

func (m *Mutation) checkSize() error {
	if m.size > table.MaxChangeSize {
		return fault.Invalidf("this would write more than %d bytes at once; send it in parts", table.MaxChangeSize)
	}
	return nil
}

// rowWriter adds the ops of one statement, for the row at hand.
type rowWriter struct {
	*Mutation
	env       *expr.Env
	table     *schema.Table
	timestamp int64
	expires   record.Time

	current   *table.Change
	firstOp   int // of this row
	family    string
	qualifier []byte
}

// enter moves to a partition, and makes room for some ops.
func (w *rowWriter) enter(key []byte, ops int) {
	i := w.change(w.table, key)
	w.current = &w.Changes[i]
	w.current.Ops = slices.Grow(w.current.Ops, ops)
}

func (w *rowWriter) add(op table.Op) {
	w.size += len(op.Qualifier) + len(op.End) + len(op.Field) + len(op.Value) + opOverhead
	w.current.Ops = append(w.current.Ops, op)
}

func (w *rowWriter) set(name, value []byte) {
	w.add(table.Op{Kind: table.Set, Family: w.family, Qualifier: w.qualifier, Field: name, Value: value, Timestamp: w.timestamp, Expires: w.expires})
}

// put sets a field, or deletes it if the value is null.
func (w *rowWriter) put(name, value []byte) {
	if value != nil {
		w.set(name, value)
	} else {
		w.add(table.Op{Kind: table.DeleteField, Family: w.family, Qualifier: w.qualifier, Field: name, Timestamp: w.timestamp})
	}
}

// clear deletes all the parts of a column up to a timestamp.
func (w *rowWriter) clear(name []byte, timestamp int64) {
	if timestamp != NoTimestamp { // nothing is that old
		w.add(table.Op{Kind: table.DeleteFields, Family: w.family, Qualifier: w.qualifier, Field: name, Timestamp: timestamp})
	}
}
