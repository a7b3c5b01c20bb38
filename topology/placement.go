package topology

import (
	"bytes"
	"cmp"
	"math"
	"slices"

	"dynring/record"
)

// Space is what the map says about a bucket or a table.
type Space struct {
	N     int `msgpack:"n"`
	NextN int `msgpack:"next_n,omitempty"` // set while N changes
	// Shelves are the ones in use. Records on any other are garbage.
	Shelves []record.Shelf `msgpack:"shelves"`
	// Tablets, in order, place an ordered space. One without any is hashed.
	Tablets []Tablet `msgpack:"tablets,omitempty"`
	// Settings belong to the space's model.
	Settings []byte `msgpack:"settings,omitempty"`
}

var firstShelf = []record.Shelf{0}

// Space returns what the map says about a space. A bucket needs no declaring; any other
// space that is not declared has no shelves.
func (m *Map) Space(name record.Space) Space {
	if s, ok := m.Spaces[name]; ok {
		return s
	}
	if name.Kind() == record.KindBucket {
		return Space{N: m.N, Shelves: firstShelf}
	}
	return Space{N: m.N}
}

// InUse reports whether the key's shelf has not been dropped.
func (m *Map) InUse(key record.Key) bool {
	return slices.Contains(m.Space(key.Space()).Shelves, key.Shelf())
}

// Placement says where a record belongs.
type Placement struct {
	Owners []NodeID
	// Next are the owners to be, while a move changes them. Reads and writes then need
	// a quorum of both lists, so the move can end or be called off at any moment.
	Next []NodeID
}

// Nodes returns the owners, then the other owners to be.
func (p Placement) Nodes() []NodeID {
	nodes := slices.Clip(p.Owners)
	for _, id := range p.Next {
		if !slices.Contains(nodes, id) {
			nodes = append(nodes, id)
		}
	}
	return nodes
}

// Includes reports whether the node is an owner, now or to be.
func (p Placement) Includes(id NodeID) bool {
	return slices.Contains(p.Owners, id) || slices.Contains(p.Next, id)
}

func sameNodes(a, b []NodeID) bool {
	return len(a) == len(b) && !slices.ContainsFunc(a, func(id NodeID) bool { return !slices.Contains(b, id) })
}

// Place returns the owners of a key.
func (m *Map) Place(key record.Key) Placement { return m.PlaceIn(m.Space(key.Space()), key.Position()) }

// PlaceIn returns the owners of a position in a space.
func (m *Map) PlaceIn(s Space, position []byte) Placement {
	point, goal := s.points(position)
	p := Placement{Owners: m.current.Owners(point, s.N)}
	if m.next != m.current || s.NextN != 0 || goal != point {
		if next := m.next.Owners(goal, cmp.Or(s.NextN, s.N)); !sameNodes(next, p.Owners) {
			p.Next = next
		}
	}
	return p
}

// StandIns returns the other members, in the order in which they stand in for a key's owners.
func (m *Map) StandIns(key record.Key) []NodeID {
	point, _ := m.Space(key.Space()).points(key.Position())
	return slices.DeleteFunc(m.current.Owners(point, len(m.Members)), m.Place(key).Includes)
}

// Span is a range of positions that have the same owners. A nil End is the end of the space.
type Span struct {
	Start, End []byte
	Placement
}

// Contains reports whether the position is in [Start, End).
func (s Span) Contains(position []byte) bool {
	return bytes.Compare(s.Start, position) <= 0 && (s.End == nil || bytes.Compare(position, s.End) < 0)
}

// SpanFrom returns the longest span of a space that starts at a position.
func (m *Map) SpanFrom(s Space, start []byte) Span { return m.FirstSpan(s, start, nil) }

// FirstSpan returns the longest span at the front of the positions [start, end).
func (m *Map) FirstSpan(s Space, start, end []byte) Span {
	span := Span{start, end, m.PlaceIn(s, start)}
	for i := m.stretchAt(s, start) + 1; i < m.stretches(s); i++ {
		edge := m.stretchStart(s, i)
		if !span.Contains(edge) {
			break
		}
		if !span.same(m.PlaceIn(s, edge)) {
			span.End = edge
		}
	}
	return span
}

// LastSpan returns the longest span at the back of the positions [start, end), which are not none.
func (m *Map) LastSpan(s Space, start, end []byte) Span {
	i := m.stretches(s) - 1
	if end != nil {
		if i = m.stretchAt(s, end); bytes.Equal(m.stretchStart(s, i), end) {
			i--
		}
	}
	span := Span{start, end, m.PlaceIn(s, m.stretchStart(s, i))}
	for ; bytes.Compare(m.stretchStart(s, i), start) > 0; i-- {
		if !span.same(m.PlaceIn(s, m.stretchStart(s, i-1))) {
			span.Start = m.stretchStart(s, i)
			break
		}
	}
	return span
}

func (p Placement) same(o Placement) bool {
	return sameNodes(p.Owners, o.Owners) && sameNodes(p.Next, o.Next)
}

// stretches counts the parts of a space within which owners cannot differ: its tablets,
// or the ranges of the ring.
func (m *Map) stretches(s Space) int { return cmp.Or(len(s.Tablets), len(m.edges)+1) }

func (m *Map) stretchStart(s Space, i int) []byte {
	switch {
	case i == 0:
		return nil
	case s.Ordered():
		return s.Tablets[i].Start
	default:
		return m.edges[i-1]
	}
}

func (m *Map) stretchAt(s Space, position []byte) int {
	if s.Ordered() {
		return s.TabletAt(position)
	}
	i, starts := slices.BinarySearchFunc(m.edges, position, bytes.Compare)
	if starts {
		return i + 1
	}
	return i
}

// Spans cuts a whole space into spans, in order.
func (m *Map) Spans(s Space) []Span {
	spans := []Span{m.SpanFrom(s, nil)}
	for end := spans[0].End; end != nil; end = spans[len(spans)-1].End {
		spans = append(spans, m.SpanFrom(s, end))
	}
	return spans
}

// ringEdges returns the positions at which the owners on either ring can change, in order.
func (m *Map) ringEdges() (edges [][]byte) {
	tokens := slices.Concat(m.current.Tokens(), m.next.Tokens())
	slices.Sort(tokens)
	for _, t := range slices.Compact(tokens) {
		if t != math.MaxInt64 {
			edges = append(edges, (t + 1).Position())
		}
	}
	return edges
}
