package cluster

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"dynring/topology"
	"dynring/transport"
	"dynring/wait"
)

// ErrLogLost, from Consensus.Start, says that ZAB's log may lack what this node has acknowledged.
var ErrLogLost = errors.New("the coordination log is damaged or missing")

const mendRetry = 500 * time.Millisecond

// startConsensus joins ZAB, or if the log is lost, sets out to replace it. The caller holds notes.
func (c *Cluster) startConsensus(m *topology.Map) error {
	var voters []topology.NodeID
	if !c.identity.HasLog {
		voters = m.Founders
	}
	err := c.cfg.Consensus.Start(voters, c.peers(m))
	if errors.Is(err, ErrLogLost) {
		if len(c.peers(m)) == 0 {
			return fmt.Errorf("%w, and no other node has a copy; restore the data folder", err)
		}
		c.cfg.Log.Error("this node stays out of coordination until the other voters have gone on without it, and then fetches the log; check the disk", "error", err)
		c.lostLog, err = true, nil
	}
	return errors.Join(err, c.rememberLocked(func(id *Identity) { id.HasLog = id.HasLog || err == nil }))
}

// replaceLog starts over with an empty log, once nothing counts on the old one: the node has
// been made an observer by a majority of the others. It gets a vote again as any observer does.
func (c *Cluster) replaceLog() {
	for len(askAll[bool](c.ctx, c, c.peers(c.cfg.Maps.Current()), transport.MethodUnseat, nil)) == 0 {
		if !wait.For(c.ctx, mendRetry) {
			return
		}
	}
	for {
		c.notes.Take()
		err := c.cfg.Consensus.StartAfresh(c.peers(c.cfg.Maps.Current()))
		if c.notes.Release(); err == nil {
			c.cfg.Log.Info("this node is back in coordination, with a new log")
			return
		}
		c.cfg.Log.Warn("cannot replace the coordination log; trying again", "error", err)
		if !wait.For(c.ctx, 10*mendRetry) {
			return
		}
	}
}

// serveUnseat succeeds only at the leader, and once the caller is no voter.
func (c *Cluster) serveUnseat(r transport.Request) (any, error) {
	if slices.Contains(c.cfg.Consensus.Group().CaughtUp, r.From) {
		return nil, errors.New("the node's last process still counts as caught up, and could be given a vote")
	}
	ctx, cancel := context.WithTimeout(c.ctx, callTimeout)
	defer cancel()
	if err := c.cfg.Consensus.RemoveVoter(ctx, r.From); err != nil {
		return nil, err
	}
	return true, c.cfg.Consensus.Barrier(ctx) // a deposed leader knows nothing of later voters
}

// awaitErasing keeps a node whose records are older than its map's horizon from serving them. They
// may be the best that is left, so it erases them only once most members are seen to run.
func (c *Cluster) awaitErasing(m *topology.Map) {
	why := "its records are older than the rest of its data folder, and could bring deleted data back; " +
		"it rebuilds once most other nodes are up, or else restore the whole folder from one copy"
	c.waitingFor.Store(&why)
	c.cfg.Log.Error("this node does not serve: " + why)
	absent := func(id topology.NodeID) bool {
		n, _ := c.cfg.Directory.Node(id)
		return !n.Alive || n.Cluster != m.Cluster
	}
	for 2*len(slices.DeleteFunc(c.peers(m), absent)) < len(c.peers(m))+1 {
		if !wait.For(c.ctx, mendRetry) {
			return
		}
	}
	c.notes.Take()
	defer c.notes.Release()
	c.end(c.outdate(m))
}

// outdate marks the disk for erasing, and returns why the node ends. The caller holds notes.
func (c *Cluster) outdate(m *topology.Map) error {
	if err := c.rememberLocked(func(id *Identity) { id.Outdated, id.Rejoin = true, m.Cluster }); err != nil {
		return err
	}
	return ErrOutdated
}
