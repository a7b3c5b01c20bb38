package storage

import (
	"bytes"
	"fmt"
	"math"
	"runtime"
	"slices"
)

// pendingKey is a key with changes that are not yet durable. The next change builds on
// them, while reads do not see them.
type pendingKey struct {
	key     string
	slot    slot
	latest  Stored
	batch   *batch // the last that changes it
	index   int    // its place there
	durable Stored // after its first batch is taken, only the commit loop touches this
}

// batch is the changes that will share one sync.
type batch struct {
	entries []Entry
	keys    []*pendingKey // beside entries
	states  []Stored      // likewise
	waiters []func(error)
	cost    int
	bytes   int64
	bulk    bool // it holds a bulk update
}

// bulkKeys in one update are a transfer or an import, which is kept from flushing the cache.
const bulkKeys = 256

// change is one key of an update.
type change struct {
	key     []byte
	slot    slot
	version uint64 // of its stripe when before was read
	before  Stored
	damaged bool
	settles bool // it ends the doubt
	after   []byte
	write   bool
	bulk    bool
}

// Apply returns the new state of the i-th key, or nil to delete it. A damaged record
// comes as none, and its new state is doubtful. It runs under the store's lock.
type Apply func(i int, before Stored) ([]byte, error)

// Update changes distinct keys as one. If it returns an error, nothing was changed.
// Otherwise done is called once, and with nil when the new states are durable. done must
// not block. The store keeps the keys.
func (s *Store) Update(keys [][]byte, apply Apply, done func(error)) error {
	return s.update(keys, apply, done, false)
}

func (s *Store) update(keys [][]byte, apply Apply, done func(error), settles bool) error {
	var room [2]change
	changes := slices.Grow(room[:0], len(keys))
	for _, key := range keys {
		changes = append(changes, change{key: key, slot: s.cache.slot(key), settles: settles, bulk: len(keys) >= bulkKeys})
		s.load(&changes[len(changes)-1]) // outside the lock, as it may wait for the disk
	}

	s.mu.Lock()
	queued, err := s.enqueue(changes, apply, done)
	s.mu.Unlock()
	if err == nil && !queued {
		done(nil)
	}
	return err
}

// UpdateAndWait is Update that returns when the change is durable.
func (s *Store) UpdateAndWait(keys [][]byte, apply Apply) error {
	return s.updateAndWait(keys, apply, false)
}

// Settle is UpdateAndWait for a state that lacks nothing, which ends the doubt in a record.
func (s *Store) Settle(key []byte, apply Apply) error {
	return s.updateAndWait([][]byte{key}, apply, true)
}

func (s *Store) updateAndWait(keys [][]byte, apply Apply, settles bool) error {
	done := make(chan error, 1)
	if err := s.update(keys, apply, func(err error) { done <- err }, settles); err != nil {
		return err
	}
	return <-done
}

func (s *Store) load(c *change) {
	c.version = c.slot.stripe.Load()
	var err error
	c.before, err = s.get(c.key, c.slot, math.MaxInt, !c.bulk)
	c.damaged = err != nil
}

func (s *Store) enqueue(changes []change, apply Apply, done func(error)) (queued bool, err error) {
	if s.closed {
		return false, ErrClosed
	}
	cost, reserve := 0, int64(0)
	for i := range changes {
		c := &changes[i]
		p := s.pending[string(c.key)]
		if p != nil {
			c.before, c.damaged = p.latest, false
		} else if c.slot.stripe.Load() != c.version {
			s.load(c)
		}
		if c.after, err = apply(i, c.before); err != nil {
			return false, err
		}
		if len(c.after) > MaxStateSize {
			return false, ErrTooLarge
		}
		// A pending state is written again even if unchanged, since its commit may yet fail.
		if c.write = p != nil || c.damaged || c.settles || !bytes.Equal(c.after, c.before.State); c.write {
			cost += Cost(len(c.key), len(c.after))
			reserve = max(reserve, s.reserveFor(c))
		}
	}
	if cost == 0 {
		return false, nil
	}
	if err := s.admit(cost, reserve); err != nil {
		return false, err
	}

	if len(s.batches) == 0 || s.batches[len(s.batches)-1].cost+cost > MaxCommitCost {
		s.batches = append(s.batches, &batch{})
	}
	b := s.batches[len(s.batches)-1]
	b.cost, b.bulk = b.cost+cost, b.bulk || changes[0].bulk
	b.waiters = append(b.waiters, done)
	for i := range changes {
		if changes[i].write {
			s.add(b, &changes[i])
		}
	}
	s.wake.Raise()
	return true, nil
}

