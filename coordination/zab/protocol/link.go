package protocol

import (
	"slices"

	"dynring/topology"
)

const (
	// slowPingTicks spares a leader with many observers most of its heartbeats.
	slowPingTicks = 2
	// maxQueued bounds the messages that wait for a peer that does not read.
	maxQueued = 64
)

// A Link stands for one connection: ordered, and lossless until it ends.
//
// A node without a leader dials others, and they tell it their standing. The link to the one
// that leads becomes its session, and the rest are closed. A session lives and dies with its
// connection, so no message of an earlier one can reach it.
type Link struct {
	Peer topology.NodeID

	dialed  bool
	closed  bool
	listed  bool // in Machine.changed
	silent  int  // ticks since the peer was heard
	quiet   int  // ticks since something was sent
	ping    bool
	publish bool // our standing is due
	queue   []Message

	standing Message // the peer's, on a link that we dialed
	ballot   ballot
	owed     uint32   // an epoch to promise as soon as it is on disk
	learner  *learner // set at a leader, on a session
}

// Closed reports whether the link has ended.
func (l *Link) Closed() bool { return l.closed }

// Changed returns the links that need the caller: a closed one is to be hung up, one that it
// has not seen is to be dialed, and any other may have something Outgoing. The slice is valid
// until the next call into the machine.
func (m *Machine) Changed() []*Link {
	changed := m.changed
	for _, l := range changed {
		l.listed = false
	}
	m.changed = changed[:0]
	return changed
}

// Outgoing appends to buf what is to be sent on the link now. Call it until it adds nothing.
// A KindSnapshot message must be preceded by the latest stored snapshot, in chunks.
func (m *Machine) Outgoing(l *Link, buf []Message) []Message {
	if l.closed {
		return buf
	}
	start := len(buf)
	if l.publish && l.learner == nil {
		buf = append(buf, m.standing())
	}
	buf = append(buf, l.queue...)
	switch {
	case l.learner != nil && l.learner.synced:
		buf = m.appendBroadcast(buf, l)
	case m.follow != nil && m.follow.link == l && m.follow.synced:
		buf = m.appendAck(buf)
	}
	if l.ping && len(buf) == start {
		buf = append(buf, Message{Kind: KindPing})
	}
	if len(buf) > start {
		l.quiet = 0
	}
	l.publish, l.ping, l.queue = false, false, nil
	return buf
}

// Accept returns the link for a connection that a peer dialed, or nil if it is no member.
func (m *Machine) Accept(peer topology.NodeID) *Link {
	if !m.isMember(peer) {
		return nil
	}
	l := &Link{Peer: peer, publish: true}
	m.links = append(m.links, l)
	m.touch(l)
	if m.search != nil {
		delete(m.search.failed, peer)
		m.elect()
	}
	return l
}

// Drop ends a link. The caller reports a failed dial and a broken connection with it.
func (m *Machine) Drop(l *Link) {
	if l.closed {
		return
	}
	m.close(l)
	switch {
	case m.follow != nil && m.follow.link == l:
		m.look()
	case l.learner != nil:
		m.announce()
		m.checkQuorum()
	case l.dialed && m.search != nil:
		m.search.failed[l.Peer] = true
		m.elect()
	}
}

// SetPeers names the members. Links to any other node end, unless it is a voter.
func (m *Machine) SetPeers(peers []topology.NodeID) {
	m.peers = sortedSet(peers)
	m.dropWhere(func(l *Link) bool { return !m.isMember(l.Peer) })
	m.elect()
}

func (m *Machine) isMember(id topology.NodeID) bool {
	_, isPeer := slices.BinarySearch(m.peers, id)
	return id != m.id && (isPeer || m.isVoter(id))
}

func (m *Machine) close(l *Link) {
	l.closed = true
	m.links = slices.DeleteFunc(m.links, func(other *Link) bool { return other == l })
	if l.learner != nil {
		delete(m.lead.learners, l.Peer)
	}
	m.touch(l)
}

func (m *Machine) dropWhere(doomed func(*Link) bool) {
	for _, l := range slices.Clone(m.links) {
		if !l.closed && doomed(l) {
			m.Drop(l)
		}
	}
}

func (m *Machine) touch(l *Link) {
	if !l.listed {
		l.listed = true
		m.changed = append(m.changed, l)
	}
}

func (m *Machine) send(l *Link, msg Message) {
	l.queue = append(l.queue, msg)
	m.touch(l)
}

func (m *Machine) tickLinks() {
	for _, l := range m.links {
		l.silent++
		l.quiet++
		betweenVoters := m.isVoter(m.id) && m.isVoter(l.Peer)
		if betweenVoters || l.quiet >= slowPingTicks {
			l.ping = true
			m.touch(l)
		}
	}
	m.dropWhere(func(l *Link) bool {
		return l.silent > TimeoutTicks || len(l.queue) > maxQueued || !m.isMember(l.Peer) ||
			l.learner != nil && m.log.bytes(l.learner.holds, m.log.last()) > m.limits.Lag
	})
}
