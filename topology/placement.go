package topology

import (
	"bytes"
	"cmp"
	"math"
	"slices"

	"dynring/record"
	"dynring/ring"
)

// Space is what the map says about a bucket or a table.
type Space struct {
	N     int `msgpack:"n"`
	NextN int `msgpack:"next_n,omitempty"` // set while N changes
	// Shelves are the ones in use. Records on any other are garbage.
	Shelves []record.Shelf `msgpack:"shelves"`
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
	token := ring.TokenOf(position)
	p := Placement{Owners: m.current.Owners(token, s.N)}
	if m.next != m.current || s.NextN != 0 {
		if next := m.next.Owners(token, cmp.Or(s.NextN, s.N)); !sameNodes(next, p.Owners) {
			p.Next = next
		}
	}
	return p
}

// StandIns returns the other members, in the order in which they stand in for a key's owners.
func (m *Map) StandIns(key record.Key) []NodeID {
	return slices.DeleteFunc(m.current.Owners(ring.TokenOf(key.Position()), len(m.Members)), m.Place(key).Includes)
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
func (m *Map) SpanFrom(s Space, start []byte) Span {
	span := Span{Start: start, Placement: m.PlaceIn(s, start)}
	next, _ := slices.BinarySearchFunc(m.edges, record.After(start), bytes.Compare)
	for _, edge := range m.edges[next:] {
		if p := m.PlaceIn(s, edge); !sameNodes(p.Owners, span.Owners) || !sameNodes(p.Next, span.Next) {
			span.End = edge
			break
		}
	}
	return span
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
