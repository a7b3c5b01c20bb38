package kv

import (
	"encoding/binary"
	"fmt"
	"slices"

	"dynring/codec"
	"dynring/record"
	"dynring/vclock"
)

// object is the state of one key: the writes that it has seen, and those of them that
// no other has replaced.
type object struct {
	clock    vclock.Clock
	versions []version // by dot
}

// version is one write. A delete with a context leaves none, since the clock says it all.
type version struct {
	dot vclock.Dot
	// rank is the time of the write, pushed past that of all it overwrites.
	rank        record.Time
	overwrite   bool // written without a context
	deleted     bool
	expires     record.Time // 0 is never
	contentType []byte
	value       []byte
}

// An object is stored and sent as
//
//	format (1) | clock | versions | { actor (8) | counter | rank | flags (1) | expires | type | value }
//
// with varints, and a length before type and value.
const (
	formatVersion = 1

	flagOverwrite = 1 << 0
	flagDeleted   = 1 << 1
)

func (v version) append(b []byte) []byte {
	var flags byte
	if v.overwrite {
		flags |= flagOverwrite
	}
	if v.deleted {
		flags |= flagDeleted
	}
	b = binary.AppendUvarint(binary.BigEndian.AppendUint64(b, uint64(v.dot.Actor)), v.dot.Counter)
	b = binary.AppendVarint(append(binary.AppendVarint(b, int64(v.rank)), flags), int64(v.expires))
	return codec.AppendBytes(codec.AppendBytes(b, v.contentType), v.value)
}

func readVersion(r *codec.Reader) version {
	v := version{dot: vclock.Dot{Actor: vclock.Actor(r.Uint64()), Counter: r.Uvarint()}, rank: record.Time(r.Varint())}
	flags := r.Byte()
	v.overwrite, v.deleted = flags&flagOverwrite != 0, flags&flagDeleted != 0
	v.expires, v.contentType, v.value = record.Time(r.Varint()), r.Bytes(), r.Bytes()
	return v
}

func (o object) encode() []byte {
	if len(o.clock) == 0 {
		return nil
	}
	size := 4 + 24*len(o.clock)
	for _, v := range o.versions {
		size += 40 + len(v.contentType) + len(v.value)
	}
	b := o.clock.Append(append(make([]byte, 0, size), formatVersion))
	b = binary.AppendUvarint(b, uint64(len(o.versions)))
	for _, v := range o.versions {
		b = v.append(b)
	}
	return b
}

// decodeObject returns an object that points into state.
func decodeObject(state []byte) (object, error) { return object{}.decode(state) }

// scratch keeps the usual object off the heap.
type scratch struct {
	clock    [6]vclock.Entry
	versions [2]version
}

func (s *scratch) decode(state []byte) (object, error) {
	return object{s.clock[:0], s.versions[:0]}.decode(state)
}

// decode reuses the room of o.
func (o object) decode(state []byte) (object, error) {
	if state == nil {
		return object{}, nil
	}
	r := codec.NewReader(state)
	if format := r.Byte(); format != formatVersion {
		return object{}, fmt.Errorf("the record has format version %d, and this dynd reads only version %d", format, formatVersion)
	}
	const smallestVersion = 14
	o.clock = vclock.ReadInto(o.clock, &r)
	n := r.Count(smallestVersion)
	o.versions = slices.Grow(o.versions, n)[:n]
	for i := range o.versions {
		v := readVersion(&r)
		if !o.clock.Covers(v.dot) || i > 0 && o.versions[i-1].dot.Compare(v.dot) >= 0 {
			r.Fail()
			break
		}
		o.versions[i] = v
	}
	if err := r.Finish(); err != nil {
		return object{}, fmt.Errorf("read a key's record: %w", err)
	}
	return o, nil
}

func byDot(a, b version) int { return a.dot.Compare(b.dot) }

func (o object) has(d vclock.Dot) bool {
	_, found := slices.BinarySearchFunc(o.versions, version{dot: d}, byDot)
	return found
}

// outranks says which of two concurrent overwrites a read shows.
func (v version) outranks(o version) bool {
	return v.rank > o.rank || v.rank == o.rank && v.dot.Compare(o.dot) > 0
}

// deadAt reports whether the version holds no value at the given time.
func (v version) deadAt(t record.Time) bool { return v.deleted || v.expires != 0 && v.expires <= t }

// winner returns the highest overwrite that ranks before limit, or nil.
func (o object) winner(limit record.Time) (w *version) {
	for i := range o.versions {
		if v := &o.versions[i]; v.overwrite && v.rank < limit && (w == nil || v.outranks(*w)) {
			w = v
		}
	}
	return w
}

// live returns the versions that a read shows. The winning overwrite is picked first, so
// that one that is deleted or expired still hides the others.
func (o object) live(now record.Time) (live []version) {
	w := o.winner(record.Never)
	for _, v := range o.versions {
		if (!v.overwrite || v.dot == w.dot) && !v.deadAt(now) {
			live = append(live, v)
		}
	}
	return live
}

func (o object) valueBytes() (size int) {
	for _, v := range o.versions {
		size += len(v.value)
	}
	return size
}
