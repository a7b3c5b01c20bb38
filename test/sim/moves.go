package sim

import (
	"context"
	"math/rand/v2"
	"slices"
	"time"

	"dynring/api/wire"
	"dynring/client"
	"dynring/topology"
	"dynring/transport/memnet"
)

const mostNodes = 6

// Moves are changes of membership, as faults. They keep strict quorums' promises, since
// only one member at a time is on its way out. Its hints may go with it, so sloppy writes
// can be lost.
var Moves = []Fault{{"join", join}, {"join-with-laggard", joinWithLaggard}, {"remove", remove}, {"replace", replace}}

// memberAddresses is what an operator would now give a fresh node to join.
func (c *Cluster) memberAddresses() (addresses []string) {
	for _, member := range c.events.newestMap().Members {
		addresses = append(addresses, c.Named(member.Name).GossipAddress())
	}
	return addresses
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

// join adds a node.
func join(c *Cluster, _ *Node, _ *rand.Rand) func() {
	if len(c.Running()) >= mostNodes {
		return nil
	}
	n := c.NewNode()
	n.Config.Join = c.memberAddresses()
	n.Start()
	return nothing
}

// joinWithLaggard adds a node while all that the victim sends is delayed, so that its calls arrive
// from under older maps.
func joinWithLaggard(c *Cluster, victim *Node, random *rand.Rand) func() {
	const lag = 150 * time.Millisecond
	joined, others := c.Happened()[Joined], c.Except(victim)
	if join(c, victim, random) == nil {
		return nil
	}
	for _, other := range others {
		c.SetRoute(victim, other, memnet.Route{Delay: lag})
	}
	for end := time.Now().Add(5 * time.Second); time.Now().Before(end) && c.Happened()[Joined] == joined; {
		time.Sleep(lag)
	}
	return c.Heal
}

// remove takes the victim out, unless that leaves too few. Now and then it is called off.
func remove(c *Cluster, victim *Node, random *rand.Rand) func() {
	name, wipes := victim.Config.Name, victim.wipes
	m, err := victim.storedMap()
	if err != nil || len(m.Members) <= m.N || slices.ContainsFunc(m.Members, isRebuilding) || !c.mayLose(victim) {
		return nil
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

// replace empties the victim's disk, and starts it again under its name.
func replace(c *Cluster, victim *Node, _ *rand.Rand) func() {
	if !c.mayLose(victim) {
		return nil
	}
	victim.Config.Join = c.memberAddresses()
	victim.Wipe()
	victim.wipes++
	return victim.Start
}

// ChangeCopies sets a bucket's N, to no fewer than can bear the loss of a disk.
func ChangeCopies(bucket string) Fault {
	return Fault{"change-copies", func(c *Cluster, _ *Node, random *rand.Rand) func() {
		n := 3 + random.IntN(3)
		c.operate("change n of "+bucket, random, func(ctx context.Context, through *client.Client) error {
			_, err := through.ConfigureBucket(ctx, bucket, wire.BucketSettings{N: &n})
			return err
		})
		return nothing
	}}
}
