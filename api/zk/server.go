// Package zk serves ZooKeeper's client protocol, as of version 3.9, from a coordination service.
//
// A connection has one queue of outgoing bytes, and replies and events join it only while
// the tree stands still. That gives the order that recipes rely on: replies in the order of
// their requests, an event before any reply that shows its change, and a reply before any
// event of the watch that it set.
package zk

import (
	"log/slog"
	"maps"
	"net"
	"net/netip"
	"slices"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"dynring/auth"
	"dynring/coordination"
	"dynring/topology"
	"dynring/transport"
)

// maxConnections bounds the memory and file descriptors that clients can take. One more is closed at once.
const maxConnections = 20000

// Config is what a Server needs.
type Config struct {
	Service *coordination.Service
	ID      topology.NodeID
	// Users decides who may do what. Unless it is open, a connection must first give a user's
	// name and password as digest credentials, or come from one of the Anonymous networks.
	Users     *auth.Users
	Anonymous []netip.Prefix
	Log       *slog.Logger
	Metrics   prometheus.Registerer // nil: none
}

// Server answers ZooKeeper clients on one listener.
type Server struct {
	Config
	listener net.Listener
	started  time.Time
	buffers  sync.Pool // of *[]byte, for outgoing bytes
	running  sync.WaitGroup

	mu      sync.Mutex
	conns   map[*conn]struct{}
	retired traffic // of the connections that have ended
	closed  bool
}

// Serve starts answering on listener, which it owns from then on.
func Serve(listener net.Listener, c Config) *Server {
	s := &Server{Config: c, listener: listener, started: time.Now(), conns: map[*conn]struct{}{}}
	s.buffers.New = func() any { return new([]byte) }
	if c.Metrics != nil {
		c.Metrics.MustRegister(
			latencyCollector{s},
			prometheus.NewGaugeFunc(
				prometheus.GaugeOpts{Name: "dynring_zookeeper_connections", Help: "Open connections on the ZooKeeper port."},
				func() float64 { return float64(len(s.connections())) }),
			prometheus.NewCounterFunc(
				prometheus.CounterOpts{Name: "dynring_zookeeper_requests_total", Help: "Requests received on the ZooKeeper port, pings included."},
				func() float64 { return float64(s.traffic().received) }))
	}
	s.running.Go(s.accept)
	return s
}

// Close ends all connections. Their sessions go on at other nodes.
func (s *Server) Close() error {
	s.mu.Lock()
	s.closed = true
	s.mu.Unlock()
	err := s.listener.Close()
	for _, c := range s.connections() {
		c.Dropped()
	}
	s.running.Wait()
	return err
}

func (s *Server) accept() { transport.Accept(s.listener, s.Log, s.admit) }

func (s *Server) admit(socket net.Conn) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.closed || len(s.conns) >= maxConnections {
		return false
	}
	c := newConn(s, socket)
	s.conns[c] = struct{}{}
	s.running.Go(func() {
		c.run()
		s.mu.Lock()
		defer s.mu.Unlock()
		delete(s.conns, c)
		s.retired.add(c.report().traffic)
	})
	return true
}

func (s *Server) connections() []*conn {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Collect(maps.Keys(s.conns))
}

func (s *Server) traffic() traffic {
	s.mu.Lock()
	defer s.mu.Unlock()
	total := s.retired
	for c := range s.conns {
		total.add(c.report().traffic)
	}
	return total
}
