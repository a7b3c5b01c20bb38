package node

import (
	"context"
	"errors"
	"net"
	"slices"

	"dynring/cluster"
	"dynring/coordination"
	"dynring/coordination/config"
	"dynring/coordination/lock"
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

// checkLog keeps a node that has lost its ZAB log from voting as if it had promised nothing.
// A log may well be empty, so a file marks its folder.
func (n *Node) checkLog() error {
	const mark = "opened"
	log := n.env.OpenLog(n.cfg.DataDir)
	if names, err := log.List(); err != nil || slices.Contains(names, mark) {
		return err
	}
	if n.folder.HasLog {
		return errors.New("the data folder has lost its zab folder; empty it, and the node rebuilds from the others")
	}
	file, err := log.Create(mark)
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
type consensus struct{ *coordination.Service }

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
