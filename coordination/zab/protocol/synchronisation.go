package protocol

import "slices"

// following is the state of a follower or an observer. Only the leader's count of votes tells
// the two apart.
type following struct {
	link      *Link
	synced    bool // the log is a prefix of the leader's
	serveFrom Zxid
	acked     Zxid
	round     uint64 // the latest from the leader
	echoed    uint64
	forwards  []Entry
	noteBytes int64 // in forwards
}

// learner is what a leader knows of a follower or an observer.
type learner struct {
	synced    bool
	awaits    bool // a snapshot at or after holds
	holds     Zxid // the leader keeps the entries after this for it
	serveFrom Zxid
	sent      Zxid
	acked     Zxid
	commit    Zxid   // as last sent
	round     uint64 // as last sent
	echoed    uint64
	barrier   barrierRequest
}

func (p *learner) caughtUp() bool { return p.synced && p.acked >= p.serveFrom }

func (m *Machine) startFollowing(l *Link) {
	for _, other := range slices.Clone(m.links) {
		if other.dialed && other != l {
			m.close(other)
		}
	}
	m.search, m.campaign, m.follow = nil, nil, &following{link: l}
	m.askToFollow()
	m.publishStanding()
	m.announce()
}

func (m *Machine) askToFollow() {
	m.send(m.follow.link, Message{Kind: KindFollow, Commit: m.commit, History: m.log.epochEnds(m.commit)})
}

// onFollow starts a session with the entries that the learner lacks or, if those are gone,
// with a snapshot.
func (m *Machine) onFollow(l *Link, msg Message) bool {
	if m.lead == nil || l.learner != nil && l.learner.synced {
		return false
	}
	// Nothing that an earlier session forwarded may be ordered after serveFrom.
	if earlier := m.lead.learners[l.Peer]; earlier != nil && earlier != l {
		m.close(earlier)
		m.announce()
	}
	m.lead.learners[l.Peer] = l

	// What a learner has committed differs from our history only after a forced recovery.
	shared, ok := m.log.shared(msg.History)
	if !ok || shared < msg.Commit {
		l.learner = &learner{awaits: true, holds: max(m.log.base, msg.Commit)}
		m.offerSnapshot()
		return true
	}
	l.learner = &learner{synced: true, holds: shared, sent: shared, serveFrom: m.log.last()}
	m.send(l, Message{Kind: KindSync, Epoch: m.lead.epoch, Zxid: shared, Commit: m.log.last()})
	m.resumeCampaign()
	return true
}

func (m *Machine) onSnapshot() bool {
	if m.follow.synced {
		return false
	}
	m.askToFollow()
	return true
}

func (m *Machine) onSync(msg Message) bool {
	if m.follow.synced || msg.Epoch < m.accepted || msg.Zxid < m.commit || !m.log.holds(msg.Zxid) {
		return false
	}
	m.accept(msg.Epoch)
	m.log.truncate(msg.Zxid)
	m.disk.cut(msg.Zxid)
	m.follow.synced, m.follow.serveFrom = true, msg.Commit
	m.touch(m.follow.link)
	return true
}
