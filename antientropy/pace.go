package antientropy

import (
	"context"
	"runtime"
	"sync"
	"sync/atomic"
	"time"

	"dynring/quorum"
	"dynring/wait"
)

const (
	// At busyRate requests a second and above, background work takes its full rest. Below,
	// it rests in proportion, and on an idle node not at all.
	busyRate = 1000

	loadWindow  = 100 * time.Millisecond
	longestRest = time.Second
)

// busyRest is how many times as long as it worked background work rests on a busy node. That
// leaves it about a fourteenth of the cores, and at most half of the disk's time.
func busyRest() float64 { return max(1, 14/float64(runtime.GOMAXPROCS(0))-1) }

// pacer makes all of a node's background work yield to its clients. Every request and
// every call from a peer takes a lease on the map, so their rate is the node's load.
type pacer struct {
	maps *quorum.Maps
	own  atomic.Uint64 // leases that were ours

	mu      sync.Mutex
	sampled time.Time
	leases  uint64
	factor  float64
	until   time.Time // when the rest that is owed ends
}

func (p *pacer) lease() (quorum.Lease, error) {
	p.own.Add(1)
	return p.maps.Lease()
}

// rest follows a page of work that began at start.
func (p *pacer) rest(ctx context.Context, start time.Time) error {
	wait.For(ctx, p.owed(time.Since(start)))
	return ctx.Err()
}

func (p *pacer) owed(worked time.Duration) time.Duration {
	p.mu.Lock()
	defer p.mu.Unlock()
	now := time.Now()
	if window := now.Sub(p.sampled); window >= loadWindow {
		leases := p.maps.Leases() - p.own.Load()
		rate := float64(max(0, int64(leases-p.leases))) / window.Seconds()
		p.sampled, p.leases, p.factor = now, leases, busyRest()*min(1, rate/busyRate)
	}
	owed := min(max(0, p.until.Sub(now))+time.Duration(p.factor*float64(worked)), longestRest)
	p.until = now.Add(owed)
	return owed
}
