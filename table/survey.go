package table

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"dynring/record"
	"dynring/storage"
	"dynring/wait"
)

const (
	surveyPause = 500 * time.Millisecond
	// Hidden records wait for at least reclaimPause, and for so long that looking for them
	// takes a small share of the time.
	reclaimPause = 10 * time.Second
	reclaimShare = 50

	surveyPage       = 4096 // records in one snapshot
	samplesPerTablet = 32
)

// surveyLoop surveys the segments that have changed much, and sleeps while none has.
func (s *Store) surveyLoop(ctx context.Context) {
	for ctx.Err() == nil {
		m, replaced := s.cfg.Maps.Watch()
		waiting := m == nil
		err := s.surveyAll(ctx, func(g *segment) bool {
			if g.hiding && time.Since(g.surveyed) >= max(reclaimPause, reclaimShare*g.took) {
				return true
			}
			waiting = waiting || g.hiding
			outgrown := g.bytes <= s.cfg.TabletSize && g.bytes+g.drift > s.cfg.TabletSize
			return outgrown || max(g.drift, -g.drift) > g.bytes/4
		})
		if err != nil && m != nil {
			s.cfg.Log.Debug("a survey of tables waits", "error", err)
			wait.For(ctx, reclaimPause)
			continue
		}
		if !waiting {
			select {
			case <-s.ledger.wake:
			case <-replaced:
				continue
			case <-ctx.Done():
			}
		}
		select {
		case <-time.After(surveyPause):
		case <-replaced:
		case <-ctx.Done():
		}
	}
}

// Reclaim turns all that this node's markers hide, and all surplus versions, into
// tombstones. Once every replica has done so after a full repair, the markers due before
// the map's floor can be purged without anything coming back.
func (s *Store) Reclaim(ctx context.Context) error {
	m, err := s.cfg.Engine.Map()
	if err != nil {
		return err
	}
	// A write that a marker hides on arrival goes unnoticed until the marker is due.
	return s.surveyAll(ctx, func(g *segment) bool { return g.hiding || g.markersDue < m.Floor })
}

// surveyAll surveys the segments that are new or needy.
func (s *Store) surveyAll(ctx context.Context, needy func(*segment) bool) error {
	l := &s.ledger
	if err := l.turn.TakeWithin(ctx); err != nil {
		return err
	}
	defer l.turn.Release()
	schema, err := s.Schema()
	if err != nil {
		return err
	}
	l.follow(schema)
	var failures []error
	for _, t := range schema.tables {
		for _, g := range l.accounts[t.space].segments {
			l.mu.Lock()
			due, drift := g.surveyed.IsZero() || needy(g), g.drift
			g.hiding = g.hiding && !due
			l.mu.Unlock()
			if !due {
				continue
			}
			start := time.Now()
			found, err := s.survey(ctx, t, g)
			l.mu.Lock()
			if err == nil {
				// Whether the survey saw what was written meanwhile is not known, so that stays drift.
				g.findings, g.drift, g.surveyed, g.took = found, g.drift-drift, start, time.Since(start)
			} else {
				g.hiding = true
				failures = append(failures[:0], fmt.Errorf("survey table %s: %w", t.Name, err))
			}
			l.mu.Unlock()
		}
	}
	return errors.Join(failures...)
}

// survey walks over the keys of a segment, and reads only the records that may be garbage
// or make others so.
func (s *Store) survey(ctx context.Context, t *Table, g *segment) (findings, error) {
	scale := scale{table: t, step: s.cfg.TabletSize / samplesPerTablet}
	markersDue, headless := record.Never, true
	for i := range t.families {
		sweep := sweep{family: &t.families[i], markersDue: markersDue}
		from, upper := record.Bounds(t.space, sweep.shelf, g.Start, g.End)
		for from != nil {
			var err error
			if from, err = s.surveyPage(from, upper, &scale, &sweep); err != nil || ctx.Err() != nil {
				return findings{}, errors.Join(err, ctx.Err())
			}
		}
		scale.endFamily()
		markersDue, headless = sweep.markersDue, headless && !sweep.metHead
	}
	return findings{scale.bytes, scale.cuts(s.cfg.TabletSize), scale.largest, markersDue, headless}, nil
}

// surveyPage returns the key at which the next page starts, or nil.
func (s *Store) surveyPage(from, upper []byte, scale *scale, sweep *sweep) (next []byte, err error) {
	lease, err := s.cfg.Maps.Lease()
	if err != nil {
		return nil, err
	}
	defer lease.Release()
	sweep.horizon = lease.Map.Horizon
	passed := 0
	s.cfg.Storage.Scan(from, upper, func(item storage.Item) bool {
		if passed++; passed > surveyPage || sweep.cost > storage.MaxCommitCost/2 {
			next = bytes.Clone(item.Key)
			return false
		}
		position := record.Key(item.Key).Position()
		if len(scale.row.head) == 0 || !bytes.HasPrefix(position, scale.row.head) {
			scale.beginRow(scale.table.headOf(position))
			sweep.beginRow()
		}
		scale.row.bytes += int64(len(item.Key) + item.Size)
		err = sweep.visit(item, position[len(scale.row.head):])
		return err == nil
	})
	if err != nil {
		return nil, err
	}
	return next, sweep.bury(s.cfg.Storage, lease.Map.Floor)
}

// scale weighs the rows of one family after another.
type scale struct {
	table *Table
	step  int64 // bytes in a sample

	row      weighed
	previous []byte // the head of the row before, in this family
	samples  []weighed
	bytes    int64
	largest  weighed
}

func (c *scale) beginRow(head []byte) {
	if c.row.bytes > 0 {
		c.endRow()
	}
	c.previous, c.row = c.row.head, weighed{head: append(c.previous[:0], head...)}
}

func (c *scale) endFamily() {
	c.beginRow(nil)
	c.previous = nil
}

func (c *scale) endRow() {
	if c.bytes += c.row.bytes; c.row.bytes > c.largest.bytes {
		c.largest = weighed{bytes.Clone(c.row.head), c.row.bytes}
	}
	if !c.table.Ordered {
		return
	}
	if last := len(c.samples) - 1; len(c.previous) > 0 && c.samples[last].bytes < c.step && c.row.bytes < c.step {
		c.samples[last].bytes += c.row.bytes
		return
	}
	// Cuts go into the cluster map, so take the shortest key that parts the two rows.
	row, previous := unpack(c.row.head), unpack(c.previous)
	if len(previous) > 0 {
		shared := 0
		for shared < min(len(row)-1, len(previous)) && row[shared] == previous[shared] {
			shared++
		}
		row = row[:shared+1]
	}
	c.samples = append(c.samples, weighed{pack(row), c.row.bytes})
}

// cuts returns the row boundaries that part an outgrown tablet into pieces of about half
// its limit. None is so small that it would be merged back.
func (c *scale) cuts(limit int64) (cuts [][]byte) {
	if c.bytes <= limit {
		return nil
	}
	slices.SortStableFunc(c.samples, func(a, b weighed) int { return bytes.Compare(a.head, b.head) })
	var piece, passed int64
	for i, sample := range c.samples {
		ripe := piece >= limit/2 || piece >= limit/4 && sample.bytes >= limit/2
		if ripe && c.bytes-passed >= limit/4 && !bytes.Equal(sample.head, c.samples[i-1].head) {
			cuts, piece = append(cuts, sample.head), 0
		}
		piece, passed = piece+sample.bytes, passed+sample.bytes
	}
	return cuts
}
