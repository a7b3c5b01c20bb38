package gossip

import (
	"fmt"
	"log/slog"
	"math/rand/v2"
	"net/netip"
	"runtime"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/hashicorp/memberlist"
	"github.com/stretchr/testify/require"

	"dynring/topology"
	"dynring/transport/memnet"
)

type gossiper struct {
	*Gossip
	host *memnet.Host
	stop func()
}

func addr(last byte) netip.Addr { return netip.AddrFrom4([4]byte{127, 0, 0, last}) }

func onNetwork(t *testing.T, test func(*testing.T, *memnet.Network)) {
	// memberlist meets ticks that are already due, which takes one thread: see test/sim/race.go.
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(1))
	synctest.Test(t, func(t *testing.T) {
		t.Cleanup(func() { time.Sleep(time.Minute) }) // memberlist's goroutines outlive Shutdown
		test(t, memnet.New(1, memnet.Route{Delay: time.Millisecond}))
	})
}

// start runs a node of cluster 7 at the address that ends in its id. Its seed is node 1.
func start(t *testing.T, network *memnet.Network, id byte, tune ...func(*Config)) gossiper {
	directory, err := NewDirectory(nil)
	require.NoError(t, err)
	cfg := Config{
		Self:    Node{ID: topology.NodeID(id), Cluster: 7, Starts: 1, GossipPort: 7072, PeerPort: 7071},
		Process: rand.Uint64(), Listen: addr(id), Seeds: []string{"127.0.0.1:7072"},
		Directory: directory, OnChange: func(Node) {}, Log: slog.New(slog.DiscardHandler),
	}
	for _, change := range tune {
		change(&cfg)
	}
	host := network.Host(cfg.Listen)
	cfg.Network, cfg.Self.Host = host, cfg.Listen.String()
	g, err := Start(cfg)
	require.NoError(t, err)
	stop := sync.OnceFunc(g.Close)
	t.Cleanup(stop)
	return gossiper{g, host, stop}
}

// requireViews waits, and then checks whom each of the nodes takes to be alive.
func requireViews(t *testing.T, after time.Duration, want string, nodes ...gossiper) {
	t.Helper()
	time.Sleep(after)
	for _, g := range nodes {
		alive := ""
		for _, n := range g.cfg.Directory.Nodes() {
			if n.Alive {
				alive += fmt.Sprint(uint64(n.ID))
			}
		}
		require.Equal(t, want, alive, "as node %d sees it", uint64(g.cfg.Self.ID))
	}
}

func TestPartitionOfAnyLengthHealsWithoutTheSeed(t *testing.T) {
	for _, length := range []time.Duration{20 * time.Second, 10 * time.Minute} {
		onNetwork(t, func(t *testing.T, network *memnet.Network) {
			var nodes []gossiper
			for id := range byte(5) {
				nodes = append(nodes, start(t, network, id+1))
			}
			requireViews(t, 5*time.Second, "12345", nodes...)
			nodes[0].stop()
			requireViews(t, 2*time.Second, "2345", nodes[1:]...)

			network.Partition([]netip.Addr{addr(2), addr(3)}, []netip.Addr{addr(4), addr(5)})
			if time.Sleep(length); length > time.Minute {
				requireViews(t, 0, "23", nodes[1:3]...)
				requireViews(t, 0, "45", nodes[3:]...)
			}
			network.Heal()
			requireViews(t, 15*time.Second, "2345", nodes[1:]...)
		})
	}
}

func TestCrashedNodeIsFoundAtItsNewAddressAndOutlivesItsOwnDeath(t *testing.T) {
	onNetwork(t, func(t *testing.T, network *memnet.Network) {
		a, b := start(t, network, 1), start(t, network, 2)
		requireViews(t, time.Second, "12", a, b)
		b.host.Kill()
		b = start(t, network, 2, func(c *Config) { c.Listen, c.Self.Starts = addr(20), 2 })
		for range 60 {
			requireViews(t, time.Second, "12", a, b)
			require.Equal(t, "127.0.0.20:7071", a.cfg.Directory.PeerAddress(2))
		}
	})
}

func TestSavedAddressesFindTheClusterWithNoSeed(t *testing.T) {
	onNetwork(t, func(t *testing.T, network *memnet.Network) {
		a, b := start(t, network, 1), start(t, network, 2)
		requireViews(t, time.Second, "12", a, b)
		saved, err := NewDirectory(b.cfg.Directory.Save(topology.Found(7, 3, 3, []topology.Member{{ID: 1}, {ID: 2}})))
		require.NoError(t, err)
		b.stop()
		b = start(t, network, 2, func(c *Config) { c.Listen, c.Seeds, c.Directory = addr(20), nil, saved })
		requireViews(t, time.Second, "12", a, b)
	})
}

func TestEpochSpreads(t *testing.T) {
	onNetwork(t, func(t *testing.T, network *memnet.Network) {
		a, b, c := start(t, network, 1), start(t, network, 2), start(t, network, 3)
		requireViews(t, 5*time.Second, "123", a, b, c)
		b.Announce(7, 42)
		time.Sleep(2 * time.Second)
		seen, _ := c.cfg.Directory.Node(2)
		require.EqualValues(t, 42, seen.Epoch)
	})
}

func TestOtherClustersAndSecretsStayOut(t *testing.T) {
	onNetwork(t, func(t *testing.T, network *memnet.Network) {
		secret := func(c *Config) { c.Secret = []byte("shared") }
		a, b := start(t, network, 1, secret), start(t, network, 2, secret)
		foreign := start(t, network, 3, secret, func(c *Config) { c.Self.Cluster = 8 })
		other := start(t, network, 4, func(c *Config) { c.Secret = []byte("other") })
		open := start(t, network, 5)
		requireViews(t, time.Minute, "12", a, b)
		requireViews(t, 0, "3", foreign)
		requireViews(t, 0, "4", other)
		requireViews(t, 0, "5", open)
		require.EqualValues(t, 7, foreign.Seeds()[0].Foreign)
		require.Error(t, other.Seeds()[0].Err)
	})
}

func TestSeedIsNoLongerForeignOnceTheStrangerHasGone(t *testing.T) {
	onNetwork(t, func(t *testing.T, network *memnet.Network) {
		stranger, b := start(t, network, 1, func(c *Config) { c.Self.ID, c.Self.Cluster = 9, 8 }), start(t, network, 2)
		requireViews(t, 5*time.Second, "2", b)
		require.EqualValues(t, 8, b.Seeds()[0].Foreign)
		stranger.stop()
		requireViews(t, 5*time.Second, "12", start(t, network, 1), b)
		require.Zero(t, b.Seeds()[0].Foreign)
	})
}

func TestLongestDescriptionFitsMemberlist(t *testing.T) {
	const most = ^uint64(0)
	n := Node{
		ID: topology.NodeID(most), Cluster: topology.ClusterID(most), Epoch: most, Starts: most, Seeds: 1 << 31,
		Name: strings.Repeat("n", MaxNameSize), Zone: strings.Repeat("z", MaxZoneSize), Host: strings.Repeat("h", MaxHostSize),
		GossipPort: 65535, PeerPort: 65535, HTTPPort: 65535, CQLPort: 65535,
	}
	require.LessOrEqual(t, len(encode(n)), memberlist.MetaMaxSize)
}
