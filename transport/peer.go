package transport

import (
	"context"
	"errors"
	"net"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"dynring/topology"
	"dynring/wait"
)

const (
	firstRedial = 20 * time.Millisecond
	lastRedial  = time.Second
	// courtesy lets the node with the lower id dial first, so that two seldom do at once.
	courtesy = 50 * time.Millisecond
)

// peer keeps a link to one node.
type peer struct {
	t      *Transport
	id     topology.NodeID
	link   atomic.Pointer[link]
	nudged wait.Signal
	ctx    context.Context
	cancel context.CancelFunc

	mu sync.Mutex // orders changes of link and spare
	// spare is the link before. If both nodes dialled at once, the other may be using it.
	spare *link
}

// links returns those on which the node may be calling.
func (p *peer) links() []*link {
	p.mu.Lock()
	defer p.mu.Unlock()
	return slices.DeleteFunc([]*link{p.link.Load(), p.spare}, func(l *link) bool { return l == nil })
}

func (p *peer) dialLoop() {
	delay, complaint := firstRedial, ""
	for p.ctx.Err() == nil {
		var retry <-chan time.Time
		if p.link.Load() == nil && !p.t.leaving.Load() {
			err := p.dial()
			if errors.Is(err, errRefused) && err.Error() != complaint {
				complaint = err.Error()
				p.t.cfg.Log.Warn("wrong peer at a node's address", "peer", p.id, "error", err)
			}
			retry, delay = time.After(delay), min(2*delay, lastRedial)
		}
		select {
		case <-retry:
		case <-p.nudged:
			delay = firstRedial
		case <-p.ctx.Done():
		}
	}
}

func (p *peer) dial() error {
	if p.id < p.t.cfg.Self {
		if time.Sleep(courtesy); p.link.Load() != nil {
			return nil
		}
	}
	conn, err := p.t.OpenStream(p.ctx, p.id, serviceCalls)
	if err == nil {
		p.attach(conn)
	}
	return err
}

// attach makes conn the link for new calls. The newest is best: a node dials only when
// it has none.
func (p *peer) attach(conn net.Conn) {
	if p.t.leaving.Load() {
		_ = conn.Close()
		return
	}
	l := newLink(p.t, p.id, conn)
	p.mu.Lock()
	dropped := p.spare
	p.spare = p.link.Swap(l)
	p.mu.Unlock()
	if dropped != nil {
		dropped.close()
	}
	p.t.tasks.Go(func() {
		l.run(p.ctx)
		p.link.CompareAndSwap(l, nil)
		time.Sleep(firstRedial) // a peer that hangs up at once must not cause a storm
		p.nudged.Raise()
	})
}
