package topology

import (
	"fmt"
	"slices"
)

// Moving reports whether any records are changing owners.
func (m *Map) Moving() bool { return len(m.moveGoal()) > 0 }

func (m *Map) memberChanges() (changes []string) {
	for _, member := range m.Members {
		if member.moves() {
			changes = append(changes, fmt.Sprint(member.ID, member.State, member.Lost))
		}
	}
	return changes
}

// moveGoal lists all that the move under way changes, in a fixed order.
func (m *Map) moveGoal() []string {
	changes := m.memberChanges()
	for _, member := range m.Members {
		if member.NextTokens != nil {
			changes = append(changes, fmt.Sprint(member.ID, member.NextTokens))
		}
	}
	for name, s := range m.Spaces {
		if s.NextN != 0 {
			changes = append(changes, fmt.Sprint(name, " to n=", s.NextN))
		}
		// A tablet goes by its points, so that to split it does not start its move afresh.
		for _, t := range s.Tablets {
			if t.Next != nil {
				changes = append(changes, fmt.Sprint(name, t.Point, " to ", *t.Next))
			}
		}
	}
	slices.Sort(changes)
	return slices.Compact(changes)
}

// FinishMove, inside Edit, makes the owners to be the owners.
func (m *Map) FinishMove() {
	m.Members = slices.DeleteFunc(m.Members, func(member Member) bool { return member.State == Leaving })
	for i, member := range m.Members {
		if member.moves() {
			m.Members[i].State = Active
		}
		m.Members[i].Tokens, m.Members[i].NextTokens = member.tokensToBe(), nil
	}
	for name, s := range m.Spaces {
		if s.NextN != 0 {
			s.N, s.NextN = s.NextN, 0
		}
		for i, t := range s.Tablets {
			s.Tablets[i] = Tablet{Start: t.Start, Point: t.Goal()}
		}
		m.Spaces[name] = s
	}
}

// MustFetch reports whether a node has to fetch the records from the owners before the
// move can end: it is new among them, or stays while their number falls, so that a
// majority of the old might leave out all of the new.
func (p Placement) MustFetch(id NodeID) bool {
	return slices.Contains(p.Next, id) && (!slices.Contains(p.Owners, id) || len(p.Next) < len(p.Owners))
}

// Fetchers returns the nodes that the move waits for.
func (m *Map) Fetchers() (nodes []NodeID) {
	spaces := []Space{{N: m.N}}
	for _, s := range m.Spaces {
		if !slices.ContainsFunc(spaces, s.PlacedLike) {
			spaces = append(spaces, s)
		}
	}
	for _, s := range spaces {
		for _, span := range m.Spans(s) {
			for _, id := range span.Next {
				if span.MustFetch(id) && !slices.Contains(nodes, id) {
					nodes = append(nodes, id)
				}
			}
		}
	}
	return nodes
}

// PlacedLike reports whether two spaces have the same spans.
func (s Space) PlacedLike(o Space) bool {
	return s.N == o.N && s.NextN == o.NextN && slices.EqualFunc(s.Tablets, o.Tablets, Tablet.equal)
}
