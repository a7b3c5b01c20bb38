package admit

import (
	"errors"
	"log/slog"
	"maps"
	"net"
	"slices"
	"sync"
	"time"
)

// accept returns the next connection. It fails only once the listener is closed.
func accept(listener net.Listener, log *slog.Logger) (net.Conn, error) {
	for {
		socket, err := listener.Accept()
		if err == nil || errors.Is(err, net.ErrClosed) {
			return socket, err
		}
		// Most likely the machine is out of file descriptors.
		log.Warn("cannot accept a connection", "address", listener.Addr(), "error", err)
		time.Sleep(250 * time.Millisecond)
	}
}

// Port runs a goroutine for each connection of a listener, and knows the server's state C of each.
// The zero value has no connections yet.
type Port[C comparable] struct {
	listener           net.Listener
	accepting, running sync.WaitGroup

	mu    sync.Mutex
	conns map[C]struct{}
}

// Serve starts accepting from a guarded listener, which the port owns from then on. run closes the socket.
func (p *Port[C]) Serve(listener net.Listener, open func(net.Conn) C, run func(C)) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.listener, p.conns = listener, map[C]struct{}{}
	p.accepting.Go(func() {
		for {
			socket, err := listener.Accept()
			if err != nil {
				return
			}
			p.start(open(socket), run)
		}
	})
}

func (p *Port[C]) start(c C, run func(C)) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.conns[c] = struct{}{}
	p.running.Go(func() {
		run(c)
		p.mu.Lock()
		defer p.mu.Unlock()
		delete(p.conns, c)
	})
}

// Addr returns the address of the listener.
func (p *Port[C]) Addr() net.Addr { return p.listener.Addr() }

// Conns returns the open connections.
func (p *Port[C]) Conns() []C {
	p.mu.Lock()
	defer p.mu.Unlock()
	return slices.Collect(maps.Keys(p.conns))
}

// Close stops accepting, asks each connection to end, and returns once all have.
func (p *Port[C]) Close(end func(C)) error {
	err := p.listener.Close()
	p.accepting.Wait()
	for _, c := range p.Conns() {
		end(c)
	}
	p.running.Wait()
	return err
}
