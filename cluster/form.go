package cluster

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"dynring/gossip"
	"dynring/topology"
	"dynring/wait"
)

// waiting is a reason that passes by itself, or when another node is started.
type waiting struct{ error }

func waitf(format string, args ...any) error { return waiting{fmt.Errorf(format, args...)} }

// form gives a fresh node a cluster, however long that takes. It reports whether it did.
func (c *Cluster) form() bool {
	var logged string
	for delay := time.Duration(0); wait.ForOr(c.ctx, delay, c.news); {
		err := c.tryForming()
		if err == nil {
			return true
		}
		if _, passes := errors.AsType[waiting](err); !passes {
			c.end(err)
			break
		}
		reason := err.Error()
		c.waitingFor.Store(&reason)
		waited := time.Since(c.started)
		if reason != logged && waited > 2*time.Second {
			c.cfg.Log.Info("waiting for a cluster", "reason", reason)
			logged = reason
		}
		delay = min(20*time.Millisecond+waited/10, 500*time.Millisecond)
	}
	return false
}

func allTried(seeds []gossip.Seed) bool {
	return !slices.ContainsFunc(seeds, func(s gossip.Seed) bool { return !s.Tried })
}

func (c *Cluster) isSelf(seed gossip.Seed) bool {
	return slices.ContainsFunc(seed.Nodes, func(n gossip.Node) bool { return n.ID == c.self })
}

func (c *Cluster) tryForming() error {
	seeds := c.gossip.Seeds()
	if contacts := c.contacts(seeds); len(contacts) > 0 {
		return c.join(contacts)
	}
	if rejoin := c.cfg.Folder.Rejoin; rejoin != 0 {
		return waitf("no node of cluster %s answers", rejoin)
	}

	// Only if every seed answers, and is fresh, is it sure that there is no cluster yet.
	self, _ := c.cfg.Directory.Node(c.self)
	founders := []gossip.Node{}
	slices.SortFunc(seeds, func(a, b gossip.Seed) int { return cmp.Compare(a.Address, b.Address) })
	for _, seed := range seeds {
		switch {
		case len(seed.Nodes) != 1 && seed.Err != nil:
			cause := strings.TrimPrefix(strings.Join(strings.Fields(seed.Err.Error()), " "), "1 error occurred: * ") // memberlist's list
			return waitf("the gossip port %s does not answer, or has another cluster secret: %s", seed.Address, cause)
		case len(seed.Nodes) != 1:
			return waitf("%s has not answered under that address yet; --join must name what each node advertises", seed.Address)
		case seed.Nodes[0].Seeds != self.Seeds:
			return waitf("%s is fresh too, and has another --join list; the first nodes all need the same", seed.Address)
		case !slices.Contains(founders, seed.Nodes[0]):
			founders = append(founders, seed.Nodes[0])
		}
	}
	if len(founders) == 0 {
		founders = append(founders, self)
	}
	if err := distinctNames(founders); err != nil {
		return err
	}
	if founders[0].ID != c.self {
		return waitf("%s is to found the cluster", founders[0].Name)
	}
	if len(founders) == 1 && !c.cfg.MayFoundAlone {
		return errors.New("this node is fresh and has no other to join: name the others with --join, or found a cluster of one with --new-cluster")
	}
	return c.found(founders)
}

// contacts returns the nodes that can let this one in. Any other cluster's may well be
// heard of too, at an address that has changed hands.
func (c *Cluster) contacts(seeds []gossip.Seed) []gossip.Node {
	wanted := c.cfg.Folder.Rejoin
	for _, seed := range seeds {
		for _, n := range seed.Nodes {
			if !c.isSelf(seed) {
				wanted = cmp.Or(wanted, n.Cluster)
			}
		}
	}
	nodes := slices.DeleteFunc(c.cfg.Directory.Nodes(), func(n gossip.Node) bool { return !n.Alive || n.Cluster == 0 || n.Cluster != wanted })
	slices.SortStableFunc(nodes, func(a, b gossip.Node) int { return cmp.Compare(b.Epoch, a.Epoch) })
	return nodes
}

func distinctNames(nodes []gossip.Node) error {
	for i, n := range nodes {
		if slices.ContainsFunc(nodes[:i], func(other gossip.Node) bool { return other.Name == n.Name }) {
			return fmt.Errorf("two of the first nodes are named %q; give each its own --name", n.Name)
		}
	}
	return nil
}

func (c *Cluster) found(founders []gossip.Node) error {
	var members []topology.Member
	for _, n := range founders {
		members = append(members, topology.Member{ID: n.ID, Name: n.Name, Zone: n.Zone})
	}
	return c.adopt(topology.Found(topology.ClusterID(max(1, c.cfg.Random())), c.cfg.Replicas, c.cfg.Voters, members))
}
