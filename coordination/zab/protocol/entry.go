package protocol

import (
	"encoding/binary"
	"errors"
	"fmt"

	"dynring/topology"
)

// Zxid orders entries: the epoch of their leader, then a counter.
type Zxid uint64

// MaxEpoch keeps zxids positive for clients that read them as signed numbers.
const MaxEpoch = 1<<31 - 1

// FirstOf returns the zxid of the entry that opens an epoch.
func FirstOf(epoch uint32) Zxid { return Zxid(epoch) << 32 }

// Epoch returns the high half.
func (z Zxid) Epoch() uint32 { return uint32(z >> 32) }

// Counter returns the low half.
func (z Zxid) Counter() uint32 { return uint32(z) }

func (z Zxid) String() string { return fmt.Sprintf("%d:%d", z.Epoch(), z.Counter()) }

// Follows reports whether z may stand right after prev in a log.
func (z Zxid) Follows(prev Zxid) bool {
	return z > prev && (z == prev+1 || z.Counter() == 0)
}

// EntryKind says what an entry's data means.
type EntryKind uint8

// The kinds of entry.
const (
	EntryTxn       EntryKind = iota // the application's bytes
	EntryNewLeader                  // opens an epoch, and has no data
	EntryVoters                     // names the voters from here on
	EntryNote                       // travels to the leader, and is never logged
)

// Entry is one position in the log. It is immutable.
type Entry struct {
	Zxid   Zxid
	Time   int64           // the leader's wall clock, in Unix milliseconds
	Origin topology.NodeID // who proposed it; zero if the protocol did
	Kind   EntryKind
	Data   []byte
}

// Size is about what the entry takes in memory, and more than it takes encoded.
func (e Entry) Size() int64 { return int64(len(e.Data)) + 64 }

// VotersEntry returns an entry that names the voters, which must be sorted and distinct.
func VotersEntry(z Zxid, voters []topology.NodeID) Entry {
	e := Entry{Zxid: z, Kind: EntryVoters}
	for _, id := range voters {
		e.Data = binary.LittleEndian.AppendUint64(e.Data, uint64(id))
	}
	return e
}

func (e Entry) voters() []topology.NodeID {
	voters := make([]topology.NodeID, len(e.Data)/8)
	for i := range voters {
		voters[i] = topology.NodeID(binary.LittleEndian.Uint64(e.Data[8*i:]))
	}
	return voters
}

func (e Entry) valid() bool {
	if e.Kind == EntryVoters {
		return len(e.Data) > 0 && len(e.Data)%8 == 0
	}
	return e.Kind <= EntryNote
}

// Snapshot describes the application's state after exactly one committed entry.
type Snapshot struct {
	Zxid   Zxid
	Voters []topology.NodeID
	Bytes  int64
}

// Batch is one atomic write to the log.
type Batch struct {
	Epoch   uint32 // the highest epoch that this node has accepted
	After   Zxid   // the log is cut after this zxid, and Entries follow it
	Commit  Zxid   // known to be committed; only saves time at the next start
	Entries []Entry
}

// Last returns the zxid at which the log ends once the batch is written.
func (b Batch) Last() Zxid {
	if len(b.Entries) == 0 {
		return b.After
	}
	return b.Entries[len(b.Entries)-1].Zxid
}

// Founding returns the first write of a founding voter. It is the same on all of them.
func Founding(voters []topology.NodeID) Batch {
	return Batch{Commit: 1, Entries: []Entry{VotersEntry(1, sortedSet(voters))}}
}

// RecoveryJump is more epochs than a lost majority can have used without the survivor.
const RecoveryJump = 1 << 20

// Recovery returns the write that commits a survivor's whole log and makes it the only voter.
func Recovery(s Stored, id topology.NodeID) (Batch, error) {
	epoch := max(s.Epoch, s.Last().Epoch()) + RecoveryJump
	switch {
	case s.Last() == 0:
		return Batch{}, errors.New("this node has no coordination history; recover on another")
	case epoch > MaxEpoch:
		return Batch{}, errors.New("the coordination epochs are used up")
	}
	entry := VotersEntry(FirstOf(epoch), []topology.NodeID{id})
	return Batch{Epoch: epoch, After: s.Last(), Commit: entry.Zxid, Entries: []Entry{entry}}, nil
}

// Stored is what a node finds on its disk.
type Stored struct {
	Snapshot Snapshot
	Epoch    uint32
	Commit   Zxid
	Entries  []Entry // those after the snapshot
}

// Last returns the end of the stored history.
func (s Stored) Last() Zxid { return Batch{After: s.Snapshot.Zxid, Entries: s.Entries}.Last() }
