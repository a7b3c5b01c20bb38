package table

import (
	"bytes"
	"slices"
	"sort"
	"sync"
	"time"

	"dynring/quorum"
	"dynring/record"
	"dynring/status"
	"dynring/topology"
	"dynring/wait"
)

const hashedSegments = 64

// ledger knows roughly what this node holds of each table, and where a survey is needed.
// It lives in memory: a node that starts surveys everything once.
type ledger struct {
	wake wait.Signal
	turn wait.Turn // held while surveying

	mu       sync.Mutex
	schema   *Schema
	accounts map[record.Space]*account
}

func newLedger() ledger { return ledger{wake: wait.NewSignal(), turn: wait.NewTurn()} }

// account is one table's segments, in order.
type account struct {
	table    *Table
	segments []*segment
}

// segment is a tablet, or an equal part of a hashed table.
type segment struct {
	quorum.Range
	findings
	surveyed    time.Time     // zero until it has been
	took        time.Duration // that survey
	drift       int64         // bytes gained since
	hiding      bool          // a change since may have hidden something
	headWritten bool          // ever
}

// findings are what a survey learns of a segment.
type findings struct {
	bytes      int64
	cuts       [][]byte // where a tablet should split
	largest    weighed  // row, within one family
	markersDue record.Time
	headless   bool // no row has a head
}

// weighed is a position, and the bytes that follow it.
type weighed struct {
	head  []byte
	bytes int64
}

func segmentsOf(space topology.Space) (ranges []quorum.Range) {
	for i, tablet := range space.Tablets {
		ranges = append(ranges, quorum.Range{Start: tablet.Start, End: space.TabletEnd(i)})
	}
	if space.Ordered() {
		return ranges
	}
	ranges = make([]quorum.Range, hashedSegments)
	for i := 1; i < hashedSegments; i++ {
		edge := []byte{byte(i * 256 / hashedSegments)}
		ranges[i-1].End, ranges[i].Start = edge, edge
	}
	return ranges
}

func (a *account) segmentAt(position []byte) *segment {
	return a.segments[sort.Search(len(a.segments), func(i int) bool { return before(position, a.segments[i].End) })]
}

// follow makes the accounts match a schema. It keeps the segments that have not changed.
func (l *ledger) follow(schema *Schema) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.schema == schema {
		return
	}
	accounts := map[record.Space]*account{}
	for _, t := range schema.tables {
		a, old := &account{table: t}, l.accounts[t.space]
		for _, r := range segmentsOf(schema.m.Spaces[t.space]) {
			g := &segment{Range: r}
			if old != nil && slices.Equal(old.table.families, t.families) {
				if was := old.segmentAt(r.Start); bytes.Equal(was.Start, r.Start) && bytes.Equal(was.End, r.End) {
					g = was
				}
			}
			a.segments = append(a.segments, g)
		}
		accounts[t.space] = a
	}
	l.schema, l.accounts = schema, accounts
}

// note books a change that has been committed.
func (l *ledger) note(key record.Key, before, after []byte) {
	position := key.Position()
	l.mu.Lock()
	defer l.mu.Unlock()
	a := l.accounts[record.Space(key[:len(key)-len(position)-4])]
	if a == nil {
		return
	}
	f := a.table.familyOn(key.Shelf())
	if f == nil {
		return
	}
	g := a.segmentAt(position)
	g.drift += int64(len(after) - len(before) + len(key)*(min(len(after), 1)-min(len(before), 1)))
	head := a.table.isHead(position)
	g.hiding, g.headWritten = g.hiding || head || f.versioned, g.headWritten || head
	l.wake.Raise()
}

// filteredModel spares a read the look-up of its row's head where no row has one.
type filteredModel struct {
	model
	ledger *ledger
}

// Lacks implements quorum.Filter. The ledger hears of a head before its write is acknowledged.
func (m filteredModel) Lacks(space record.Space, shelf record.Shelf, position []byte) bool {
	m.ledger.mu.Lock()
	defer m.ledger.mu.Unlock()
	a := m.ledger.accounts[space]
	if a == nil || !a.table.isHead(position) || a.table.familyOn(shelf) == nil {
		return false
	}
	g := a.segmentAt(position)
	return g.headless && !g.headWritten
}

func (l *ledger) largestRow() (row *status.Row) {
	l.mu.Lock()
	defer l.mu.Unlock()
	var largest weighed
	var table *Table
	for _, a := range l.accounts {
		for _, g := range a.segments {
			if g.largest.bytes > largest.bytes {
				largest, table = g.largest, a.table
			}
		}
	}
	if table != nil {
		row = &status.Row{Table: table.Name, Key: status.Quote(table.appendRowKey(nil, largest.head))}
		row.Bytes = largest.bytes
	}
	return row
}
