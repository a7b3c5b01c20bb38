// Package transport carries calls between nodes. Two nodes share one connection, on which
// many calls travel in each system call; streams get connections of their own. Every
// connection checks cluster id and node id, and every queue is bounded in bytes.
package transport

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"net"
	"net/netip"
	"sync"
	"sync/atomic"
	"time"

	"dynring/admit"
	"dynring/topology"
	"dynring/wait"
)

// Why a call failed. Only after ErrNotSent is it sure that the peer did nothing.
var (
	ErrNotSent     = errors.New("not sent")
	ErrUnreachable = fmt.Errorf("%w: the node cannot be reached", ErrNotSent)
	ErrBusy        = fmt.Errorf("%w: too much waits for the node", ErrNotSent)
	ErrTimeout     = errors.New("the node did not answer in time")
	ErrBroken      = errors.New("the connection to the node broke")
)

// Config is what a Transport is handed.
type Config struct {
	Self    topology.NodeID
	Network Network
	Listen  netip.AddrPort
	Secret  []byte // with one, connections use TLS
	// SecondSecret is accepted from peers too, so that nodes can change secrets one at a time.
	SecondSecret []byte
	// Address returns a node's HOST:PORT, or "" if it is not known.
	Address func(topology.NodeID) string
	// Timeout ends a call made with Go, and a connection that has been silent for as long.
	Timeout time.Duration
	// QueueSize bounds the bytes of unanswered calls to one node.
	QueueSize int
	// MaxStrangers bounds the connections that have yet to say who they are; 0 means 256.
	MaxStrangers int
	Log          *slog.Logger
}

// Handler serves a call. It runs on the connection's read loop, so it must not block:
// slow work replies from another goroutine.
type Handler func(Request)

// Transport is one node's end of all connections.
type Transport struct {
	cfg      Config
	tls      *tls.Config
	listener net.Listener
	cluster  atomic.Uint64
	leaving  atomic.Bool
	serving  atomic.Int64 // calls not yet replied to
	handlers [256]atomic.Pointer[Handler]
	services [256]atomic.Pointer[func(topology.NodeID, net.Conn)]

	mu    sync.Mutex // orders changes of peers, which is copied for each
	peers atomic.Pointer[map[topology.NodeID]*peer]

	ctx    context.Context
	cancel context.CancelFunc
	tasks  sync.WaitGroup
}

// Listen opens the peer port. Until SetCluster, only ServiceJoin works.
func Listen(cfg Config) (_ *Transport, err error) {
	t := &Transport{cfg: cfg}
	if cfg.Secret != nil {
		if t.tls, err = memberTLS(cfg.Secret, cfg.SecondSecret); err != nil {
			return nil, err
		}
	}
	if t.listener, err = cfg.Network.Listen(cfg.Listen); err != nil {
		return nil, fmt.Errorf("open the peer port: %w", err)
	}
	t.listener = admit.NewGate(cmp.Or(cfg.MaxStrangers, 256), cfg.Log).Guard(t.listener)
	t.peers.Store(&map[topology.NodeID]*peer{})
	t.ctx, t.cancel = context.WithCancel(context.Background())
	t.tasks.Go(t.acceptLoop)
	return t, nil
}

// SetCluster says which cluster this node belongs to, and opens it to that cluster's nodes.
func (t *Transport) SetCluster(id topology.ClusterID) { t.cluster.Store(uint64(id)) }

// Handle sets the handler of a method.
func (t *Transport) Handle(m Method, h Handler) { t.handlers[m].Store(&h) }

// HandleStream sets what serves a service. serve runs in its own goroutine and owns conn.
func (t *Transport) HandleStream(s Service, serve func(from topology.NodeID, conn net.Conn)) {
	t.services[s].Store(&serve)
}

