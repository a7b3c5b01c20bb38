package memnet

import (
	"net"
	"net/netip"
	"os"
	"sync"
	"time"
)

// socket is the reading side of a stream or of a port for packets.
type socket struct {
	host         *Host
	at           netip.AddrPort
	closed       bool
	readDeadline time.Time
	readable     *sync.Cond
}

func newSocket(h *Host, at netip.AddrPort) socket {
	return socket{host: h, at: at, readable: sync.NewCond(&h.net.mu)}
}

func (s *socket) readError() error {
	switch {
	case s.closed:
		return net.ErrClosed
	case due(s.readDeadline):
		return os.ErrDeadlineExceeded
	}
	return nil
}

func (s *socket) SetReadDeadline(t time.Time) error {
	s.readable.L.Lock()
	defer s.readable.L.Unlock()
	s.readDeadline = t
	s.readable.Broadcast()
	return nil
}
