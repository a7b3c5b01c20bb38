package table

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"math"
	"slices"

	"dynring/quorum"
	"dynring/record"
)

// A page ends once it has so many bytes, or has passed so many records or their bytes,
// be they dead or alive. It ends sooner while many are being read.
const (
	maxPageBytes   = 4 << 20
	maxPassed      = 25000
	maxPassedBytes = 16 << 20
)

// Cell is one version of a column: its live fields by name, at least one.
type Cell struct {
	Family    string
	Qualifier []byte
	Fields    []Field
}

// Row is a row's cells by family, qualifier and age, at least one.
type Row struct {
	Key   []byte
	Cells []Cell
}

// Page is part of a query's result. Its bytes are read-only.
type Page struct {
	Rows []Row // a large row goes on in the next page
	// Next is nil at the end. A page may be short or empty before that.
	Next *Position
}

// Read returns a page, merged from a quorum and repaired.
func (s *Store) Read(ctx context.Context, q Query) (page Page, err error) {
	for {
		if q.Table, err = s.latest(q.Table); err != nil {
			return Page{}, err
		}
		r := reader{Query: q, sieve: s.newSieve(q.Times), ctx: ctx}
		if err = r.begin(); err == nil {
			err = r.run()
		}
		if errors.Is(err, errPageFull) {
			r.page.Next, err = r.done.position(q.Table), nil
		}
		if err == nil {
			return r.page, r.finish()
		}
		if !errors.Is(err, quorum.ErrDropped) {
			return Page{}, err
		}
	}
}

var errPageFull = errors.New("the page is full")

// place is a Position in the terms of records.
type place struct {
	head      []byte
	family    string
	qualifier []byte // packed; nil before the family's first
	taken     int
	versions
}

func (p place) position(t *Table) *Position {
	p.last = bytes.Clone(p.last)
	return &Position{t.appendRowKey(nil, p.head), p.family, unpack(p.qualifier), p.taken, p.versions}
}

// reader fills one page, row by row, from a feed for each family.
type reader struct {
	Query
	sieve
	ctx   context.Context
	feeds []*feed

	at      place    // in the row and family at hand
	done    place    // where the next page would start; no head until there is progress
	markers []marker // of that row and family
	hidden  int64    // by the own record of the column at hand, in its versions

	page    Page
	lastRow []byte // the head of the page's last
	// All rows share these, and so cost no allocations of their own.
	cells []Cell
	keys  []byte

	bytes, passed, passedBytes int
}

func (r *reader) begin() error {
	if err := cmp.Or(r.check(), r.checkColumns()); err != nil {
		return err
	}
	r.Versions, r.RowLimit = cmp.Or(r.Versions, 1), cmp.Or(r.RowLimit, defaultRowLimit)
	r.CellLimit, r.PerFamily = cmp.Or(r.CellLimit, math.MaxInt), cmp.Or(r.PerFamily, math.MaxInt)
	rows := r.rows()
	var open []byte // a row to begin in
	if after := r.After; after != nil {
		r.at = place{r.Table.head(after.Row), after.Family, pack(after.Qualifier), after.Taken, after.versions}
		if after.Family != "" && !rows.Within(quorum.Range{Start: r.at.head, End: record.After(r.at.head)}).Empty() {
			open = r.at.head
		}
		rows = rows.Within(r.beyond(r.at.head))
	}
	if r.Row != nil {
		if r.store.heat.Note(r.Table.Name, r.Row); !rows.Empty() {
			open, r.at = rows.Start, place{}
		}
	}
	for i := range r.Table.families {
		f := &feed{family: &r.Table.families[i]}
		if f.qualifiers, f.columns = r.qualifiers(f.Name); len(f.qualifiers) == 0 {
			continue
		}
		if f.versioned && r.ReverseColumns {
			return invalid("family %q keeps versions, so its columns cannot be read in reverse", f.Name)
		}
		if f.Name >= r.at.family {
			f.open = open
		}
		if r.Row == nil {
			f.setRows(rows)
		}
		r.feeds = append(r.feeds, f)
	}
	return nil
}

func (r *reader) run() error {
	for {
		var head []byte
		for _, f := range r.feeds {
			for len(f.buffer) == 0 && f.open == nil && f.more {
				if r.spent(f, nil) {
					return errPageFull
				}
				if err := r.fetchRows(f); err != nil {
					return err
				}
			}
			if next := f.nextRow(r.Table); head == nil || next != nil && r.Reverse == (bytes.Compare(next, head) > 0) {
				head = next
			}
		}
		if head == nil {
			return nil
		}
		for _, f := range r.feeds {
			if err := r.readFamily(f, head); err != nil {
				return err
			}
		}
		r.done = place{head: head}
	}
}

