package protocol_test

import (
	"encoding/binary"
	"fmt"
	"io"
	"slices"

	. "dynring/coordination/zab/protocol"
	"dynring/coordination/zab/store"
	"dynring/storage/disk"
	"dynring/topology"
)

// node is a simulated driver and application.
type node struct {
	*world
	id                        topology.NodeID
	fs                        *disk.Mem
	paused, slowDisk, slowApp bool
	process
}

// process is what a crash loses.
type process struct {
	machine     *Machine // nil while down
	store       store.Store
	links       map[*Link]*end
	batch       *Batch
	writeFailed bool
	onDisk      Batch // the last one written
	snapshot    *Snapshot
	view        state
	events      []Event

	state    state
	status   Status
	series   *series
	pending  []uint64 // the proposals of this term
	barriers []pendingBarrier
	answered int
}

type pendingBarrier struct {
	number uint64
	floor  Zxid
}

func (n *node) start() {
	s, stored, err := store.Open(n.fs, store.Options{SegmentBytes: 400, AheadBytes: 64})
	noError(err)
	if stored.Last() == 0 && slices.Contains(n.founders, n.id) {
		noError(s.Log.Append(Founding(n.founders)))
		n.start()
		return
	}
	n.process = process{store: s, links: map[*Link]*end{}, onDisk: Batch{Epoch: stored.Epoch, After: stored.Last()}}
	if stored.Snapshot.Zxid != 0 {
		n.restore()
	}
	n.machine = New(Config{ID: n.id, Peers: n.members(), Now: func() int64 { return n.steps }, Limits: n.limits}, stored)
	n.attend()
}

// crash cuts the power, somewhere inside any write that is under way.
func (n *node) crash() {
	if n.machine == nil {
		return
	}
	n.fs.FailAfter(n.rng.IntN(8))
	if n.batch != nil && !n.slowDisk {
		_ = n.store.Log.Append(*n.batch)
	}
	if n.snapshot != nil && !n.slowDisk {
		n.writeSnapshot()
	}
	n.fs = n.fs.Crash(n.rng)
	for _, e := range n.links {
		e.closed = true
	}
	n.process = process{}
	n.count["crashes"]++
}

// wipe gives the node an empty disk, and so a new id.
func (n *node) wipe() {
	n.crash()
	n.id, n.fs = slices.Max(n.members())+1, disk.NewMem()
	for _, other := range n.nodes {
		if other.machine != nil {
			other.machine.SetPeers(n.members())
			other.attend()
		}
	}
	n.count["wipes"]++
}

func (n *node) attend() {
	for _, link := range n.machine.Changed() {
		switch e := n.links[link]; {
		case e != nil && link.Closed():
			e.closed = true
			delete(n.links, link)
		case e != nil:
			e.ready = true
		case !link.Closed():
			n.links[link] = &end{owner: n, link: link}
			n.ends = append(n.ends, n.links[link])
		}
	}
}

func (n *node) tick() {
	if n.machine != nil && !n.paused {
		n.writeFailed = false
		n.machine.Tick()
		n.attend()
	}
}

func (n *node) takeBatch() {
	batch := n.machine.NextWrite()
	n.batch = &batch
}

func (n *node) writeBatch() {
	if n.writeFailed = n.store.Log.Append(*n.batch) != nil; n.writeFailed {
		n.machine.WriteFailed()
		n.count["failed writes"]++
		return
	}
	if n.batch.After < n.onDisk.Last() {
		n.count["truncations"]++
	}
	n.onDisk, n.batch = *n.batch, nil
	n.machine.Written()
}

func (n *node) writeSnapshot() {
	stored, err := n.store.Snapshots.Write(*n.snapshot, func(w io.Writer) error {
		return binary.Write(w, binary.LittleEndian, n.view.sum)
	})
	if n.snapshot = nil; err != nil || n.store.Log.Trim(stored.Zxid) != nil {
		n.machine.SnapshotFailed()
	} else {
		n.machine.SnapshotTaken(stored)
	}
}

func (n *node) storeSnapshot(chunks [][]byte) bool {
	draft := n.store.Snapshots.NewDraft()
	defer draft.Discard()
	if _, err := draft.Write(slices.Concat(chunks...)); err != nil {
		return false
	}
	stored, err := draft.Publish()
	if err == nil {
		n.machine.SnapshotStored(stored)
		n.count["snapshots sent"]++
	}
	return err == nil
}

func (n *node) storedSnapshot() (s state) {
	if r, err := n.store.Snapshots.Open(); err == nil {
		s.zxid = r.Zxid
		noError(binary.Read(r.State(), binary.LittleEndian, &s.sum))
	}
	return s
}

func (n *node) restore() {
	if s := n.storedSnapshot(); s.zxid > n.state.zxid {
		must(n.status.Term == 0, "node %d restores while it serves", n.id)
		must(n.states[s.zxid] == s, "node %d restores %v, which no node ever had", n.id, s)
		n.state = s
	}
}

