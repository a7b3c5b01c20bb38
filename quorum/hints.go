package quorum

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"dynring/record"
	"dynring/storage"
	"dynring/topology"
	"dynring/transport"
	"dynring/wait"
)

// A hint is a record kept for an owner that missed it, under
//
//	'h' | owner (8) | the record's key
//
// Hints for one key merge, so they grow with the keys written and not with the writes.
const (
	hintTag        = 'h'
	hintPrefixSize = 9

	hintPageBytes = 1 << 20
	hintRetry     = 200 * time.Millisecond
)

var errHintsFull = Errorf(ErrUnavailable, "no room for more hints")

type hints struct {
	*Engine
	arriving, arrivingBytes atomic.Int64 // not yet durable
	wake                    wait.Signal
	turn                    wait.Turn // held while delivering

	mu     sync.Mutex
	counts map[topology.NodeID]int64
	bytes  int64
}

func hintKey(owner topology.NodeID, key []byte) []byte {
	return append(binary.BigEndian.AppendUint64(append(make([]byte, 0, hintPrefixSize+len(key)), hintTag), uint64(owner)), key...)
}

func (h *hints) open(e *Engine) {
	h.Engine, h.counts = e, map[topology.NodeID]int64{}
	h.wake, h.turn = wait.NewSignal(), wait.NewTurn()
	e.cfg.Store.Scan([]byte{hintTag}, []byte{hintTag + 1}, func(item storage.Item) bool {
		h.count(item.Key, 1, len(item.Key)+item.Size)
		return true
	})
	e.cfg.Store.Observe(func(key []byte, before, after storage.Stored) {
		if key[0] == hintTag {
			change := min(len(after.State), 1) - min(len(before.State), 1)
			h.count(key, change, change*len(key)+len(after.State)-len(before.State))
		}
	})
}

