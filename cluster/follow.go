package cluster

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"dynring/codec"
	"dynring/topology"
	"dynring/transport"
	"dynring/wait"
)

// ErrOutdated ends a node whose disk is older than the horizon. It could bring deleted
// data back, so at its next start it is erased and rebuilt.
var ErrOutdated = errors.New("the data folder is older than deletes that the cluster has since forgotten, so the node starts afresh and rebuilds")

// Offer takes a map that ZAB has committed. It does not block.
func (c *Cluster) Offer(encoded []byte) {
	c.offered.Store(&encoded)
	c.news.Raise()
}

// adoptOffer goes by the last map offered, if that is newer.
func (c *Cluster) adoptOffer() error {
	c.adopting.Take() // or all who wait for one map would each decode it
	defer c.adopting.Release()
	encoded := c.offered.Load()
	if encoded == nil {
		return nil
	}
	m, err := topology.Decode(*encoded)
	// The log replays old maps too, and a removal may have been called off since. If this
	// node is still given up for lost, its peers say so.
	if err == nil && (m.Member(c.self) == nil || m.Expects(c.self)) {
		err = c.adopt(m)
	}
	if err == nil {
		c.offered.CompareAndSwap(encoded, nil)
	}
	return err
}

func (c *Cluster) adoptEncoded(encoded []byte) error {
	m, err := topology.Decode(encoded)
	if err != nil {
		return err
	}
	return c.adopt(m)
}

// adopt stores a map and goes by it, unless it is no newer or has no place for this node.
func (c *Cluster) adopt(m *topology.Map) error {
	c.notes.Take()
	defer c.notes.Release()
	old := c.cfg.Maps.Current()
	if old != nil && m.Epoch <= old.Epoch {
		return nil
	}
	if c.ctx.Err() != nil || old != nil && old.Member(c.self) == nil {
		return errors.New("this node is stopping")
	}
	if !m.Expects(c.self) {
		return c.leave(old, m)
	}
	if old == nil {
		if err := c.rememberLocked(func(id *Identity) { id.Vouched, id.Rejoin = m.Floor, 0 }); err != nil {
			return err
		}
	} else if m.Horizon > c.identity.Vouched {
		err := c.outdate(m)
		if errors.Is(err, ErrOutdated) {
			c.end(err)
		}
		return err
	}
	if err := c.cfg.Disk.WriteNote(mapNote, m.Encode()); err != nil {
		return fmt.Errorf("store the cluster map: %w", err)
	}
	return c.goBy(m)
}

// leave does not store the map, since the removal of a lost node can be called off.
func (c *Cluster) leave(old, m *topology.Map) error {
	err := fmt.Errorf("this node was removed from cluster %s, and its data is out of date; to add the machine again, empty its data folder", m.Cluster)
	if old != nil && old != c.cfg.Folder.Map && old.Member(c.self).State == topology.Leaving && m.Member(c.self) == nil {
		c.cfg.Log.Info("this node has handed over its data and left the cluster")
		c.cfg.Maps.Install(m) // for the requests that are still open
		go func() {
			// A peer with the old map would miss this node.
			askAll[[]byte](c.ctx, c, c.peers(m), transport.MethodMap, mapCall{m.Epoch})
			c.end(nil)
		}()
		return nil
	}
	c.end(err)
	return err
}

// goBy makes a stored map current. The caller holds notes.
func (c *Cluster) goBy(m *topology.Map) error {
	old, peers := c.cfg.Maps.Current(), c.peers(m)
	c.cfg.Maps.Install(m)
	c.cfg.Transport.SetCluster(m.Cluster)
	for _, id := range peers {
		c.cfg.Transport.Connect(id)
	}
	c.news.Raise()
	if old != nil {
		c.logChanges(old, m)
		c.cfg.Consensus.SetPeers(peers)
		return nil
	}

	c.cfg.Log.Info("member of a cluster", "cluster", m.Cluster, "epoch", m.Epoch, "members", len(m.Members))
	err := c.startConsensus(m)
	if err != nil {
		c.end(err)
	}
	return err
}

func (c *Cluster) logChanges(old, m *topology.Map) {
	for _, member := range m.Members {
		if before := old.Member(member.ID); before == nil || before.State != member.State {
			c.cfg.Log.Info("member changed", "peer", member.Name, "state", member.State, "epoch", m.Epoch)
		}
	}
	for _, member := range old.Members {
		if m.Member(member.ID) == nil {
			c.cfg.Log.Info("member removed", "peer", member.Name, "epoch", m.Epoch)
		}
	}
}

