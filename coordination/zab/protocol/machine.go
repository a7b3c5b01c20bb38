// Package protocol is ZooKeeper's atomic broadcast (Junqueira, Reed and Serafini, "Zab",
// DSN 2011) as a state machine with no I/O, goroutines, timers or randomness.
//
// Its caller feeds it ticks, messages and finished work, and pulls from it what to send
// (Outgoing), write (NextWrite) and apply (Events). Because work is pulled, whatever piles up
// while a socket or the disk is busy leaves as one batch.
//
// It departs from the paper in three ways. NEWLEADER is an entry of the log, so a node's
// current epoch is that of its last entry and cannot reach the disk before the history does.
// A node promises an epoch only to a history at least as late as its own, so a leader never
// fetches one. And a leader can move to a new epoch without ceasing to serve.
package protocol

import (
	"math"
	"slices"

	"dynring/topology"
)

// TimeoutTicks is how many ticks of silence end a link. More would cost an idle node its quiet.
const TimeoutTicks = 5

// Limits bound the machine's memory. All but Counter are in bytes of entries.
type Limits struct {
	Batch    int64  // in one message or write, give or take an entry
	Window   int64  // sent to a learner and not acknowledged
	Backlog  int64  // committed and not applied; beyond it this node slows the group down
	Retain   int64  // kept for learners that return; one that missed more gets a snapshot
	Lag      int64  // kept for a connected learner; one that is further behind is dropped
	Snapshot int64  // committed between two snapshots, if the last snapshot is smaller
	Counter  uint32 // the highest counter in an epoch; the next epoch is sought at half of it
}

// DefaultLimits returns the limits of a real node.
func DefaultLimits() Limits {
	return Limits{
		Batch: 1 << 20, Window: 8 << 20, Backlog: 32 << 20, Retain: 4 << 20, Lag: 256 << 20,
		Snapshot: 64 << 20, Counter: math.MaxUint32,
	}
}

// Config is what a machine needs besides its disk.
type Config struct {
	ID     topology.NodeID
	Peers  []topology.NodeID
	Now    func() int64 // the wall clock in Unix milliseconds; it only stamps entries
	Limits Limits
}

// Machine is one node's part in the protocol. It is not safe for concurrent use.
type Machine struct {
	id     topology.NodeID
	peers  []topology.NodeID // sorted
	now    func() int64
	limits Limits

	log      history
	accepted uint32 // no leader of an earlier epoch is followed
	commit   Zxid

	// At most one of these three is set; none while the disk is out of order.
	search *search
	follow *following
	lead   *leading

	campaign *campaign // set while searching or leading, when an epoch is sought
	term     Term
	lastTerm Term
	barriers barriers

	links     []*Link
	changed   []*Link
	disk      diskState
	snapshots snapshotState
	outbox    outbox
}

// New returns a machine that looks for a leader. The application must hold the state of
// the stored snapshot.
func New(c Config, s Stored) *Machine {
	m := &Machine{id: c.ID, peers: sortedSet(c.Peers), now: c.Now, limits: c.Limits}
	m.log = historyFrom(s.Snapshot)
	m.log.append(s.Entries...)
	last := m.log.last()
	m.accepted, m.commit = max(s.Epoch, last.Epoch()), max(s.Commit, s.Snapshot.Zxid)
	m.disk = diskState{handed: last, durable: last, handedEpoch: m.accepted, durableEpoch: m.accepted}
	m.snapshots.latest = s.Snapshot
	m.outbox.delivered, m.outbox.applied = s.Snapshot.Zxid, s.Snapshot.Zxid
	m.look()
	return m
}

// Tick advances time by one heartbeat. Silence is counted in ticks and not read off a
// clock, so a node that was itself paused does not blame its peers.
func (m *Machine) Tick() {
	m.tickDisk()
	m.tickLinks()
	m.tickSnapshots()
	switch {
	case m.search != nil:
		m.tickSearch()
	case m.lead != nil:
		m.lead.ticks++
		m.checkQuorum()
	}
}

// Receive handles a message. One that makes no sense on its link ends the link.
func (m *Machine) Receive(l *Link, msg Message) {
	if l.closed {
		return
	}
	l.silent = 0
	var ok bool
	switch {
	case msg.Kind == KindPing:
		ok = true
	case m.follow != nil && m.follow.link == l:
		ok = m.fromLeader(msg)
	case l.learner != nil:
		ok = m.fromLearner(l, msg)
	case l.dialed:
		ok = m.fromDialed(l, msg)
	default:
		ok = m.fromDialer(l, msg)
	}
	if !ok {
		m.Drop(l)
	}
}

func (m *Machine) fromLeader(msg Message) bool {
	switch msg.Kind {
	case KindStanding, KindPromise, KindRefuse:
		return !m.follow.synced // sent before the leader read our request
	case KindChunk:
		return !m.follow.synced
	case KindSnapshot:
		return m.onSnapshot()
	case KindSync:
		return m.onSync(msg)
	case KindNewEpoch:
		return m.onRenewal(msg)
	case KindBroadcast:
		return m.onBroadcast(msg)
	default:
		return false
	}
}

func (m *Machine) fromLearner(l *Link, msg Message) bool {
	switch msg.Kind {
	case KindFollow:
		return m.onFollow(l, msg)
	case KindPromise:
		m.onAnswer(l, msg.Epoch, promised)
		return true
	case KindAck:
		return m.onAck(l, msg)
	default:
		return false
	}
}

func (m *Machine) fromDialed(l *Link, msg Message) bool {
	switch msg.Kind {
	case KindStanding:
		m.onStanding(l, msg)
	case KindPromise:
		m.onAnswer(l, msg.Epoch, promised)
	case KindRefuse:
		m.onAnswer(l, uint32(msg.Round), refused)
	default:
		return false
	}
	return true
}

func (m *Machine) fromDialer(l *Link, msg Message) bool {
	switch msg.Kind {
	case KindNewEpoch:
		m.onNewEpoch(l, msg)
	case KindRefuse:
		m.onOutbid(msg.Epoch)
	case KindFollow:
		return m.onFollow(l, msg)
	default:
		return false
	}
	return true
}

// resign ends the present role, with its term and every link that served it.
func (m *Machine) resign() {
	for _, l := range slices.Clone(m.links) {
		if l.dialed || l.learner != nil {
			m.close(l)
		}
	}
	m.search, m.follow, m.lead, m.campaign = nil, nil, nil, nil
	m.term, m.barriers = 0, barriers{}
	m.publishStanding()
	m.announce()
}

// serve starts a term, unless one is running.
func (m *Machine) serve() {
	if m.term == 0 {
		m.lastTerm++
		m.term = m.lastTerm
		m.announce()
	}
}

func sortedSet(ids []topology.NodeID) []topology.NodeID {
	return slices.Compact(slices.Sorted(slices.Values(ids)))
}
