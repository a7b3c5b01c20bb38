package protocol

import (
	"errors"
	"slices"

	"dynring/topology"
)

// Voters change by one at a time, so any quorum of the old set meets any of the new. A change
// counts as soon as it is in the log, and the next must wait for its commit and for that of
// the leader's NEWLEADER.

// Why a change of voters is refused.
var (
	ErrNotLeader     = errors.New("this node is not the coordination leader")
	ErrNotCaughtUp   = errors.New("a node that would have to vote is not caught up with the leader")
	ErrChangePending = errors.New("another change of voters is under way")
	ErrLastVoter     = errors.New("the last voter cannot be removed")
)

// SetVoter proposes that a node votes or does not. It reports false if that is so already.
func (m *Machine) SetVoter(term Term, id topology.NodeID, votes bool) (bool, error) {
	switch {
	case !m.inTerm(term) || m.lead == nil:
		return false, ErrNotLeader
	case m.commit < max(m.log.latestChange().zxid, FirstOf(m.lead.epoch)):
		return false, ErrChangePending
	case m.isVoter(id) == votes:
		return false, nil
	}
	voters := slices.DeleteFunc(slices.Clone(m.voters()), func(v topology.NodeID) bool { return v == id })
	if votes {
		voters = sortedSet(append(voters, id))
	}
	caughtUp := func(l *Link) bool { return l != nil && l.learner != nil && l.learner.caughtUp() }
	nearby := func(l *Link) bool { return caughtUp(l) && m.log.bytes(l.learner.acked, m.commit) <= m.limits.Window }
	switch {
	case len(voters) == 0:
		return false, ErrLastVoter
	case votes && !nearby(m.lead.learners[id]), !m.quorumOf(voters, caughtUp):
		return false, ErrNotCaughtUp
	case !m.order(m.id, VotersEntry(0, voters)):
		return false, ErrNotLeader
	}
	m.confirmBarriers()
	return true, nil
}

func (m *Machine) voters() []topology.NodeID { return m.log.latestChange().voters }

func (m *Machine) isVoter(id topology.NodeID) bool { return slices.Contains(m.voters(), id) }

// mayLead is true of a voter, and of one whose removal is not known to be committed: it may
// be the only node that has the entry, and the others cannot win without its vote.
func (m *Machine) mayLead() bool {
	change := m.log.latestChange()
	return m.isVoter(m.id) || change.zxid > m.commit && slices.Contains(m.log.votersAt(change.zxid-1), m.id)
}

// quorum reports whether this node and the peers on links that agree are most of the voters.
func (m *Machine) quorum(agrees func(*Link) bool) bool { return m.quorumOf(m.voters(), agrees) }

func (m *Machine) quorumOf(voters []topology.NodeID, agrees func(*Link) bool) bool {
	votes := 0
	for _, id := range voters {
		if id == m.id || slices.ContainsFunc(m.links, func(l *Link) bool { return l.Peer == id && agrees(l) }) {
			votes++
		}
	}
	return votes > len(voters)/2
}

// agreed returns the highest value that a quorum of the leader's voters has reached.
func agreed[T ~uint64](m *Machine, own T, of func(*learner) T) T {
	values := make([]T, 0, 8)
	for _, id := range m.voters() {
		var value T
		if id == m.id {
			value = own
		} else if l := m.lead.learners[id]; l != nil {
			value = of(l.learner)
		}
		values = append(values, value)
	}
	slices.Sort(values)
	return values[(len(values)-1)/2]
}
