package node

import (
	"context"
	"errors"
	"fmt"
	"net"
	"slices"

	"dynring/cluster"
	"dynring/coordination"
	"dynring/coordination/config"
	"dynring/coordination/lock"
	"dynring/coordination/zab"
	"dynring/quorum"
	"dynring/topology"
	"dynring/transport"
)

func (n *Node) buildCoordination() error {
	n.coordination = coordination.New(coordination.Config{
		ID: n.folder.ID, FS: n.env.OpenLog(n.cfg.DataDir), Now: n.env.Now, Log: n.log, Metrics: n.metrics,
		ElectionTimeout: n.cfg.ElectionTimeout, MinSessionTimeout: n.cfg.MinSessionTimeout, MaxSessionTimeout: n.cfg.MaxSessionTimeout,
		TreeBytes: n.cfg.treeSize(), WatchBytes: n.cfg.watchSize(),
		Dial: func(ctx context.Context, to topology.NodeID) (net.Conn, error) {
			return n.transport.OpenStream(ctx, to, transport.ServiceZAB)
		},
		OnMap: func(_ uint64, encoded []byte) { n.cluster.Offer(encoded) },
	})
	n.locks = lock.New(n.coordination, n.cfg.RequestTimeout)
	n.configuration = config.New(n.coordination, n.cfg.RequestTimeout)
	n.transport.HandleStream(transport.ServiceZAB, n.coordination.Accept)
	n.watch(n.coordination.Failed())
	return nil
}

// logMark is a file in the folder of the ZAB log, which may well be empty otherwise.
const logMark = "opened"

// checkLog keeps a node that has lost its ZAB log from voting as if it had promised nothing.
func (n *Node) checkLog() error {
	if names, err := n.env.OpenLog(n.cfg.DataDir).List(); err != nil || slices.Contains(names, logMark) {
		return err
	}
	if n.folder.HasLog {
		return fmt.Errorf("%w: the data folder has lost its zab folder", cluster.ErrLogLost)
	}
	return n.markLog()
}

func (n *Node) markLog() error {
	log := n.env.OpenLog(n.cfg.DataDir)
	file, err := log.Create(logMark)
	if err != nil {
		return err
	}
	return errors.Join(file.Sync(), file.Close(), log.Sync())
}

func (n *Node) eraseLog() error {
	log := n.env.OpenLog(n.cfg.DataDir)
	names, err := log.List()
	for _, name := range names {
		err = errors.Join(err, log.Remove(name))
	}
	return errors.Join(err, log.Sync())
}

// consensus gives package cluster its way to ZAB.
type consensus struct {
	*coordination.Service
	node *Node
}

func (c consensus) Start(voters, peers []topology.NodeID) error {
	if err := c.node.checkLog(); err != nil {
		return err
	}
	err := c.Service.Start(voters, peers)
	if errors.Is(err, zab.ErrDamaged) {
		return quorum.Errorf(cluster.ErrLogLost, "%v", err)
	}
	return err
}

func (c consensus) StartAfresh(peers []topology.NodeID) error {
	if err := c.node.eraseLog(); err != nil {
		return err
	}
	if err := c.node.markLog(); err != nil {
		return err
	}
	return c.Service.Start(nil, peers)
}

func (c consensus) Barrier(ctx context.Context) error { return withKind(c.Service.Barrier(ctx)) }

func (c consensus) SwapMap(ctx context.Context, epoch uint64, encoded []byte) (bool, error) {
	swapped, err := c.Service.SwapMap(ctx, epoch, encoded)
	return swapped, withKind(err)
}

func (c consensus) Group() cluster.Group {
	s := c.Status()
	group := cluster.Group{Voters: s.Voters, CaughtUp: s.CaughtUp}
	if s.Serving {
		group.Leader = s.Leader
	}
	return group
}

func (c consensus) WhileLeading(duty func(context.Context)) {
	c.Service.WhileLeading(func(ctx context.Context, _ coordination.Leader) { duty(ctx) })
}

func withKind(err error) error {
	switch {
	case err == nil:
		return nil
	case errors.Is(err, coordination.ErrUnknownOutcome):
		return quorum.Errorf(quorum.ErrUnknownOutcome, "%v", err)
	case errors.Is(err, coordination.ErrOverloaded):
		return quorum.Errorf(quorum.ErrOverloaded, "%v", err)
	}
	return quorum.Errorf(quorum.ErrUnavailable, "%v", err)
}