// reserveFor returns the free space that a change needs. Those that give space back may dig
// into the reserve, so that users can delete their way out of a full disk, and hints and
// tombstones can still go.
func (s *Store) reserveFor(c *change) int64 {
	switch {
	case c.after == nil:
		return min(s.cfg.Reserve/4, reclaimRoom)
	case len(c.after) < len(c.before.State):
		return s.cfg.Reserve / 2
	}
	return s.cfg.Reserve
}

func (s *Store) admit(cost int, reserve int64) error {
	if cost > MaxCommitCost {
		return ErrTooLarge
	}
	if s.queued > s.cfg.QueueSize {
		return ErrBusy
	}
	if s.free-s.queued < reserve {
		// With no commits, nothing else would notice that room has been made.
		if free, err := s.disk.Free(); err == nil {
			s.free = free
		}
		if s.free-s.queued < reserve {
			return ErrFull
		}
	}
	return nil
}

func (s *Store) add(b *batch, c *change) {
	p := s.pending[string(c.key)]
	if p == nil {
		p = &pendingKey{key: string(c.key), slot: c.slot, durable: c.before}
		s.pending[p.key] = p
	}
	if p.batch != b {
		p.batch, p.index = b, len(b.entries)
		b.entries, b.keys, b.states = append(b.entries, Entry{Key: c.key}), append(b.keys, p), append(b.states, Stored{})
	}
	b.entries[p.index].Value, p.latest = seal(c.key, c.after, !c.settles && (c.damaged || c.before.Doubtful))
	b.states[p.index] = p.latest
	size := int64(len(c.key) + len(c.after))
	b.bytes += size
	s.queued += size
}

// commitLoop is the group commit that Badger lacks.
func (s *Store) commitLoop() {
	var number uint64
	for range s.wake {
		for {
			runtime.Gosched() // writers that can run now join this sync, not the next
			b := s.takeBatch()
			if b == nil {
				break
			}
			number++
			var err error
			s.BetweenCommits(func() { err = s.commit(b, number) })
			s.retire(b)
			for _, done := range b.waiters {
				done(err)
			}
		}
	}
}

func (s *Store) takeBatch() *batch {
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.batches) == 0 {
		return nil
	}
	b := s.batches[0]
	s.batches[0], s.batches = nil, s.batches[1:]
	return b
}

func (s *Store) commit(b *batch, number uint64) error {
	for _, p := range b.keys {
		p.slot.stripe.Store(2*number - 1)
	}
	err := s.disk.Commit(b.entries)
	if err != nil {
		s.NextGeneration()
		s.cfg.Log.Error("cannot write to the disk", "error", err)
		err = fmt.Errorf("write to the disk: %w", err)
	}
	for i, p := range b.keys {
		if err != nil {
			p.slot.forget(p.key)
			continue
		}
		if b.bulk {
			p.slot.forget(p.key)
		} else {
			p.slot.put(p.key, b.states[i])
		}
		for _, observe := range s.observers {
			observe(b.entries[i].Key, p.durable, b.states[i])
		}
		if p.durable.State != nil {
			s.churn.Add(int64(2*len(p.key) + len(p.durable.State) + entryOverhead))
		}
		p.durable = b.states[i]
	}
	for _, p := range b.keys {
		p.slot.stripe.Store(2 * number)
	}
	s.commits.Add(1)
	return err
}

func (s *Store) retire(b *batch) {
	free, err := s.disk.Free()
	s.mu.Lock()
	defer s.mu.Unlock()
	if err == nil {
		s.free = free
	}
	s.queued -= b.bytes
	for _, p := range b.keys {
		if p.batch == b {
			delete(s.pending, p.key)
		}
	}
}
