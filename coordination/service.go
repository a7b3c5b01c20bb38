// Package coordination replicates a znode tree and the cluster map with ZAB.
//
// Unlike ZooKeeper's leader, which works out each request's effect and broadcasts that, it
// broadcasts the request itself, and every node applies it to an equal state. So the leader
// keeps no second, speculative tree, and a node can send a request again after an election
// without its client noticing.
package coordination

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"golang.org/x/sync/semaphore"

	"dynring/coordination/tree"
	"dynring/coordination/zab"
	"dynring/topology"
)

// The default bounds on a session's time-out are ZooKeeper's.
const (
	DefaultMinSessionTimeout = 4 * time.Second
	DefaultMaxSessionTimeout = 40 * time.Second
)

var (
	// ErrUnavailable says that nothing was changed.
	ErrUnavailable = errors.New("coordination has no leader that this node can reach; try another node, or start a majority of the voters")
	// ErrOverloaded says that nothing was changed.
	ErrOverloaded = errors.New("coordination has too many requests in flight; try again shortly")
	// ErrUnknownOutcome says that the change may have been made, or may yet be.
	ErrUnknownOutcome = errors.New("the leader changed or did not answer in time, so the change may or may not have been made")
)

// Config is what a Service needs before the node knows its cluster.
type Config struct {
	ID      topology.NodeID
	FS      zab.FS
	Dial    func(ctx context.Context, to topology.NodeID) (net.Conn, error)
	Now     func() time.Time      // nil: time.Now
	Log     *slog.Logger          // nil: discard
	Metrics prometheus.Registerer // nil: none

	// OnMap, if set, is told of each cluster map after the founding one, in order. It skips
	// epochs when the node catches up from a snapshot, and starts again from the last
	// snapshot after a restart. It must not block, or change encoded.
	OnMap func(epoch uint64, encoded []byte)

	// ElectionTimeout is the silence after which a leader is given up. Lower, a frozen
	// leader is replaced sooner and a busy one more often.
	ElectionTimeout time.Duration
	// The time-out that a client asks for is brought within these bounds.
	MinSessionTimeout, MaxSessionTimeout time.Duration
	// SnapshotBytes is the log written between snapshots; zero is ZAB's default.
	SnapshotBytes int64
	// TreeBytes is the weight past which this node's clients cannot make the tree grow, and
	// WatchBytes bounds their watches. Zero is 256 MiB and 128 MiB.
	TreeBytes, WatchBytes int64
}

// Service is one node's replica of the coordination state.
type Service struct {
	config   Config
	commands map[CommandID]Command
	tasks    []func(context.Context, Leader)

	// mu is held for writing while a transaction is applied and its events and reply are
	// queued, so that a read falls wholly before or after all of that.
	mu       sync.RWMutex
	tree     *tree.Tree
	cell     mapCell
	attached map[tree.SessionID]*Session // the sessions whose clients are connected here
	parted   []tree.SessionID            // dropped with a sign of life that the leader has yet to hear of
	broken   error                       // why no more is applied

	watches  watches
	heard    heardSessions
	inFlight *semaphore.Weighted // bytes of sessions' writes not yet applied

	standingMu sync.Mutex // orders the changes of standing
	standing   atomic.Pointer[standing]

	lifeMu  sync.Mutex // keeps Start and Close apart
	ctx     context.Context
	cancel  context.CancelFunc
	running sync.WaitGroup
	failed  chan error
}

// New returns a service that answers ErrUnavailable until Start. Zero time-outs are the defaults.
func New(c Config) *Service {
	c.Log = cmp.Or(c.Log, slog.New(slog.DiscardHandler))
	c.ElectionTimeout = cmp.Or(c.ElectionTimeout, zab.DefaultElectionTimeout)
	c.MinSessionTimeout = cmp.Or(c.MinSessionTimeout, DefaultMinSessionTimeout)
	c.MaxSessionTimeout = cmp.Or(c.MaxSessionTimeout, DefaultMaxSessionTimeout)
	c.TreeBytes = cmp.Or(c.TreeBytes, 256<<20)
	s := &Service{
		watches:  watches{limit: cmp.Or(c.WatchBytes, 128<<20)},
		config:   c,
		commands: map[CommandID]Command{},
		tree:     tree.New(),
		cell:     mapCell{epoch: 1},
		attached: map[tree.SessionID]*Session{},
		inFlight: semaphore.NewWeighted(maxBytesInFlight),
		failed:   make(chan error, 1),
	}
	s.ctx, s.cancel = context.WithCancel(context.Background())
	s.standing.Store(&standing{cutOff: true, changed: make(chan struct{})})
	s.WhileLeading(s.expireSessions)
	s.WhileLeading(s.sweepContainers)
	if c.Metrics != nil {
		s.registerMetrics(c.Metrics)
	}
	return s
}

// Start joins the ZAB group, once. Only the start that founds it gives voters, lest a node
// that lost its log vote again; peers are all members.
func (s *Service) Start(voters, peers []topology.NodeID) error {
	s.lifeMu.Lock()
	defer s.lifeMu.Unlock()
	if s.ctx.Err() != nil {
		return ErrUnavailable
	}
	c := s.config
	node, err := zab.Open(zab.Config{
		ID: c.ID, Voters: voters, Peers: peers, FS: c.FS, Dial: c.Dial, Now: c.Now, Log: c.Log,
		App: replica{s}, OnStatus: s.statusChanged, OnNote: s.heard.note,
		ElectionTimeout: c.ElectionTimeout, SnapshotBytes: c.SnapshotBytes,
	})
	if err != nil {
		return fmt.Errorf("starting coordination: %w", err)
	}
	s.updateStanding(func(st *standing) { st.node, st.cutOff = node, false })
	s.running.Go(func() { s.supervise(node) })
	s.running.Go(func() { s.reportSessions(node) })
	return nil
}

// Close stops the service and drops its clients. Their sessions go on at other nodes.
func (s *Service) Close() error {
	s.lifeMu.Lock()
	defer s.lifeMu.Unlock()
	if s.ctx.Err() != nil {
		return nil
	}
	s.cancel()
	var err error
	if node := s.standing.Load().node; node != nil {
		err = node.Close()
	}
	s.running.Wait()
	s.updateStanding(func(st *standing) { st.node, st.Status, st.cutOff = nil, zab.Status{}, true })
	s.dropClients()
	return err
}

// Failed delivers the reason if the service cannot go on.
func (s *Service) Failed() <-chan error { return s.failed }

func (s *Service) fail(err error) {
	select {
	case s.failed <- err:
	default:
	}
}

// View is the tree at one zxid. It is valid only during the call that it is passed to.
type View struct {
	*tree.Tree
	watches *watches
}

// Read shows this node's tree, which may lag; call Barrier first to see every change that
// has been acknowledged. Nothing is applied while read runs.
func (s *Service) Read(read func(View)) {
	s.mu.RLock()
	defer s.mu.RUnlock()
	read(s.view())
}

func (s *Service) view() View { return View{s.tree, &s.watches} }
