package zab

import (
	"context"

	"dynring/topology"
)

// The most that one node may have in flight.
const (
	maxRequests     = 1 << 16
	maxRequestBytes = 32 << 20
)

// requests are this node's proposals and barriers of the running term, oldest first. The
// protocol answers each kind in order, so they need no ids.
type requests struct {
	proposals []proposal
	bytes     int
	barriers  []barrier
}

type proposal struct {
	bytes int
	done  func(any, error)
	// late is set on a change of voters: it is answered once the status shows it.
	late bool
}

type barrier struct {
	number uint64
	done   func(error)
}

// resolve returns the term in which a request may start, or zero, which the machine refuses.
// A term counts only from when the applier has announced it, and so has cleared the requests
// of the one before.
func (n *Node) resolve(term Term) Term {
	if running := n.status.Load().Term; term == AnyTerm || term == running {
		return running
	}
	return 0
}

// Propose submits a transaction without blocking, and keeps data.
//
// An error means that it was not proposed; ErrOverloaded does not end the term. Otherwise
// done, which may be nil, is called once, in the order of the calls: right after the
// transaction's Apply, or with ErrUnknownOutcome after the OnStatus that ends the term.
func (n *Node) Propose(term Term, data []byte, done func(result any, err error)) error {
	if len(data) > MaxTxnSize {
		return ErrTooLarge
	}
	n.mu.Lock()
	defer n.unlock()
	r := &n.requests
	if len(r.proposals) >= maxRequests || r.bytes+len(data) > maxRequestBytes {
		return ErrOverloaded
	}
	if !n.machine.Propose(n.resolve(term), data) {
		return ErrNotServing
	}
	r.proposals, r.bytes = append(r.proposals, proposal{bytes: len(data), done: done}), r.bytes+len(data)
	return nil
}

// Barrier makes a read linearizable, without blocking. Unless it returns an error, done is
// called once: with nil when a quorum has confirmed the leader and this node has applied all
// that was committed before the call, or with ErrNotServing if the term ends first. It is not
// ordered with proposals in flight.
func (n *Node) Barrier(term Term, done func(err error)) error {
	n.mu.Lock()
	defer n.unlock()
	if len(n.requests.barriers) >= maxRequests {
		return ErrOverloaded
	}
	number := n.machine.Barrier(n.resolve(term))
	if number == 0 {
		return ErrNotServing
	}
	n.requests.barriers = append(n.requests.barriers, barrier{number, done})
	return nil
}

// Note sends a note to the leader's OnNote without blocking, and keeps it. It is dropped if
// it is too large, the node is not serving, or too many notes are waiting.
func (n *Node) Note(note []byte) {
	if len(note) <= MaxNoteSize {
		n.step(func() { n.machine.Note(note) })
	}
}

// Outrun has this node, if it leads, soon go on in the given epoch or a later one. Its term lasts.
func (n *Node) Outrun(epoch uint32) { n.step(func() { n.machine.Outrun(epoch) }) }

// AddVoter makes a caught-up observer a voter, and returns once that is committed. Only the
// leader can. If ctx ends first, the change may still commit.
func (n *Node) AddVoter(ctx context.Context, id topology.NodeID) error {
	return n.setVoter(ctx, id, true)
}

// RemoveVoter makes a voter an observer, like AddVoter. It refuses if the rest would have no
// quorum. A leader that removes itself steps down afterwards.
func (n *Node) RemoveVoter(ctx context.Context, id topology.NodeID) error {
	return n.setVoter(ctx, id, false)
}

func (n *Node) setVoter(ctx context.Context, id topology.NodeID, votes bool) (err error) {
	outcome := make(chan error, 1)
	var proposed bool
	n.step(func() {
		if proposed, err = n.machine.SetVoter(n.resolve(AnyTerm), id, votes); proposed {
			done := func(_ any, err error) { outcome <- err }
			n.requests.proposals = append(n.requests.proposals, proposal{done: done, late: true})
		}
	})
	if !proposed {
		return err
	}
	select {
	case err := <-outcome:
		return err
	case <-ctx.Done():
		return ctx.Err()
	}
}

// nextProposal removes the oldest proposal, if there is one.
func (n *Node) nextProposal() (p proposal) {
	n.mu.Lock()
	defer n.mu.Unlock()
	if r := &n.requests; len(r.proposals) > 0 {
		p, r.proposals[0] = r.proposals[0], proposal{}
		r.proposals, r.bytes = r.proposals[1:], r.bytes-p.bytes
	}
	return p
}

// passBarriers answers the barriers up to the given number.
func (n *Node) passBarriers(number uint64) {
	n.mu.Lock()
	waiting, count := n.requests.barriers, 0
	for count < len(waiting) && waiting[count].number <= number {
		count++
	}
	n.requests.barriers = waiting[count:]
	n.mu.Unlock()
	for _, b := range waiting[:count] {
		b.done(nil)
	}
	clear(waiting[:count])
}

// abandon answers the requests of a term that has ended.
func (r requests) abandon() {
	for _, p := range r.proposals {
		if p.done != nil {
			p.done(nil, ErrUnknownOutcome)
		}
	}
	for _, b := range r.barriers {
		b.done(ErrNotServing)
	}
}