func (h *hints) count(key []byte, change, bytes int) {
	if len(key) < hintPrefixSize {
		return
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	h.counts[topology.NodeID(binary.BigEndian.Uint64(key[1:]))] += int64(change)
	h.bytes += int64(bytes)
	h.wake.Raise()
}

// Hints returns how many hints this node keeps, and their bytes.
func (e *Engine) Hints() (count, bytes int64) {
	h := &e.hints
	count = h.arriving.Load()
	h.mu.Lock()
	defer h.mu.Unlock()
	for _, n := range h.counts {
		count += n
	}
	return count, h.bytes
}

// keep stores a hint if there is room, without blocking.
func (h *hints) keep(lease Lease, owner topology.NodeID, records []record.Record) {
	lease.extend()
	h.store(lease, owner, records, func(error) { lease.Release() })
}

// store calls done once the hint is durable, or dropped.
func (h *hints) store(lease Lease, owner topology.NodeID, records []record.Record, done func(error)) {
	size := int64(record.Size(records))
	h.arriving.Add(1)
	arrivingBytes := h.arrivingBytes.Add(size) // a slow disk must not let more in than the limit
	finish := func(err error) {
		if err == nil {
			h.Stats.HintsStored.Add(uint64(len(records)))
		} else {
			h.Stats.HintsDropped.Add(uint64(len(records)))
		}
		h.arrivingBytes.Add(-size)
		h.arriving.Add(-1)
		done(err)
	}
	h.mu.Lock()
	full := h.bytes+arrivingBytes > h.cfg.HintLimit
	h.mu.Unlock()
	if full {
		finish(errHintsFull)
		return
	}
	keys := make([][]byte, len(records))
	for i, r := range records {
		keys[i] = hintKey(owner, r.Key)
	}
	h.mergeLocal(lease, keys, records, finish)
}

// read merges the hints for a key.
func (h *hints) read(m *topology.Map, key record.Key) (merged storage.Stored, err error) {
	model, err := h.Model(key)
	if err != nil {
		return merged, err
	}
	for _, owner := range m.Place(key).Nodes() {
		hint, err := h.cfg.Store.Get(hintKey(owner, key))
		if err == nil {
			merged.State, err = model.Merge(merged.State, hint.State, m.Horizon)
		}
		if err != nil {
			return storage.Stored{}, err
		}
	}
	return merged, nil
}

func (h *hints) deliverLoop() {
	for {
		select {
		case <-h.wake:
		case <-h.ctx.Done():
			return
		}
		for left := true; left; left = len(h.owners()) > 0 {
			select {
			case <-time.After(hintRetry):
			case <-h.ctx.Done():
				return
			}
			if err := h.DeliverHints(h.ctx); err != nil {
				h.cfg.Log.Debug("hints wait", "error", err)
			}
		}
	}
}

func (h *hints) owners() []topology.NodeID {
	h.mu.Lock()
	defer h.mu.Unlock()
	return slices.Sorted(maps.Keys(h.counts))
}

// DeliverHints returns nil once every hint that was durable when it was called has been
// delivered. It happens by itself too.
func (e *Engine) DeliverHints(ctx context.Context) error {
	h := &e.hints
	if err := h.turn.TakeWithin(ctx); err != nil {
		return err
	}
	defer h.turn.Release()
	var failures []error
	for _, owner := range h.owners() {
		var err error
		// The cursor spares each page a walk over the deleted hints before it.
		for from := hintKey(owner, nil); from != nil && err == nil; {
			from, err = h.deliverPage(ctx, owner, from)
		}
		if err != nil {
			failures = append(failures, fmt.Errorf("hints for %s: %w", owner, err))
		} else {
			h.forgetIfDone(owner)
		}
	}
	return errors.Join(failures...)
}

// forgetIfDone goes by the disk, since damage can put the counts out.
func (h *hints) forgetIfDone(owner topology.NodeID) {
	h.mu.Lock()
	before := h.counts[owner]
	h.mu.Unlock()
	empty := true
	if before != 0 {
		prefix := hintKey(owner, nil)
		h.cfg.Store.Scan(prefix, record.PrefixEnd(prefix), func(storage.Item) bool { empty = false; return false })
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	if empty && h.counts[owner] == before {
		if delete(h.counts, owner); len(h.counts) == 0 {
			h.bytes = 0
		}
	}
}

// deliverPage returns where the next page starts, or nil.
func (h *hints) deliverPage(ctx context.Context, owner topology.NodeID, from []byte) (next []byte, err error) {
	r, err := h.begin(ctx, Options{})
	if err != nil {
		return nil, err
	}
	defer r.end()
	if r.m.Expects(owner) && !r.responsive(owner) {
		return nil, transport.ErrUnreachable
	}

	var keys [][]byte
	var digests []uint64
	var records []record.Record
	size := 0
	h.cfg.Store.Scan(from, record.PrefixEnd(from[:hintPrefixSize]), func(item storage.Item) bool {
		key := bytes.Clone(item.Key)
		if size >= hintPageBytes {
			next = key
			return false
		}
		hint, err := item.Load() // a damaged one is only deleted
		keys, digests = append(keys, key), append(digests, hint.Digest)
		if k := record.Key(key[hintPrefixSize:]); err == nil && k.Valid() && r.m.InUse(k) {
			records = append(records, record.Record{Key: k, State: hint.State})
		}
		size += max(storage.Cost(len(key), storage.MaxStateSize), item.Size)
		return true
	})
	if err := r.handOver(owner, records); err != nil {
		r.caughtUp(err)
		return nil, err
	}
	h.Stats.HintsDelivered.Add(uint64(len(records)))
	return next, h.cfg.Store.UpdateAndWait(keys, func(i int, now storage.Stored) ([]byte, error) {
		if now.Digest == digests[i] {
			return nil, nil
		}
		return now.State, nil // it has grown meanwhile
	})
}

// handOver gives hints to their owner. Those that it no longer owns are written afresh,
// since a stand-in's hint may be the only copy of a sloppy write.
func (r *request) handOver(owner topology.NodeID, records []record.Record) error {
	var owned []record.Record
	var moved errgroup.Group
	moved.SetLimit(64)
	for _, hint := range records {
		if r.m.Expects(owner) && r.m.Place(hint.Key).Includes(owner) {
			owned = append(owned, hint)
			continue
		}
		moved.Go(func() error {
			_, err := r.Write(r.ctx, []record.Record{hint}, Options{})
			return err
		})
	}
	if err := moved.Wait(); err != nil || len(owned) == 0 {
		return err
	}
	if owner == r.cfg.Self {
		return r.Merge(r.m, owned)
	}
	result := make(chan error, 1)
	head, body := encodeWrite(0, owned)
	r.send(r.m, owner, transport.MethodWrite, head, body, func(_ []byte, err error) { result <- err })
	return <-result
}
