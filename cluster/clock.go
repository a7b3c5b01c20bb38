package cluster

import (
	"context"
	"slices"
	"time"

	"dynring/quorum"
	"dynring/topology"
	"dynring/transport"
	"dynring/wait"
)

const (
	// MaxSkew is how far a wall clock may be from those of most nodes.
	MaxSkew      = 3 * time.Second
	clockPeriod  = 2 * time.Second
	clockSamples = 4
)

// peerClock ties a peer's wall clock to our steady one, so that a jump of our own wall
// clock shows at once.
type peerClock struct{ wall, at time.Time }

func (c *Cluster) serveClock(transport.Request) (any, error) { return c.cfg.Now(), nil }

func (c *Cluster) clockLoop() {
	for delay := time.Duration(0); wait.For(c.ctx, delay); {
		all := c.peers(c.cfg.Maps.Current())
		peers := slices.DeleteFunc(slices.Clone(all), func(id topology.NodeID) bool { return !c.reaches(id) })
		if delay = clockPeriod; len(peers) < min(len(all), clockSamples) && time.Since(c.started) < soloWait {
			delay = 50 * time.Millisecond
		}
		wasSkewed := c.ClockSkew() != nil
		c.sampleClocks(peers[:min(len(peers), clockSamples)])
		if err := c.ClockSkew(); err != nil && !wasSkewed {
			c.cfg.Log.Error("clock skew", "error", err)
		}
	}
}

func (c *Cluster) sampleClocks(peers []topology.NodeID) {
	// A slow round trip says little about the time, so it is left out.
	ctx, cancel := context.WithTimeout(c.ctx, MaxSkew/6)
	defer cancel()
	start := time.Now()
	var clocks []peerClock
	for _, wall := range askAll[time.Time](ctx, c, peers, transport.MethodClock, nil) {
		clocks = append(clocks, peerClock{wall, start})
	}
	if len(clocks) > 0 && time.Since(start) < MaxSkew/3 || len(peers) == 0 {
		c.skew.Store(&clocks)
	}
}

// ClockSkew returns an error while this node's wall clock does not agree with most.
func (c *Cluster) ClockSkew() error {
	clocks := c.skew.Load()
	if clocks == nil {
		return nil
	}
	now, far, worst := c.cfg.Now().Round(0), 0, time.Duration(0)
	for _, peer := range *clocks {
		if off := now.Sub(peer.wall.Add(time.Since(peer.at))).Abs(); off > MaxSkew {
			far, worst = far+1, max(worst, off)
		}
	}
	if 2*far <= len(*clocks) {
		return nil
	}
	return quorum.Errorf(quorum.ErrUnavailable, "the result depends on the time, and the clock of %s is %s from its peers'; use another node, and set the clocks right",
		c.cfg.Folder.Name, worst.Round(time.Second))
}
