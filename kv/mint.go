package kv

import (
	"slices"
	"sync"

	"dynring/codec"
	"dynring/quorum"
	"dynring/record"
	"dynring/vclock"
)

// model is the key-value model as the engine sees it.
type model struct {
	random func() uint64
	now    func() record.Time

	mu         sync.Mutex
	generation uint64
	last       vclock.Dot
	standIns   map[vclock.Actor]uint64 // the last counter of each
}

// intent is a write as its coordinator has fixed it. Its version lacks dot and value.
type intent struct {
	replaces vclock.Clock
	version
}

func (in intent) encode() []byte {
	return in.append(in.replaces.Append(make([]byte, 0, 128+len(in.contentType))))
}

func decodeIntent(b []byte) (intent, error) {
	r := codec.NewReader(b)
	in := intent{vclock.Read(&r), readVersion(&r)}
	return in, r.Finish()
}

// nextDot draws a new actor whenever the store may have lost one of the old actor's
// writes, which the next dot would claim to have seen.
func (m *model) nextDot(generation uint64) vclock.Dot {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.last.Counter == 0 || generation != m.generation {
		m.generation, m.last = generation, vclock.Dot{Actor: vclock.Actor(m.random())}
	}
	m.last.Counter++
	return m.last
}

// Mint implements quorum.Minter. The reply is the write's context.
func (m *model) Mint(w quorum.Minting) (state, reply []byte, err error) {
	in, err := decodeIntent(w.Intent)
	if err != nil {
		return nil, nil, err
	}
	before, err := decodeObject(w.Stored)
	if err != nil {
		return nil, nil, err
	}
	before = before.purged(w.Horizon)
	if in.overwrite {
		in.widen(before, w.Forwarded)
	} else {
		in.takeHidden(before)
	}
	after, context := before.without(in.replaces, in.rank), in.replaces
	if in.overwrite || !in.deleted {
		if in.value = w.Value; w.StandIn {
			in.dot = m.standInDot(in.replaces)
			context = context.Advance(in.dot)
		} else {
			in.dot = m.nextDot(w.Generation)
		}
		after.clock, context = after.clock.Advance(in.dot), context.Include(in.dot)
		after.versions = append(after.versions, in.version)
		slices.SortFunc(after.versions, byDot)
	}
	if !in.overwrite {
		if err := checkSiblings(before, after, m.now()); err != nil {
			return nil, nil, err
		}
	}
	return after.encode(), encodeContext(trimmed(context, after)), nil
}

// widen lets an overwrite replace what has arrived here since its survey, so that a busy
// key does not collect hidden versions. One that was forwarded may be late: it keeps its
// rank, and replaces only what it would hide anyway.
func (in *intent) widen(stored object, forwarded bool) {
	if !forwarded {
		in.follow(stored)
		return
	}
	for _, v := range stored.versions {
		if v.overwrite && v.rank < in.rank {
			in.replaces = in.replaces.Include(v.dot)
		}
	}
}

// takeHidden has a write that replaces an overwrite replace those that it hides, too, or
// they would show again. The context may lack them: it may be that of the overwrite
// itself, or come from a replica that has purged them already.
func (in *intent) takeHidden(stored object) {
	var top *version
	for i, v := range stored.versions {
		if v.overwrite && in.replaces.Covers(v.dot) && (top == nil || v.outranks(*top)) {
			top = &stored.versions[i]
		}
	}
	for _, v := range stored.versions {
		if top != nil && v.overwrite && top.outranks(v) {
			in.replaces = in.replaces.Include(v.dot)
		}
	}
}

// follow makes an overwrite replace and outrank all that o has seen.
func (in *intent) follow(o object) {
	in.replaces = vclock.Merge(in.replaces, o.clock)
	for _, v := range o.versions {
		in.rank = max(in.rank, v.rank+1)
	}
}

// without returns the object as a write at the given time leaves it that replaces all
// that seen covers.
func (o object) without(seen vclock.Clock, at record.Time) object {
	after := object{clock: vclock.Merge(o.clock, seen)}
	for _, e := range seen {
		if !o.clock.CoversEntry(e) {
			after.clock = after.clock.Touch(e.Actor, int64(at))
		}
	}
	for _, v := range o.versions {
		if seen.Covers(v.dot) {
			after.clock = after.clock.Touch(v.dot.Actor, int64(at))
		} else {
			after.versions = append(after.versions, v)
		}
	}
	return after
}

// checkSiblings never refuses a write that makes things better.
func checkSiblings(before, after object, now record.Time) error {
	count, size := len(after.live(now)), after.valueBytes()
	if count > MaxSiblings && count > len(before.live(now)) || size > MaxSiblingBytes && size > before.valueBytes() {
		return quorum.Errorf(ErrTooManySiblings, "the key would have %d siblings of %d bytes, and the limits are %d and %d MiB; "+
			"read it, merge the siblings, and write the result with the context of that read", count, size, MaxSiblings, MaxSiblingBytes>>20)
	}
	return nil
}
