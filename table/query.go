package table

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"math"
	"slices"

	"dynring/codec"
	"dynring/quorum"
	"dynring/record"
	"dynring/ring"
)

const defaultRowLimit = 1000

// Columns selects a family's qualifiers in [Start, End). An empty End is no bound.
type Columns struct {
	Family     string
	Start, End []byte
}

// Column selects one column.
func Column(family string, qualifier []byte) Columns {
	return Columns{family, qualifier, record.After(qualifier)}
}

// Tokens selects the rows whose tokens are from First to Last, both included.
type Tokens struct{ First, Last ring.Token }

// Times selects the fields whose timestamps are from First to Last, both included.
type Times struct{ First, Last int64 }

// Query asks for a page of a table.
type Query struct {
	Table *Table
	// Row is the one row to read. If it is nil, the query is for all rows in the bounds below.
	Row []byte
	// Start is included and End is not, in either direction. They and Prefix need an ordered table.
	Start, End, Prefix []byte
	Tokens             *Tokens // needs a hashed table, whose rows come by token and then key
	Reverse            bool    // rows descend, while the cells of each still ascend

	Columns []Columns // in any order; none is all
	// ReverseColumns makes qualifiers descend. It needs Row, and families of one version.
	ReverseColumns bool
	Versions       int    // of each column; zero is 1
	Times          *Times // nil is all

	RowLimit  int // of the page; zero is 1000
	CellLimit int // of the page; zero leaves only its bounds in bytes and work
	PerFamily int // cells of each family in each row, over all pages; zero is all
	After     *Position
	Level     quorum.Level
}

// Position is a place in a query's order.
type Position struct {
	Row       []byte
	Family    string // none is after the whole row
	Qualifier []byte // after this column
	Taken     int    // cells of this family in this row so far

	versions versions
}

// versions is how far the reading of a column's versions has got.
type versions struct {
	open       bool   // more of them may be wanted
	last       []byte // the one met last, as in a position
	met, shown int
}

func (q *Query) check() error {
	byKey := len(q.Start)+len(q.End)+len(q.Prefix) > 0
	switch {
	case q.RowLimit < 0 || q.RowLimit > MaxRows:
		return invalid("limit must be from 1 to %d", MaxRows)
	case q.Versions < 0 || q.CellLimit < 0 || q.PerFamily < 0:
		return invalid("a number of versions or cells must be positive")
	case q.Row != nil && (byKey || q.Tokens != nil):
		return invalid("ask for one row or for a range of rows, not both")
	case byKey && !q.Table.Ordered:
		return invalid("table %q is hashed, so its rows are in no order of keys: leave out start, end and prefix", q.Table.Name)
	case q.Tokens != nil && q.Table.Ordered:
		return invalid("table %q is ordered, so its rows have no tokens", q.Table.Name)
	case len(q.End) > 0 && bytes.Compare(q.Start, q.End) > 0:
		return invalid("start %.100q is after end %.100q; start is the lower key in reverse too", q.Start, q.End)
	case q.ReverseColumns && q.Row == nil:
		return invalid("columns can be read in reverse only within one row")
	case q.Row != nil:
		return checkRow(q.Row)
	}
	return cmp.Or(checkRange(nil, q.Start, q.End), checkKeySize(q.Prefix, nil))
}

// rows returns the positions of the rows that the query is for.
func (q *Query) rows() (r quorum.Range) {
	switch {
	case q.Row != nil:
		head := q.Table.head(q.Row)
		return quorum.Range{Start: head, End: record.PrefixEnd(head)}
	case q.Table.Ordered:
		return packRange(q.Start, q.End).Within(packRange(q.Prefix, record.PrefixEnd(q.Prefix)))
	case q.Tokens != nil:
		if r.Start = q.Tokens.First.Position(); q.Tokens.Last != math.MaxInt64 {
			r.End = (q.Tokens.Last + 1).Position()
		}
	}
	return r
}

// beyond returns the positions of the rows that come after the one with this head.
func (q *Query) beyond(head []byte) quorum.Range {
	if q.Reverse {
		return quorum.Range{End: head}
	}
	return quorum.Range{Start: record.PrefixEnd(head)}
}

// checkColumns refuses a selection that names an undeclared family, or cannot be met.
func (q *Query) checkColumns() error {
	for _, c := range q.Columns {
		if _, err := q.Table.family(c.Family); err != nil {
			return err
		}
		if len(c.End) > 0 && bytes.Compare(c.Start, c.End) > 0 {
			return invalid("the range of columns starts at %.100q, after its end %.100q", c.Start, c.End)
		}
		if err := checkRange(q.Row, c.Start, c.End); err != nil {
			return err
		}
	}
	return nil
}

// qualifiers returns the selected ranges of a family's packed qualifiers, ascending and
// apart, and how many columns they hold if that is known.
func (q *Query) qualifiers(family string) (ranges []quorum.Range, columns int) {
	if len(q.Columns) == 0 {
		return []quorum.Range{packRange(nil, nil)}, 0
	}
	var all []quorum.Range
	single := true
	for _, c := range q.Columns {
		if r := packRange(c.Start, c.End); c.Family == family && !r.Empty() {
			all, single = append(all, r), single && follows(c.End, c.Start)
		}
	}
	slices.SortFunc(all, func(a, b quorum.Range) int { return bytes.Compare(a.Start, b.Start) })
	for _, r := range all {
		if last := len(ranges) - 1; last < 0 || !before(r.Start, ranges[last].End) {
			ranges = append(ranges, r)
		} else if end := ranges[last].End; end != nil && before(end, r.End) {
			ranges[last].End = r.End
		}
	}
	if single {
		columns = len(ranges)
	}
	return ranges, columns
}

func (q *Query) cursorScope() []byte {
	scope := binary.AppendUvarint([]byte("table"), q.Table.ID)
	return append(codec.AppendBool(codec.AppendBool(scope, q.Reverse), q.ReverseColumns), q.Row...)
}

// Cursor returns a position as text for a client to hand back to any node, or "" for nil:
//
//	row | family | qualifier | taken | open (1) | version | met | shown
func (q Query) Cursor(p *Position) string {
	if p == nil {
		return ""
	}
	b := codec.AppendBytes(codec.AppendBytes(codec.AppendBytes(nil, p.Row), p.Family), p.Qualifier)
	b = codec.AppendBytes(codec.AppendBool(binary.AppendUvarint(b, uint64(p.Taken)), p.versions.open), p.versions.last)
	return codec.Token(q.cursorScope(), binary.AppendUvarint(binary.AppendUvarint(b, uint64(p.versions.met)), uint64(p.versions.shown)))
}

// ParseCursor reads what Cursor wrote for the same table, row and direction.
func (q Query) ParseCursor(cursor string) (*Position, error) {
	if cursor == "" {
		return nil, nil
	}
	payload, err := codec.OpenToken(q.cursorScope(), cursor)
	r := codec.NewReader(payload)
	count := func() int { return int(min(r.Uvarint(), math.MaxInt32)) }
	p := &Position{r.Bytes(), string(r.Bytes()), r.Bytes(), count(), versions{r.Bool(), r.Bytes(), count(), count()}}
	if cmp.Or(err, r.Finish(), checkRow(p.Row), checkKeySize(p.Row, p.Qualifier)) != nil || len(p.versions.last) > versionSize {
		return nil, invalid("the cursor is damaged, or is that of another table, row or direction; read again from the start")
	}
	return p, nil
}
