// Package node builds, starts and stops one dynring node. It is wiring only.
package node

import (
	"context"
	"errors"
	"hash/crc32"
	"log/slog"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"dynring/admit"
	"dynring/antientropy"
	"dynring/auth"
	"dynring/backup"
	"dynring/cluster"
	"dynring/coordination"
	"dynring/coordination/config"
	"dynring/coordination/lock"
	"dynring/gossip"
	"dynring/kv"
	"dynring/quorum"
	"dynring/storage"
	"dynring/table"
	"dynring/transport"
)

// ErrOutdated, from Failed, asks for the node to be stopped and started again.
var ErrOutdated = cluster.ErrOutdated

// Node is a running node.
type Node struct {
	cfg     Config
	env     Env
	log     *slog.Logger
	metrics *prometheus.Registry

	clients       *admit.Gate
	disk          storage.Disk
	folder        cluster.Folder
	store         *storage.Store
	directory     *gossip.Directory
	transport     *transport.Transport
	maps          quorum.Maps
	coordination  *coordination.Service
	locks         *lock.Service
	configuration *config.Service
	cluster       *cluster.Cluster
	engine        *quorum.Engine
	repairer      *antientropy.Repairer
	upkeep        *cluster.Upkeep
	users         *auth.Users
	kv            *kv.Store
	tables        *table.Store
	backups       *backup.Service

	// Stop runs these in reverse: first the drains, while all else still works, then the closes.
	drains   []func(context.Context) error
	closes   []func() error
	failed   chan error
	stopped  chan struct{}
	stopOnce sync.Once
}

// Start returns once the node's ports are open. It forms or joins its cluster in the background.
func Start(cfg Config, env Env) (*Node, error) {
	if err := cfg.Validate(); err != nil {
		return nil, err
	}
	n := &Node{
		cfg: cfg, env: env, log: env.Log.With("node", cfg.Name), metrics: prometheus.NewRegistry(),
		failed: make(chan error, 1), stopped: make(chan struct{}),
	}
	// Parts register with those before them, and all have done so before peers are served.
	for _, step := range []func() error{
		n.openStorage,
		n.openTransport,
		n.buildCoordination,
		n.buildReplication,
		n.buildRepair,
		n.buildUsers,
		n.buildModels,
		n.buildTables,
		n.reportHealth,
		n.buildGate,
		n.buildBackup,
		n.serveCQL,
		n.joinPeers,
		n.serveZooKeeper,
		n.serveHTTP,
	} {
		if err := step(); err != nil {
			ctx, cancel := context.WithCancel(context.Background())
			cancel()
			return nil, errors.Join(err, n.Stop(ctx))
		}
	}
	return n, nil
}

// Failed delivers why the node cannot go on: nil if it has left its cluster in good order.
func (n *Node) Failed() <-chan error { return n.failed }

// watch passes a part's failure on.
func (n *Node) watch(failure <-chan error) {
	go func() {
		select {
		case err := <-failure:
			select {
			case n.failed <- err:
			default:
			}
		case <-n.stopped:
		}
	}()
}

// Stop lets open requests finish for as long as ctx lasts, and then closes everything.
func (n *Node) Stop(ctx context.Context) (err error) {
	n.stopOnce.Do(func() {
		close(n.stopped)
		if n.cluster != nil {
			n.cluster.Drain()
		}
		for _, drain := range slices.Backward(n.drains) {
			err = errors.Join(err, drain(ctx))
		}
		for _, closePart := range slices.Backward(n.closes) {
			err = errors.Join(err, closePart())
		}
	})
	return err
}

func (n *Node) onClose(closePart func()) {
	n.closes = append(n.closes, func() error { closePart(); return nil })
}

func (n *Node) openStorage() error {
	disk, err := n.env.OpenDisk(n.cfg.DataDir)
	if err != nil {
		return err
	}
	n.disk, n.closes = disk, append(n.closes, disk.Close)
	if n.folder, err = cluster.OpenFolder(disk, n.cfg.Name, n.cfg.Zone, n.env.Random, n.eraseLog); err != nil {
		return err
	}
	n.store, err = storage.Open(disk, storage.Config{
		CacheSize: n.cfg.cacheSize(), QueueSize: n.cfg.queueSize(), Reserve: n.cfg.DiskReserve, Log: n.log,
	})
	if err == nil {
		n.onClose(n.store.Close)
	}
	return err
}

