// Package zabtest connects ZAB nodes within one process. It works under testing/synctest.
package zabtest

import (
	"context"
	"fmt"
	"net"
	"sync"

	"dynring/topology"
)

// Network is a set of nodes that can be killed and frozen.
type Network struct {
	mu        sync.Mutex
	listeners map[topology.NodeID]func(topology.NodeID, net.Conn)
	frozen    map[topology.NodeID]chan struct{} // closed at the thaw
	ends      map[*end]bool
}

// NewNetwork returns a network with no nodes.
func NewNetwork() *Network {
	return &Network{
		listeners: map[topology.NodeID]func(topology.NodeID, net.Conn){},
		frozen:    map[topology.NodeID]chan struct{}{},
		ends:      map[*end]bool{},
	}
}

// Listen has the connections to a node handed to accept.
func (n *Network) Listen(id topology.NodeID, accept func(from topology.NodeID, conn net.Conn)) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.listeners[id] = accept
}

// Dialer returns a node's Dial. It fails unless both nodes listen.
func (n *Network) Dialer(from topology.NodeID) func(context.Context, topology.NodeID) (net.Conn, error) {
	return func(ctx context.Context, to topology.NodeID) (net.Conn, error) {
		if !n.awaitThaw(ctx.Done(), from, to) {
			return nil, ctx.Err()
		}
		n.mu.Lock()
		accept := n.listeners[to]
		if accept == nil || n.listeners[from] == nil {
			n.mu.Unlock()
			return nil, fmt.Errorf("%v cannot reach %v", from, to)
		}
		a, b := net.Pipe()
		near, far := n.newEnd(a, from, to), n.newEnd(b, to, from)
		n.mu.Unlock()
		accept(from, far)
		return near, nil
	}
}

// Kill closes a node's connections, and refuses new ones until its next Listen.
func (n *Network) Kill(id topology.NodeID) {
	n.Thaw(id)
	n.mu.Lock()
	defer n.mu.Unlock()
	delete(n.listeners, id)
	for e := range n.ends {
		if e.owner == id {
			_ = e.Conn.Close()
		}
	}
}

// Freeze holds up all that a node sends and is sent, dials and hang-ups included.
func (n *Network) Freeze(id topology.NodeID) {
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.frozen[id] == nil {
		n.frozen[id] = make(chan struct{})
	}
}

// Thaw ends Freeze.
func (n *Network) Thaw(id topology.NodeID) {
	n.mu.Lock()
	defer n.mu.Unlock()
	if thaw := n.frozen[id]; thaw != nil {
		close(thaw)
		delete(n.frozen, id)
	}
}

// Connections returns how many connections are open.
func (n *Network) Connections() int {
	n.mu.Lock()
	defer n.mu.Unlock()
	return len(n.ends) / 2
}

func (n *Network) awaitThaw(giveUp <-chan struct{}, ids ...topology.NodeID) bool {
	for _, id := range ids {
		n.mu.Lock()
		thaw := n.frozen[id]
		n.mu.Unlock()
		if thaw != nil {
			select {
			case <-thaw:
			case <-giveUp:
				return false
			}
		}
	}
	return true
}

// end is one end of a connection.
type end struct {
	net.Conn
	network     *Network
	owner, peer topology.NodeID
	closed      chan struct{}
}

func (n *Network) newEnd(conn net.Conn, owner, peer topology.NodeID) *end {
	e := &end{Conn: conn, network: n, owner: owner, peer: peer, closed: make(chan struct{})}
	n.ends[e] = true
	return e
}

func (e *end) Read(p []byte) (int, error) { return e.held(e.Conn.Read(p)) }

func (e *end) Write(p []byte) (int, error) { return e.held(e.Conn.Write(p)) }

// held keeps the outcome of a read or write back while either node is frozen.
func (e *end) held(n int, err error) (int, error) {
	if !e.network.awaitThaw(e.closed, e.owner, e.peer) {
		return 0, net.ErrClosed
	}
	return n, err
}

func (e *end) Close() error {
	e.network.mu.Lock()
	defer e.network.mu.Unlock()
	if e.network.ends[e] {
		delete(e.network.ends, e)
		close(e.closed)
	}
	return e.Conn.Close()
}
