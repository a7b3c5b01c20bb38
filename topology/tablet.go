package topology

import (
	"bytes"
	"slices"

	"dynring/ring"
)

// Tablet is the positions of an ordered space from Start up to the next tablet's. It
// belongs to the owners of a point of the ring, so it follows joins and removals as keys do.
type Tablet struct {
	Start []byte      `msgpack:"start"` // empty in the first
	Point ring.Token  `msgpack:"point"`
	Next  *ring.Token `msgpack:"next,omitempty"` // set while it moves to another point
}

// Goal returns the point at which the tablet will be once the move under way has ended.
func (t Tablet) Goal() ring.Token {
	if t.Next != nil {
		return *t.Next
	}
	return t.Point
}

func (t Tablet) equal(o Tablet) bool {
	return bytes.Equal(t.Start, o.Start) && t.Point == o.Point && t.Goal() == o.Goal()
}

// Ordered reports whether the space is cut into tablets, rather than hashed.
func (s Space) Ordered() bool { return len(s.Tablets) > 0 }

// TabletAt returns the index of the tablet that holds a position of an ordered space.
func (s Space) TabletAt(position []byte) int {
	i, starts := slices.BinarySearchFunc(s.Tablets, position, func(t Tablet, p []byte) int { return bytes.Compare(t.Start, p) })
	if starts {
		return i
	}
	return i - 1
}

// TabletEnd returns the position after tablet i, or nil for the last.
func (s Space) TabletEnd(i int) []byte {
	if i+1 == len(s.Tablets) {
		return nil
	}
	return s.Tablets[i+1].Start
}

// points returns where on the ring a position belongs, now and after the move under way.
func (s Space) points(position []byte) (now, next ring.Token) {
	if !s.Ordered() {
		now = ring.TokenOf(position)
		return now, now
	}
	t := s.Tablets[s.TabletAt(position)]
	return t.Point, t.Goal()
}
