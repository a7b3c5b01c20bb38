// Package ring places tokens on nodes by consistent hashing with virtual nodes, as in
// Dynamo. A token goes to the next N distinct nodes clockwise, in distinct zones while
// there are any. Hash and walk are Cassandra's. A Ring is immutable.
package ring

import (
	"cmp"
	"slices"
)

// Node is a machine and its virtual nodes.
type Node[ID comparable] struct {
	ID     ID
	Zone   string
	Tokens []Token
}

// point is one virtual node. Nodes and zones are numbered.
type point struct {
	token      Token
	node, zone int
}

// Ring maps tokens to nodes.
type Ring[ID comparable] struct {
	ids    []ID
	zoneOf []int // by node
	zones  int
	points []point // by token
}

// New builds a ring. Tokens must be distinct.
func New[ID comparable](nodes []Node[ID]) *Ring[ID] {
	r := &Ring[ID]{}
	zones := map[string]int{}
	for i, n := range nodes {
		if _, ok := zones[n.Zone]; !ok {
			zones[n.Zone] = len(zones)
		}
		r.ids, r.zoneOf = append(r.ids, n.ID), append(r.zoneOf, zones[n.Zone])
		for _, t := range n.Tokens {
			r.points = append(r.points, point{t, i, zones[n.Zone]})
		}
	}
	r.zones = len(zones)
	slices.SortFunc(r.points, func(a, b point) int { return cmp.Compare(a.token, b.token) })
	return r
}

// Tokens returns every node's tokens in order. Each ends a range that starts after the one before.
func (r *Ring[ID]) Tokens() []Token {
	tokens := make([]Token, len(r.points))
	for i, p := range r.points {
		tokens[i] = p.token
	}
	return tokens
}

// search returns the index of the first point at or after t, not wrapping round.
func (r *Ring[ID]) search(t Token) (int, bool) {
	return slices.BinarySearchFunc(r.points, t, func(p point, t Token) int { return cmp.Compare(p.token, t) })
}

// Owners returns the preference list of t: n distinct nodes, or all if there are fewer.
func (r *Ring[ID]) Owners(t Token, n int) []ID {
	var room [8]int
	start, _ := r.search(t)
	nodes, _ := r.walk(start, n, room[:0])
	owners := make([]ID, len(nodes))
	for i, node := range nodes {
		owners[i] = r.ids[node]
	}
	return owners
}

// walk appends n distinct nodes to the empty nodes, going clockwise from the point at
// start, and says how many points it passed. A node whose zone is taken waits until
// every zone has a copy.
func (r *Ring[ID]) walk(start, n int, nodes []int) (_ []int, steps int) {
	var zoneRoom, waitingRoom [8]int
	zones, waiting := zoneRoom[:0], waitingRoom[:0]
	n = min(n, len(r.ids))
	for ; len(nodes) < n && steps < len(r.points); steps++ {
		p := r.points[(start+steps)%len(r.points)]
		switch {
		case slices.Contains(nodes, p.node):
		case len(zones) == r.zones:
			nodes = append(nodes, p.node)
		case !slices.Contains(zones, p.zone):
			nodes, zones = append(nodes, p.node), append(zones, p.zone)
			if len(zones) == r.zones {
				nodes = append(nodes, waiting[:min(len(waiting), n-len(nodes))]...)
			}
		case len(waiting) < n && !slices.Contains(waiting, p.node):
			waiting = append(waiting, p.node)
		}
	}
	return nodes, steps
}

// width returns the share of the ring in the range that ends at point i.
func (r *Ring[ID]) width(i int) float64 {
	if len(r.points) == 1 {
		return 1
	}
	before := r.points[(i+len(r.points)-1)%len(r.points)]
	return float64(uint64(r.points[i].token-before.token)) / (1 << 64)
}

// loads returns the share of the ring that each node stores, at n copies.
func (r *Ring[ID]) loads(n int) []float64 {
	loads := make([]float64, len(r.ids))
	var nodes []int
	for i := range r.points {
		nodes, _ = r.walk(i, n, nodes[:0])
		for _, node := range nodes {
			loads[node] += r.width(i)
		}
	}
	return loads
}

// Loads returns the share of all keys that each node stores, at n copies.
func (r *Ring[ID]) Loads(n int) map[ID]float64 {
	byID := make(map[ID]float64, len(r.ids))
	for node, load := range r.loads(n) {
		byID[r.ids[node]] = load
	}
	return byID
}
