// Package sim runs whole clusters of real nodes in one test, on a fake clock, network and
// disk. Time passes only while everything waits, so time.Sleep is free, and a limit on
// fake time does not depend on the machine. A seed fixes ids, delays and faults, but not
// the order in which goroutines run.
//
// A failed test prints the nodes' logs; SIM_LOG=debug in the environment makes them fuller.
package sim

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"net/netip"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"dynring/client"
	"dynring/node"
	"dynring/transport/memnet"
)

// Patience is how much fake time the waits allow.
const Patience = 5 * time.Minute

// Options shape a cluster. The zero value is three nodes with default settings.
type Options struct {
	Nodes int
	Zones int // to spread the nodes over
	Seed  uint64
	// Names has nodes advertise and join by host name, which follows them to new addresses.
	Names bool
	// Unstarted leaves it to the test to start the nodes.
	Unstarted bool
	// Configure changes each node's settings, once.
	Configure func(*node.Config)
	// Latency is the least time that the network takes one way, and a disk to sync. Each
	// takes up to twice as long. The default is 200 µs.
	Latency time.Duration
}

// Cluster is the nodes of one test and the network between them.
type Cluster struct {
	Nodes []*Node // in the order of their making, running or not
	Net   *memnet.Network

	t         *testing.T
	options   Options
	clients   *memnet.Host // which no fault touches
	seeds     []string
	addresses int // handed out so far
	log       *logBook
	tasks     sync.WaitGroup
	operators sync.WaitGroup // requests that faults have made
	schedule  *rand.Rand     // of faults
	tormented bool
	risk      risk
	events    events

	mu     sync.Mutex // also lets AnyClient read Nodes while the test adds to them
	random *rand.Rand
}

// Run starts a cluster, waits until it has settled, and runs test. It fails if a
// goroutine is left once the nodes have stopped.
func Run(t *testing.T, o Options, test func(*testing.T, *Cluster)) {
	t.Helper()
	o.Nodes, o.Latency = cmp.Or(o.Nodes, 3), cmp.Or(o.Latency, 200*time.Microsecond)
	synctest.Test(t, func(t *testing.T) {
		c := &Cluster{
			t: t, options: o, log: newLogBook(), random: rand.New(rand.NewPCG(o.Seed, 1)),
			schedule: rand.New(rand.NewPCG(o.Seed, 2)), events: events{counts: map[string]int{}, floorRaised: make(chan struct{})},
			Net: memnet.New(o.Seed, memnet.Route{Delay: o.Latency, Jitter: o.Latency}),
		}
		c.clients = c.Net.Host(netip.AddrFrom4([4]byte{127, 1, 0, 1}))
		t.Cleanup(c.close)
		for range o.Nodes {
			c.seeds = append(c.seeds, c.NewNode().GossipAddress())
		}
		for _, n := range c.Nodes {
			if n.Config.Join == nil {
				n.Config.Join = c.seeds
			}
			if !o.Unstarted {
				n.Start()
			}
		}
		if !o.Unstarted {
			c.WaitSettled()
		}
		test(t, c)
	})
}

func (c *Cluster) close() {
	if c.t.Failed() {
		c.log.print(c.t)
	}
	for _, n := range c.Nodes {
		n.Crash()
	}
	c.clients.Kill()
	c.tasks.Wait()
	time.Sleep(time.Minute) // memberlist's goroutines outlive its Shutdown
}

func (c *Cluster) draw() uint64 {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.random.Uint64()
}

// Logf adds a line to the nodes' logs.
func (c *Cluster) Logf(format string, args ...any) { c.log.note(fmt.Sprintf(format, args...)) }

// Add starts a fresh node that joins the first ones. It does not wait.
func (c *Cluster) Add() *Node {
	n := c.NewNode()
	n.Start()
	return n
}

// Running returns the nodes that have a process.
func (c *Cluster) Running() []*Node {
	return slices.DeleteFunc(slices.Clone(c.Nodes), func(n *Node) bool { return n.Process() == nil })
}

// Except returns all nodes but these.
func (c *Cluster) Except(these ...*Node) []*Node {
	return slices.DeleteFunc(slices.Clone(c.Nodes), func(n *Node) bool { return slices.Contains(these, n) })
}

// AnyClient returns the client of a node that runs, if any does. Any goroutine may call it.
func (c *Cluster) AnyClient(random *rand.Rand) *client.Client {
	c.mu.Lock()
	defer c.mu.Unlock()
	if running := c.Running(); len(running) > 0 {
		return pick(random, running).Client
	}
	return c.Nodes[0].Client
}

// Dial connects to a node's HOST:PORT as a client does, whatever the partitions.
func (c *Cluster) Dial(ctx context.Context, address string) (net.Conn, error) {
	return c.clients.Dial(ctx, address)
}

// Isolate silently cuts these nodes off from the others. Clients still reach all.
func (c *Cluster) Isolate(these ...*Node) {
	c.Logf("isolate %v", these)
	for _, a := range these {
		for _, b := range c.Except(these...) {
			c.Net.Partition([]netip.Addr{a.Addr()}, []netip.Addr{b.Addr()})
		}
	}
}

// SetRoute changes how traffic fares from one node to another.
func (c *Cluster) SetRoute(from, to *Node, r memnet.Route) {
	c.Logf("route from %s to %s: %+v", from, to, r)
	c.Net.SetRoute(from.Addr(), to.Addr(), r)
}

// Heal ends all faults of the network.
func (c *Cluster) Heal() {
	c.Logf("heal")
	c.Net.Heal()
}

// Eventually waits until check returns nil, and fails the test with its error after Patience.
func (c *Cluster) Eventually(check func() error) {
	c.t.Helper()
	start := time.Now()
	for err := check(); err != nil; err = check() {
		waited := time.Since(start)
		if waited > Patience {
			require.NoError(c.t, err, "still so after %s", Patience)
		}
		time.Sleep(20*time.Millisecond + waited/8)
	}
}

// WaitReady waits until each of the nodes says that it is ready.
func (c *Cluster) WaitReady(nodes ...*Node) {
	c.t.Helper()
	for _, n := range nodes {
		c.Eventually(func() error { return n.Client.Ready(c.t.Context()) })
	}
}

// WaitSettled waits until the running nodes are ready, are the cluster's only members,
// and all say that it has settled.
func (c *Cluster) WaitSettled() {
	c.t.Helper()
	c.Eventually(c.settled)
}

func (c *Cluster) settled() error {
	running := c.Running()
	for _, n := range running {
		if err := n.Client.Ready(c.t.Context()); err != nil {
			return fmt.Errorf("%s: %w", n, err)
		}
		s, err := n.Client.Status(c.t.Context())
		if err != nil || !s.Settled || len(s.Nodes) != len(running) {
			return errors.Join(fmt.Errorf("%v run, and %s reports %s", running, n, asJSON(s)), err)
		}
	}
	return nil
}

// Owners returns the owners of a key in the order of its preference list, and the other nodes.
func (c *Cluster) Owners(bucket, key string) (owners, others []*Node) {
	m := c.Running()[0].Map()
	for _, id := range m.Place(recordKey(m, bucket, key)).Owners {
		owners = append(owners, c.Named(m.Name(id)))
	}
	return owners, c.Except(owners...)
}

// Named returns the newest node of a name.
func (c *Cluster) Named(name string) *Node {
	for _, n := range slices.Backward(c.Nodes) {
		if n.Config.Name == name {
			return n
		}
	}
	return nil
}
