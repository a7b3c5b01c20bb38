package protocol

import "dynring/topology"

// Kind says what a message means, and which of its fields count.
type Kind uint8

// The kinds of message, by phase. The names of the ZAB paper are in brackets.
const (
	// KindPing keeps a quiet link alive.
	KindPing Kind = iota + 1

	// KindStanding tells whoever dialed the sender its Phase, Leader, Epoch and last Zxid.
	KindStanding

	// KindNewEpoch asks for a promise of Epoch to a node whose history ends at Zxid [NEWEPOCH].
	KindNewEpoch
	// KindPromise says that the promise of Epoch is on disk [ACK-E].
	KindPromise
	// KindRefuse turns down the epoch in Round, and names the Epoch that the sender has accepted.
	KindRefuse

	// KindFollow asks a leader for its history, and gives the sender's History and Commit.
	KindFollow
	// KindSync has a learner accept Epoch, cut its log after Zxid, and serve from Commit on [TRUNC, DIFF].
	KindSync
	// KindChunk carries part of a snapshot in its one entry. Only the driver sends it.
	KindChunk
	// KindSnapshot follows the last chunk, and has the learner ask again [SNAP].
	KindSnapshot

	// KindBroadcast carries Entries, Commit, a Round to echo, and an answered Barrier [PROPOSE, COMMIT].
	KindBroadcast
	// KindAck says that the log is on disk up to Zxid, echoes Round, asks for a Barrier, and
	// forwards proposals and notes in Entries [ACK].
	KindAck
)

// Phase is what a node is doing, as far as others need to know.
type Phase uint8

// The phases.
const (
	PhaseLooking    Phase = iota + 1 // has no leader, and will vote
	PhaseAbstaining                  // has no leader, and no history or no working disk
	PhaseFollowing
	PhaseLeading
)

// Message is what nodes tell each other.
type Message struct {
	Kind    Kind
	Phase   Phase
	Epoch   uint32
	Leader  topology.NodeID
	Zxid    Zxid
	Commit  Zxid
	Round   uint64
	Barrier uint64
	History []Zxid // the last zxid of each epoch, from the sender's commit on
	Entries []Entry
}
