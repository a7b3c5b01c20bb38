// Package zk serves ZooKeeper's client protocol, as of version 3.9, from a coordination service.
//
// A connection has one queue of outgoing bytes, and replies and events join it only while
// the tree stands still. That gives the order that recipes rely on: replies in the order of
// their requests, an event before any reply that shows its change, and a reply before any
// event of the watch that it set.
package zk

import (
	"cmp"
	"log/slog"
	"net"
	"net/netip"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"dynring/admit"
	"dynring/auth"
	"dynring/coordination"
	"dynring/topology"
)

// Config is what a Server needs.
type Config struct {
	Service *coordination.Service
	ID      topology.NodeID
	// Users decides who may do what. Unless it is open, a connection must first give a user's
	// name and password as digest credentials, or come from one of the Anonymous networks.
	Users     *auth.Users
	Anonymous []netip.Prefix
	// InFlightBytes bounds the large requests and the unsent replies of all connections together; 0 means 64 MiB.
	InFlightBytes int64
	Log           *slog.Logger
	Metrics       prometheus.Registerer // nil: none
}

// Server answers ZooKeeper clients on one listener.
type Server struct {
	Config
	port    admit.Port[*conn]
	budget  admit.Budget
	started time.Time
	buffers sync.Pool // of *[]byte, for outgoing bytes

	mu      sync.Mutex
	retired traffic // of the connections that have ended
}

// Serve starts answering on listener, which it owns from then on.
func Serve(listener net.Listener, c Config) *Server {
	s := &Server{Config: c, started: time.Now()}
	s.budget.Limit = cmp.Or(c.InFlightBytes, 64<<20)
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
	s.port.Serve(listener, s.newConn, (*conn).run)
	return s
}

// Close ends all connections. Their sessions go on at other nodes.
func (s *Server) Close() error { return s.port.Close((*conn).Dropped) }

func (s *Server) connections() []*conn { return s.port.Conns() }

// retire moves the counts of a connection that has ended to the server's.
func (s *Server) retire(c *conn) {
	s.mu.Lock()
	defer s.mu.Unlock()
	c.mu.Lock()
	defer c.mu.Unlock()
	s.retired.add(c.counts.traffic)
	c.counts.traffic = traffic{}
}

func (s *Server) traffic() traffic {
	s.mu.Lock()
	defer s.mu.Unlock()
	total := s.retired
	for _, c := range s.connections() {
		total.add(c.report().traffic)
	}
	return total
}