// full reports whether the page has no room for a cell of the row.
func (r *reader) full(head []byte) bool {
	return len(r.cells) >= r.CellLimit || r.bytes >= maxPageBytes || len(r.page.Rows) >= r.RowLimit && !bytes.Equal(head, r.lastRow)
}

// spent reports whether the page should end rather than fetch more of the row. A feed may
// look ahead once when the page is full, so that the last page is mostly known as such.
func (r *reader) spent(f *feed, head []byte) bool {
	lookedAhead := f.lookedAhead
	f.lookedAhead = r.full(head)
	return r.done.head != nil && (lookedAhead || r.bytes >= maxPageBytes || r.passed >= maxPassed || r.passedBytes >= min(maxPassedBytes, r.store.cfg.Engine.ReadShare()))
}

// readFamily reads what a feed has of a row, if anything.
func (r *reader) readFamily(f *feed, head []byte) error {
	open := func() bool { return len(f.buffer) == 0 && bytes.Equal(f.open, head) }
	if !f.holds(head) && !open() {
		return nil
	}
	if r.markers = nil; r.at.family != f.Name || !bytes.Equal(r.at.head, head) {
		r.at = place{head: head, family: f.Name}
	}
	for {
		for f.holds(head) {
			next := f.buffer[0]
			f.buffer, r.passed, r.passedBytes = f.buffer[1:], r.passed+1, r.passedBytes+len(next.Key)+len(next.State)
			if r.at.taken >= r.PerFamily {
				continue
			}
			f.used++
			if err := r.readRecord(f, next); err != nil {
				return err
			}
		}
		if !open() {
			return nil
		}
		rest := r.restOfRow(f)
		if len(rest) == 0 || r.at.taken >= r.PerFamily {
			f.open = nil
			return nil
		}
		if r.spent(f, head) {
			return errPageFull
		}
		if err := r.fetchColumns(f, rest); err != nil {
			return err
		}
	}
}

func (r *reader) readRecord(f *feed, next record.Record) error {
	qualifier, version := splitColumn(next.Key.Position()[len(r.at.head):])
	if len(qualifier) == 0 {
		head, err := decodeState(next.State, state{})
		r.markers = head.markers
		return err
	}
	if !bytes.Equal(qualifier, r.at.qualifier) {
		r.at.qualifier, r.at.versions, r.hidden = qualifier, versions{open: f.selects(qualifier)}, nothingHidden
	}
	if r.at.open {
		if err := r.load(next.State); err != nil {
			return err
		}
		var err error
		if f.versioned && version == nil {
			err = r.readColumn(f, next)
		} else {
			err = r.readVersion(f, version, next.State != nil)
		}
		if err != nil {
			return err
		}
	}
	r.done = r.at
	return nil
}

// readColumn reads a column's own record in a family that keeps versions. It holds the
// column's deletes, and may hold a value from the time when the family kept one.
func (r *reader) readColumn(f *feed, column record.Record) error {
	if r.hidden = hiddenUpTo(r.state.markers, nil); len(r.state.fields) == 0 {
		return nil
	}
	version := versionOf(r.state.fields[0].Timestamp)
	if bytes.Compare(version, r.at.last) <= 0 {
		return nil
	}
	return f.addVersion(r.at.head, record.Record{Key: slices.Concat(column.Key, version), State: column.State})
}

// readVersion adds the loaded record to the page, if it is alive and wanted. A version
// counts towards its family's limit while it is stored, alive or not, so that what is
// shown does not depend on how far reclaiming has got.
func (r *reader) readVersion(f *feed, version []byte, stored bool) error {
	at := &r.at
	if fields := r.sift(max(r.hidden, hiddenUpTo(r.markers, at.qualifier))); len(fields) > 0 {
		if r.full(at.head) {
			return errPageFull
		}
		r.addCell(fields)
		at.shown++
		at.taken++
	}
	if stored {
		at.met++
	}
	if at.last = version; !f.versioned || at.met >= f.MaxVersions || at.shown >= r.Versions {
		at.versions = versions{}
	}
	return nil
}

func (r *reader) addCell(fields []Field) {
	start := len(r.keys)
	if !bytes.Equal(r.at.head, r.lastRow) {
		r.keys = r.Table.appendRowKey(r.keys, r.at.head)
		r.page.Rows, r.lastRow = append(r.page.Rows, Row{Key: slices.Clip(r.keys[start:])}), r.at.head
	}
	qualifier := len(r.keys)
	r.keys = appendUnpacked(r.keys, r.at.qualifier)
	r.cells = append(r.cells, Cell{r.at.family, slices.Clip(r.keys[qualifier:]), fields})
	row := &r.page.Rows[len(r.page.Rows)-1]
	row.Cells = slices.Clip(r.cells[len(r.cells)-len(row.Cells)-1:])

	const overhead = 32
	r.bytes += len(r.keys) - start
	for i := range fields {
		r.bytes += len(fields[i].Name) + len(fields[i].Value) + overhead
	}
}
