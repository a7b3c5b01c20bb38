package protocol

import "dynring/topology"

// maxNoteBytes bounds the notes that wait to be sent, and those that wait to be handled.
const maxNoteBytes = 4 << 20

// Propose submits a transaction, and reports false if the term is not the running one.
//
// While the term lasts, the committed entries whose Origin is this node are exactly its
// proposals of that term, in order: a leader either logs what a session forwards or ends it.
func (m *Machine) Propose(term Term, data []byte) bool {
	if !m.inTerm(term) {
		return false
	}
	if m.lead != nil {
		return m.order(m.id, Entry{Data: data})
	}
	m.forward(Entry{Data: data})
	return true
}

// Note sends a note to the leader, if there is one and there is room.
func (m *Machine) Note(data []byte) {
	note := Entry{Kind: EntryNote, Data: data}
	switch {
	case m.term == 0:
	case m.lead != nil:
		m.deliverNote(m.id, note)
	case m.follow.noteBytes < maxNoteBytes:
		m.follow.noteBytes += note.Size()
		m.forward(note)
	}
}

func (m *Machine) inTerm(term Term) bool { return term != 0 && term == m.term }

func (m *Machine) forward(e Entry) {
	m.follow.forwards = append(m.follow.forwards, e)
	m.touch(m.follow.link)
}

// order gives an entry the next zxid. A leader that has none left steps down.
func (m *Machine) order(origin topology.NodeID, e Entry) bool {
	last := m.log.last()
	if last.Counter() >= m.limits.Counter {
		m.look()
		return false
	}
	e.Zxid, e.Time, e.Origin = last+1, m.now(), origin
	m.extend(e)
	if last.Counter() >= m.limits.Counter/2 && m.campaign == nil {
		m.seek(m.accepted + 1)
	}
	return true
}

func (m *Machine) extend(e Entry) {
	m.log.append(e)
	m.touchLearners()
}

func (m *Machine) touchLearners() {
	for _, l := range m.links {
		if l.learner != nil {
			m.touch(l)
		}
	}
}

func (m *Machine) appendBroadcast(buf []Message, l *Link) []Message {
	p := l.learner
	msg := Message{Kind: KindBroadcast, Round: m.lead.round}
	if m.log.bytes(p.holds, p.sent) < m.limits.Window {
		to := m.log.reach(p.sent, m.limits.Batch)
		msg.Entries, p.sent = m.log.between(p.sent, to), to
	}
	msg.Commit = min(m.commit, p.sent)
	if p.barrier.confirmed && msg.Commit >= p.barrier.commit {
		msg.Barrier, p.barrier = p.barrier.number, barrierRequest{}
	}
	if len(msg.Entries) == 0 && msg.Commit == p.commit && msg.Barrier == 0 && (msg.Round == p.round || !m.isVoter(l.Peer)) {
		return buf
	}
	p.commit, p.round = msg.Commit, msg.Round
	return append(buf, msg)
}

func (m *Machine) onBroadcast(msg Message) bool {
	f := m.follow
	if !f.synced || !contiguous(m.log.last(), msg.Entries) {
		return false
	}
	m.log.append(msg.Entries...)
	if msg.Commit > m.log.last() {
		return false
	}
	m.commitTo(msg.Commit)
	if m.log.last().Epoch() != m.outbox.status.Epoch {
		m.announce()
	}
	if msg.Commit >= f.serveFrom {
		m.serve()
	}
	if msg.Round > f.round {
		f.round = msg.Round
		m.touch(f.link)
	}
	if msg.Barrier != 0 {
		m.passBarrier(msg.Barrier)
	}
	return true
}

func (m *Machine) appendAck(buf []Message) []Message {
	f := m.follow
	msg := Message{Kind: KindAck, Zxid: f.acked, Round: f.round, Barrier: m.barriers.next()}
	if !m.backlogged() {
		msg.Zxid = m.disk.durable
	}
	for size, n := int64(0), 0; n < len(f.forwards) && size < m.limits.Batch; n++ {
		size += f.forwards[n].Size()
		msg.Entries = f.forwards[:n+1]
	}
	if f.forwards = f.forwards[len(msg.Entries):]; len(f.forwards) == 0 {
		f.forwards = nil
	}
	for _, e := range msg.Entries {
		if e.Kind == EntryNote {
			f.noteBytes -= e.Size()
		}
	}
	if len(msg.Entries) == 0 && msg.Zxid == f.acked && msg.Round == f.echoed && msg.Barrier == 0 {
		return buf
	}
	f.acked, f.echoed = msg.Zxid, msg.Round
	return append(buf, msg)
}

func (m *Machine) onAck(l *Link, msg Message) bool {
	p := l.learner
	requests := len(msg.Entries) > 0 || msg.Barrier != 0
	if !p.synced || msg.Zxid > p.sent || msg.Round > p.round || requests && m.term == 0 {
		return false
	}
	for _, e := range msg.Entries {
		if e.Kind == EntryNote {
			m.deliverNote(l.Peer, e)
		} else if m.log.bytes(m.commit, m.log.last()) > m.limits.Lag || !m.order(l.Peer, Entry{Data: e.Data}) {
			return false
		}
	}
	if msg.Barrier != 0 {
		p.barrier = m.startRound(msg.Barrier)
	}
	if msg.Round > p.echoed || msg.Barrier != 0 {
		p.echoed = max(p.echoed, msg.Round)
		m.confirmBarriers()
	}
	if msg.Zxid > p.acked {
		wasCaughtUp := p.caughtUp()
		p.acked, p.holds = msg.Zxid, max(p.holds, msg.Zxid)
		if p.sent < m.log.last() {
			m.touch(l)
		}
		if p.caughtUp() != wasCaughtUp {
			m.announce()
		}
		m.advance()
	}
	return true
}

// advance commits what a quorum has on disk. Nothing counts before a quorum has NEWLEADER:
// until then a node with another history could still be elected.
func (m *Machine) advance() {
	z := agreed(m, m.disk.durable, func(p *learner) Zxid { return p.acked })
	if z <= m.commit || z < FirstOf(m.lead.epoch) || m.backlogged() {
		return
	}
	m.commitTo(z)
	m.touchLearners()
	if !m.mayLead() {
		m.look()
		return
	}
	m.serve()
}

// backlogged reports whether this node's own disk or application is too far behind.
func (m *Machine) backlogged() bool {
	done := m.outbox.applied
	if m.lead != nil {
		done = min(done, m.disk.durable)
	}
	return m.log.bytes(done, m.commit) > m.limits.Backlog
}

func (m *Machine) commitTo(z Zxid) {
	if z <= m.commit {
		return
	}
	votersChanged := m.log.changeAt(z) != m.log.changeAt(m.commit)
	m.commit = z
	if votersChanged {
		m.announce()
	}
	m.snapshotIfDue()
}

// progress acts on what the disk or the application has finished.
func (m *Machine) progress() {
	switch f := m.follow; {
	case m.lead != nil:
		m.advance()
	case f != nil && f.acked < m.disk.durable:
		m.touch(f.link)
	}
	m.trim()
}
