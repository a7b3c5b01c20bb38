package topology

import "slices"

// voterCount returns how many should vote among the members in the given states: the
// largest odd number that they and the setting allow.
func (m *Map) voterCount(states ...State) int {
	n := min(len(m.ringNodes(states...)), m.Voters)
	return max(1, n-1+n%2)
}

// inZone counts the voters in a member's zone.
func (m *Map) inZone(voters []NodeID, id NodeID) (count int) {
	for _, voter := range voters {
		if member := m.Member(voter); member != nil && member.Zone == m.Member(id).Zone {
			count++
		}
	}
	return count
}

// bestVoter returns an active member that could vote, from a zone with the fewest voters, or zero.
func (m *Map) bestVoter(voters []NodeID, up func(NodeID) bool) (best NodeID) {
	for _, member := range m.Members {
		if member.State == Active && !slices.Contains(voters, member.ID) && up(member.ID) &&
			(best == 0 || m.inZone(voters, member.ID) < m.inZone(voters, best)) {
			best = member.ID
		}
	}
	return best
}

// NextVoterChange returns the one voter to add or to remove next so that the voters
// follow membership and spread over zones, or two zeros. It takes away no vote that a
// majority needs.
func (m *Map) NextVoterChange(voters []NodeID, up func(NodeID) bool) (add, remove NodeID) {
	var staying, going []NodeID
	for _, id := range voters {
		if member := m.Member(id); member != nil && member.State == Active {
			staying = append(staying, id)
		} else {
			going = append(going, id)
		}
	}
	add = m.bestVoter(staying, up)
	if add != 0 && len(staying) < m.voterCount(Active) {
		return add, 0
	}
	if len(staying) == 0 {
		return 0, 0
	}
	// The most crowded zone comes first and, within it, a voter that is down.
	crowding := func(id NodeID) int {
		if up(id) {
			return 2 * m.inZone(voters, id)
		}
		return 2*m.inZone(voters, id) + 1
	}
	slices.SortStableFunc(staying, func(a, b NodeID) int { return crowding(b) - crowding(a) })
	if len(staying) > m.voterCount(Active, Joining, Rebuilding) {
		going = append(going, staying...)
	}
	for _, id := range going {
		rest := slices.DeleteFunc(slices.Clone(voters), func(voter NodeID) bool { return voter == id })
		if size := len(rest); 2*len(slices.DeleteFunc(rest, func(voter NodeID) bool { return !up(voter) })) > size {
			return 0, id
		}
	}
	if add != 0 && len(going) == 0 && len(staying) == m.voterCount(Active, Joining, Rebuilding) &&
		m.inZone(staying, add)+1 < m.inZone(staying, staying[0]) {
		return add, 0 // the surplus then leaves the crowded zone
	}
	return 0, 0
}
