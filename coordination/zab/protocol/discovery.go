package protocol

import "dynring/topology"

// campaign is the attempt to have an epoch promised by a quorum. A node promises each epoch
// once, so an epoch has one leader at most.
//
// A leader campaigns too, among its learners and while it serves. That is how it outlasts
// its counter, and how it admits a node that has accepted a later epoch in a failed election.
type campaign struct {
	epoch uint32
	ticks int
}

// ballot is how far a peer has got in our campaign.
type ballot uint8

const (
	unasked ballot = iota
	asked
	promised
	refused
)

// leading is the state of a node that has won an epoch.
type leading struct {
	epoch    uint32
	ticks    int
	learners map[topology.NodeID]*Link
	round    uint64 // of confirmation, for barriers
	barrier  barrierRequest
}

func (m *Machine) accept(epoch uint32) {
	if epoch > m.accepted {
		m.accepted = epoch
		m.publishStanding()
	}
}

func (m *Machine) seek(epoch uint32) {
	if epoch > MaxEpoch {
		return
	}
	m.campaign = &campaign{epoch: epoch}
	m.accept(epoch)
	for _, l := range m.links {
		l.ballot = unasked
	}
	m.canvass()
}

// Outrun has a serving leader go on in the given epoch, unless it has come that far.
func (m *Machine) Outrun(epoch uint32) {
	if m.lead != nil && m.term != 0 && epoch > m.accepted {
		m.seek(epoch)
	}
}

// canvass asks those who have not been asked, and counts the answers.
func (m *Machine) canvass() {
	epoch := m.campaign.epoch
	for _, l := range m.links {
		if l.ballot == unasked && (m.mayVote(l) || l.learner != nil && l.learner.synced) {
			l.ballot = asked
			m.send(l, Message{Kind: KindNewEpoch, Epoch: epoch, Zxid: m.log.last()})
		}
	}
	switch {
	case m.disk.durableEpoch >= epoch && m.quorum(func(l *Link) bool { return l.ballot == promised }):
		m.win(epoch)
	case m.search != nil && !m.quorum(func(l *Link) bool { return l.ballot == asked || l.ballot == promised }):
		m.campaign = nil
	}
}

func (m *Machine) onAnswer(l *Link, epoch uint32, answer ballot) {
	if m.campaign != nil && m.campaign.epoch == epoch && l.ballot == asked {
		l.ballot = answer
		m.resumeCampaign()
	}
}

func (m *Machine) resumeCampaign() {
	if m.lead != nil && m.campaign != nil {
		m.canvass()
	}
	m.elect()
}

func (m *Machine) win(epoch uint32) {
	if m.lead == nil {
		m.resign()
		m.lead = &leading{learners: map[topology.NodeID]*Link{}}
	}
	m.campaign, m.lead.epoch = nil, epoch
	m.extend(Entry{Zxid: FirstOf(epoch), Time: m.now(), Kind: EntryNewLeader})
	m.publishStanding()
	m.announce()
}

// onNewEpoch answers a candidate. A node votes even if its own log does not yet say that it
// is a voter: the candidate's may.
func (m *Machine) onNewEpoch(l *Link, msg Message) {
	if m.standing().Phase != PhaseLooking || msg.Epoch <= m.accepted || msg.Zxid < m.log.last() {
		l.publish = true
		m.send(l, Message{Kind: KindRefuse, Epoch: m.accepted, Round: uint64(msg.Epoch)})
		return
	}
	m.promise(l, msg.Epoch)
	m.campaign = nil
	m.search.hint, m.search.calm = l.Peer, TimeoutTicks/2
	m.elect()
}

// onRenewal answers our own leader. We go on acknowledging its present epoch, which breaks
// no promise: we accepted none in between, and it is the one to whom the next is promised.
func (m *Machine) onRenewal(msg Message) bool {
	if !m.follow.synced || msg.Epoch <= m.accepted {
		return false
	}
	m.promise(m.follow.link, msg.Epoch)
	return true
}

// onOutbid hears that a node which wants to follow has accepted the given epoch.
func (m *Machine) onOutbid(epoch uint32) {
	switch {
	case m.lead == nil || epoch <= m.lead.epoch:
	case !m.hasQuorum():
		m.look() // it was elected a moment ago, and may never gather one now
	case epoch > m.accepted:
		m.seek(epoch + 1)
	}
}

func (m *Machine) promise(l *Link, epoch uint32) {
	m.accept(epoch)
	l.owed = epoch
}

// keepPromises sends the promises that have reached the disk.
func (m *Machine) keepPromises() {
	for _, l := range m.links {
		if l.owed != 0 && l.owed <= m.disk.durableEpoch {
			m.send(l, Message{Kind: KindPromise, Epoch: l.owed})
			l.owed = 0
		}
	}
}

// checkQuorum makes a leader that has lost its quorum step down. One that was just elected
// has a while to gather it.
func (m *Machine) checkQuorum() {
	gathering := m.term == 0 && m.lead.ticks <= TimeoutTicks
	if !gathering && !m.hasQuorum() {
		m.look()
	}
}

func (m *Machine) hasQuorum() bool { return m.quorum(func(l *Link) bool { return l.learner != nil }) }
