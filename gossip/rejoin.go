package gossip

import (
	"context"
	"net"
	"net/netip"
	"slices"
	"strconv"
	"time"

	"dynring/topology"
)

const (
	firstRejoin = 50 * time.Millisecond
	lastRejoin  = 2 * time.Second
)

// Seed is an entry of --join, and who has been found there.
type Seed struct {
	Address string
	Tried   bool
	Nodes   []Node             // more than one only just after a node has been replaced
	Foreign topology.ClusterID // set if another cluster's node was met there
	Err     error              // why the last call failed
}

type seedState struct {
	addresses []netip.AddrPort
	err       error
}

// Seeds reports on each seed.
func (g *Gossip) Seeds() []Seed {
	g.mu.Lock()
	defer g.mu.Unlock()
	seeds := make([]Seed, len(g.cfg.Seeds))
	for i, address := range g.cfg.Seeds {
		state, tried := g.seeds[address]
		seeds[i] = Seed{Address: address, Tried: tried, Nodes: g.cfg.Directory.livingAt(state.addresses), Err: state.err}
		for _, at := range state.addresses {
			seeds[i].Foreign = max(seeds[i].Foreign, g.foreign[at])
		}
	}
	return seeds
}

// rejoinLoop calls on every seed and known node that is not alive. memberlist forgets
// the dead after 30 s, and would leave the sides of a longer partition apart for good.
func (g *Gossip) rejoinLoop() {
	for delay := firstRejoin; ; delay = min(delay*3/2, lastRejoin) {
		for _, seed := range g.Seeds() {
			if len(seed.Nodes) == 0 {
				g.callOn(seed.Address)
			}
		}
		for _, n := range g.cfg.Directory.Nodes() {
			if !n.Alive {
				g.callOn(n.Address(n.GossipPort))
			}
		}
		select {
		case <-time.After(delay):
		case <-g.ctx.Done():
			return
		}
	}
}

// callOn joins an address in the background, so that a silent one holds up no other.
func (g *Gossip) callOn(address string) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.calling[address] {
		return
	}
	g.calling[address] = true
	g.tasks.Go(func() {
		addresses, err := g.resolve(address)
		if err == nil {
			literals := make([]string, len(addresses))
			for i, at := range addresses {
				literals[i] = at.String()
			}
			_, err = g.list.Join(literals)
		}
		g.mu.Lock()
		defer g.mu.Unlock()
		delete(g.calling, address)
		if slices.Contains(g.cfg.Seeds, address) {
			g.seeds[address] = seedState{addresses, err}
		}
	})
}

func (g *Gossip) resolve(address string) ([]netip.AddrPort, error) {
	host, portText, err := net.SplitHostPort(address)
	if err != nil {
		return nil, err
	}
	port, err := strconv.ParseUint(portText, 10, 16)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(g.ctx, 5*time.Second)
	defer cancel()
	addrs, err := g.cfg.Network.Resolve(ctx, host)
	addresses := make([]netip.AddrPort, len(addrs))
	for i, addr := range addrs {
		addresses[i] = netip.AddrPortFrom(addr, uint16(port))
	}
	return addresses, err
}
