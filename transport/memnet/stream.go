package memnet

import (
	"bytes"
	"io"
	"net"
	"net/netip"
	"os"
	"sync"
	"syscall"
	"time"
)

// window is how many bytes a stream holds in each direction before a write waits.
const window = 256 << 10

type listener struct {
	host    *Host
	at      netip.AddrPort
	backlog []*conn
	closed  bool
	changed *sync.Cond
}

// Listen opens a port for streams. Port 0 picks a free one.
func (h *Host) Listen(at netip.AddrPort) (net.Listener, error) {
	h.net.mu.Lock()
	defer h.net.mu.Unlock()
	at, err := bind(h, at, h.listeners)
	if err != nil {
		return nil, err
	}
	l := &listener{host: h, at: at, changed: sync.NewCond(&h.net.mu)}
	h.listeners[at.Port()] = l
	return l, nil
}

// admit returns the dialler's end of a new connection.
func (l *listener) admit(dialler *Host) *conn {
	near, far := newConn(dialler, netip.AddrPortFrom(dialler.addr, dialler.freePort())), newConn(l.host, l.at)
	near.peer, far.peer = far, near
	l.backlog = append(l.backlog, far)
	l.changed.Broadcast()
	return near
}

func (l *listener) Accept() (net.Conn, error) {
	l.changed.L.Lock()
	defer l.changed.L.Unlock()
	for !l.closed {
		if len(l.backlog) > 0 && !l.host.frozen {
			c := l.backlog[0]
			l.backlog = l.backlog[1:]
			return c, nil
		}
		l.host.net.wait(l.changed)
	}
	return nil, net.ErrClosed
}

func (l *listener) Close() error {
	l.changed.L.Lock()
	defer l.changed.L.Unlock()
	l.close()
	return nil
}

func (l *listener) close() {
	if !l.closed {
		delete(l.host.listeners, l.at.Port())
	}
	for _, c := range l.backlog {
		c.close(syscall.ECONNRESET)
	}
	l.closed, l.backlog = true, nil
	l.changed.Broadcast()
}

func (l *listener) Addr() net.Addr { return net.TCPAddrFromAddrPort(l.at) }

// segment is the bytes of one write, or the end of the stream.
type segment struct {
	data    []byte
	end     error
	arrives time.Time
}

// conn is one end of a stream.
type conn struct {
	socket
	peer     *conn
	inbox    []segment
	unread   int        // bytes in the inbox
	writable *sync.Cond // signalled when the peer's inbox has more room
	refused  bool       // the peer has been sent bytes since it closed

	writeDeadline time.Time
}

func newConn(h *Host, at netip.AddrPort) *conn {
	c := &conn{socket: newSocket(h, at), writable: sync.NewCond(&h.net.mu)}
	h.conns[c] = struct{}{}
	return c
}

func (c *conn) Read(b []byte) (int, error) {
	c.readable.L.Lock()
	defer c.readable.L.Unlock()
	for thawed := false; ; {
		if c.host.frozen && (thawed || !c.closed) {
			thawed = true
			c.host.net.wait(c.readable)
			continue
		}
		var arrives time.Time
		if len(c.inbox) > 0 && c.peer.host.reaches(c.at.Addr()) {
			arrives = c.inbox[0].arrives
		}
		err := c.readError()
		if due(arrives) && (err == nil || thawed && !c.host.killed) {
			return c.take(b)
		}
		if err != nil {
			return 0, err
		}
		c.host.net.wait(c.readable, arrives, c.readDeadline)
	}
}

// take reads all that has arrived and fits.
func (c *conn) take(b []byte) (n int, err error) {
	if end := c.inbox[0].end; end != nil {
		return 0, end
	}
	for n < len(b) && len(c.inbox) > 0 && c.inbox[0].end == nil && due(c.inbox[0].arrives) {
		s := &c.inbox[0]
		taken := copy(b[n:], s.data)
		if n, s.data = n+taken, s.data[taken:]; len(s.data) == 0 {
			c.inbox = c.inbox[1:]
		}
	}
	c.unread -= n
	c.peer.writable.Broadcast()
	return n, nil
}

func (c *conn) Write(b []byte) (n int, err error) {
	c.writable.L.Lock()
	defer c.writable.L.Unlock()
	for n < len(b) {
		room := window - c.peer.unread
		gone := c.peer.closed && c.host.reaches(c.peer.at.Addr()) && c.peer.host.reaches(c.at.Addr())
		switch {
		case c.closed:
			return n, net.ErrClosed
		case due(c.writeDeadline):
			return n, os.ErrDeadlineExceeded
		case gone && (c.refused || room == 0): // as with TCP, the first write does not know yet
			return n, syscall.EPIPE
		case room == 0:
			c.host.net.wait(c.writable, c.writeDeadline)
		default:
			part := bytes.Clone(b[n:min(len(b), n+room)])
			c.send(segment{data: part})
			n, c.refused = n+len(part), gone
		}
	}
	return n, nil
}

func (c *conn) send(s segment) {
	s.arrives = c.host.net.arrival(c.at.Addr(), c.peer.at.Addr())
	c.peer.inbox = append(c.peer.inbox, s)
	c.peer.unread += len(s.data)
	if len(c.peer.inbox) == 1 {
		c.peer.readable.Broadcast()
	}
}

func (c *conn) Close() error {
	c.readable.L.Lock()
	defer c.readable.L.Unlock()
	c.close(io.EOF)
	return nil
}

// close has the peer's reads end with the given error.
func (c *conn) close(end error) {
	if c.closed {
		return
	}
	c.closed = true
	delete(c.host.conns, c)
	c.send(segment{end: end})
	c.readable.Broadcast()
	c.writable.Broadcast()
	c.peer.writable.Broadcast()
}

func (c *conn) LocalAddr() net.Addr  { return net.TCPAddrFromAddrPort(c.at) }
func (c *conn) RemoteAddr() net.Addr { return net.TCPAddrFromAddrPort(c.peer.at) }

func (c *conn) SetDeadline(t time.Time) error {
	_ = c.SetReadDeadline(t)
	return c.SetWriteDeadline(t)
}

func (c *conn) SetWriteDeadline(t time.Time) error {
	c.writable.L.Lock()
	defer c.writable.L.Unlock()
	c.writeDeadline = t
	c.writable.Broadcast()
	return nil
}
