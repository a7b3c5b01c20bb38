package protocol

import (
	"slices"

	"dynring/topology"
)

// Role is a node's part in the group.
type Role uint8

// The roles.
const (
	Looking Role = iota
	Observer
	Follower
	Leader
)

func (r Role) String() string { return [...]string{"looking", "observer", "follower", "leader"}[r] }

// Term names one unbroken stretch of serving on one node: one leader, and one link to it.
// Terms grow while the process lives; zero is none.
type Term uint64

// Status is a node's view of the group.
type Status struct {
	Role     Role
	Term     Term
	Leader   topology.NodeID
	Epoch    uint32
	Voters   []topology.NodeID // as committed
	CaughtUp []topology.NodeID
}

// EventKind says what the application must do, and which field of the event counts.
type EventKind uint8

// The kinds of event.
const (
	EventApply    EventKind = iota // apply Entries, which are committed
	EventStatus                    // Status holds from here on
	EventBarrier                   // the term's barriers up to Barrier are passed
	EventNote                      // the one of Entries is a note from its Origin
	EventSnapshot                  // store the present state as Snapshot, and report back
	EventRestore                   // load Snapshot, which is stored
)

// Event is work for the application. Events must be handled in order.
type Event struct {
	Kind     EventKind
	Entries  []Entry
	Status   Status
	Barrier  uint64
	Snapshot Snapshot
}

type outbox struct {
	events    []Event
	delivered Zxid // the last entry put into an event
	applied   Zxid
	noteBytes int64
	status    Status // as last announced
}

// HasEvents reports whether Events would return any.
func (m *Machine) HasEvents() bool { return len(m.outbox.events) > 0 || m.outbox.delivered < m.commit }

// Events returns the work that has piled up. spent, which may be nil, is the result of the
// call before, for reuse.
func (m *Machine) Events(spent []Event) []Event {
	m.deliver()
	events := m.outbox.events
	clear(spent)
	m.outbox.events, m.outbox.noteBytes = spent[:0], 0
	return events
}

// Applied says how far the application has got.
func (m *Machine) Applied(z Zxid) {
	m.outbox.applied = min(z, m.outbox.delivered)
	m.progress()
}

func (m *Machine) deliver() {
	if o := &m.outbox; o.delivered < m.commit {
		o.events = append(o.events, Event{Kind: EventApply, Entries: m.log.between(o.delivered, m.commit)})
		o.delivered = m.commit
	}
}

// emit queues an event behind everything that is committed.
func (m *Machine) emit(e Event) {
	m.deliver()
	m.outbox.events = append(m.outbox.events, e)
}

func (m *Machine) deliverNote(from topology.NodeID, note Entry) {
	if m.outbox.noteBytes < maxNoteBytes {
		m.outbox.noteBytes += note.Size()
		note.Origin = from
		m.emit(Event{Kind: EventNote, Entries: []Entry{note}})
	}
}

// announce emits the status if it has changed.
func (m *Machine) announce() {
	s := Status{Term: m.term, Epoch: m.log.last().Epoch(), Voters: m.log.votersAt(m.commit)}
	switch {
	case m.lead != nil:
		s.Role, s.Leader = Leader, m.id
		for _, l := range m.links {
			if l.learner != nil && l.learner.caughtUp() {
				s.CaughtUp = append(s.CaughtUp, l.Peer)
			}
		}
		slices.Sort(s.CaughtUp)
	case m.follow != nil && slices.Contains(s.Voters, m.id):
		s.Role, s.Leader = Follower, m.follow.link.Peer
	case m.follow != nil:
		s.Role, s.Leader = Observer, m.follow.link.Peer
	}
	old := m.outbox.status
	if s.Role != old.Role || s.Term != old.Term || s.Leader != old.Leader || s.Epoch != old.Epoch ||
		!slices.Equal(s.Voters, old.Voters) || !slices.Equal(s.CaughtUp, old.CaughtUp) {
		m.outbox.status = s
		m.emit(Event{Kind: EventStatus, Status: s})
	}
}
