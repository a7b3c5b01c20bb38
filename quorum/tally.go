package quorum

import "dynring/topology"

// Tally returns how many owners would answer a request at this level, and how many must.
// During a move it counts the owners or the owners to be, whichever fall short.
func (l Level) Tally(p topology.Placement, answers func(topology.NodeID) bool) (have, need int) {
	b := newBallot(p, l)
	var v votes
	for i, id := range b.nodes {
		if answers(id) {
			v |= vote(i)
		}
	}
	return b.tally(v)
}
