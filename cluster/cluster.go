// Package cluster gives a node its place: it founds or joins a cluster, keeps the cluster
// map current, and carries out changes of membership. The map changes only through ZAB.
// Data requests never wait for that, and go on when it has no majority.
package cluster

import (
	"context"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"dynring/gossip"
	"dynring/quorum"
	"dynring/status"
	"dynring/storage"
	"dynring/topology"
	"dynring/transport"
	"dynring/wait"
)

// Consensus is the way to ZAB. Its errors have the kinds of package quorum.
type Consensus interface {
	// Start is given voters only where this node founds the group.
	Start(voters, peers []topology.NodeID) error
	// StartAfresh is Start with an empty log, after ErrLogLost.
	StartAfresh(peers []topology.NodeID) error
	SetPeers(peers []topology.NodeID)
	// Barrier returns once every map committed before it has been handed to Offer.
	Barrier(ctx context.Context) error
	// SwapMap commits a map unless one of that epoch or a later one came first.
	SwapMap(ctx context.Context, epoch uint64, encoded []byte) (swapped bool, err error)
	Group() Group
	AddVoter(ctx context.Context, id topology.NodeID) error
	RemoveVoter(ctx context.Context, id topology.NodeID) error
	// WhileLeading runs duty each time that this node comes to lead. Call it before Start.
	WhileLeading(duty func(context.Context))
}

// Group is ZAB's membership as this node sees it.
type Group struct {
	Leader   topology.NodeID // zero if there is none
	Voters   []topology.NodeID
	CaughtUp []topology.NodeID // known only at the leader
}

// Config is what a Cluster is handed.
type Config struct {
	Folder    Folder
	Disk      storage.Disk
	Maps      *quorum.Maps
	Transport *transport.Transport
	Directory *gossip.Directory
	Consensus Consensus
	Levels    Levels
	// Traffic counts what this node has served to clients.
	Traffic func() status.NodeTraffic
	// Replicas and Voters shape a cluster that this node founds.
	Replicas, Voters int
	// MayFoundAlone lets a fresh node with no other seed found a cluster of one.
	MayFoundAlone bool
	Now           func() time.Time
	Random        func() uint64
	Log           *slog.Logger
}

// Cluster is one node's membership.
type Cluster struct {
	cfg       Config
	self      topology.NodeID
	gossip    *gossip.Gossip
	fetcher   Fetcher
	reporters []func(*Report)
	started   time.Time

	notes    wait.Turn // orders writes of notes and so installs of maps; guards identity
	identity Identity
	lostLog  bool      // set with the first map
	changing wait.Turn // one change of the map at a time
	adopting wait.Turn // one look at the map on offer at a time
	fetching wait.Turn // one fetch of the map at a time
	offered  atomic.Pointer[[]byte]
	news     wait.Signal // from gossip or ZAB

	waitingFor atomic.Pointer[string] // while the node forms or joins
	wasReady   atomic.Bool
	draining   atomic.Bool
	skew       atomic.Pointer[[]peerClock]
	fetched    atomic.Pointer[fetchState]
	ended      chan error

	ctx    context.Context
	cancel context.CancelFunc
	tasks  sync.WaitGroup
}

// New returns a cluster that is idle until Start.
func New(cfg Config) *Cluster {
	c := &Cluster{
		cfg: cfg, self: cfg.Folder.ID, identity: cfg.Folder.Identity, started: time.Now(),
		notes: wait.NewTurn(), changing: wait.NewTurn(), adopting: wait.NewTurn(), fetching: wait.NewTurn(),
		news: wait.NewSignal(), ended: make(chan error, 1),
	}
	c.ctx, c.cancel = context.WithCancel(context.Background())
	c.fetched.Store(&fetchState{})
	c.WhileLeading(c.steer)
	return c
}

// WhileLeading runs duty whenever this node leads ZAB. Call it before Start.
func (c *Cluster) WhileLeading(duty func(ctx context.Context)) { c.cfg.Consensus.WhileLeading(duty) }

// Open goes by the stored map, if there is one, and begins to answer peers. It comes after
// all parts have registered, and before gossip starts.
func (c *Cluster) Open() error {
	c.handle(transport.MethodMap, c.serveMap)
	c.handle(transport.MethodReport, c.serveReport)
	c.handle(transport.MethodTraffic, c.serveTraffic)
	c.handle(transport.MethodClock, c.serveClock)
	c.handle(transport.MethodUnseat, c.serveUnseat)
	c.cfg.Transport.HandleStream(transport.ServiceJoin, c.serveJoin)
	if m := c.cfg.Folder.Map; m != nil {
		c.notes.Take()
		defer c.notes.Release()
		return c.goBy(m)
	}
	return nil
}

// Start founds or joins a cluster if the node has none, and keeps up with it.
func (c *Cluster) Start(g *gossip.Gossip) {
	c.gossip = g
	c.tasks.Go(func() {
		if m := c.cfg.Folder.Outrun; m != nil {
			c.awaitErasing(m)
			return
		}
		if c.cfg.Maps.Current() == nil && !c.form() {
			return
		}
		if c.lostLog {
			c.tasks.Go(c.replaceLog)
		}
		c.tasks.Go(c.fetchLoop)
		c.tasks.Go(c.clockLoop)
		c.tasks.Go(c.checkSeeds)
		c.followLoop()
	})
}

// Ended delivers why this node can be no member: nil if it has been removed in good
// order, and ErrOutdated if it is to be started again.
func (c *Cluster) Ended() <-chan error { return c.ended }

func (c *Cluster) end(err error) {
	c.draining.Store(true)
	select {
	case c.ended <- err:
	default:
	}
}

// Drain makes the node not ready.
func (c *Cluster) Drain() { c.draining.Store(true) }

// Close stops all that the cluster does in the background.
func (c *Cluster) Close() {
	c.cancel()
	c.tasks.Wait()
	c.notes.Take() // a write under way ends; later ones see ctx
	c.notes.Release()
}

// OnGossip hears of a node that has appeared, changed or died.
func (c *Cluster) OnGossip(n gossip.Node) {
	if m := c.cfg.Maps.Current(); m != nil && n.ID != c.self {
		if !n.Alive {
			c.cfg.Transport.Suspect(n.ID)
		} else if m.Expects(n.ID) || n.Cluster == m.Cluster && n.Epoch > m.Epoch {
			c.cfg.Transport.Connect(n.ID)
		}
	}
	c.news.Raise()
}
