package antientropy

import (
	"bytes"
	"errors"
	"slices"
	"time"

	"dynring/record"
	"dynring/storage"
	"dynring/topology"
)

// sweepPoll is how soon a sweep follows a tree that finds something due.
const sweepPoll = 10 * time.Second

// tidyLoop drops what each new map has made garbage.
func (r *Repairer) tidyLoop() {
	var cleaned *ownership
	var unswept []selection
	for r.ctx.Err() == nil {
		m, changed := r.cfg.Maps.Watch()
		var err error
		if now := ownershipOf(m); cleaned == nil || now != *cleaned {
			if err = r.dropStrays(m.Epoch); err == nil {
				cleaned = &now
			}
		}
		if err == nil {
			r.clean.raise(m.Epoch)
			if epoch, _ := r.index.current.watch(); epoch > 0 && r.index.due() < m.Horizon {
				unswept = append(unswept, selections(r.index.takeDue(m.Horizon))...)
			}
			unswept, err = r.sweep(unswept)
		}
		pause := sweepPoll
		if err != nil && r.ctx.Err() == nil {
			r.cfg.Log.Warn("cannot drop old records; trying again", "error", err)
			pause = retryDelay
		}
		select {
		case <-changed:
		case <-time.After(pause):
		case <-r.ctx.Done():
		}
	}
}

// ownership differs between two maps if anything has changed owners or been dropped in
// between, even something that neither of them has.
type ownership struct {
	moveEpoch      uint64
	droppedShelves int
}

func ownershipOf(m *topology.Map) ownership {
	o := ownership{m.MoveEpoch, int(m.LastShelf)}
	for name, space := range m.Spaces {
		if o.droppedShelves -= len(space.Shelves); name.Kind() == record.KindBucket {
			o.droppedShelves++ // it had a shelf before it was declared
		}
	}
	return o
}

// dropStrays deletes the records that this node does not own, now or after the move.
func (r *Repairer) dropStrays(epoch uint64) error {
	if err := r.cfg.Maps.Drain(r.ctx, epoch); err != nil {
		return err
	}
	var spans spanCache
	return r.pages(r.ctx, firstKey, func(m *topology.Map, from []byte) ([]byte, error) {
		if m.Member(r.cfg.Self) == nil {
			return nil, nil // what a removed node has is for its operator to delete
		}
		var keys [][]byte
		next := r.walkNow(from, nil, pageWeight, r.strays(m, &spans), func(item storage.Item) { keys = append(keys, bytes.Clone(item.Key)) })
		if len(keys) == 0 {
			return next, nil
		}
		r.cfg.Store.NextGeneration()
		err := r.cfg.Store.UpdateAndWait(keys, func(int, storage.Stored) ([]byte, error) {
			// Under a newer map the records may be this node's again, with writes acknowledged.
			if r.cfg.Maps.Current() != m {
				return nil, errStalePage
			}
			return nil, nil
		})
		if errors.Is(err, errStalePage) {
			return from, nil
		}
		if err == nil {
			r.Stats.Dropped.Add(int64(len(keys)))
		}
		return next, err
	})
}

func (r *Repairer) strays(m *topology.Map, spans *spanCache) filter {
	return func(key record.Key) []byte {
		if !m.InUse(key) {
			return nil
		}
		span := spans.holding(m, key)
		if !span.Includes(r.cfg.Self) {
			return nil
		}
		_, upper := record.Bounds(key.Space(), key.Shelf(), nil, span.End)
		return upper
	}
}

// spanCache keeps the spans of the last space, which most buckets share.
type spanCache struct {
	m     *topology.Map
	space topology.Space
	spans []topology.Span
}

func (c *spanCache) holding(m *topology.Map, key record.Key) topology.Span {
	if space := m.Space(key.Space()); c.m != m || !c.space.PlacedLike(space) {
		c.m, c.space, c.spans = m, space, m.Spans(space)
	}
	i, found := slices.BinarySearchFunc(c.spans, key.Position(), func(s topology.Span, position []byte) int { return bytes.Compare(s.Start, position) })
	if !found {
		i--
	}
	return c.spans[i]
}

// sweep purges what the horizon has passed in the selections, and returns those that it did not finish.
func (r *Repairer) sweep(due []selection) ([]selection, error) {
	for i, s := range due {
		err := r.pages(r.ctx, s.lower, func(m *topology.Map, from []byte) ([]byte, error) {
			var keys [][]byte
			next := r.walkNow(from, s.upper, pageWeight, s.filter(m), func(item storage.Item) {
				stored, _ := item.Load() // a damaged record is never due
				if due := tallyOf(r.models[item.Key[0]], item.Key, stored).due; due < m.Horizon {
					keys = append(keys, bytes.Clone(item.Key))
				} else {
					r.index.noteDue(item.Key, due)
				}
			})
			err := r.cfg.Store.UpdateAndWait(keys, func(i int, before storage.Stored) ([]byte, error) {
				return r.models[keys[i][0]].Merge(before.State, nil, m.Horizon)
			})
			if err == nil {
				r.Stats.Purged.Add(int64(len(keys)))
			}
			return next, err
		})
		if err != nil {
			return due[i:], err
		}
	}
	return nil, nil
}
