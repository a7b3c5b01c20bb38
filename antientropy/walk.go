package antientropy

import (
	"bytes"
	"context"
	"time"

	"dynring/record"
	"dynring/storage"
	"dynring/topology"
)

const (
	// pageWeight bounds the records that are read, sent or written at once. A page of them
	// fits in one commit. It holds at least one record, however large.
	pageWeight = 1 << 20
	// A page ends after passing maxPassed keys, so that unwanted ones cannot make it slow.
	maxPassed = 1 << 15
	// A seek costs about as much as stepping over seekCost keys.
	seekCost = 16
)

// filter returns nil for a key that it wants, or else a later key before which it wants none.
type filter func(record.Key) (skipTo []byte)

func everything(record.Key) []byte { return nil }

// walk visits a page of the wanted records in [from, upper), and returns where the next
// starts, or nil.
func (r *Repairer) walk(snapshot storage.Snapshot, from, upper []byte, limit int64, want filter, visit func(storage.Item)) (next []byte) {
	var weight int64
	for passed := 0; from != nil && next == nil; passed += seekCost {
		var skipTo []byte
		lower, skipped := from, 0
		from = nil
		snapshot.Scan(lower, upper, false, func(item storage.Item) bool {
			if passed++; bytes.Compare(item.Key, skipTo) < 0 {
				if skipped++; skipped >= seekCost {
					from = skipTo
				}
				return from == nil
			}
			if passed > maxPassed {
				next = bytes.Clone(item.Key)
				return false
			}
			if skipTo, skipped = r.skip(item.Key, want), 0; skipTo != nil {
				return true
			}
			first := weight == 0
			if weight += weigh(item.Key, item.Size); weight > limit && !first {
				next = bytes.Clone(item.Key)
				return false
			}
			visit(item)
			return true
		})
	}
	return next
}

// skip is want for any key of the store, which holds hints too, and perhaps garbled keys.
func (r *Repairer) skip(key record.Key, want filter) []byte {
	switch {
	case r.models[key.Kind()] == nil && key.Kind() < 0xff:
		return []byte{byte(key.Kind()) + 1}
	case r.models[key.Kind()] == nil, !key.Valid():
		return record.After(key)
	}
	return want(key)
}

// walkNow is walk in a snapshot of its own.
func (r *Repairer) walkNow(from, upper []byte, limit int64, want filter, visit func(storage.Item)) []byte {
	snapshot := r.cfg.Store.Snapshot()
	defer snapshot.Close()
	return r.walk(snapshot, from, upper, limit, want, visit)
}

// pages calls page until it returns no key to go on from, each time under a lease on the
// current map, and rests in between.
func (r *Repairer) pages(ctx context.Context, from []byte, page func(m *topology.Map, from []byte) (next []byte, err error)) error {
	for from != nil {
		start := time.Now()
		lease, err := r.pacer.lease()
		if err != nil {
			return err
		}
		from, err = page(lease.Map, from)
		lease.Release()
		if err == nil {
			err = r.pacer.rest(ctx, start)
		}
		if err != nil {
			return err
		}
	}
	return nil
}