func (t *Transport) link(to topology.NodeID) *link {
	if p := (*t.peers.Load())[to]; p != nil {
		if l := p.link.Load(); l != nil && !l.leaving.Load() {
			return l
		}
	}
	return nil
}

// Connected reports whether calls to the node can be sent.
func (t *Transport) Connected(to topology.NodeID) bool { return t.link(to) != nil }

// Health is how a node looks to a caller.
type Health struct {
	Connected bool
	Busy      bool          // a call would be refused with ErrBusy
	Silence   time.Duration // for which it has owed an answer and sent nothing at all
}

// Health returns how a node looks now.
func (t *Transport) Health(to topology.NodeID) Health {
	l := t.link(to)
	if l == nil {
		return Health{}
	}
	return Health{true, l.unanswered.Load() > int64(t.cfg.QueueSize), l.silence()}
}

// Go sends a request: the heads, and then the body, which it may keep, and which must never
// change. It calls done once, perhaps at once, and within about Timeout. done must not block,
// and may keep the reply.
func (t *Transport) Go(to topology.NodeID, m Method, done func(reply []byte, err error), body []byte, heads ...[]byte) {
	if l := t.link(to); l == nil {
		done(nil, ErrUnreachable)
	} else if _, err := l.call(m, true, done, heads, body); err != nil {
		done(nil, err)
	}
}

// Call sends a request and waits for the reply for as long as ctx lasts.
func (t *Transport) Call(ctx context.Context, to topology.NodeID, m Method, request []byte) ([]byte, error) {
	l := t.link(to)
	if l == nil {
		return nil, ErrUnreachable
	}
	return l.callAndWait(ctx, m, request)
}

// Drain tells every peer to make no more calls here, and waits for those already made.
// This node can go on calling.
func (t *Transport) Drain(ctx context.Context) {
	t.leaving.Store(true)
	// The reply follows every call that the peer made before it heard.
	goodbye, cancel := context.WithTimeout(ctx, time.Second)
	defer cancel()
	var told sync.WaitGroup
	for _, p := range *t.peers.Load() {
		for _, l := range p.links() {
			told.Go(func() { _, _ = l.callAndWait(goodbye, methodGoodbye, nil) })
		}
	}
	told.Wait()
	for t.serving.Load() > 0 && ctx.Err() == nil {
		time.Sleep(time.Millisecond)
	}
}

// Close sends what is queued, if it can soon, and fails the calls still open. Streams are
// their owners' to close.
func (t *Transport) Close() {
	t.mu.Lock()
	t.cancel()
	t.mu.Unlock()
	_ = t.listener.Close()
	t.tasks.Wait()
}

// Connect keeps a connection to the node from now on, and tries at once if there is none.
func (t *Transport) Connect(to topology.NodeID) { t.peer(to).nudged.Raise() }

// Suspect drops the connection to a node that gossip has given up on, unless it is talking.
func (t *Transport) Suspect(id topology.NodeID) {
	if l := t.link(id); l != nil && l.now()-time.Duration(l.heard.Load()) > time.Second {
		l.close()
	}
}

// Forget stops connecting to a node.
func (t *Transport) Forget(id topology.NodeID) {
	t.mu.Lock()
	defer t.mu.Unlock()
	peers := maps.Clone(*t.peers.Load())
	if p := peers[id]; p != nil {
		p.cancel()
		delete(peers, id)
		t.peers.Store(&peers)
	}
}

func (t *Transport) peer(id topology.NodeID) *peer {
	t.mu.Lock()
	defer t.mu.Unlock()
	p := (*t.peers.Load())[id]
	if p == nil {
		p = &peer{t: t, id: id, nudged: wait.NewSignal()}
		p.ctx, p.cancel = context.WithCancel(t.ctx)
		peers := maps.Clone(*t.peers.Load())
		peers[id] = p
		t.peers.Store(&peers)
		if t.ctx.Err() == nil {
			t.tasks.Go(p.dialLoop)
		}
	}
	return p
}
