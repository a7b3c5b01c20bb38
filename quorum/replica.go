package quorum

import (
	"encoding/binary"
	"slices"

	"dynring/codec"
	"dynring/record"
	"dynring/storage"
	"dynring/topology"
	"dynring/transport"
)

// readMode says what a replica sends beside its digest.
type readMode byte

const (
	readWhole readMode = iota
	readSummary
	readDigest
	readHints // the hints that a stand-in keeps for the key's owners, merged
)

// askRead asks one node, perhaps this one, for a record:
//
//	allowance and mode (1) | key    →    digest (8) | state
func (r *request) askRead(i int, id topology.NodeID, key record.Key, mode readMode, answers chan<- answer) {
	if id == r.cfg.Self {
		r.readLocal(r.lease, key, mode, r.allowed, func(stored storage.Stored, err error) { answers <- answer{i, stored, err} })
		return
	}
	r.askPeer(i, id, transport.MethodRead, mode, key, answers)
}

func (r *request) askPeer(i int, id topology.NodeID, method transport.Method, mode readMode, body []byte, answers chan<- answer) {
	r.send(r.m, id, method, r.allowed.head(mode), body, func(reply []byte, err error) {
		in := codec.NewReader(reply)
		a := answer{i, storage.Stored{Digest: in.Uint64(), State: in.Rest()}, err}
		if err == nil {
			a.err = in.Finish()
		}
		answers <- a
	})
}

func (e *Engine) serveRead(c call, in codec.Reader) {
	allowed, mode := splitHead(in.Byte())
	key := record.Key(in.Rest())
	if mode > readHints || !key.Valid() {
		c.fail(codec.ErrMalformed)
		return
	}
	e.readLocal(c.Lease, key, mode, allowed, c.endRead)
}

func (c call) endRead(stored storage.Stored, err error) {
	var digest [8]byte
	c.end(binary.BigEndian.AppendUint64(digest[:0], stored.Digest), stored.State, err)
}

// readLocal answers at once from the cache, or later from the disk. A damaged or doubtful record
// gives an error, and so never votes "not found".
func (e *Engine) readLocal(lease Lease, key record.Key, mode readMode, allowed allowance, done func(storage.Stored, error)) {
	if stored, ok := e.cached(key, mode); ok && mode != readHints {
		done(e.reduce(key, stored, mode))
		return
	}
	e.spawnLeased(lease, func(err error) { done(storage.Stored{}, err) }, func() {
		if mode == readHints {
			done(e.hints.read(lease.Map, key))
		} else if stored, err := e.cfg.Store.GetUpTo(key, allowed.bytes()); err != nil {
			done(stored, err)
		} else {
			done(e.reduce(key, stored, mode))
		}
	})
}

// cached returns as much of a record as the mode needs, if that takes no disk access.
func (e *Engine) cached(key []byte, mode readMode) (storage.Stored, bool) {
	if mode == readDigest {
		return e.cfg.Store.CachedDigest(key)
	}
	return e.cfg.Store.Cached(key)
}

func (e *Engine) reduce(key record.Key, stored storage.Stored, mode readMode) (storage.Stored, error) {
	if stored.Doubtful {
		return storage.Stored{}, errDoubtful
	}
	if mode == readDigest {
		stored.State = nil
	}
	if mode != readSummary || stored.State == nil {
		return stored, nil
	}
	model, err := e.Model(key)
	if err == nil {
		stored.State, err = model.Summary(stored.State)
	}
	return stored, err
}

// encodeWrite makes a call to store records:
//
//	owner (8) | records
//
// The owner that they are meant for is zero if that is the node that gets them. The body is
// the last record's state, which is so spared a copy.
func encodeWrite(owner topology.NodeID, records []record.Record) (head, body []byte) {
	body = records[len(records)-1].State
	head = binary.BigEndian.AppendUint64(make([]byte, 0, record.Size(records)-len(body)+8*len(records)+12), uint64(owner))
	return record.AppendFront(head, records), body
}

func (e *Engine) serveWrite(c call, in codec.Reader) {
	owner, records := topology.NodeID(in.Uint64()), record.Read(&in)
	if err := in.Finish(); err != nil {
		c.fail(err)
		return
	}
	done := func(err error) { c.end(nil, nil, err) }
	if owner != 0 {
		e.hints.store(c.Lease, owner, records, done)
		return
	}
	e.mergeLocal(c.Lease, keysOf(records), records, done)
}

func keysOf(records []record.Record) [][]byte {
	keys := make([][]byte, len(records))
	for i, r := range records {
		keys[i] = r.Key
	}
	return keys
}

// mergeLocal merges records into what is stored under keys, as one change, without
// blocking. It calls done once they are durable, or refused.
func (e *Engine) mergeLocal(lease Lease, keys [][]byte, records []record.Record, done func(error)) {
	update := func() {
		if err := e.cfg.Store.Update(keys, e.merging(records, lease.Map), done); err != nil {
			done(classify(err))
		}
	}
	if slices.ContainsFunc(keys, func(key []byte) bool { _, ok := e.cfg.Store.Cached(key); return !ok }) {
		e.spawnLeased(lease, done, update)
	} else {
		update()
	}
}

func (e *Engine) merging(records []record.Record, m *topology.Map) storage.Apply {
	return func(i int, before storage.Stored) ([]byte, error) {
		model, err := e.Model(records[i].Key)
		if err != nil {
			return nil, err
		}
		return model.Merge(before.State, records[i].State, m.Horizon)
	}
}

// Merge merges records with distinct keys into this node's own, as one change, and waits
// until they are durable. The caller holds a lease on m, under which it got them.
func (e *Engine) Merge(m *topology.Map, records []record.Record) error {
	return classify(e.cfg.Store.UpdateAndWait(keysOf(records), e.merging(records, m)))
}
