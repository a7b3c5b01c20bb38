package gossip

import (
	"cmp"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"strconv"
	"sync"

	"dynring/codec"
	"dynring/topology"
)

// Limits that keep a Node within the 512 bytes that memberlist carries.
const (
	MaxNameSize = 100
	MaxZoneSize = 64
	MaxHostSize = 253
)

// Node is what a node says about itself.
type Node struct {
	ID      topology.NodeID    `msgpack:"i"`
	Cluster topology.ClusterID `msgpack:"c"` // zero while it is fresh
	Epoch   uint64             `msgpack:"e"` // of its cluster map
	// Starts counts its starts, to tell its newest process whatever the clocks say.
	Starts     uint64 `msgpack:"s"`
	Seeds      uint32 `msgpack:"j"` // a hash of its --join list
	Name       string `msgpack:"n"`
	Zone       string `msgpack:"z"`
	Host       string `msgpack:"h"` // a name or an IP
	GossipPort uint16 `msgpack:"g"`
	PeerPort   uint16 `msgpack:"p"`
	HTTPPort   uint16 `msgpack:"w"`
	CQLPort    uint16 `msgpack:"q"`

	Alive bool           `msgpack:"-"`
	at    netip.AddrPort // where it gossips from
}

// Address returns HOST:PORT for one of the node's ports.
func (n Node) Address(port uint16) string { return net.JoinHostPort(n.Host, strconv.Itoa(int(port))) }

// IP returns the address that the node's host stood for when it was last heard. It is not
// valid if the host is a name, and the node has not been heard since this one started.
func (n Node) IP() netip.Addr {
	if ip, err := netip.ParseAddr(n.Host); err == nil {
		return ip
	}
	return n.at.Addr()
}

const formatVersion = 1

func encode(v any) []byte { return append([]byte{formatVersion}, codec.Marshal(v)...) }

func decode(b []byte, v any) error {
	r := codec.NewReader(b)
	if version := r.Byte(); version != formatVersion {
		return fmt.Errorf("node description has format version %d, and this dynd reads only version %d", version, formatVersion)
	}
	return codec.Unmarshal(r.Rest(), v)
}

// Directory finds nodes by id. It keeps the last word of those that have died.
type Directory struct {
	mu    sync.Mutex
	nodes map[topology.NodeID]Node
	// living has the processes that memberlist takes to be alive. For a few seconds after
	// a crash and a restart, a node has two.
	living  map[string]Node
	changed chan struct{}
}

// NewDirectory returns a directory of the nodes that Save wrote, if any, all taken as dead.
func NewDirectory(saved []byte) (*Directory, error) {
	d := &Directory{nodes: map[topology.NodeID]Node{}, living: map[string]Node{}, changed: make(chan struct{})}
	var nodes []Node
	if saved != nil {
		if err := decode(saved, &nodes); err != nil {
			return nil, err
		}
	}
	for _, n := range nodes {
		d.nodes[n.ID] = n
	}
	return d, nil
}

// Save encodes the addresses of the members of m. The bytes change only when those do.
func (d *Directory) Save(m *topology.Map) []byte {
	var nodes []Node
	for _, n := range d.Nodes() {
		if m.Member(n.ID) != nil {
			n.Epoch, n.Starts = 0, 0
			nodes = append(nodes, n)
		}
	}
	return encode(nodes)
}

// Node returns what is known of a node.
func (d *Directory) Node(id topology.NodeID) (Node, bool) {
	d.mu.Lock()
	defer d.mu.Unlock()
	n, ok := d.nodes[id]
	return n, ok
}

// PeerAddress returns the address of a node's peer port, or "".
func (d *Directory) PeerAddress(id topology.NodeID) string {
	if n, ok := d.Node(id); ok {
		return n.Address(n.PeerPort)
	}
	return ""
}

// Nodes returns all known nodes, this one too, by id.
func (d *Directory) Nodes() []Node {
	d.mu.Lock()
	defer d.mu.Unlock()
	nodes := make([]Node, 0, len(d.nodes))
	for _, n := range d.nodes {
		nodes = append(nodes, n)
	}
	slices.SortFunc(nodes, func(a, b Node) int { return cmp.Compare(a.ID, b.ID) })
	return nodes
}

// Changed returns a channel that is closed at the next news of any node.
func (d *Directory) Changed() <-chan struct{} {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.changed
}

// Forget drops a node, if it is dead.
func (d *Directory) Forget(id topology.NodeID) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if !d.nodes[id].Alive {
		delete(d.nodes, id)
	}
}

// note records news of one process, and returns its node as it now stands.
func (d *Directory) note(process string, news Node) Node {
	d.mu.Lock()
	defer d.mu.Unlock()
	if news.Alive {
		d.living[process] = news
	} else {
		delete(d.living, process)
	}
	best := news
	for _, n := range d.living {
		if n.ID == news.ID && (!best.Alive || n.Starts > best.Starts) {
			best = n
		}
	}
	d.nodes[best.ID] = best
	close(d.changed)
	d.changed = make(chan struct{})
	return best
}

// livingAt returns the live nodes that gossip from any of the addresses.
func (d *Directory) livingAt(addresses []netip.AddrPort) []Node {
	return slices.DeleteFunc(d.Nodes(), func(n Node) bool { return !n.Alive || !slices.Contains(addresses, n.at) })
}
