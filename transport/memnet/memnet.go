// Package memnet is a network in memory, for many nodes in one process. Streams behave as
// TCP does, with deadlines and back-pressure, and packets as UDP does. It starts no
// goroutines and waits only on conditions and timers, so it runs under testing/synctest.
package memnet

import (
	"math/rand/v2"
	"net/netip"
	"sync"
	"time"
)

// Route says how traffic fares in one direction between two addresses.
type Route struct {
	// Cut drops packets and holds up streams, silently: sockets stay open, and their bytes
	// flow again once the route is mended.
	Cut bool
	// All traffic takes Delay, and up to Jitter more. Only packets overtake each other.
	Delay, Jitter time.Duration
	Loss          float64 // the share of packets that are dropped
}

// Network connects hosts. Its methods set faults, at any time.
type Network struct {
	mu      sync.Mutex // guards the hosts and all their sockets too
	random  *rand.Rand
	healthy Route
	routes  map[[2]netip.Addr]Route
	hosts   map[netip.Addr]*Host
	names   map[string][]netip.Addr
	waiting map[*sync.Cond]int // sockets that something waits on
}

// New returns a network whose routes are all as given. The seed drives jitter and loss.
func New(seed uint64, healthy Route) *Network {
	return &Network{
		random: rand.New(rand.NewPCG(seed, 0)), healthy: healthy, routes: map[[2]netip.Addr]Route{},
		hosts: map[netip.Addr]*Host{}, names: map[string][]netip.Addr{}, waiting: map[*sync.Cond]int{},
	}
}

// SetRoute changes one direction between two addresses.
func (n *Network) SetRoute(from, to netip.Addr, r Route) {
	n.change(func() { n.routes[[2]netip.Addr{from, to}] = r })
}

// Partition cuts every route between two groups of addresses.
func (n *Network) Partition(these, those []netip.Addr) {
	for _, a := range these {
		for _, b := range those {
			n.SetRoute(a, b, Route{Cut: true})
			n.SetRoute(b, a, Route{Cut: true})
		}
	}
}

// Heal makes every route healthy.
func (n *Network) Heal() { n.change(func() { clear(n.routes) }) }

// SetName makes a host name resolve to the addresses, or with none, fail to.
func (n *Network) SetName(name string, addrs ...netip.Addr) {
	n.change(func() { n.names[name] = addrs })
}

// change sets a fault, and has all who wait look again.
func (n *Network) change(set func()) {
	n.mu.Lock()
	defer n.mu.Unlock()
	set()
	for c := range n.waiting {
		c.Broadcast()
	}
}

func (n *Network) route(from, to netip.Addr) Route {
	if r, ok := n.routes[[2]netip.Addr{from, to}]; ok {
		return r
	}
	return n.healthy
}

// arrival returns when something sent now gets there.
func (n *Network) arrival(from, to netip.Addr) time.Time {
	r := n.route(from, to)
	return time.Now().Add(r.Delay + time.Duration(n.random.Int64N(int64(r.Jitter)+1)))
}

// wait returns when c is signalled, when a fault changes, or at the earliest of the times
// that are not zero. The caller holds mu.
func (n *Network) wait(c *sync.Cond, times ...time.Time) {
	var earliest time.Time
	for _, t := range times {
		if !t.IsZero() && (earliest.IsZero() || t.Before(earliest)) {
			earliest = t
		}
	}
	if !earliest.IsZero() {
		defer time.AfterFunc(time.Until(earliest), func() { signal(c) }).Stop()
	}
	n.waiting[c]++
	c.Wait()
	if n.waiting[c]--; n.waiting[c] == 0 {
		delete(n.waiting, c)
	}
}

// signal takes the lock so as not to pass one who is about to wait.
func signal(c *sync.Cond) {
	c.L.Lock()
	defer c.L.Unlock()
	c.Broadcast()
}

func due(t time.Time) bool { return !t.IsZero() && !time.Now().Before(t) }
