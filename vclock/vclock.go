// Package vclock implements dotted version vectors (Preguiça et al., 2010): a Dot names
// one write, and a Clock is the set of writes that something has seen. Clocks are
// immutable; every change returns a new one.
package vclock

import (
	"cmp"
	"slices"
)

// Actor names one series of writes. No two series ever share an Actor.
type Actor uint64

// Dot names one write.
type Dot struct {
	Actor   Actor
	Counter uint64
}

// Compare orders dots, arbitrarily but the same everywhere.
func (d Dot) Compare(o Dot) int {
	return cmp.Or(cmp.Compare(d.Actor, o.Actor), cmp.Compare(d.Counter, o.Counter))
}

// Entry is what a clock has seen of one actor.
type Entry struct {
	Actor   Actor
	Counter uint64   // every write up to this one
	Beyond  []uint64 // and these later ones, ascending
	// Touched is the time of the last write that replaced one of this actor's. Once all
	// replicas are known to have that write, the entry has nothing left to say.
	Touched int64
}

// Clock is a set of dots, sorted by actor. The zero value is empty.
type Clock []Entry

func (c Clock) find(a Actor) (int, bool) {
	return slices.BinarySearchFunc(c, a, func(e Entry, a Actor) int { return cmp.Compare(e.Actor, a) })
}

// Covers reports whether the clock has seen the write.
func (c Clock) Covers(d Dot) bool {
	i, ok := c.find(d.Actor)
	return ok && (d.Counter <= c[i].Counter || slices.Contains(c[i].Beyond, d.Counter))
}

// CoversEntry reports whether the clock has seen all that e has.
func (c Clock) CoversEntry(e Entry) bool {
	i, ok := c.find(e.Actor)
	return ok && e.Counter <= c[i].Counter &&
		!slices.ContainsFunc(e.Beyond, func(n uint64) bool { return !c.Covers(Dot{e.Actor, n}) })
}

// Merge returns the union of two clocks.
func Merge(a, b Clock) Clock {
	if a.holds(b) {
		return a
	}
	if b.holds(a) {
		return b
	}
	merged := make(Clock, 0, max(len(a), len(b))+1)
	for len(a) > 0 && len(b) > 0 {
		switch {
		case a[0].Actor < b[0].Actor:
			merged, a = append(merged, a[0]), a[1:]
		case a[0].Actor > b[0].Actor:
			merged, b = append(merged, b[0]), b[1:]
		default:
			merged, a, b = append(merged, mergeEntries(a[0], b[0])), a[1:], b[1:]
		}
	}
	return append(append(merged, a...), b...)
}

// holds reports whether other would add nothing to the clock. It may overlook that where
// other has dots beyond.
func (c Clock) holds(other Clock) bool {
	for i := range other {
		e := &other[i]
		for len(c) > 0 && c[0].Actor < e.Actor {
			c = c[1:]
		}
		if len(c) == 0 || c[0].Actor != e.Actor || c[0].Counter < e.Counter || c[0].Touched < e.Touched || len(e.Beyond) > 0 {
			return false
		}
	}
	return true
}

func mergeEntries(a, b Entry) Entry {
	e := Entry{Actor: a.Actor, Counter: max(a.Counter, b.Counter), Touched: max(a.Touched, b.Touched)}
	if len(a.Beyond)+len(b.Beyond) > 0 {
		e.Beyond = slices.DeleteFunc(slices.Concat(a.Beyond, b.Beyond), func(n uint64) bool { return n <= e.Counter })
		slices.Sort(e.Beyond)
		e.Beyond = slices.Compact(e.Beyond)
	}
	return e
}

// Advance adds d and every earlier write of its actor. Only that actor may do so, and
// only to a clock that holds all it has written under this key.
func (c Clock) Advance(d Dot) Clock { return Merge(c, Clock{{Actor: d.Actor, Counter: d.Counter}}) }

// Include adds d alone.
func (c Clock) Include(d Dot) Clock {
	return Merge(c, Clock{{Actor: d.Actor, Beyond: []uint64{d.Counter}}})
}

// Touch notes that a write at the given time replaced one of the actor's.
func (c Clock) Touch(a Actor, at int64) Clock { return Merge(c, Clock{{Actor: a, Touched: at}}) }

// Without drops the entries that retired picks.
func (c Clock) Without(retired func(Entry) bool) Clock {
	if !slices.ContainsFunc(c, retired) {
		return c
	}
	return slices.DeleteFunc(slices.Clone(c), retired)
}

// Equal reports whether two clocks are the same in every field.
func (c Clock) Equal(other Clock) bool {
	return slices.EqualFunc(c, other, func(a, b Entry) bool {
		return a.Actor == b.Actor && a.Counter == b.Counter && a.Touched == b.Touched && slices.Equal(a.Beyond, b.Beyond)
	})
}
