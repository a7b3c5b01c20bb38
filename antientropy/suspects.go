package antientropy

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"dynring/quorum"
	"dynring/record"
	"dynring/storage"
	"dynring/wait"
)

// maxSuspects bounds the suspects that are remembered by name. The rest take a walk to find.
const maxSuspects = 1000

// suspects are the records that are damaged or doubtful. They have no vote until they are
// settled: merged with what the other replicas say, and cleared of doubt.
type suspects struct {
	*Repairer

	mu       sync.Mutex
	keys     map[string]uint64 // and the count of notes at their last
	unlisted []byte            // where a walk for the others is to go on, if there are any
	notes    uint64
	noted    time.Time
}

func (s *suspects) note(key []byte) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.notes, s.noted = s.notes+1, time.Now(); len(s.keys) < maxSuspects {
		s.keys[string(key)] = s.notes
	} else {
		s.unlisted = firstKey
	}
}

func (s *suspects) any() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return len(s.keys) > 0 || s.unlisted != nil
}

// whole reports whether this node has no reason to think that it has lost a write.
func (r *Repairer) whole() bool {
	epoch, _ := r.index.current.watch()
	return epoch > 0 && r.cfg.Store.Damaged() == r.index.scrubs.damageSeen.Load() && !r.suspects.any()
}

// settle stops at the first suspect that the replicas in reach cannot settle.
func (s *suspects) settle(ctx context.Context) error {
	for s.any() {
		s.mu.Lock()
		keys, notes, noted := slices.Sorted(maps.Keys(s.keys)), s.notes, s.noted
		s.mu.Unlock()
		// A write that counted on the lost copy may still be on its way to the others.
		if !wait.For(ctx, time.Until(noted.Add(s.cfg.Timeout))) {
			return ctx.Err()
		}
		for _, key := range keys {
			if err := s.settleOne(ctx, record.Key(key)); err != nil {
				return fmt.Errorf("restore the damaged record %.100q: %w", key, err)
			}
			s.mu.Lock()
			if s.keys[key] <= notes {
				delete(s.keys, key)
			}
			s.mu.Unlock()
		}
		s.listMore(notes)
	}
	return nil
}

// listMore walks on, unless a suspect has been noted meanwhile, which may lie behind the walk.
func (s *suspects) listMore(notes uint64) {
	s.mu.Lock()
	from := s.unlisted
	s.mu.Unlock()
	if from == nil {
		return
	}
	var found [][]byte
	next := s.walkNow(from, nil, pageWeight, everything, func(item storage.Item) {
		if stored, err := item.Load(); err != nil || stored.Doubtful {
			found = append(found, bytes.Clone(item.Key))
		}
	})
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.notes == notes {
		s.unlisted = next
		for _, key := range found {
			s.keys[string(key)] = notes
		}
	}
}

func (s *suspects) settleOne(ctx context.Context, key record.Key) error {
	own, damage := s.cfg.Store.Get(key)
	if damage == nil && !own.Doubtful {
		return nil
	}
	lease, err := s.pacer.lease()
	if err != nil {
		return err
	}
	defer lease.Release()
	if m := lease.Map; !m.InUse(key) || !m.Place(key).Includes(s.cfg.Self) {
		return nil // it is about to be dropped
	}
	reading, err := s.cfg.Engine.Read(ctx, key, quorum.Options{Level: quorum.Majority})
	if err != nil {
		// Without a majority of good copies, all that is left has to do.
		if reading.State, err = s.salvage(ctx, lease, key); err != nil || reading.State == nil && damage != nil {
			return err // with nothing left, reads fail until the key is written
		}
	}
	return s.cfg.Store.Settle(key, func(_ int, before storage.Stored) ([]byte, error) {
		return s.merge(lease.Map, record.Record{Key: key, State: reading.State}, before.State)
	})
}

// salvage merges the good copies of a record. Every owner that is not lost must answer.
func (s *suspects) salvage(ctx context.Context, lease quorum.Lease, key record.Key) (state []byte, err error) {
	copies, err := s.cfg.Engine.Inspect(ctx, key)
	for _, c := range copies {
		switch {
		case err != nil:
		case c.Err == nil:
			state, err = s.merge(lease.Map, record.Record{Key: key, State: c.State}, state)
		case !errors.Is(c.Err, storage.ErrDamaged) && lease.Map.Expects(c.ID):
			err = fmt.Errorf("%s: %w", c.Node, c.Err)
		}
	}
	return state, err
}
