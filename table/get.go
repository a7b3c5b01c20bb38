package table

import (
	"cmp"
	"context"
	"errors"
	"math"
	"slices"

	"dynring/quorum"
	"dynring/record"
)

// Get returns the live fields of a column's newest version, or none. Their bytes are read-only.
func (s *Store) Get(ctx context.Context, t *Table, row []byte, family string, qualifier []byte, level quorum.Level) (fields []Field, err error) {
	for {
		if t, err = s.latest(t); err != nil {
			return nil, err
		}
		f, err := t.family(family)
		if err = cmp.Or(err, checkRow(row), checkKeySize(row, qualifier)); err != nil {
			return nil, err
		}
		if f.versioned {
			return s.First(ctx, Query{Table: t, Row: row, Columns: []Columns{Column(family, qualifier)}, Level: level})
		}
		s.heat.Note(t.Name, row)
		if fields, err = s.getColumn(ctx, t, f, t.head(row), qualifier, level); !errors.Is(err, quorum.ErrDropped) {
			return fields, err
		}
	}
}

// getColumn reads two records, the row's head and the column, in one call to each replica.
func (s *Store) getColumn(ctx context.Context, t *Table, f *family, head, qualifier []byte, level quorum.Level) ([]Field, error) {
	position := appendPacked(slices.Grow(head, packedRoom(qualifier)), qualifier)
	page, err := s.cfg.Engine.Scan(ctx, quorum.Scan{Space: t.space, Shelf: f.shelf, Points: [][]byte{head, position}}, level)
	if err != nil {
		return nil, err
	}
	v := s.newSieve(nil)
	markers, err := decodeState(page.Points[0].State, state{})
	if err = cmp.Or(err, v.load(page.Points[1].State)); err != nil {
		return nil, err
	}
	fields := v.sift(hiddenUpTo(markers.markers, position[len(head):]))
	return fields, v.finish()
}

// First returns the fields of a query's first cell, or none, however many pages that takes.
func (s *Store) First(ctx context.Context, q Query) ([]Field, error) {
	for {
		page, err := s.Read(ctx, q)
		if len(page.Rows) > 0 {
			return page.Rows[0].Cells[0].Fields, err
		}
		if q.After = page.Next; q.After == nil {
			return nil, err
		}
	}
}

// sieve picks the live fields out of one record after another.
type sieve struct {
	store *Store
	now   record.Time
	times Times

	state  state   // the one loaded last
	fields []Field // all that have been picked
	newest int64   // of the timestamps met that may be a server's
	timed  bool    // whether the result depends on now
}

func (s *Store) newSieve(times *Times) sieve {
	v := sieve{store: s, now: s.clock.now(), times: Times{math.MinInt64, math.MaxInt64}}
	if times != nil {
		v.times = *times
	}
	return v
}

func (v *sieve) load(b []byte) (err error) {
	v.state, err = decodeState(b, v.state)
	return err
}

// sift returns the loaded record's live fields that are newer than hidden.
func (v *sieve) sift(hidden int64) []Field {
	start := len(v.fields)
	v.fields = slices.Grow(v.fields, len(v.state.fields))
	for i := range v.state.fields {
		f := &v.state.fields[i]
		if f.Timestamp <= hidden || f.Timestamp < v.times.First || f.Timestamp > v.times.Last {
			continue
		}
		if v.timed = v.timed || f.Expires != record.Never; f.Expires > v.now {
			v.fields = append(v.fields, f.Field)
		}
		if f.Timestamp < int64(v.now)+maxLead.Microseconds() {
			v.newest = max(v.newest, f.Timestamp)
		}
	}
	return slices.Clip(v.fields[start:])
}

// finish makes this node's later writes newer than what was read, and refuses a result
// that a wrong clock has had a say in.
func (v *sieve) finish() error {
	if v.store.clock.observe(v.newest); v.timed {
		return v.store.checkClock()
	}
	return nil
}
