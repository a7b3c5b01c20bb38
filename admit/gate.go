// Package admit decides what a node takes on: how many connections, and how many bytes of
// requests and replies. Nothing is counted before it has arrived, and those who only wait
// give way to those who work.
package admit

import (
	"cmp"
	"log/slog"
	"net"
	"slices"
	"sync"
	"sync/atomic"
	"time"
)

const (
	// headBytes is the memory that a gate allows for each of its connections, on average, for
	// what they send before anybody knows who they are or what they want.
	headBytes = 1 << 10
	// minHeadBytes has room for a few of the largest HTTP headers, or for a large cluster's gossip.
	minHeadBytes = 4 << 20
)

// Gate bounds the connections of its listeners together. It never turns a new one away, which
// would let idle clients lock out working ones. When it is full it closes the least useful:
// strangers who have had their chance, and then those who have gone longest without a request.
type Gate struct {
	capacity int
	log      *slog.Logger
	heads    Budget
	wide     atomic.Int64 // connections with a large buffer
	// arrivals is the gate's clock. It stands still while nobody comes, when no order is needed.
	arrivals atomic.Int64
	evicted  atomic.Int64

	mu     sync.Mutex
	conns  map[*Conn]struct{}
	warned time.Time
}

// NewGate returns a gate for so many connections.
func NewGate(capacity int, log *slog.Logger) *Gate {
	return &Gate{
		capacity: capacity, log: log, conns: map[*Conn]struct{}{},
		heads: Budget{Limit: max(int64(capacity)*headBytes, minHeadBytes)},
	}
}

// Capacity returns the most connections that the gate keeps.
func (g *Gate) Capacity() int { return g.capacity }

// Open counts the connections that it has.
func (g *Gate) Open() int {
	g.mu.Lock()
	defer g.mu.Unlock()
	return len(g.conns)
}

// Evicted counts those that it has closed to make room.
func (g *Gate) Evicted() int64 { return g.evicted.Load() }

// Guard returns a listener whose connections count against the gate. Of finds their Conn.
func (g *Gate) Guard(l net.Listener) net.Listener { return guarded{l, g} }

type guarded struct {
	net.Listener
	gate *Gate
}

// Accept fails only once the listener is closed.
func (l guarded) Accept() (net.Conn, error) {
	socket, err := accept(l.Listener, l.gate.log)
	if err != nil {
		return nil, err
	}
	c := &Conn{Conn: socket, gate: l.gate, head: Lease{Budget: &l.gate.heads}}
	c.active.Store(l.gate.arrivals.Add(1))
	c.metered.Store(true)
	for _, victim := range l.gate.enter(c) {
		_ = victim.Close()
	}
	return c, nil
}

// enter returns the connections that must make room.
func (g *Gate) enter(c *Conn) (victims []*Conn) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if len(g.conns) >= g.capacity {
		victims = g.leastUseful(1 + g.capacity/16) // Many at once pay for the sorting.
		for _, victim := range victims {
			delete(g.conns, victim)
		}
		g.evicted.Add(int64(len(victims)))
		if time.Since(g.warned) > time.Minute {
			g.warned = time.Now()
			g.log.Warn("too many connections; closing the idlest", "limit", g.capacity, "address", c.LocalAddr(), "client", victims[0].RemoteAddr())
		}
	}
	g.conns[c] = struct{}{}
	return victims
}

func (g *Gate) leastUseful(count int) []*Conn {
	type ranked struct {
		conn *Conn
		rank int64
	}
	now, all := g.arrivals.Load(), make([]ranked, 0, len(g.conns))
	for c := range g.conns {
		rank := c.active.Load()
		// The newest strangers are spared, or nobody could finish a handshake.
		if !c.known.Load() && now-rank > int64(g.capacity/4) {
			rank -= now
		}
		all = append(all, ranked{c, rank})
	}
	slices.SortFunc(all, func(a, b ranked) int { return cmp.Compare(a.rank, b.rank) })
	conns := make([]*Conn, count)
	for i := range conns {
		conns[i] = all[i].conn
	}
	return conns
}
