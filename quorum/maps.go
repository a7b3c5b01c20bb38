package quorum

import (
	"context"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"dynring/topology"
)

// Maps holds a node's cluster map, and knows when work under older ones has ended.
// The zero value has no map.
type Maps struct {
	current atomic.Pointer[view]
	closed  atomic.Bool
	taken   atomic.Uint64

	mu    sync.Mutex
	views []*view // that may still be leased
}

type view struct {
	m        *topology.Map
	leases   atomic.Int64
	replaced chan struct{}
}

// Lease marks work that goes by a map. Whoever reads or changes the store for the
// cluster holds one, briefly.
type Lease struct {
	Map  *topology.Map
	view *view
}

// Release ends the lease.
func (l Lease) Release() { l.view.leases.Add(-1) }

// extend adds a holder, who releases it in turn.
func (l Lease) extend() { l.view.leases.Add(1) }

// Lease leases the current map.
func (ms *Maps) Lease() (Lease, error) {
	ms.taken.Add(1)
	for {
		v := ms.current.Load()
		if v == nil {
			return Lease{}, errNoMap
		}
		v.leases.Add(1)
		closed := ms.closed.Load()
		if !closed && ms.current.Load() == v {
			return Lease{v.m, v}, nil
		}
		if v.leases.Add(-1); closed {
			return Lease{}, errNoMap
		}
	}
}

// Leases counts the calls of Lease, and so the requests that this node has had a part in.
func (ms *Maps) Leases() uint64 { return ms.taken.Load() }

// Current returns the map, or nil if there is none yet.
func (ms *Maps) Current() *topology.Map {
	m, _ := ms.Watch()
	return m
}

// Watch returns the map and a channel that is closed when it is replaced, or two nils.
func (ms *Maps) Watch() (*topology.Map, <-chan struct{}) {
	if v := ms.current.Load(); v != nil {
		return v.m, v.replaced
	}
	return nil, nil
}

// Install makes m current. From now on, calls of older epochs are refused.
func (ms *Maps) Install(m *topology.Map) {
	ms.mu.Lock()
	defer ms.mu.Unlock()
	v := &view{m: m, replaced: make(chan struct{})}
	if old := ms.current.Swap(v); old != nil {
		close(old.replaced)
	}
	ms.views = append(slices.DeleteFunc(ms.views, func(v *view) bool { return v.leases.Load() == 0 }), v)
}

// Drain waits until no lease on a map before epoch is held.
func (ms *Maps) Drain(ctx context.Context, epoch uint64) error {
	for ms.leasedBefore(epoch) {
		if err := ctx.Err(); err != nil {
			return err
		}
		time.Sleep(2 * time.Millisecond)
	}
	return nil
}

func (ms *Maps) leasedBefore(epoch uint64) bool {
	ms.mu.Lock()
	defer ms.mu.Unlock()
	return slices.ContainsFunc(ms.views, func(v *view) bool { return v.m.Epoch < epoch && v.leases.Load() > 0 })
}

func (ms *Maps) close() {
	ms.closed.Store(true)
	_ = ms.Drain(context.Background(), ^uint64(0))
}
