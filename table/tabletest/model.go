package tabletest

import (
	"bytes"
	"cmp"
	"fmt"
	"slices"

	"dynring/record"
	"dynring/ring"
	"dynring/table"
)

// Model is the slow and obvious twin of one table. It keeps every operation, and works out
// each answer from all of them. Timestamps must be given, and nothing may expire meanwhile.
type Model struct {
	Table *table.Table
	rows  map[string][]table.Op
}

// Apply notes a change.
func (m *Model) Apply(c table.Change) {
	if m.rows == nil {
		m.rows = map[string][]table.Op{}
	}
	m.rows[string(c.Row)] = append(m.rows[string(c.Row)], c.Ops...)
}

func inRange(b, start, end []byte) bool {
	return bytes.Compare(start, b) <= 0 && (len(end) == 0 || bytes.Compare(b, end) < 0)
}

func hides(op, set table.Op) bool {
	family := op.Family == set.Family
	column := family && bytes.Equal(op.Qualifier, set.Qualifier)
	return op.Timestamp >= set.Timestamp && map[table.Kind]bool{
		table.DeleteField:  column && bytes.Equal(op.Field, set.Field),
		table.DeleteFields: column && bytes.HasPrefix(set.Field, op.Field),
		table.DeleteColumn: column,
		table.DeleteRange:  family && inRange(set.Qualifier, op.Qualifier, op.End),
		table.DeleteFamily: family,
		table.DeleteRow:    true,
	}[op.Kind]
}

// Read returns the whole result of a query, as Lines would.
func (m *Model) Read(q table.Query) (lines []string) {
	var rows []table.Row
	for key := range m.rows {
		row := table.Row{Key: []byte(key)}
		token := ring.Hash(row.Key)
		if q.Row != nil && key != string(q.Row) || !inRange(row.Key, q.Start, q.End) || !bytes.HasPrefix(row.Key, q.Prefix) ||
			q.Tokens != nil && (token < q.Tokens.First || token > q.Tokens.Last) {
			continue
		}
		for _, family := range m.Table.Families {
			cells := m.cells(q, m.rows[key], family)
			row.Cells = append(row.Cells, cells[:min(len(cells), cmp.Or(q.PerFamily, len(cells)))]...)
		}
		rows = append(rows, row)
	}
	slices.SortFunc(rows, func(a, b table.Row) int {
		if m.Table.Ordered {
			return bytes.Compare(a.Key, b.Key)
		}
		return cmp.Compare(ring.Hash(a.Key), ring.Hash(b.Key))
	})
	if q.Reverse {
		slices.Reverse(rows)
	}
	return Lines(rows)
}

func (m *Model) cells(q table.Query, ops []table.Op, family table.Family) (cells []table.Cell) {
	sets := slices.DeleteFunc(slices.Clone(ops), func(set table.Op) bool {
		selects := func(c table.Columns) bool { return c.Family == set.Family && inRange(set.Qualifier, c.Start, c.End) }
		return set.Kind != table.Set || set.Family != family.Name || len(q.Columns) > 0 && !slices.ContainsFunc(q.Columns, selects) ||
			slices.ContainsFunc(ops, func(op table.Op) bool { return hides(op, set) })
	})
	slices.SortFunc(sets, func(a, b table.Op) int {
		order := bytes.Compare(a.Qualifier, b.Qualifier)
		if q.ReverseColumns {
			order = -order
		}
		return cmp.Or(order, bytes.Compare(a.Field, b.Field), cmp.Compare(b.Timestamp, a.Timestamp), bytes.Compare(b.Value, a.Value))
	})
	sameField := func(a, b table.Op) bool {
		return bytes.Equal(a.Qualifier, b.Qualifier) && bytes.Equal(a.Field, b.Field)
	}
	sets = slices.CompactFunc(sets, func(a, b table.Op) bool { return sameField(a, b) && a.Timestamp == b.Timestamp })
	var kept, shown int
	for i, set := range sets {
		if i == 0 || !sameField(set, sets[i-1]) {
			kept, shown = 0, 0
		}
		if kept++; kept > family.MaxVersions || shown >= cmp.Or(q.Versions, 1) || q.Times != nil && (set.Timestamp < q.Times.First || set.Timestamp > q.Times.Last) {
			continue
		}
		if shown++; len(cells) == 0 || family.MaxVersions > 1 || !bytes.Equal(cells[len(cells)-1].Qualifier, set.Qualifier) {
			cells = append(cells, table.Cell{Family: set.Family, Qualifier: set.Qualifier})
		}
		cell := &cells[len(cells)-1]
		cell.Fields = append(cell.Fields, table.Field{Name: set.Field, Value: set.Value, Timestamp: set.Timestamp, Expires: record.Never})
	}
	return cells
}

// Lines writes rows a line to each cell, so that it does not matter where pages end.
func Lines(rows []table.Row) (lines []string) {
	for _, row := range rows {
		for _, cell := range row.Cells {
			line := fmt.Appendf(nil, "%q %s:%q", row.Key, cell.Family, cell.Qualifier)
			for _, f := range cell.Fields {
				line = fmt.Appendf(line, " %q@%d=%.8q", f.Name, f.Timestamp, f.Value)
			}
			lines = append(lines, string(line))
		}
	}
	return lines
}