func (n *Node) openTransport() (err error) {
	if n.directory, err = gossip.NewDirectory(n.folder.Addresses); err != nil {
		return err
	}
	n.transport, err = transport.Listen(transport.Config{
		Self: n.folder.ID, Network: n.env.Network, Listen: n.cfg.at(n.cfg.PeerPort), Secret: n.cfg.Secret, SecondSecret: n.cfg.SecondSecret,
		MaxStrangers: n.strangers(), Address: n.directory.PeerAddress, Timeout: n.cfg.RequestTimeout, QueueSize: int(n.cfg.queueSize()), Log: n.log,
	})
	return err
}

func (n *Node) buildReplication() error {
	n.cluster = cluster.New(cluster.Config{
		Folder: n.folder, Disk: n.disk, Maps: &n.maps, Transport: n.transport, Directory: n.directory,
		Consensus: consensus{n.coordination, n}, Replicas: n.cfg.Replicas, Voters: n.cfg.Voters, Levels: kv.Levels, Traffic: n.traffic,
		MayFoundAlone: n.cfg.NewCluster || n.cfg.Listen.IsLoopback(), Now: n.env.Now, Random: n.env.Random, Log: n.log,
	})
	n.watch(n.cluster.Ended())
	n.engine = quorum.New(quorum.Config{
		Self: n.folder.ID, Store: n.store, Transport: n.transport, Maps: &n.maps, CatchUp: n.cluster.CatchUp,
		Timeout: n.cfg.RequestTimeout, HintLimit: n.cfg.HintLimit, ReadBytes: n.cfg.inFlightSize(), Log: n.log,
	})
	// The transport closes first, so that writes still on their way become hints.
	n.onClose(n.engine.Close)
	n.onClose(n.transport.Close)
	n.drains = append(n.drains, n.drainPeers)
	n.reportReplication()
	return nil
}

// drainPeers finishes what peers have asked of this node, and gives its own writes a
// moment to reach their last owner.
func (n *Node) drainPeers(ctx context.Context) error {
	n.transport.Drain(ctx)
	ctx, cancel := context.WithTimeout(ctx, 500*time.Millisecond)
	defer cancel()
	_ = n.maps.Drain(ctx, ^uint64(0))
	return nil
}

func (n *Node) buildModels() error {
	n.kv = kv.New(kv.Config{Engine: n.engine, Cluster: n.cluster, Now: n.env.Now, Random: n.env.Random})
	n.cluster.AddReporter(func(r *cluster.Report) { n.kv.Report(&r.Report) })
	return nil
}

func (n *Node) joinPeers() error {
	n.engine.Start()
	n.repairer.Start()
	n.closes = append(n.closes, n.coordination.Close)
	if err := n.cluster.Open(); err != nil {
		return err
	}
	self := gossip.Node{
		ID: n.folder.ID, Starts: n.folder.Starts, Name: n.cfg.Name, Zone: n.cfg.Zone, Host: n.cfg.host(),
		GossipPort: uint16(n.cfg.GossipPort), PeerPort: uint16(n.cfg.PeerPort), HTTPPort: uint16(n.cfg.HTTPPort), CQLPort: uint16(n.cfg.CQLPort),
		Seeds: crc32.ChecksumIEEE([]byte(strings.Join(slices.Sorted(slices.Values(n.cfg.Join)), ","))),
	}
	if m := n.folder.Map; m != nil {
		self.Cluster, self.Epoch = m.Cluster, m.Epoch
	}
	g, err := gossip.Start(gossip.Config{
		Self: self, Process: n.env.Random(), Listen: n.cfg.Listen, Seeds: n.cfg.Join, Secret: n.cfg.Secret, SecondSecret: n.cfg.SecondSecret,
		Network: n.env.Network, MaxStrangers: n.strangers(), Directory: n.directory, OnChange: n.cluster.OnGossip, Log: n.log,
	})
	if err != nil {
		return err
	}
	n.cluster.Start(g)
	n.onClose(g.Close)
	n.onClose(n.cluster.Close)
	return nil
}