// mapCall tells a peer the caller's epoch. The one that is behind gets the other's map.
type mapCall struct {
	Epoch uint64 `msgpack:"epoch"`
}

func (c *Cluster) serveMap(r transport.Request) (any, error) {
	var call mapCall
	if err := codec.Unmarshal(r.Body, &call); err != nil {
		return nil, err
	}
	if m := c.cfg.Maps.Current(); m.Epoch > call.Epoch {
		return m.Encode(), nil
	}
	ctx, cancel := context.WithTimeout(c.ctx, callTimeout)
	defer cancel()
	return []byte(nil), c.CatchUp(ctx, r.From, call.Epoch)
}

// CatchUp returns once this node has reached an epoch that a peer is known to have.
func (c *Cluster) CatchUp(ctx context.Context, from topology.NodeID, epoch uint64) error {
	behind := func() bool { return c.cfg.Maps.Current().Epoch < epoch }
	if !behind() {
		return nil
	}
	if err := c.fetching.TakeWithin(ctx); err != nil {
		return err
	}
	defer c.fetching.Release()
	if err := c.adoptOffer(); err != nil || !behind() {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	encoded, err := ask[[]byte](ctx, c, from, transport.MethodMap, mapCall{c.cfg.Maps.Current().Epoch})
	if err == nil && len(encoded) > 0 {
		err = c.adoptEncoded(encoded)
	}
	if err == nil && behind() {
		err = fmt.Errorf("node %s does not have epoch %d", from, epoch)
	}
	return err
}

// followLoop takes up the maps that ZAB commits or gossip tells of, and spreads the news.
func (c *Cluster) followLoop() {
	var announced uint64
	addresses := c.cfg.Folder.Addresses
	for delay := time.Duration(0); wait.ForOr(c.ctx, delay, c.news); {
		err := errors.Join(c.adoptOffer(), c.followGossip())
		m := c.cfg.Maps.Current()
		if m.Epoch != announced {
			c.gossip.Announce(m.Cluster, m.Epoch)
			announced = m.Epoch
		}
		if now := c.cfg.Directory.Save(m); !bytes.Equal(now, addresses) {
			if problem := c.cfg.Disk.WriteNote(addressesNote, now); problem == nil {
				addresses = now
			} else {
				err = errors.Join(err, problem)
			}
		}
		if delay = time.Minute; err != nil {
			c.cfg.Log.Debug("cannot follow the cluster yet", "error", err)
			delay = 100 * time.Millisecond
		}
	}
}

func (c *Cluster) followGossip() (err error) {
	for _, n := range c.cfg.Directory.Nodes() {
		switch m := c.cfg.Maps.Current(); {
		case n.ID == c.self:
		case n.Alive && n.Cluster == m.Cluster && n.Epoch > m.Epoch:
			c.cfg.Transport.Connect(n.ID)
			err = errors.Join(err, c.CatchUp(c.ctx, n.ID, n.Epoch))
		case !n.Alive && m.Member(n.ID) == nil:
			c.cfg.Directory.Forget(n.ID)
			c.cfg.Transport.Forget(n.ID)
		}
	}
	return err
}

// checkSeeds ends a node that is started with the folder of one cluster and the seeds of
// another. A stranger at one member's address is only ignored.
func (c *Cluster) checkSeeds() {
	seeds := c.gossip.Seeds()
	for ; !allTried(seeds); seeds = c.gossip.Seeds() {
		if !wait.For(c.ctx, 20*time.Millisecond) {
			return
		}
	}
	m := c.cfg.Maps.Current()
	others, foreign, theirs := 0, 0, topology.ClusterID(0)
	for _, seed := range seeds {
		if c.isSelf(seed) {
			continue // another cluster may still remember a node of its own at this address
		}
		if others++; seed.Foreign != 0 {
			foreign, theirs = foreign+1, seed.Foreign
		}
	}
	if 2*foreign > others && !slices.ContainsFunc(c.peers(m), c.gossipHears) {
		c.end(fmt.Errorf("the data folder belongs to cluster %s, but --join leads to cluster %s; correct --join, or use another --data-dir", m.Cluster, theirs))
	}
}

func (c *Cluster) gossipHears(id topology.NodeID) bool {
	n, _ := c.cfg.Directory.Node(id)
	return n.Alive
}
