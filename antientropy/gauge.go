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

// turn is a lock that may be held across I/O: unlike a mutex, it can be given up on, and
// it lets a fake clock advance.
type turn chan struct{}

func newTurn() turn { return make(turn, 1) }

func (t turn) take(ctx context.Context) error {
	select {
	case t <- struct{}{}:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (t turn) release() { <-t }

// nudge wakes the loop that waits on it, now or the next time that it does.
type nudge chan struct{}

func newNudge() nudge { return make(nudge, 1) }

func (n nudge) send() {
	select {
	case n <- struct{}{}:
	default:
	}
}
