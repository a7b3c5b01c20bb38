package protocol

// stallTicks is how long a write may take before the node leaves the work to others.
const stallTicks = 4 * TimeoutTicks

// diskState tracks how much of the log and of the accepted epoch is on disk. One write is
// under way at a time, and outlives any change of role.
type diskState struct {
	handed, durable           Zxid
	handedEpoch, durableEpoch uint32
	busy                      bool
	ticks                     int // for which it has been busy
	outOfOrder                bool
}

// cut records that the entries after z are no longer the log's, wherever they have got to.
func (d *diskState) cut(z Zxid) {
	d.handed, d.durable = min(d.handed, z), min(d.durable, z)
}

// HasWrite reports whether NextWrite has something to write.
func (m *Machine) HasWrite() bool {
	return !m.disk.busy && (m.disk.handed < m.log.last() || m.disk.handedEpoch < m.accepted)
}

// NextWrite returns the next batch for the log. The caller must write and sync it, trying for
// as long as it takes, and then call Written. If HasWrite was false, the batch only records
// the commit.
func (m *Machine) NextWrite() Batch {
	d := &m.disk
	to := m.log.reach(d.handed, m.limits.Batch)
	b := Batch{Epoch: m.accepted, After: d.handed, Commit: min(m.commit, to), Entries: m.log.between(d.handed, to)}
	d.handed, d.handedEpoch, d.busy, d.ticks = to, m.accepted, true, 0
	return b
}

// Written says that the batch from NextWrite is on disk.
func (m *Machine) Written() {
	d := &m.disk
	newEpoch := d.durableEpoch < d.handedEpoch
	d.durable, d.durableEpoch, d.busy = d.handed, d.handedEpoch, false
	if d.outOfOrder {
		d.outOfOrder = false
		m.look()
	}
	if newEpoch {
		m.keepPromises()
		m.resumeCampaign()
	}
	m.progress()
}

// WriteFailed says that the batch from NextWrite cannot be written for now. The node takes
// no part until it is.
func (m *Machine) WriteFailed() {
	if !m.disk.outOfOrder {
		m.disk.outOfOrder = true
		m.resign()
	}
}

func (m *Machine) tickDisk() {
	if m.disk.ticks++; m.disk.busy && m.disk.ticks > stallTicks {
		m.WriteFailed()
	}
}
