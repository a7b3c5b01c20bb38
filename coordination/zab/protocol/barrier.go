package protocol

// barriers numbers this node's barriers within a term. One request is with the leader at a
// time, and stands for all that came before it.
type barriers struct {
	wanted, requested, passed uint64
}

// next returns the number to request now, or zero.
func (b *barriers) next() uint64 {
	if b.requested > b.passed || b.wanted == b.requested {
		return 0
	}
	b.requested = b.wanted
	return b.requested
}

// barrierRequest waits at the leader for a quorum to echo a round that began after the
// request arrived. That proves that no later leader had committed anything by then.
type barrierRequest struct {
	number    uint64 // zero: there is none
	round     uint64
	commit    Zxid
	confirmed bool
}

// Barrier asks for an EventBarrier that follows everything committed so far, anywhere. It
// returns the barrier's number, or zero if the term is not the running one.
func (m *Machine) Barrier(term Term) uint64 {
	if !m.inTerm(term) {
		return 0
	}
	m.barriers.wanted++
	m.requestBarrier()
	return m.barriers.wanted
}

func (m *Machine) requestBarrier() {
	if m.lead == nil {
		if m.barriers.wanted > m.barriers.requested {
			m.touch(m.follow.link)
		}
	} else if number := m.barriers.next(); number != 0 {
		m.lead.barrier = m.startRound(number)
		m.confirmBarriers()
	}
}

func (m *Machine) startRound(number uint64) barrierRequest {
	m.lead.round++
	for _, id := range m.voters() {
		if l := m.lead.learners[id]; l != nil {
			m.touch(l)
		}
	}
	return barrierRequest{number: number, round: m.lead.round, commit: m.commit}
}

func (m *Machine) confirmBarriers() {
	round := agreed(m, m.lead.round, func(p *learner) uint64 { return p.echoed })
	due := func(b barrierRequest) bool { return b.number != 0 && !b.confirmed && b.round <= round }
	for _, l := range m.links {
		if l.learner != nil && due(l.learner.barrier) {
			l.learner.barrier.confirmed = true
			m.touch(l)
		}
	}
	if own := m.lead.barrier; due(own) {
		m.lead.barrier = barrierRequest{}
		m.passBarrier(own.number)
	}
}

func (m *Machine) passBarrier(number uint64) {
	m.barriers.passed = number
	m.emit(Event{Kind: EventBarrier, Barrier: number})
	m.requestBarrier()
}
