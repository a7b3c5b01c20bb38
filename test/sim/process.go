package sim

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"sync"
	"time"

	"github.com/stretchr/testify/require"

	"dynring/coordination/zab"
	"dynring/node"
	"dynring/storage"
	"dynring/transport/memnet"
)

const stopTimeout = 30 * time.Second

// process is one run of a node.
type process struct {
	*node.Node
	host  *memnet.Host
	level slog.LevelVar
	gone  chan struct{} // closed once it is crashed or stopped

	mu     sync.Mutex
	random *rand.Rand
	thawed chan struct{} // set while it is frozen
}

func (p *process) draw() uint64 {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.random.Uint64()
}

func (n *Node) takeTurn() (release func()) {
	n.turn <- struct{}{}
	return func() { <-n.turn }
}

func (n *Node) current() *process {
	n.mu.Lock()
	defer n.mu.Unlock()
	return n.process
}

// Process returns the running node, or nil.
func (n *Node) Process() *node.Node {
	if p := n.current(); p != nil {
		return p.Node
	}
	return nil
}

// Start returns once the node's ports are open. It does nothing to a running node.
func (n *Node) Start() {
	n.c.t.Helper()
	require.NoError(n.c.t, n.TryStart())
}

// TryStart is Start for a node that may refuse to.
func (n *Node) TryStart() error {
	defer n.takeTurn()()
	if n.current() != nil {
		return nil
	}
	return n.start()
}

func (n *Node) start() (err error) {
	n.c.Logf("start %s at %s", n, n.Addr())
	p := &process{host: n.c.Net.Host(n.Addr()), gone: make(chan struct{}), random: rand.New(rand.NewPCG(n.c.draw(), 0))}
	image := n.live()
	image.records.BeforeCommit(func() error { return n.beforeCommit(p) })
	p.Node, err = node.Start(n.Config, node.Env{
		OpenDisk: func(string) (storage.Disk, error) { return watchedDisk{image.records, &n.c.events}, nil },
		OpenLog:  func(string) zab.FS { return image.log },
		Network:  p.host, Now: n.now, Random: p.draw, Log: n.c.log.logger(&p.level),
	})
	if err != nil {
		return err
	}
	n.mu.Lock()
	n.process, n.exit = p, nil
	n.mu.Unlock()
	n.c.tasks.Go(func() { n.supervise(p) })
	return nil
}

// supervise does what dynd does for a node that cannot go on.
func (n *Node) supervise(p *process) {
	var cause error
	select {
	case cause = <-p.Failed():
	case <-p.gone:
		return
	}
	defer n.takeTurn()()
	if n.current() != p {
		return
	}
	n.c.Logf("%s ends: %v", n, cause)
	err := n.stop(p)
	if errors.Is(cause, node.ErrOutdated) {
		if cause = n.start(); cause == nil {
			return
		}
	}
	n.mu.Lock()
	defer n.mu.Unlock()
	n.exit = new(errors.Join(cause, err))
}

// WaitExit waits until the node ends by itself, and returns why: nil if it left in good order.
func (n *Node) WaitExit() (cause error) {
	n.c.t.Helper()
	n.c.Eventually(func() error {
		n.mu.Lock()
		defer n.mu.Unlock()
		if n.exit == nil {
			return fmt.Errorf("%s has not ended", n)
		}
		cause = *n.exit
		return nil
	})
	return cause
}

// Stop drains and stops the node, if it runs.
func (n *Node) Stop() {
	n.c.t.Helper()
	defer n.takeTurn()()
	if p := n.current(); p != nil {
		n.c.Logf("stop %s", n)
		require.NoError(n.c.t, n.stop(p))
	}
}

func (n *Node) stop(p *process) error {
	p.thaw()
	ctx, cancel := context.WithTimeout(context.Background(), stopTimeout)
	defer cancel()
	err := p.Stop(ctx)
	n.bury(p)
	return err
}

func (n *Node) bury(p *process) {
	p.level.Set(slog.LevelError + 1)
	p.host.Kill()
	close(p.gone)
	n.Client.Close()
	n.mu.Lock()
	defer n.mu.Unlock()
	n.process = nil
}

// Crash cuts the node's power, if it runs. Its connections are reset, and what it had not
// synced is lost, or torn.
func (n *Node) Crash() {
	defer n.takeTurn()()
	p := n.current()
	if p == nil {
		return
	}
	n.c.Logf("crash %s", n)
	// It falls silent before the disk is copied, so the copy has all that it acknowledged.
	n.bury(p)
	n.setImage(n.live().afterCrash(rand.New(rand.NewPCG(n.c.draw(), 0))))
	n.c.tasks.Go(func() {
		ctx, cancel := context.WithCancel(context.Background())
		cancel()
		_ = p.Stop(ctx) // what it does now reaches nobody
	})
}

// Freeze stops a running node's network and disk, as SIGSTOP would. Its timers run on.
func (n *Node) Freeze() {
	p := n.current()
	if p == nil {
		return
	}
	n.c.Logf("freeze %s", n)
	p.host.Freeze()
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.thawed == nil {
		p.thawed = make(chan struct{})
	}
}

// Thaw ends Freeze.
func (n *Node) Thaw() {
	if p := n.current(); p != nil {
		n.c.Logf("thaw %s", n)
		p.thaw()
	}
}

func (p *process) thaw() {
	p.host.Thaw()
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.thawed != nil {
		close(p.thawed)
		p.thawed = nil
	}
}

func (p *process) waitWhileFrozen() {
	p.mu.Lock()
	thawed := p.thawed
	p.mu.Unlock()
	if thawed != nil {
		select {
		case <-thawed:
		case <-p.gone:
		}
	}
}
