package protocol

import (
	"slices"

	"dynring/topology"
)

// probes is how many members a node asks for the leader at a time, besides the voters.
const probes = 4

// search is the state of a node that has no leader.
//
// It follows any leader that it finds. It stands itself only when a quorum says that it too
// has no leader, and has no later history; so a node that merely returns disturbs nobody.
type search struct {
	ticks    int
	failed   map[topology.NodeID]bool // not to be dialed before the next tick
	lost     topology.NodeID          // the leader that it had
	hint     topology.NodeID          // the latest node said to lead, or about to
	deferred int                      // ticks for which it has left the first move to a better node
	calm     int                      // ticks for which it will not stand, having promised
}

// look gives up the present role and searches for a leader.
func (m *Machine) look() {
	s := &search{failed: map[topology.NodeID]bool{}}
	if m.follow != nil {
		// A session that never served would likely fail again in the same way.
		s.lost = m.follow.link.Peer
		s.failed[s.lost] = m.term == 0
	}
	m.resign()
	if !m.disk.outOfOrder {
		m.search = s
		m.elect()
	}
}

func (m *Machine) standing() Message {
	s := Message{Kind: KindStanding, Phase: PhaseAbstaining, Epoch: m.accepted, Zxid: m.log.last()}
	switch {
	case m.lead != nil:
		s.Phase, s.Leader, s.Epoch = PhaseLeading, m.id, m.lead.epoch
	case m.follow != nil:
		s.Phase, s.Leader = PhaseFollowing, m.follow.link.Peer
	case m.search != nil && s.Zxid != 0:
		s.Phase = PhaseLooking
	}
	return s
}

func (m *Machine) publishStanding() {
	for _, l := range m.links {
		if !l.dialed && l.learner == nil {
			l.publish = true
			m.touch(l)
		}
	}
}

func (m *Machine) onStanding(l *Link, msg Message) {
	l.standing = msg
	if msg.Leader != 0 && msg.Leader != m.id {
		m.search.hint = msg.Leader
	}
	m.objectTo(l)
	m.elect()
}

// objectTo tells a leader that we cannot follow it until it has moved to a later epoch.
func (m *Machine) objectTo(l *Link) {
	if l.standing.Phase == PhaseLeading && l.standing.Epoch < m.accepted {
		m.send(l, Message{Kind: KindRefuse, Epoch: m.accepted})
	}
}

func (m *Machine) tickSearch() {
	s := m.search
	s.ticks++
	s.deferred++
	s.calm = max(0, s.calm-1)
	clear(s.failed)
	for _, l := range m.links {
		m.objectTo(l)
	}
	if m.campaign != nil && !m.disk.busy {
		// Promises that wait for a slow disk are worth waiting for, but not for ever.
		if m.campaign.ticks++; m.campaign.ticks > stallTicks {
			m.campaign = nil
		}
	}
	m.elect()
}

// elect takes whatever step a search can take now.
func (m *Machine) elect() {
	if m.search == nil {
		return
	}
	if l := m.bestLeader(); l != nil {
		m.startFollowing(l)
		return
	}
	m.dialWanted()
	if m.campaign != nil {
		m.canvass()
	}
	if m.search != nil && m.campaign == nil && m.shouldStand() {
		epoch := m.accepted
		for _, l := range m.links {
			epoch = max(epoch, l.standing.Epoch)
		}
		m.search.deferred = 0
		m.seek(epoch + 1)
	}
}

func (m *Machine) bestLeader() *Link {
	var best *Link
	epoch := m.accepted
	for _, l := range m.links {
		if l.standing.Phase == PhaseLeading && l.standing.Epoch >= epoch {
			best, epoch = l, l.standing.Epoch
		}
	}
	return best
}

// shouldStand lets the latest history go first, and the highest id among equals. The others
// wait their turn, in case the best cannot reach a quorum; and a little for a voter that may
// yet prove better, since two candidates can cost more time than that.
func (m *Machine) shouldStand() bool {
	last, wait := m.log.last(), 0
	for _, l := range m.links {
		switch s := l.standing; {
		case !l.dialed || !m.isVoter(l.Peer):
		case s.Phase == PhaseLooking && (s.Zxid > last || s.Zxid == last && l.Peer > m.id):
			wait += 2
		case s.Phase == PhaseFollowing, s.Kind == 0 && l.Peer != m.search.lost:
			wait++
		}
	}
	couldWin := m.mayLead() && m.quorum(func(l *Link) bool { return m.mayVote(l) && l.standing.Zxid <= last })
	if !couldWin {
		m.search.deferred = 0
	}
	return couldWin && m.search.calm == 0 && m.search.deferred >= wait
}

func (m *Machine) mayVote(l *Link) bool {
	return l.standing.Phase == PhaseLooking && m.isVoter(l.Peer)
}

// wanted returns whom to ask: the voters, whoever is said to lead and, since those may all
// be out of date, a few other members in rotation.
func (m *Machine) wanted() []topology.NodeID {
	wanted := append(slices.Clone(m.voters()), m.search.hint)
	for _, l := range m.links {
		if l.standing.Leader != 0 {
			wanted = append(wanted, l.standing.Leader)
		}
	}
	if m.search.ticks > 0 || len(m.voters()) == 0 {
		self, _ := slices.BinarySearch(m.peers, m.id)
		first := self + 1 + probes*(m.search.ticks/TimeoutTicks)
		for i := range min(probes, len(m.peers)) {
			wanted = append(wanted, m.peers[(first+i)%len(m.peers)])
		}
	}
	return sortedSet(wanted)
}

func (m *Machine) dialWanted() {
	wanted := m.wanted()
	for _, l := range slices.Clone(m.links) {
		if l.dialed && !slices.Contains(wanted, l.Peer) {
			m.close(l)
		}
	}
	for _, id := range wanted {
		dialed := slices.ContainsFunc(m.links, func(l *Link) bool { return l.dialed && l.Peer == id })
		if !dialed && !m.search.failed[id] && m.isMember(id) {
			l := &Link{Peer: id, dialed: true}
			m.links = append(m.links, l)
			m.touch(l)
		}
	}
}
