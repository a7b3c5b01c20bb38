// Package zab replicates a deterministic application with ZooKeeper's atomic broadcast.
//
// Every node applies the same transactions, once each and in zxid order, and a transaction
// that was applied anywhere survives as long as a quorum of the voters' disks do. The rules
// are in package protocol and the files in package store; this package joins them to
// connections, a timer and the application.
package zab

import (
	"context"
	"errors"
	"io"
	"log/slog"
	"net"
	"time"

	"dynring/coordination/zab/protocol"
	"dynring/coordination/zab/store"
	"dynring/storage/disk"
	"dynring/topology"
)

type (
	// Zxid orders transactions. Apply sees growing zxids but not every one: ZAB uses some itself.
	Zxid = protocol.Zxid
	// Role is a node's part in the group.
	Role = protocol.Role
	// Term names one unbroken stretch of serving on this node: one leader, and one link to it.
	// Of the proposals accepted under one term, those that commit are the first so many, in the
	// order of the calls. One pinned to a term in which this node leads is ordered by this
	// node as leader, or never.
	Term = protocol.Term
	// FS is the folder that holds the log and the snapshot.
	FS = disk.FS
)

// The roles.
const (
	Looking  = protocol.Looking
	Observer = protocol.Observer
	Follower = protocol.Follower
	Leader   = protocol.Leader
)

const (
	// AnyTerm stands for whichever term is running.
	AnyTerm Term = 0
	// MaxTxnSize is the most bytes in a transaction.
	MaxTxnSize = 4 << 20
	// MaxNoteSize is the most bytes in a note.
	MaxNoteSize = 1 << 20
	// DefaultElectionTimeout has writes resume within two seconds of a leader's freezing.
	DefaultElectionTimeout = 1200 * time.Millisecond
	// MinElectionTimeout is the shortest election time-out.
	MinElectionTimeout = 100 * time.Millisecond
)

// ErrUnknownOutcome means that the term ended first. The transaction may still commit, once.
var ErrUnknownOutcome = errors.New("the coordination leader was lost; the change may or may not take effect")

// These mean that nothing was proposed.
var (
	ErrNotServing    = errors.New("this node has no coordination leader")
	ErrOverloaded    = errors.New("too many coordination requests are in flight")
	ErrTooLarge      = errors.New("the transaction is larger than 4 MiB")
	ErrNotLeader     = protocol.ErrNotLeader
	ErrNotCaughtUp   = protocol.ErrNotCaughtUp
	ErrChangePending = protocol.ErrChangePending
	ErrLastVoter     = protocol.ErrLastVoter
)

// ErrDamaged is wrapped by Open when the folder may have lost something acknowledged.
var ErrDamaged = store.ErrDamaged

// Txn is a committed transaction.
type Txn struct {
	Zxid   Zxid
	Time   int64           // the leader's wall clock, in Unix milliseconds
	Origin topology.NodeID // the node that proposed it
	Data   []byte          // read-only, and shares a buffer with others: copy what you keep
}

// App is the replicated state.
//
// One goroutine calls its methods, every done callback, OnStatus and OnNote. They may call
// the Node, except for Close, AddVoter and RemoveVoter, and should not block.
type App interface {
	// Apply must be deterministic. Its result goes to the proposer's callback.
	Apply(Txn) any
	// Snapshot returns at once a view of the present state. The function is called once, on
	// another goroutine, while Apply goes on; there is one view at a time. w is buffered.
	Snapshot() func(w io.Writer) error
	// Restore replaces the state with a verified snapshot, never while serving. r is buffered.
	// An error ends the node.
	Restore(at Zxid, r io.Reader) error
}

// Config describes a node.
type Config struct {
	ID topology.NodeID
	// Voters are the founding voters, the same on each of them. They are read only if the
	// folder is empty and ID is among them; any other empty node observes.
	Voters []topology.NodeID
	// Peers is the first value of SetPeers.
	Peers []topology.NodeID
	FS    FS
	App   App
	// Dial connects to a peer, which must hand the other end to its Accept.
	Dial func(ctx context.Context, to topology.NodeID) (net.Conn, error)
	// Now is the wall clock that stamps transactions. The default is time.Now.
	Now func() time.Time
	Log *slog.Logger
	// OnStatus, if set, hears of every change of the status but those of Applied.
	OnStatus func(Status)
	// OnNote, if set, is handed every node's notes while this node serves as leader.
	OnNote func(from topology.NodeID, note []byte)
	// ElectionTimeout is the silence after which a peer is given up, and must be the same on
	// all nodes. A shorter one replaces a frozen leader sooner, and mistakes more pauses for
	// that. A closed connection is acted on at once.
	ElectionTimeout time.Duration
	// SnapshotBytes of log, or as many as the last snapshot has, are written between
	// snapshots. More costs disk space and time at the start. The default is 64 MiB.
	SnapshotBytes int64
}

// Status is a node's view of the group. Its slices are read-only.
type Status struct {
	Role Role
	// Serving says that the node has a leader with a quorum, and has applied all that was
	// committed when it joined.
	Serving  bool
	Term     Term            // zero unless serving
	Leader   topology.NodeID // zero if there is none
	Epoch    uint32
	Voters   []topology.NodeID // sorted; empty until a new observer has synchronised
	Applied  Zxid              // counts ZAB's own entries too
	CaughtUp []topology.NodeID // at the leader: the connected, synchronised peers, sorted
	Problem  error             // why the disk cannot be written; the node keeps trying
}
