package sim

import (
	"context"
	"math/rand/v2"
	"slices"
	"time"

	"dynring/api/wire"
	"dynring/client"
	"dynring/status"
	"dynring/topology"
)

const mostNodes = 7

// Moves are changes of membership, as faults. They keep strict quorums' promises, since
// only one member at a time is on its way out. Its hints may go with it, so sloppy writes
// can be lost.
var Moves = []Fault{Join, Remove, Replace}

// newestMap returns the map of the highest epoch that any node has stored.
func (c *Cluster) newestMap() (newest *topology.Map) {
	for _, n := range c.Nodes {
		if m, err := n.storedMap(); err == nil && (newest == nil || m.Epoch > newest.Epoch) {
			newest = m
		}
	}
	return newest
}

// memberAddresses is what an operator would now give a fresh node to join.
func (c *Cluster) memberAddresses() (addresses []string) {
	for _, member := range c.newestMap().Members {
		addresses = append(addresses, c.Named(member.Name).GossipAddress())
	}
	return addresses
}

// mayLose reports whether the cluster can do without the victim's disk. If so, no other
// may go until this one has.
func (c *Cluster) mayLose(victim *Node) bool {
	m := c.newestMap()
	i := slices.IndexFunc(m.Members, func(member topology.Member) bool { return member.Name == victim.Config.Name })
	if i < 0 || c.departing != m.Members[i].ID && (m.Member(c.departing) != nil || !hasAllVoters(victim, m)) {
		return false
	}
	c.departing = m.Members[i].ID
	return true
}

// hasAllVoters reports whether the node knows that the last member to go has been made up for.
func hasAllVoters(n *Node, m *topology.Map) bool {
	ctx, cancel := context.WithTimeout(context.Background(), 100*time.Millisecond)
	defer cancel()
	s, err := n.Client.Status(ctx)
	voters := slices.DeleteFunc(s.Nodes, func(n status.Node) bool { return n.Role == "observer" })
	return err == nil && s.Epoch == m.Epoch && len(voters) >= m.Voters
}

// operate makes an operator's request in the background. Any reply is fair under faults.
func (c *Cluster) operate(what string, random *rand.Rand, request func(context.Context, *client.Client) error) {
	through := c.AnyClient(random)
	c.operators.Go(func() {
		c.Logf("%s", what)
		ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
		defer cancel()
		c.Logf("%s: reply %v", what, request(ctx, through))
	})
}

// Join adds a node.
func Join(c *Cluster, _ *Node, _ *rand.Rand) func() {
	if len(c.Running()) < mostNodes {
		n := c.NewNode()
		n.Config.Join = c.memberAddresses()
		n.Start()
	}
	return func() {}
}

// Remove takes the victim out, unless that leaves too few. Now and then it is called off.
func Remove(c *Cluster, victim *Node, random *rand.Rand) func() {
	name, wipes := victim.Config.Name, victim.wipes
	m, err := victim.storedMap()
	if err != nil || len(m.Members) <= m.N || slices.ContainsFunc(m.Members, isRebuilding) || !c.mayLose(victim) {
		return func() {}
	}
	c.operate("remove "+name, random, func(ctx context.Context, through *client.Client) error {
		return through.RemoveNode(ctx, name, "", false)
	})
	return func() {
		// Calling off a replacement would bring back a member whose disk is gone.
		if random.IntN(3) == 0 && victim.wipes == wipes {
			c.operate("cancel "+name, random, func(ctx context.Context, through *client.Client) error {
				return through.CancelMove(ctx, name)
			})
		}
	}
}

func isRebuilding(member topology.Member) bool { return member.State == topology.Rebuilding }

// Replace empties the victim's disk, and starts it again under its name.
func Replace(c *Cluster, victim *Node, _ *rand.Rand) func() {
	if !c.mayLose(victim) {
		return func() {}
	}
	victim.Config.Join = c.memberAddresses()
	victim.Wipe()
	victim.wipes++
	return victim.Start
}

// ChangeCopies sets a bucket's N, to no fewer than can bear the loss of a disk.
func ChangeCopies(bucket string) Fault {
	return func(c *Cluster, _ *Node, random *rand.Rand) func() {
		n := 3 + random.IntN(3)
		c.operate("change n of "+bucket, random, func(ctx context.Context, through *client.Client) error {
			_, err := through.ConfigureBucket(ctx, bucket, wire.BucketSettings{N: &n})
			return err
		})
		return func() {}
	}
}
