package cluster

import (
	"slices"
	"time"

	"dynring/quorum"
)

// soloWait is how long a starting node waits for peers before it is ready without them.
const soloWait = 10 * time.Second

// Ready returns nil once the peers within reach use this member, or else why not. Both
// ends share a connection, so a peer that this node can call can call it too.
func (c *Cluster) Ready() error {
	m := c.cfg.Maps.Current()
	switch {
	case c.draining.Load():
		return quorum.Errorf(quorum.ErrUnavailable, "this node is stopping")
	case m == nil:
		return c.unformed()
	}
	if self := m.Member(c.self); self != nil && !self.Owns() {
		return quorum.Errorf(quorum.ErrUnavailable, "this node is %s, and has fetched %.0f%% of its data", stateName(self.State), 100*c.fetched.Load().Progress)
	}
	if c.wasReady.Load() || time.Since(c.started) > soloWait {
		return nil
	}
	peers := c.peers(m)
	if len(peers) > 0 && !slices.ContainsFunc(peers, c.gossipHears) {
		return quorum.Errorf(quorum.ErrUnavailable, "this node is looking for its peers")
	}
	for _, id := range peers {
		if n, _ := c.cfg.Directory.Node(id); n.Alive && (!c.reaches(id) || n.Epoch > m.Epoch) {
			return quorum.Errorf(quorum.ErrUnavailable, "this node is connecting to %s", n.Name)
		}
	}
	// Until then it would stamp writes with a clock that may be wrong.
	if clocks := c.skew.Load(); slices.ContainsFunc(peers, c.reaches) && (clocks == nil || len(*clocks) == 0) {
		return quorum.Errorf(quorum.ErrUnavailable, "this node is comparing its clock with its peers'")
	}
	// With a majority of voters up, a leader is moments away, and clients should find one.
	group := c.cfg.Consensus.Group()
	if voters := group.Voters; group.Leader == 0 && 2*len(slices.DeleteFunc(slices.Clone(voters), c.reaches)) < max(1, len(voters)) {
		return quorum.Errorf(quorum.ErrUnavailable, "this node is waiting for an election")
	}
	c.wasReady.Store(true)
	return nil
}
