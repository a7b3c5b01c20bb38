package antientropy

import (
	"context"
	"sync"
)

// gauge is a number that only grows, and can be waited for.
type gauge struct {
	mu     sync.Mutex
	value  uint64
	raised chan struct{}
}

func (g *gauge) raise(value uint64) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if value > g.value && g.raised != nil {
		close(g.raised)
		g.raised = nil
	}
	g.value = max(g.value, value)
}

func (g *gauge) watch() (uint64, <-chan struct{}) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.raised == nil {
		g.raised = make(chan struct{})
	}
	return g.value, g.raised
}

func (g *gauge) await(ctx context.Context, least uint64) error {
	for {
		value, raised := g.watch()
		if value >= least {
			return ctx.Err()
		}
		select {
		case <-raised:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}
