package cql

import (
	"bufio"
	"io"
	"net"
	"slices"
	"sync/atomic"
	"time"

	"dynring/api/cql/fault"
	"dynring/api/cql/frame"
	"dynring/auth"
)

const (
	// maxFrame bounds the body of a request, compressed or not. It has room for the largest value.
	maxFrame = 32 << 20
	// smallFrame is the size of a connection's buffer, and of the largest frame before a login.
	smallFrame = 32 << 10
	// requestOverhead stands for a worker's stack, and what else any request costs.
	requestOverhead = 4 << 10

	// A client has stallTimeout to log in, and to move each stride of a frame in either
	// direction. One that dribbles is cut off, and cannot sit on its share of the budget.
	stallTimeout = 30 * time.Second
	stride       = 256 << 10
)

var (
	errOverloaded = fault.Errorf(fault.Overloaded, "this node's memory for requests is in use; try again shortly, or send fewer at once")
	// Drivers take this code to mean that nothing was done, and go to the next node.
	errStopping = fault.Errorf(fault.Bootstrapping, "this node is stopping")
)

// conn is one client's connection.
type conn struct {
	server *Server
	socket net.Conn
	outbox *outbox

	// Only the reading goroutine uses these.
	in          *bufio.Reader
	stage       stage
	compression frame.Compression
	unwatch     func()

	login auth.Login // fixed before the stage is open

	keyspace atomic.Pointer[string] // of USE
	topics   atomic.Uint32          // of REGISTER
	ended    chan struct{}
}

func newConn(s *Server, socket net.Conn) *conn {
	c := &conn{
		server: s, socket: socket, outbox: newOutbox(socket, &s.budget),
		in: bufio.NewReaderSize(socket, smallFrame), ended: make(chan struct{}), unwatch: func() {},
	}
	c.keyspace.Store(new(string))
	return c
}

func (c *conn) run() {
	defer close(c.ended)
	c.server.running.Go(c.outbox.write)
	_ = c.socket.SetReadDeadline(time.Now().Add(stallTimeout)) // If deadlines fail, so does the next read.
	for c.outbox.awaitRoom() && c.readRequest() {
	}
	c.unwatch()
	c.outbox.finish()
}

// part ends the connection once its requests are answered.
func (c *conn) part() {
	c.outbox.finish()
	<-c.ended
}

// readRequest reads one frame and sees to its answer. It reports whether to go on.
func (c *conn) readRequest() bool {
	h, err := frame.ReadHeader(c.in)
	if err != nil {
		return false
	}
	if h.Version != frame.Version {
		c.refuseVersion(h)
		return false
	}
	c.outbox.begin()
	r := newRequest(c, h)
	if err := c.admit(r); err != nil {
		r.fail(err)
		r.finish()
		return c.stage == open && c.receive(h.Length, nil)
	}
	r.body = slices.Grow(r.body[:0], int(h.Length))[:h.Length]
	if !c.receive(h.Length, r.body) {
		r.finish()
		return false
	}
	if c.stage == open && runsStatement(h.Op) {
		c.server.dispatch(r)
		return true
	}
	defer r.finish()
	if err := c.converse(r); err != nil {
		r.fail(err)
		return c.stage == open
	}
	return true
}

func runsStatement(op frame.Opcode) bool {
	return op == frame.OpExecute || op == frame.OpQuery || op == frame.OpPrepare || op == frame.OpBatch
}

func (c *conn) admit(r *request) error {
	if err := r.checkSize(r.Length); err != nil {
		return err
	}
	if c.server.draining.Load() {
		return errStopping
	}
	if !runsStatement(r.Op) && r.Length <= smallFrame {
		return nil // Drivers close a connection whose heartbeat fails.
	}
	return r.reserve(int(r.Length) + requestOverhead)
}

// receive reads size bytes into body, or drops them if body is nil.
func (c *conn) receive(size int64, body []byte) bool {
	mayStall := c.stage == open && size > int64(c.in.Buffered())
	for done := int64(0); done < size; done += stride {
		if mayStall {
			_ = c.socket.SetReadDeadline(time.Now().Add(stallTimeout))
		}
		var err error
		if n := min(size-done, stride); body == nil {
			_, err = c.in.Discard(int(n))
		} else {
			_, err = io.ReadFull(c.in, body[done:done+n])
		}
		if err != nil {
			return false
		}
	}
	return !mayStall || c.socket.SetReadDeadline(time.Time{}) == nil
}

// refuseVersion answers in the words that make drivers step down. Some read only a reply in
// the version that they asked for; those that try a private version look for ours.
func (c *conn) refuseVersion(h frame.Header) {
	if h.Length <= smallFrame {
		c.receive(h.Length, nil) // Closing with bytes unread would reset the connection, and lose the reply.
	}
	const newestPublic = 5
	reply := frame.Header{Version: frame.Response | frame.Version, Stream: h.Stream, Op: frame.OpError}
	if h.Version > 0 && h.Version <= newestPublic {
		reply.Version = frame.Response | h.Version
	}
	err := fault.Errorf(fault.Protocol,
		"Invalid or unsupported protocol version (%d); supported versions are (4/v4); the lowest supported version is 4 and the greatest is 4", h.Version)
	c.outbox.send(reply, appendError(nil, asFault(err), nil))
}
