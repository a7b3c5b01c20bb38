// Package gossip finds nodes, carries their addresses, says who is alive and spreads the
// epoch of the cluster map, by SWIM as memberlist implements it. It never decides who
// owns what. Unlike memberlist alone, it heals after a partition of any length.
package gossip

import (
	"context"
	"fmt"
	"log/slog"
	"net/netip"
	"strings"
	"sync"
	"time"

	"github.com/hashicorp/memberlist"

	"dynring/topology"
	"dynring/transport"
)

// Config is what a Gossip is handed.
type Config struct {
	Self Node
	// Process is drawn at each start. Gossiping under a new name each time, a node never
	// has to refute its own death, or to wait for its old address to be forgotten.
	Process uint64
	Listen  netip.Addr
	Seeds   []string // HOST:PORT
	Secret  []byte   // with one, gossip is encrypted
	// SecondSecret also decrypts, so that nodes can change secrets one at a time.
	SecondSecret []byte
	Network      transport.Network
	Directory    *Directory
	MaxStrangers int // bounds the connections that others have open to this node; 0 means 256
	// OnChange hears of each node that appears, changes or dies. It runs under
	// memberlist's lock, so it must be quick and must not call Announce.
	OnChange func(Node)
	Log      *slog.Logger
}

// Gossip is one node's part in the gossip.
type Gossip struct {
	cfg  Config
	list *memberlist.Memberlist

	mu      sync.Mutex
	self    Node
	seeds   map[string]seedState
	foreign map[netip.AddrPort]topology.ClusterID // other clusters' nodes that we have met
	calling map[string]bool

	ctx    context.Context
	cancel context.CancelFunc
	tasks  sync.WaitGroup
}

// Start opens the gossip port and begins to call on the seeds and on the directory's nodes.
func Start(cfg Config) (*Gossip, error) {
	g := &Gossip{
		cfg: cfg, self: cfg.Self, seeds: map[string]seedState{},
		foreign: map[netip.AddrPort]topology.ClusterID{}, calling: map[string]bool{},
	}
	c := memberlist.DefaultLANConfig()
	c.Name, c.Label = fmt.Sprintf("%s-%x", cfg.Self.ID, cfg.Process), "dynring"
	c.TCPTimeout = 3 * time.Second
	// At the default of 4, one start of five nodes in 200 leaves a node unknown to another until
	// their next full exchange, up to a minute later.
	c.RetransmitMult = 8
	c.EnableCompression = false // the messages are tiny, and the compressor is costly to set up
	c.LogOutput = debugLog{cfg.Log}
	c.Delegate, c.Events, c.Alive, c.Merge = delegate{g}, delegate{g}, delegate{g}, delegate{g}
	var err error
	if cfg.Secret != nil {
		if c.Keyring, err = keyring(cfg.Secret, cfg.SecondSecret); err != nil {
			return nil, err
		}
	}
	g.ctx, g.cancel = context.WithCancel(context.Background())
	sockets, err := openSockets(g.ctx, cfg)
	if err != nil {
		g.cancel()
		return nil, err
	}
	c.Transport = sockets
	if g.list, err = memberlist.Create(c); err != nil {
		g.cancel()
		_ = sockets.Shutdown()
		return nil, fmt.Errorf("start gossip: %w", err)
	}
	g.tasks.Go(g.rejoinLoop)
	return g, nil
}

// keyring encrypts with the first secret, and decrypts with any that is not nil.
func keyring(secrets ...[]byte) (*memberlist.Keyring, error) {
	var keys [][]byte
	for _, secret := range secrets {
		if secret == nil {
			continue
		}
		key, err := transport.DeriveKey(secret, "gossip key")
		if err != nil {
			return nil, err
		}
		keys = append(keys, key)
	}
	return memberlist.NewKeyring(keys, keys[0])
}

// Announce spreads this node's cluster and epoch. One call runs at a time.
func (g *Gossip) Announce(cluster topology.ClusterID, epoch uint64) {
	g.mu.Lock()
	g.self.Cluster, g.self.Epoch = cluster, epoch
	g.mu.Unlock()
	// The only error is that the news has not spread yet; it is queued all the same.
	_ = g.list.UpdateNode(time.Nanosecond)
}

// Close says farewell and stops.
func (g *Gossip) Close() {
	_ = g.list.Leave(300 * time.Millisecond) // whoever does not hear will find out
	g.cancel()
	_ = g.list.Shutdown()
	g.tasks.Wait()
}

// delegate is what memberlist calls.
type delegate struct{ *Gossip }

func (d delegate) NodeMeta(int) []byte {
	d.mu.Lock()
	defer d.mu.Unlock()
	return encode(d.self)
}

func (delegate) NotifyMsg([]byte)                  {}
func (delegate) GetBroadcasts(_, _ int) [][]byte   { return nil }
func (delegate) LocalState(bool) []byte            { return nil }
func (delegate) MergeRemoteState([]byte, bool)     {}
func (d delegate) NotifyJoin(n *memberlist.Node)   { d.note(n, true) }
func (d delegate) NotifyUpdate(n *memberlist.Node) { d.note(n, true) }
func (d delegate) NotifyLeave(n *memberlist.Node)  { d.note(n, false) }

func describe(member *memberlist.Node) (Node, error) {
	var n Node
	err := decode(member.Meta, &n)
	addr, _ := netip.AddrFromSlice(member.Addr)
	n.at = netip.AddrPortFrom(addr.Unmap(), member.Port)
	return n, err
}

func (d delegate) note(member *memberlist.Node, alive bool) {
	if n, err := describe(member); err == nil {
		n.Alive = alive
		d.cfg.OnChange(d.cfg.Directory.note(member.Name, n))
	}
}

// NotifyAlive keeps the nodes of other clusters out.
func (d delegate) NotifyAlive(member *memberlist.Node) error {
	n, err := describe(member)
	if err != nil {
		return err
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	if n.Cluster == 0 || d.self.Cluster == 0 || n.Cluster == d.self.Cluster {
		if n.Cluster == d.self.Cluster {
			delete(d.foreign, n.at)
		}
		return nil
	}
	const most = 1024
	if len(d.foreign) < most && d.foreign[n.at] != n.Cluster {
		d.foreign[n.at] = n.Cluster
		d.cfg.Log.Warn("ignoring a node of another cluster", "address", n.at, "cluster", n.Cluster)
	}
	return fmt.Errorf("%s belongs to cluster %s", n.at, n.Cluster)
}

// NotifyMerge refuses a whole join if it would link two clusters.
func (d delegate) NotifyMerge(members []*memberlist.Node) error {
	var refusal error
	ours := false
	for _, member := range members {
		if err := d.NotifyAlive(member); err != nil {
			refusal = err
		} else if n, _ := describe(member); n.Cluster != 0 {
			ours = true
		}
	}
	if ours { // it merely remembers strangers from when it was fresh
		return nil
	}
	return refusal
}

// debugLog takes memberlist's lines, which tell of every lost packet.
type debugLog struct{ log *slog.Logger }

func (l debugLog) Write(line []byte) (int, error) {
	l.log.Debug("gossip", "detail", strings.TrimSpace(string(line)))
	return len(line), nil
}
