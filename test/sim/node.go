package sim

import (
	"cmp"
	"context"
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"strconv"
	"sync"
	"time"

	"github.com/prometheus/common/expfmt"
	"github.com/prometheus/common/model"
	"github.com/stretchr/testify/require"

	"dynring/client"
	"dynring/node"
)

// Node is one machine: its settings, disk and clock, and at times a process.
type Node struct {
	Config node.Config    // read at each start
	Client *client.Client // talks to this node only, wherever it is

	c       *Cluster
	turn    chan struct{} // held while starting or stopping, which takes fake time
	wipes   int           // by faults
	backups []Image       // that faults have taken

	mu      sync.Mutex
	addr    netip.Addr
	image   Image
	faults  diskFaults
	skew    time.Duration
	process *process // nil unless running
	exit    *error   // why the last process ended by itself
}

// NewNode returns a fresh node that is not started yet. It will join the first ones.
func (c *Cluster) NewNode() *Node {
	number := len(c.Nodes)
	n := &Node{Config: node.DefaultConfig(), c: c, turn: make(chan struct{}, 1), image: emptyImage()}
	n.Config.Name, n.Config.DataDir = fmt.Sprint("n", number+1), "memory"
	if len(c.seeds) == c.options.Nodes {
		n.Config.Join = c.seeds
	}
	if c.options.Zones > 0 {
		n.Config.Zone = fmt.Sprint("z", number%c.options.Zones+1)
	}
	if c.options.Names {
		n.Config.Advertise = n.Config.Name + ".test"
	}
	n.Relocate()
	if c.options.Configure != nil {
		c.options.Configure(&n.Config)
	}
	var err error
	n.Client, err = client.New(client.Config{Password: n.Config.AdminPassword, Dial: n.dialHTTP})
	require.NoError(c.t, err)
	c.mu.Lock()
	defer c.mu.Unlock()
	c.Nodes = append(c.Nodes, n)
	return n
}

func (n *Node) String() string { return n.Config.Name }

// Addr returns the node's IP.
func (n *Node) Addr() netip.Addr {
	n.mu.Lock()
	defer n.mu.Unlock()
	return n.addr
}

// Address returns IP:PORT.
func (n *Node) Address(port int) string { return netip.AddrPortFrom(n.Addr(), uint16(port)).String() }

// GossipAddress returns what --join would name.
func (n *Node) GossipAddress() string {
	return net.JoinHostPort(cmp.Or(n.Config.Advertise, n.Addr().String()), strconv.Itoa(n.Config.GossipPort))
}

// Relocate gives a node that is not running an address that none has had.
func (n *Node) Relocate() {
	n.c.addresses++
	n.SetAddr(netip.AddrFrom4([4]byte{127, 0, byte(n.c.addresses >> 8), byte(n.c.addresses)}))
}

// SetAddr moves a node that is not running.
func (n *Node) SetAddr(addr netip.Addr) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.addr, n.Config.Listen = addr, addr
	n.c.Net.SetName(n.Config.Advertise, addr)
}

// SetClock sets how far the node's wall clock is from the true time, at once.
func (n *Node) SetClock(skew time.Duration) {
	n.c.Logf("clock of %s is off by %s", n, skew)
	n.mu.Lock()
	defer n.mu.Unlock()
	n.skew = skew
}

func (n *Node) now() time.Time {
	n.mu.Lock()
	defer n.mu.Unlock()
	return time.Now().Add(n.skew).Round(0)
}

func (n *Node) dialHTTP(ctx context.Context, _, _ string) (net.Conn, error) {
	return n.c.Dial(ctx, n.Address(n.Config.HTTPPort))
}

// HTTP returns a client for raw requests to http://localhost, which stands for this node.
func (n *Node) HTTP() *http.Client {
	return &http.Client{Transport: &http.Transport{DialContext: n.dialHTTP, DisableKeepAlives: true}}
}

// Metric returns the sum of a counter or a gauge over its labels.
func (n *Node) Metric(name string) (sum float64) {
	t := n.c.t
	t.Helper()
	request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, "http://localhost/metrics", nil)
	require.NoError(t, err)
	request.SetBasicAuth("admin", n.Config.AdminPassword)
	response, err := n.HTTP().Do(request)
	require.NoError(t, err)
	defer response.Body.Close()
	parser := expfmt.NewTextParser(model.UTF8Validation)
	families, err := parser.TextToMetricFamilies(response.Body)
	require.NoError(t, err)
	require.NotNil(t, families[name], "%s has no metric %s", n, name)
	for _, m := range families[name].GetMetric() {
		sum += m.GetCounter().GetValue() + m.GetGauge().GetValue()
	}
	return sum
}
