package topology

import (
	"slices"

	"dynring/ring"
)

func (m Member) tokensToBe() []ring.Token {
	if m.NextTokens != nil {
		return m.NextTokens
	}
	return m.Tokens
}

// ringNodes returns the members in the given states, with the tokens that they are to have.
func (m *Map) ringNodes(states ...State) (nodes []ring.Node[NodeID]) {
	for _, member := range m.Members {
		if slices.Contains(states, member.State) {
			nodes = append(nodes, ring.Node[NodeID]{ID: member.ID, Zone: member.Zone, Tokens: member.tokensToBe()})
		}
	}
	return nodes
}

// allTokens are those that no other member may get, since a move can be called off.
func (m *Map) allTokens() (tokens []ring.Token) {
	for _, member := range m.Members {
		tokens = append(tokens, member.Tokens...)
	}
	return tokens
}

// ChooseTokens returns balanced tokens for a node that is not yet a member.
func (m *Map) ChooseTokens(newcomer Member) []ring.Token {
	return ring.ChooseTokens(m.ringNodes(Active, Arriving, Joining, Rebuilding), newcomer.Zone, m.N, m.allTokens(), uint64(newcomer.ID))
}

// Refresh, inside Edit, works out the rings after a change of the members' states. Edit
// does so in any case; call it only to see the result sooner.
func (m *Map) Refresh() {
	for i := range m.Members {
		m.Members[i].NextTokens = nil
	}
	if slices.ContainsFunc(m.Members, Member.moves) {
		m.rebalance()
	}
	m.buildRings()
}

func (m *Map) rebalance() {
	nodes := m.ringNodes(Active, Joining, Rebuilding)
	for i, tokens := range ring.Rebalance(nodes, m.N, m.allTokens(), uint64(m.Cluster)) {
		if !slices.Equal(tokens, nodes[i].Tokens) {
			m.Member(nodes[i].ID).NextTokens = tokens
		}
	}
}

func (m *Map) buildRings() {
	var owners []ring.Node[NodeID]
	for _, member := range m.Members {
		if member.Owns() {
			owners = append(owners, ring.Node[NodeID]{ID: member.ID, Zone: member.Zone, Tokens: member.Tokens})
		}
	}
	m.current = ring.New(owners)
	m.next = m.current
	if slices.ContainsFunc(m.Members, Member.moves) {
		m.next = ring.New(m.ringNodes(Active, Joining, Rebuilding))
	}
	m.edges = m.ringEdges()
}
