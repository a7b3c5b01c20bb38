package memnet

import (
	"bytes"
	"net"
	"net/netip"
	"slices"
	"sort"
	"time"
)

// mailboxSize is how many packets wait at a port before more are dropped.
const mailboxSize = 256

type packet struct {
	data    []byte
	from    netip.AddrPort
	arrives time.Time
}

// mailbox is a port for packets.
type mailbox struct {
	socket
	packets []packet // in order of arrival
}

// ListenPacket opens a port for packets. Port 0 picks a free one.
func (h *Host) ListenPacket(at netip.AddrPort) (net.PacketConn, error) {
	h.net.mu.Lock()
	defer h.net.mu.Unlock()
	at, err := bind(h, at, h.mailboxes)
	if err != nil {
		return nil, err
	}
	m := &mailbox{socket: newSocket(h, at)}
	h.mailboxes[at.Port()] = m
	return m, nil
}

func (m *mailbox) ReadFrom(b []byte) (int, net.Addr, error) {
	m.readable.L.Lock()
	defer m.readable.L.Unlock()
	for {
		if err := m.readError(); err != nil {
			return 0, nil, err
		}
		var next packet
		if len(m.packets) > 0 && !m.host.frozen {
			next = m.packets[0]
		}
		if due(next.arrives) {
			m.packets = m.packets[1:]
			return copy(b, next.data), net.UDPAddrFromAddrPort(next.from), nil
		}
		m.host.net.wait(m.readable, next.arrives, m.readDeadline)
	}
}

func (m *mailbox) WriteTo(b []byte, addr net.Addr) (int, error) {
	to, err := netip.ParseAddrPort(addr.String())
	if err != nil {
		return 0, err
	}
	n := m.host.net
	n.mu.Lock()
	defer n.mu.Unlock()
	if m.closed {
		return 0, net.ErrClosed
	}
	host := n.hosts[to.Addr()]
	if host == nil || !m.host.reaches(to.Addr()) || n.random.Float64() < n.route(m.at.Addr(), to.Addr()).Loss {
		return len(b), nil
	}
	if box := host.mailboxes[to.Port()]; box != nil && len(box.packets) < mailboxSize {
		p := packet{bytes.Clone(b), m.at, n.arrival(m.at.Addr(), to.Addr())}
		place := sort.Search(len(box.packets), func(i int) bool { return box.packets[i].arrives.After(p.arrives) })
		box.packets = slices.Insert(box.packets, place, p)
		box.readable.Broadcast()
	}
	return len(b), nil
}

func (m *mailbox) Close() error {
	m.readable.L.Lock()
	defer m.readable.L.Unlock()
	m.close()
	return nil
}

func (m *mailbox) close() {
	if !m.closed {
		delete(m.host.mailboxes, m.at.Port())
	}
	m.closed = true
	m.readable.Broadcast()
}

func (m *mailbox) LocalAddr() net.Addr           { return net.UDPAddrFromAddrPort(m.at) }
func (m *mailbox) SetDeadline(t time.Time) error { return m.SetReadDeadline(t) }

// SetWriteDeadline has nothing to do: sending a packet never waits.
func (*mailbox) SetWriteDeadline(time.Time) error { return nil }
