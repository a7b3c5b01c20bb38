package quorum

import (
	"bytes"
	"context"
	"slices"

	"golang.org/x/sync/errgroup"

	"dynring/record"
	"dynring/storage"
	"dynring/topology"
)

// Range is the positions in [Start, End). A nil End is the end of the shelf.
type Range struct{ Start, End []byte }

// Empty reports whether the range holds no position.
func (r Range) Empty() bool { return r.End != nil && bytes.Compare(r.Start, r.End) >= 0 }

// Within returns the part of r that is also in o.
func (r Range) Within(o Range) Range {
	if bytes.Compare(o.Start, r.Start) > 0 {
		r.Start = o.Start
	}
	if r.End == nil || o.End != nil && bytes.Compare(o.End, r.End) < 0 {
		r.End = o.End
	}
	return r
}

// Clip returns the parts of ranges that are within o.
func Clip(ranges []Range, o Range) (clipped []Range) {
	for _, r := range ranges {
		if r = r.Within(o); !r.Empty() {
			clipped = append(clipped, r)
		}
	}
	return clipped
}

// Scan asks for one page of the records on a shelf. It has points, ranges or both.
type Scan struct {
	Space record.Space
	Shelf record.Shelf
	// Points are single positions that each replica reads first, whatever the limits.
	// They have the same owners as all the ranges, and are in none of them.
	Points [][]byte
	// Ranges ascend, do not overlap, and are not empty.
	Ranges  []Range
	Reverse bool
	// Prefix keeps only the positions of a hashed space that go on with it after their token.
	Prefix    []byte
	Summaries bool // in place of whole states
	// Thorough stands in for the level: see ballot.thorough.
	Thorough bool
	// Each replica stops once it has read Limit records or Bytes bytes. The page has more
	// where they differ.
	Limit, Bytes int
}

// Page is the front of a scan. It may be empty before the end.
type Page struct {
	Points  []record.Record // one for each asked for
	Records []record.Record // in the scan's direction; a state may be nil
	// Next is the edge of what has yet to be read: its start or, in reverse, its end. It is
	// nil once there is nothing left.
	Next []byte
}

// Scan returns a page, merged from a quorum and repaired.
func (e *Engine) Scan(ctx context.Context, s Scan, level Level) (Page, error) {
	r, err := e.begin(ctx, Options{Level: level})
	if err != nil {
		return Page{}, err
	}
	defer r.end()
	for {
		if page, err := r.scan(s); !r.caughtUp(err) {
			return page, err
		}
	}
}

// cut narrows the ranges to their first span. It returns a position in that span, and the
// edge at which it ends if the scan does not.
func (s *Scan) cut(m *topology.Map) (within, edge []byte) {
	if len(s.Points) > 0 {
		return s.Points[0], nil
	}
	start, end := s.Ranges[0].Start, s.Ranges[len(s.Ranges)-1].End
	var span topology.Span
	if s.Reverse {
		if span = m.LastSpan(m.Space(s.Space), start, end); !bytes.Equal(span.Start, start) {
			edge = span.Start
		}
	} else if span = m.FirstSpan(m.Space(s.Space), start, end); !bytes.Equal(span.End, end) {
		edge = span.End
	}
	s.Ranges = Clip(s.Ranges, Range{span.Start, span.End})
	return span.Start, edge
}

func (r *request) scan(s Scan) (Page, error) {
	within, edge := s.cut(r.m)
	key := record.NewKey(s.Space, s.Shelf, within)
	b, _, err := r.ballot(key)
	if err != nil {
		return Page{}, err
	}
	wanted := b
	if s.Thorough {
		wanted, b = b.thorough()
	}
	answers, err := r.gather(wanted, b, r.askingPage(&s, false))
	if err != nil {
		return Page{}, err
	}
	var page Page
	if reply, ok := agreed(answers); ok {
		page, err = s.decodePage(reply)
	} else if answers, err = r.gather(wanted, b, r.askingPage(&s, true)); err == nil {
		page, err = r.reconcilePages(&s, b, answers)
	}
	if page.Next == nil {
		page.Next = edge
	}
	return page, err
}

