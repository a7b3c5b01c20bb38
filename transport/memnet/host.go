package memnet

import (
	"context"
	"net"
	"net/netip"
	"slices"
	"strconv"
	"sync"
	"syscall"
)

const firstFreePort = 32768

// Host is one process's place on the network. It implements transport.Network.
type Host struct {
	net            *Network
	addr           netip.Addr
	killed, frozen bool
	listeners      map[uint16]*listener
	mailboxes      map[uint16]*mailbox
	conns          map[*conn]struct{}
	ports          uint16 // handed out so far
}

// Host returns a new host at an address, and kills the one that was there.
func (n *Network) Host(addr netip.Addr) *Host {
	h := &Host{
		net: n, addr: addr,
		listeners: map[uint16]*listener{}, mailboxes: map[uint16]*mailbox{}, conns: map[*conn]struct{}{},
	}
	n.change(func() {
		if old := n.hosts[addr]; old != nil {
			old.kill()
		}
		n.hosts[addr] = h
	})
	return h
}

// Addr returns the host's address.
func (h *Host) Addr() netip.Addr { return h.addr }

// Kill cuts the host off for good. Its connections are reset once what it had sent has
// arrived, and its ports refuse.
func (h *Host) Kill() { h.net.change(h.kill) }

func (h *Host) kill() {
	h.killed, h.frozen = true, false
	for c := range h.conns {
		c.close(syscall.ECONNRESET)
	}
	for _, l := range h.listeners {
		l.close()
	}
	for _, m := range h.mailboxes {
		m.close()
	}
}

// Freeze makes the host look like a stopped process: its ports still take connections and
// bytes, but it hears and says nothing. Its timers run on. So that it can still be handed
// a stale request, a read that was waiting gets its bytes at Thaw, even if those timers
// have closed the socket by then.
func (h *Host) Freeze() { h.net.change(func() { h.frozen = !h.killed }) }

// Thaw ends Freeze.
func (h *Host) Thaw() { h.net.change(func() { h.frozen = false }) }

// reaches reports whether what the host sends gets to an address now.
func (h *Host) reaches(to netip.Addr) bool { return !h.frozen && !h.net.route(h.addr, to).Cut }

func (h *Host) freePort() uint16 {
	h.ports++
	return firstFreePort + h.ports%firstFreePort
}

// bind returns the address that a new socket among ports gets.
func bind[S any](h *Host, at netip.AddrPort, ports map[uint16]*S) (netip.AddrPort, error) {
	port := at.Port()
	if port == 0 {
		port = h.freePort()
	}
	switch {
	case h.killed:
		return at, &net.OpError{Op: "listen", Err: syscall.ENETDOWN}
	case at.Addr() != h.addr && !at.Addr().IsUnspecified():
		return at, &net.OpError{Op: "listen", Err: syscall.EADDRNOTAVAIL}
	case ports[port] != nil:
		return at, &net.OpError{Op: "listen", Err: syscall.EADDRINUSE}
	}
	return netip.AddrPortFrom(h.addr, port), nil
}

// Resolve returns the addresses that SetName gave a name. An IP stands for itself.
func (h *Host) Resolve(_ context.Context, host string) ([]netip.Addr, error) {
	if addr, err := netip.ParseAddr(host); err == nil {
		return []netip.Addr{addr}, nil
	}
	h.net.mu.Lock()
	defer h.net.mu.Unlock()
	if addrs := h.net.names[host]; len(addrs) > 0 {
		return slices.Clone(addrs), nil
	}
	return nil, &net.DNSError{Err: "no such host", Name: host, IsNotFound: true}
}

// Dial connects to HOST:PORT in one round trip. It waits while either direction is cut.
func (h *Host) Dial(ctx context.Context, address string) (net.Conn, error) {
	name, portText, err := net.SplitHostPort(address)
	if err != nil {
		return nil, err
	}
	port, err := strconv.ParseUint(portText, 10, 16)
	if err != nil {
		return nil, err
	}
	addrs, err := h.Resolve(ctx, name)
	if err != nil {
		return nil, err
	}
	to := netip.AddrPortFrom(addrs[0], uint16(port))
	c, err := h.connect(ctx, to)
	if err != nil {
		return nil, &net.OpError{Op: "dial", Net: "tcp", Addr: net.TCPAddrFromAddrPort(to), Err: err}
	}
	return c, nil
}

func (h *Host) connect(ctx context.Context, to netip.AddrPort) (*conn, error) {
	n := h.net
	changed := sync.NewCond(&n.mu)
	defer context.AfterFunc(ctx, func() { signal(changed) })()
	n.mu.Lock()
	defer n.mu.Unlock()
	answered := n.arrival(h.addr, to.Addr()).Add(n.route(to.Addr(), h.addr).Delay)
	for {
		switch {
		case h.killed:
			return nil, syscall.ENETDOWN
		case ctx.Err() != nil:
			return nil, ctx.Err()
		case !h.reaches(to.Addr()) || n.route(to.Addr(), h.addr).Cut:
			n.wait(changed)
		case !due(answered):
			n.wait(changed, answered)
		case n.hosts[to.Addr()] == nil || n.hosts[to.Addr()].listeners[to.Port()] == nil:
			return nil, syscall.ECONNREFUSED
		default:
			return n.hosts[to.Addr()].listeners[to.Port()].admit(h), nil
		}
	}
}
