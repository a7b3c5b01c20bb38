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
	"net"
	"sync"
	"sync/atomic"

	"github.com/prometheus/client_golang/prometheus"

	"dynring/admit"
	"dynring/api/cql/query"
	"dynring/api/cql/system"
	"dynring/auth"
)

// maxIdleWorkers is how many goroutines wait for a request. Reusing them saves growing a stack for each.
const maxIdleWorkers = 128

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
	port     admit.Port[*conn]
	prepared preparedCache
	budget   admit.Budget
	discards admit.Discards
	metrics  metrics

	ctx      context.Context // of all requests
	cancel   context.CancelFunc
	running  sync.WaitGroup
	work     chan *request
	idle     atomic.Int32
	watching atomic.Bool // no event can be missed from now on
	draining atomic.Bool
}

// Serve starts answering on listener, which it owns from then on.
func Serve(listener net.Listener, c Config) *Server {
	s := &Server{Config: c, work: make(chan *request)}
	s.ctx, s.cancel = context.WithCancel(admit.WithBudget(context.Background(), &s.budget))
	s.budget.Limit, s.budget.Spare = c.InFlightBytes, c.InFlightBytes/4
	s.metrics = newMetrics(c.Metrics, func() int { return len(s.port.Conns()) })
	s.port.Serve(listener, s.newConn, (*conn).run)
	s.running.Go(s.watch)
	return s
}

// Shutdown turns new requests away, lets those under way finish for as long as ctx lasts,
// and ends all connections.
func (s *Server) Shutdown(ctx context.Context) error {
	s.draining.Store(true)
	defer context.AfterFunc(ctx, func() {
		s.cancel()
		for _, c := range s.port.Conns() {
			_ = c.socket.Close()
		}
	})()
	err := s.port.Close(func(c *conn) { c.outbox.finish() })
	s.cancel()
	s.running.Wait()
	return err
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
