package protocol

// snapshotRetryTicks is the pause after a snapshot could not be written.
const snapshotRetryTicks = 2 * TimeoutTicks

type snapshotState struct {
	latest Snapshot
	offset int64 // of the log, where the latest was asked for
	busy   bool
	retry  bool
	pause  int // ticks
}

// SnapshotTaken answers an EventSnapshot: the snapshot is on disk.
func (m *Machine) SnapshotTaken(s Snapshot) {
	m.snapshots.busy = false
	m.SnapshotStored(s)
}

// SnapshotFailed answers an EventSnapshot that could not be carried out.
func (m *Machine) SnapshotFailed() {
	m.snapshots.busy, m.snapshots.retry, m.snapshots.pause = false, true, snapshotRetryTicks
}

// SnapshotLost says that the stored snapshot is no longer readable, and must be replaced.
func (m *Machine) SnapshotLost() {
	m.snapshots.latest, m.snapshots.retry = Snapshot{}, true
}

// SnapshotStored says that a whole snapshot from a leader is on disk. A snapshot holds only
// what is committed, so it is good whatever has become of the link that brought it.
func (m *Machine) SnapshotStored(s Snapshot) {
	if s.Zxid > m.snapshots.latest.Zxid {
		m.snapshots.latest = s
	}
	if s.Zxid > m.commit && !m.log.holds(s.Zxid) {
		m.install(s)
	}
	m.commitTo(s.Zxid)
	m.offerSnapshot()
}

// install replaces a log that ends before the snapshot, or has strayed from it.
func (m *Machine) install(s Snapshot) {
	expected := m.follow != nil && !m.follow.synced
	if !expected {
		m.resign()
	}
	m.emit(Event{Kind: EventRestore, Snapshot: s})
	m.log = historyFrom(s)
	m.commit, m.outbox.delivered, m.snapshots.offset = s.Zxid, s.Zxid, 0
	m.disk.handed, m.disk.durable = s.Zxid, s.Zxid
	m.accept(s.Zxid.Epoch())
	m.announce()
	if !expected {
		m.look()
	}
}

// offerSnapshot sends the latest snapshot to the learners for which it is late enough, and
// asks for a new one if there are others.
func (m *Machine) offerSnapshot() {
	for _, l := range m.links {
		p := l.learner
		switch {
		case p == nil || !p.awaits:
		case m.snapshots.latest.Zxid >= max(p.holds, 1):
			p.awaits, p.holds = false, m.snapshots.latest.Zxid
			m.send(l, Message{Kind: KindSnapshot})
		case m.commit >= p.holds:
			m.takeSnapshot()
		}
	}
}

func (m *Machine) takeSnapshot() {
	if s := &m.snapshots; !s.busy && s.pause == 0 {
		s.busy, s.retry, s.offset = true, false, m.log.offset(m.commit)
		m.emit(Event{Kind: EventSnapshot, Snapshot: Snapshot{Zxid: m.commit, Voters: m.log.votersAt(m.commit)}})
	}
}

// snapshotIfDue waits for as much log as the last snapshot is long, so that writing
// snapshots never costs more than writing the log.
func (m *Machine) snapshotIfDue() {
	s := &m.snapshots
	if s.retry || m.log.offset(m.commit)-s.offset > max(m.limits.Snapshot, s.latest.Bytes) {
		m.takeSnapshot()
	}
}

func (m *Machine) tickSnapshots() {
	m.snapshots.pause = max(0, m.snapshots.pause-1)
	m.snapshotIfDue()
	m.offerSnapshot()
}

// trim forgets the entries that the disk, the application and the learners have.
func (m *Machine) trim() {
	excess := m.log.bytes(m.log.base, m.log.last()) - m.limits.Retain
	if excess <= m.limits.Retain/8 {
		return
	}
	floor := min(m.log.reach(m.log.base, excess), m.outbox.applied, m.disk.durable)
	for _, l := range m.links {
		if l.learner != nil {
			floor = min(floor, l.learner.holds)
		}
	}
	m.log.forget(floor)
}
