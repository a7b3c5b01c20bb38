package table

import (
	"bytes"
	"slices"
	"sort"

	"dynring/quorum"
	"dynring/record"
)

// A feed asks for at most so much at a time, and shares the bytes with the query's others.
const (
	maxFetchRecords = 4096
	maxFetchBytes   = 2 << 20
)

// feed fetches one family's records for a reader, in the order in which it wants them.
type feed struct {
	*family
	qualifiers []quorum.Range // packed
	columns    int            // how many those hold, if that is known

	buffer []record.Record
	// open is the head of a row, the last in the buffer or the one after it, of which more
	// has yet to be fetched. That is done apart, so that it can skip what is not wanted.
	open []byte
	rows quorum.Range // have yet to be fetched
	more bool         // whether there are any
	used int          // records that the reader has looked at

	lookedAhead bool // it has fetched though the page was full
}

func (f *feed) setRows(rows quorum.Range) { f.rows, f.more = rows, !rows.Empty() }

// nextRow returns the head of the feed's next row, or nil if it has to fetch or has ended.
func (f *feed) nextRow(t *Table) []byte {
	if len(f.buffer) > 0 {
		return t.headOf(f.buffer[0].Key.Position())
	}
	return f.open
}

// holds reports whether the next record is in the row.
func (f *feed) holds(head []byte) bool {
	return len(f.buffer) > 0 && bytes.HasPrefix(f.buffer[0].Key.Position(), head)
}

func (f *feed) selects(qualifier []byte) bool {
	i := sort.Search(len(f.qualifiers), func(i int) bool { return before(qualifier, f.qualifiers[i].End) })
	return i < len(f.qualifiers) && bytes.Compare(f.qualifiers[i].Start, qualifier) <= 0
}

// fetchLimit guesses how many records it takes to fill the page, from how many each row
// or cell has taken so far. So a run of dead records is crossed in ever longer strides.
func (r *reader) fetchLimit(f *feed) int {
	guess := func(limit, have int) int { return (min(limit-have, maxFetchRecords)+1)*(f.used+1)/(have+1) + 1 }
	limit := min(maxFetchRecords, guess(r.CellLimit, len(r.cells)))
	if r.Row == nil {
		return min(limit, guess(r.RowLimit, len(r.page.Rows)))
	}
	if f.columns > 0 {
		limit = min(limit, f.columns*min(r.Versions, maxFetchRecords)+f.used+1)
	}
	return min(limit, guess(r.PerFamily, r.at.taken))
}

func (r *reader) fetch(f *feed, s quorum.Scan) (quorum.Page, error) {
	s.Space, s.Shelf, s.Limit, s.Bytes = r.Table.space, f.shelf, r.fetchLimit(f), maxFetchBytes/len(r.feeds)
	page, err := r.store.cfg.Engine.Scan(r.ctx, s, r.Level)
	cells := min(len(page.Records), r.CellLimit-len(r.cells))
	r.cells, r.fields = slices.Grow(r.cells, cells), slices.Grow(r.fields, cells)
	return page, err
}

// fetchRows fills an empty feed with its next rows.
func (r *reader) fetchRows(f *feed) error {
	page, err := r.fetch(f, quorum.Scan{Ranges: []quorum.Range{f.rows}, Reverse: r.Reverse})
	if err != nil {
		return err
	}
	f.buffer = page.Records
	if n := len(f.buffer); n > 0 {
		if last := r.Table.headOf(f.buffer[n-1].Key.Position()); bytes.HasPrefix(page.Next, last) {
			f.open = last
		}
	}
	switch {
	case f.open != nil:
		f.setRows(f.rows.Within(r.beyond(f.open)))
	case page.Next == nil:
		f.more = false
	case r.Reverse:
		f.setRows(f.rows.Within(quorum.Range{End: page.Next}))
	default:
		f.setRows(f.rows.Within(quorum.Range{Start: page.Next}))
	}
	if r.Reverse {
		f.turnRows(r.Table)
	}
	return nil
}

// turnRows makes the records of each row ascend, and drops the open row, of which they
// are the wrong end.
func (f *feed) turnRows(t *Table) {
	for start, end := 0, 0; start < len(f.buffer); start = end {
		head := t.headOf(f.buffer[start].Key.Position())
		if bytes.Equal(head, f.open) {
			f.buffer = f.buffer[:start]
			return
		}
		for end < len(f.buffer) && bytes.HasPrefix(f.buffer[end].Key.Position(), head) {
			end++
		}
		slices.Reverse(f.buffer[start:end])
	}
}

// restOfRow returns the positions in the open row that the reader has yet to see.
func (r *reader) restOfRow(f *feed) []quorum.Range {
	var rest quorum.Range
	switch at := &r.at; {
	case at.qualifier == nil:
	case r.ReverseColumns:
		rest.End = at.qualifier
	case at.open:
		rest.Start = slices.Concat(at.qualifier, at.last, []byte{0})
	default:
		rest.Start = record.PrefixEnd(at.qualifier)
	}
	ranges := quorum.Clip(f.qualifiers, rest)
	for i, q := range ranges {
		if ranges[i] = (quorum.Range{Start: slices.Concat(f.open, q.Start), End: slices.Concat(f.open, q.End)}); q.End == nil {
			ranges[i].End = record.PrefixEnd(f.open)
		}
	}
	return ranges
}

// fetchColumns fills an empty feed with more of its open row, behind all that can hide
// those records: the row's head and, among the versions of a column, its own record.
func (r *reader) fetchColumns(f *feed, rest []quorum.Range) error {
	points := [][]byte{f.open}
	if r.at.open {
		points = append(points, slices.Concat(f.open, r.at.qualifier))
	}
	page, err := r.fetch(f, quorum.Scan{Points: points, Ranges: rest, Reverse: r.ReverseColumns})
	if f.buffer = append(page.Points, page.Records...); page.Next == nil { //nolint:gocritic // the records follow the points in place
		f.open = nil
	}
	return err
}

// addVersion puts the value from before a family kept versions in its place among them.
// If that place has yet to be fetched, the value comes again with the next fetch.
func (f *feed) addVersion(head []byte, version record.Record) (err error) {
	i := 0
	for i < len(f.buffer) && bytes.HasPrefix(f.buffer[i].Key.Position(), head) && bytes.Compare(f.buffer[i].Key, version.Key) < 0 {
		i++
	}
	switch {
	case i == len(f.buffer) && bytes.Equal(f.open, head):
	case i < len(f.buffer) && bytes.Equal(f.buffer[i].Key, version.Key):
		f.buffer[i].State, err = model{}.Merge(f.buffer[i].State, version.State, 0)
	default:
		f.buffer = slices.Insert(f.buffer, i, version)
	}
	return err
}
