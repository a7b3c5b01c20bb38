package quorum

import (
	"cmp"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"dynring/topology"
	"dynring/transport"
)

const (
	slowFor = 5 * time.Second // a node that was slow is asked last for this long
	fullFor = time.Second     // a node whose disk was full is sent no writes for this long

	leastSpareDelay = 10 * time.Millisecond
)

// peerHealth is what requests have learnt about nodes. Gossip takes seconds to notice a
// dead one, and never notices a slow one.
type peerHealth struct {
	latency atomic.Int64 // a moving average over rounds of reads

	mu    sync.RWMutex
	nodes map[topology.NodeID]lapses
}

type lapses struct{ slow, full time.Time }

func (h *peerHealth) of(id topology.NodeID) lapses {
	h.mu.RLock()
	defer h.mu.RUnlock()
	return h.nodes[id]
}

func (h *peerHealth) note(id topology.NodeID, change func(*lapses)) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.nodes == nil {
		h.nodes = map[topology.NodeID]lapses{}
	}
	l := h.nodes[id]
	change(&l)
	h.nodes[id] = l
}

func (h *peerHealth) noteSlow(id topology.NodeID) {
	h.note(id, func(l *lapses) { l.slow = time.Now() })
}
func (h *peerHealth) noteFull(id topology.NodeID) {
	h.note(id, func(l *lapses) { l.full = time.Now() })
}

func (h *peerHealth) isFull(id topology.NodeID) bool { return within(h.of(id).full, fullFor) }

func within(t time.Time, d time.Duration) bool { return !t.IsZero() && time.Since(t) < d }

func (h *peerHealth) noteLatency(d time.Duration) {
	average := h.latency.Load()
	h.latency.Store(average + (int64(d)-average)/64)
}

// spareDelay is how long a read waits before it asks more nodes.
func (e *Engine) spareDelay() time.Duration {
	return min(max(4*time.Duration(e.peers.latency.Load()), leastSpareDelay), e.patience())
}

func (e *Engine) health(id topology.NodeID) transport.Health {
	if id == e.cfg.Self {
		return transport.Health{Connected: true}
	}
	return e.cfg.Transport.Health(id)
}

// responsive reports whether a request that can do without the node should still try it.
func (e *Engine) responsive(id topology.NodeID) bool {
	h := e.health(id)
	return h.Connected && h.Silence < e.patience()
}

// rank appends the indexes of the ballot's connected nodes, the best to ask first.
func (e *Engine) rank(b ballot, order []int) []int {
	var penalty [2 * topology.MaxN]int
	delay := e.spareDelay()
	for i, id := range b.nodes {
		h := e.health(id)
		if !h.Connected {
			continue
		}
		order = append(order, i)
		switch {
		case h.Busy || h.Silence > delay:
			penalty[i] = 3
		case within(e.peers.of(id).slow, slowFor):
			penalty[i] = 2
		case b.next != 0 && !(b.owners & b.next).has(i):
			penalty[i] = 1
		}
	}
	// This node comes first and the others always in the same order, which lets calls
	// share system calls. The order differs from node to node, which spreads the load.
	slices.SortFunc(order, func(i, j int) int {
		return cmp.Or(cmp.Compare(penalty[i], penalty[j]), cmp.Compare(b.nodes[i]-e.cfg.Self, b.nodes[j]-e.cfg.Self))
	})
	return order
}
