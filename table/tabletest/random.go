package tabletest

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"strings"

	"dynring/ring"
	"dynring/table"
)

// Families are those that Random uses: one of named fields, one of versions, one of plain cells.
var Families = []table.Family{{Name: "fields"}, {Name: "history", MaxVersions: 3}, {Name: "plain"}}

// Random draws changes and queries for a table with Families, over few keys that share
// prefixes and hold awkward bytes.
type Random struct {
	*rand.Rand
	Table *table.Table
	// Clock grows with each change. Timestamps lie up to Spread before it.
	Clock, Spread int64
	ValueSize     int // at most
}

func (r *Random) chance(n int) bool { return r.IntN(n) == 0 }

func (r *Random) key(least, most int) (key []byte) {
	parts := []string{"\x00", "a", "\xff", "seven..", "b"}
	for range least + r.IntN(most-least+1) {
		key = append(key, parts[r.IntN(len(parts))]...)
	}
	return key
}

func (r *Random) bounds(most int) (start, end []byte) {
	if start, end = r.key(0, most), r.key(0, most); len(end) > 0 && bytes.Compare(start, end) > 0 {
		return end, start
	}
	return start, end
}

func (r *Random) family() string { return Families[r.IntN(len(Families))].Name }

func (r *Random) timestamp() int64 { return r.Clock - r.Int64N(r.Spread+1) }

// Change draws a change.
func (r *Random) Change() table.Change {
	r.Clock++
	c := table.Change{Table: r.Table, Row: r.key(1, 3)}
	for range 1 + r.IntN(6) {
		op := table.Op{Family: r.family(), Qualifier: r.key(0, 2), Timestamp: r.timestamp()}
		if op.Family == "fields" {
			op.Field = r.key(0, 2)
		}
		switch n := r.IntN(60); {
		case n < 2:
			op.Kind = table.DeleteField
		case n < 4:
			op.Kind = table.DeleteFields
		case n < 7:
			op.Kind = table.DeleteColumn
		case n < 10:
			op.Kind = table.DeleteRange
			op.Qualifier, op.End = r.bounds(2)
		case n < 11:
			op.Kind = table.DeleteFamily
		case n < 12:
			op.Kind = table.DeleteRow
		default:
			op.Value = fmt.Append(nil, r.IntN(1000), strings.Repeat(".", r.IntN(r.ValueSize+1)))
		}
		c.Ops = append(c.Ops, op)
	}
	return c
}

// Query draws a query, mostly with small pages.
func (r *Random) Query() table.Query {
	q := table.Query{Table: r.Table, Reverse: r.chance(2), Versions: r.IntN(5), RowLimit: r.IntN(12), CellLimit: r.IntN(3) * r.IntN(12)}
	switch n := r.IntN(5); {
	case n < 2:
		q.Row, q.CellLimit = r.key(1, 1), r.IntN(5)
	case n == 2:
	case !r.Table.Ordered:
		q.Tokens = &table.Tokens{First: ring.Hash(r.key(1, 2)), Last: ring.Hash(r.key(1, 2))}
	case n == 3:
		q.Start, q.End = r.bounds(3)
	default:
		q.Prefix = r.key(1, 2)
	}
	versioned := false
	for range r.IntN(4) {
		c := table.Column(r.family(), r.key(0, 1))
		if r.chance(2) {
			c.Start, c.End = r.bounds(2)
		}
		q.Columns, versioned = append(q.Columns, c), versioned || c.Family == "history"
	}
	q.ReverseColumns = q.Row != nil && len(q.Columns) > 0 && !versioned && r.chance(2)
	if r.chance(4) {
		q.PerFamily = 1 + r.IntN(4)
	}
	if r.chance(4) {
		q.Times = &table.Times{First: r.Int64N(r.Clock+1) - r.Clock/2, Last: r.Int64N(r.Clock + 1)}
	}
	return q
}
