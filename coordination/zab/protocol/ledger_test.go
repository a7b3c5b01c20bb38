package protocol_test

import (
	"encoding/binary"
	"hash/crc32"
	"slices"

	. "dynring/coordination/zab/protocol"
	"dynring/topology"
)

// ledger is the one history that every node must apply, learned from whichever is first.
type ledger struct {
	latest    state
	states    map[Zxid]state
	leaders   map[uint32]topology.NodeID
	proposals []proposal
	voterSets []voterSet // the committed one, and those proposed since
	count     map[string]int
}

// state is the application's: a checksum of all that it has applied.
type state struct {
	zxid Zxid
	sum  uint32
}

// series is the proposals of one term on one node.
type series struct {
	leading             bool
	proposed, committed int
}

type proposal struct {
	series   *series
	position int
}

type voterSet struct {
	proposedAt int64
	voters     []topology.NodeID
}

func newLedger() ledger {
	return ledger{states: map[Zxid]state{}, leaders: map[uint32]topology.NodeID{}, count: map[string]int{}}
}

func (l *ledger) recordLeader(epoch uint32, id topology.NodeID) {
	must(l.leaders[epoch] == 0 || l.leaders[epoch] == id, "epoch %d has two leaders", epoch)
	l.leaders[epoch] = id
}

// record checks that a node may apply the entry in that state, and returns the next.
func (l *ledger) record(before state, e Entry) state {
	must(e.Zxid.Follows(before.zxid), "%v is applied after %v", e.Zxid, before.zxid)
	after := state{e.Zxid, crc32.Update(before.sum, crc32.IEEETable, Batch{Entries: []Entry{e}}.Append(nil))}
	if known, ok := l.states[e.Zxid]; ok {
		must(after == known, "two nodes differ at %v", e.Zxid)
		return after
	}
	must(before == l.latest, "%v is applied after %v, which loses what is committed up to %v", e.Zxid, before, l.latest)
	l.states[e.Zxid], l.latest = after, after
	switch {
	case e.Kind == EntryTxn:
		p := l.proposals[binary.LittleEndian.Uint64(e.Data)]
		must(p.position == p.series.committed, "proposal %d of a term commits as its number %d", p.position, p.series.committed)
		if leader := l.leaders[e.Zxid.Epoch()]; p.series.leading && leader != 0 {
			must(leader == e.Origin, "node %d orders what was pinned to the lead of node %d", leader, e.Origin)
		}
		p.series.committed++
		l.count["commits"]++
	case e.Kind == EntryVoters && e.Origin != 0:
		l.voterSets = slices.DeleteFunc(l.voterSets, func(s voterSet) bool { return s.proposedAt < e.Time })
		l.count["voter changes"]++
	case e.Kind == EntryNewLeader:
		l.count["epochs"]++
	}
	return after
}