func (n *node) handleEvent() {
	if len(n.events) == 0 {
		n.events = n.machine.Events(nil)
	}
	e := n.events[0]
	n.events = n.events[1:]
	switch e.Kind {
	case EventApply:
		for _, entry := range e.Entries {
			n.apply(entry)
		}
	case EventStatus:
		n.setStatus(e.Status)
	case EventBarrier:
		for ; len(n.barriers) > 0 && n.barriers[0].number <= e.Barrier; n.barriers = n.barriers[1:] {
			must(n.state.zxid >= n.barriers[0].floor, "node %d reads %v after %v was seen", n.id, n.state.zxid, n.barriers[0].floor)
			n.count["barriers"]++
		}
	case EventNote:
		must(n.status.Role == Leader && n.status.Term != 0, "node %d gets a note and does not lead", n.id)
	case EventSnapshot:
		must(n.snapshot == nil, "node %d takes two snapshots at once", n.id)
		if e.Snapshot.Zxid < n.state.zxid {
			n.machine.SnapshotFailed()
		} else {
			n.snapshot, n.view = &e.Snapshot, n.state
		}
	case EventRestore:
		n.restore()
	}
	n.machine.Applied(n.state.zxid)
}

func (n *node) setStatus(s Status) {
	if s.Term != n.status.Term {
		n.pending, n.barriers, n.series = nil, nil, &series{leading: s.Role == Leader}
	} else if s.Term != 0 && s.Epoch > n.status.Epoch {
		n.count["renewals"]++
	}
	if s.Role == Leader {
		n.recordLeader(s.Epoch, n.id)
	}
	n.status = s
}

func (n *node) apply(e Entry) {
	if e.Zxid <= n.state.zxid {
		must(e.Zxid <= n.storedSnapshot().zxid, "node %d applies %v twice", n.id, e.Zxid)
		return
	}
	n.state = n.record(n.state, e)
	if e.Origin == n.id && e.Kind == EntryTxn && len(n.pending) > 0 {
		must(n.pending[0] == binary.LittleEndian.Uint64(e.Data), "node %d takes %v for another proposal", n.id, e.Zxid)
		n.pending = n.pending[1:]
		n.answered++
	}
}

func (n *node) propose() { n.proposeData(make([]byte, 8)) }

// proposeData numbers the data in its first bytes.
func (n *node) proposeData(data []byte) {
	id := uint64(len(n.proposals))
	binary.LittleEndian.PutUint64(data, id)
	if n.machine != nil && n.machine.Propose(n.status.Term, data) {
		n.pending, n.proposals = append(n.pending, id), append(n.proposals, proposal{n.series, n.series.proposed})
		n.series.proposed++
	}
	if n.machine != nil {
		n.attend()
	}
}

// write commits so many transactions, one after another.
func (n *node) write(count int) {
	for range count {
		answered := n.answered
		n.propose()
		n.drain()
		must(n.answered > answered && len(n.pending) == 0, "node %d cannot write: %+v", n.id, n.status)
	}
}

func (n *node) barrier() {
	if number := n.machine.Barrier(n.status.Term); number != 0 {
		n.barriers = append(n.barriers, pendingBarrier{number, n.latest.zxid})
	}
	n.attend()
}

func (n *node) setVoter(id topology.NodeID, votes bool) error {
	n.steps++ // the entry's time tells it from any other
	proposed, err := n.machine.SetVoter(n.status.Term, id, votes)
	if proposed {
		n.voterSets = append(n.voterSets, voterSet{n.steps, n.votersWith(id, votes)})
	}
	n.attend()
	return err
}

func (n *node) votersWith(id topology.NodeID, votes bool) []topology.NodeID {
	voters := slices.DeleteFunc(slices.Clone(n.status.Voters), func(v topology.NodeID) bool { return v == id })
	if votes {
		voters = append(voters, id)
	}
	return voters
}

// checkSent demands that what a node vouches for is on its disk.
func (n *node) checkSent(e *end, m Message) {
	if m.Kind == KindAck && m.Zxid > n.onDisk.Last() {
		must(m.Zxid <= n.storedSnapshot().zxid, "node %d acknowledges %v with %v on disk", n.id, m.Zxid, n.onDisk.Last())
	}
	if m.Kind == KindPromise {
		must(m.Epoch <= n.onDisk.Epoch, "node %d promises epoch %d with %d on disk", n.id, m.Epoch, n.onDisk.Epoch)
		must(m.Epoch != e.unworthy, "node %d promises epoch %d to an earlier history", n.id, m.Epoch)
	}
}

// checkReceived catches two broken rules long before they lose anything.
func (n *node) checkReceived(e *end, m Message) {
	if m.Kind == KindNewEpoch && m.Zxid < n.state.zxid {
		e.unworthy = m.Epoch
	}
	if m.Kind == KindSync && !e.link.Closed() {
		must(m.Epoch >= n.onDisk.Epoch, "node %d follows epoch %d after accepting %d", n.id, m.Epoch, n.onDisk.Epoch)
	}
}

func (s state) String() string { return fmt.Sprintf("%v/%x", s.zxid, s.sum) }
