package vclock

import (
	"encoding/binary"
	"slices"

	"dynring/codec"
)

// Append encodes the clock; equal clocks give equal bytes. All but the actor are varints:
//
//	entries | { actor (8) | counter | touched | dots beyond | { counter } }
func (c Clock) Append(dst []byte) []byte {
	dst = binary.AppendUvarint(dst, uint64(len(c)))
	for _, e := range c {
		dst = binary.BigEndian.AppendUint64(dst, uint64(e.Actor))
		dst = binary.AppendUvarint(dst, e.Counter)
		dst = binary.AppendVarint(dst, e.Touched)
		dst = binary.AppendUvarint(dst, uint64(len(e.Beyond)))
		for _, n := range e.Beyond {
			dst = binary.AppendUvarint(dst, n)
		}
	}
	return dst
}

// Read decodes what Append wrote, and fails r if it is out of order.
func Read(r *codec.Reader) Clock { return ReadInto(nil, r) }

// ReadInto is Read that uses the room of c, if that is enough.
func ReadInto(c Clock, r *codec.Reader) Clock {
	const smallestEntry = 11
	n := r.Count(smallestEntry)
	c = slices.Grow(c[:0], n)[:n]
	for i := range c {
		e := Entry{Actor: Actor(r.Uint64()), Counter: r.Uvarint(), Touched: r.Varint()}
		last := e.Counter
		for range r.Count(1) {
			n := r.Uvarint()
			if n <= last {
				r.Fail()
				return nil
			}
			e.Beyond, last = append(e.Beyond, n), n
		}
		if i > 0 && e.Actor <= c[i-1].Actor {
			r.Fail()
			return nil
		}
		c[i] = e
	}
	return c
}