// compare orders positions or keys as the scan meets them.
func (s *Scan) compare(a, b []byte) int {
	if s.Reverse {
		a, b = b, a
	}
	return bytes.Compare(a, b)
}

// unread reports whether a position lies in what is left at the edge next.
func (s *Scan) unread(position, next []byte) bool {
	return next != nil && s.Reverse == (bytes.Compare(position, next) < 0)
}

// reconcilePages merges the pages of replicas that differ, and repairs those replicas.
func (r *request) reconcilePages(s *Scan, b ballot, answers []answer) (merged Page, err error) {
	pages := make([]Page, len(answers))
	for i, a := range answers {
		if pages[i], err = s.decodePage(a.State); err != nil {
			return Page{}, err
		}
		// Past the earliest point where a replica was cut off, its records are unknown.
		if next := pages[i].Next; next != nil && (merged.Next == nil || s.compare(next, merged.Next) < 0) {
			merged.Next = next
		}
	}

	m := pageMerge{request: r, ballot: b, summaries: s.Summaries, copies: answers, current: voters(answers)}
	for p, point := range pages[0].Points {
		for i := range pages {
			m.copies[i].State = pages[i].Points[p].State
		}
		m.add(point.Key)
	}
	for key := s.firstKey(pages); key != nil && !s.unread(key.Position(), merged.Next); key = s.firstKey(pages) {
		for i := range pages {
			m.copies[i].State = nil
			if left := pages[i].Records; len(left) > 0 && bytes.Equal(left[0].Key, key) {
				m.copies[i].State, pages[i].Records = left[0].State, left[1:]
			}
		}
		m.add(key)
	}
	merged.Points, merged.Records = m.records[:len(s.Points)], m.records[len(s.Points):]
	if m.err != nil {
		return Page{}, m.err
	}
	return merged, m.repair()
}

func (s *Scan) firstKey(pages []Page) (first record.Key) {
	for _, page := range pages {
		if len(page.Records) > 0 && (first == nil || s.compare(page.Records[0].Key, first) < 0) {
			first = page.Records[0].Key
		}
	}
	return first
}

// pageMerge joins the replicas' copies of one record after another.
type pageMerge struct {
	*request
	ballot
	summaries bool
	copies    []answer // of the record at hand
	records   []record.Record
	disputed  []int // indexes of records
	current   votes // hold all the records
	err       error
}

func (m *pageMerge) add(key record.Key) {
	state := m.copies[0].State
	if slices.ContainsFunc(m.copies, func(a answer) bool { return !bytes.Equal(a.State, state) }) {
		model, err := m.Model(key)
		if err == nil {
			state, err = m.mergeAll(model, m.copies)
		}
		if err != nil {
			m.err = err
		} else if holders := m.holders(model, m.copies, state); holders != voters(m.copies) {
			m.current &= holders
			m.disputed = append(m.disputed, len(m.records))
		}
	}
	m.records = append(m.records, record.Record{Key: key, State: state})
}

func (m *pageMerge) repair() error {
	if m.summaries {
		return m.readDisputed()
	}
	var batch []record.Record
	cost := 0
	for n, i := range m.disputed {
		batch, cost = append(batch, m.records[i]), cost+commitCost(m.records[i:i+1])
		if cost > storage.MaxCommitCost/2 || n == len(m.disputed)-1 {
			if err := m.writeBack(m.ballot, voters(m.copies), m.current, batch); err != nil {
				return err
			}
			batch, cost = nil, 0
		}
	}
	return nil
}

// readDisputed repairs by reading in full, as a summary cannot be written back.
func (m *pageMerge) readDisputed() error {
	reads, ctx := errgroup.WithContext(m.ctx)
	reads.SetLimit(16)
	for _, i := range m.disputed {
		reads.Go(func() error {
			_, err := m.Read(ctx, m.records[i].Key, m.Options)
			return err
		})
	}
	return reads.Wait()
}
