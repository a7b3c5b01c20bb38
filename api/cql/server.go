// Package cql serves version 4 of Cassandra's native protocol. Its sub-packages hold the
// language; this one has connections, logins, prepared statements and events.
//
// One goroutine reads each connection. It answers the handshake itself, and hands statements
// to workers, which run side by side. Their replies gather in the connection's outbox, and
// leave in any order, many to a system call.
package cql

import (
	"context"
	"log/slog"
	"maps"
	"net"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/prometheus/client_golang/prometheus"

	"dynring/api/cql/query"
	"dynring/api/cql/system"
	"dynring/auth"
	"dynring/transport"
)

const (
	// maxConnections bounds the memory and file descriptors that clients can take. One more is closed at once.
	maxConnections = 10000
	// maxIdleWorkers is how many goroutines wait for a request. Reusing them saves growing a stack for each.
	maxIdleWorkers = 128
)

// Config is what a Server needs.
type Config struct {
	Engine *query.Engine
	Ring   system.Ring
	// Ready says why the node should not be given new clients yet, or returns nil.
	Ready func() error
	// Users decides who may do what. Unless it is open, a connection must first log in.
	Users *auth.Users
	// InFlightBytes bounds the requests and unsent replies of all connections together.
	InFlightBytes int64
	Log           *slog.Logger
	Metrics       prometheus.Registerer // nil: none
}

// Server answers CQL clients on one listener.
type Server struct {
	Config
	listener net.Listener
	prepared preparedCache
	budget   budget
	metrics  metrics

	ctx      context.Context // of all requests
	cancel   context.CancelFunc
	running  sync.WaitGroup
	work     chan *request
	idle     atomic.Int32
	watching atomic.Bool // no event can be missed from now on
	draining atomic.Bool

	mu    sync.Mutex
	conns map[*conn]struct{}
}

// Serve starts answering on listener, which it owns from then on.
func Serve(listener net.Listener, c Config) *Server {
	s := &Server{Config: c, listener: listener, work: make(chan *request), conns: map[*conn]struct{}{}}
	s.ctx, s.cancel = context.WithCancel(context.Background())
	s.budget.limit = c.InFlightBytes
	s.metrics = newMetrics(c.Metrics, func() int { return len(s.connections()) })
	s.running.Go(s.accept)
	s.running.Go(s.watch)
	return s
}

// Shutdown turns new requests away, lets those under way finish for as long as ctx lasts,
// and ends all connections.
func (s *Server) Shutdown(ctx context.Context) error {
	s.mu.Lock()
	s.draining.Store(true)
	s.mu.Unlock()
	err := s.listener.Close()
	defer context.AfterFunc(ctx, func() {
		s.cancel()
		for _, c := range s.connections() {
			_ = c.socket.Close()
		}
	})()
	var parting sync.WaitGroup
	for _, c := range s.connections() {
		parting.Go(c.part)
	}
	parting.Wait()
	s.cancel()
	s.running.Wait()
	return err
}

func (s *Server) accept() { transport.Accept(s.listener, s.Log, s.admit) }

func (s *Server) admit(socket net.Conn) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.draining.Load() || len(s.conns) >= maxConnections {
		return false
	}
	c := newConn(s, socket)
	s.conns[c] = struct{}{}
	s.running.Go(func() {
		c.run()
		s.mu.Lock()
		defer s.mu.Unlock()
		delete(s.conns, c)
	})
	return true
}

func (s *Server) connections() []*conn {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Collect(maps.Keys(s.conns))
}

// dispatch gives a request to an idle worker, or to a new one.
func (s *Server) dispatch(r *request) {
	select {
	case s.work <- r:
	default:
		s.running.Go(func() {
			for ; r != nil; r = s.nextRequest() {
				r.serve()
			}
		})
	}
}

func (s *Server) nextRequest() *request {
	defer s.idle.Add(-1)
	if s.idle.Add(1) > maxIdleWorkers {
		return nil
	}
	select {
	case r := <-s.work:
		return r
	case <-s.ctx.Done():
		return nil
	}
}

// budget counts bytes in memory.
type budget struct {
	limit int64
	used  atomic.Int64
}

// take reserves n more bytes for one who holds some already. One who is alone may pass the
// limit, or the largest request could never be served. Large amounts leave a quarter free,
// so that they never crowd out small ones.
func (b *budget) take(n, held int) bool {
	limit := b.limit
	if n > smallFrame {
		limit -= limit / 4
	}
	if used := b.used.Add(int64(n)); used > limit && used != int64(n+held) {
		b.give(n)
		return false
	}
	return true
}

func (b *budget) give(n int) { b.used.Add(-int64(n)) }
