package admit

import (
	"bufio"
	"crypto/tls"
	"errors"
	"net"
	"sync"
	"sync/atomic"
)

const (
	// freeHeadBytes has room for a TLS handshake and a usual first request.
	freeHeadBytes = 8 << 10
	// wideBuffer lets a busy connection read many requests in one system call. One
	// connection in wideShare may have one.
	wideBuffer = 32 << 10
	wideShare  = 16
)

var errLongHead = errors.New("too many connections are sending long headers or handshakes")

// Conn is a connection that has passed a gate. A nil one, of a connection that has passed
// none, takes the calls that its server makes and does nothing.
type Conn struct {
	net.Conn
	gate    *Gate
	active  atomic.Int64 // when it came or last made a request, by the gate's clock
	known   atomic.Bool  // it is no stranger
	sending atomic.Pointer[sending]
	metered atomic.Bool // what it sends is a head

	mu       sync.Mutex
	headSize int
	head     Lease
	wide     bool
	left     bool
}

// Of returns the Conn that a connection is, or runs TLS on; or nil.
func Of(socket net.Conn) *Conn {
	if secured, ok := socket.(*tls.Conn); ok {
		socket = secured.NetConn()
	}
	c, _ := socket.(*Conn)
	return c
}

// Read counts a head against the gate's budget, since libraries buffer it where no other sees it.
func (c *Conn) Read(b []byte) (int, error) {
	n, err := c.Conn.Read(b)
	if !c.metered.Load() {
		return n, err
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.headSize += n
	if over := min(n, c.headSize-freeHeadBytes); over > 0 && (c.left || !c.head.Grow(over)) {
		return 0, errLongHead
	}
	return n, err
}

// Welcome ends a handshake: the client is known, and its server counts what it sends from now on.
func (c *Conn) Welcome() {
	c.AwaitHead()
	c.EndHead()
	c.Trust()
}

// AwaitHead lets go of the last head, and counts what comes next as a new one.
func (c *Conn) AwaitHead() {
	if c == nil {
		return
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.head.Release()
	c.headSize = 0
	c.metered.Store(true)
}

// EndHead stops the counting. The head keeps its share until AwaitHead or Close.
func (c *Conn) EndHead() {
	if c != nil {
		c.metered.Store(false)
	}
}

// Trust notes a request of a client that has the right to be here.
func (c *Conn) Trust() {
	if c != nil && !c.known.Load() {
		c.known.Store(true)
	}
	c.Touch()
}

// Touch notes that the client has got something done.
func (c *Conn) Touch() {
	if c == nil {
		return
	}
	if now := c.gate.arrivals.Load(); c.active.Load() != now {
		c.active.Store(now)
	}
}

// Widen returns in, or a larger buffer on top of it if in is full and the gate has one to spare.
func (c *Conn) Widen(in *bufio.Reader) *bufio.Reader {
	if c == nil || in.Size() >= wideBuffer || in.Buffered() < in.Size() {
		return in
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.left || c.gate.wide.Load() >= int64(c.gate.capacity/wideShare) {
		return in
	}
	c.wide = true
	c.gate.wide.Add(1)
	return bufio.NewReaderSize(in, wideBuffer)
}

// Leave frees the connection's place, and keeps it open for good.
func (c *Conn) Leave() {
	c.EndHead()
	c.leave()
}

func (c *Conn) leave() {
	c.gate.mu.Lock()
	delete(c.gate.conns, c)
	c.gate.mu.Unlock()
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.wide {
		c.gate.wide.Add(-1)
	}
	c.head.Release()
	c.wide, c.left = false, true
}

// Close implements net.Conn.
func (c *Conn) Close() error {
	c.leave()
	return c.Conn.Close()
}

// CloseWrite lets net/http deliver a refusal to a client that is still sending.
func (c *Conn) CloseWrite() error {
	if half, ok := c.Conn.(interface{ CloseWrite() error }); ok {
		return half.CloseWrite()
	}
	return errors.ErrUnsupported
}
