package cql

import (
	"bufio"
	"errors"
	"io"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"dynring/admit"
	"dynring/api/cql/fault"
	"dynring/api/cql/frame"
	"dynring/auth"
)

const (
	// maxFrame bounds the body of a request, compressed or not. It has room for the largest value.
	maxFrame = 32 << 20
	// smallFrame is the largest frame before a login.
	smallFrame = admit.Small
	// firstBuffer is all that an idle connection needs. A busy one gets a larger buffer.
	firstBuffer = 2 << 10
	// requestOverhead stands for a worker's stack, and what else any request costs.
	requestOverhead = 4 << 10

	// A client has stallTimeout to log in, and to move each stride of a frame in either direction.
	stallTimeout = 30 * time.Second
	stride       = 256 << 10
)

var (
	pace = admit.Pace{Stride: stride, Timeout: stallTimeout}

	errOverloaded = fault.Errorf(fault.Overloaded, "this node's memory for requests is in use; try again shortly, or send fewer at once")
	errCutOff     = fault.Errorf(fault.Protocol, "the frame was cut off, or came too slowly (under %d KiB in %v)", stride>>10, stallTimeout)
	// Drivers take this code to mean that nothing was done, and go to the next node.
	errStopping = fault.Errorf(fault.Bootstrapping, "this node is stopping")
)

// conn is one client's connection.
type conn struct {
	server *Server
	socket net.Conn
	pass   *admit.Conn
	outbox *outbox

	// Only the reading goroutine uses these.
	in          *bufio.Reader
	stage       stage
	compression frame.Compression
	unwatch     func()

	login auth.Login // fixed before the stage is open

	keyspace atomic.Pointer[string] // of USE
	topics   atomic.Uint32          // of REGISTER
}

func (s *Server) newConn(socket net.Conn) *conn {
	c := &conn{
		server: s, socket: socket, pass: admit.Of(socket), outbox: newOutbox(socket, &s.budget),
		in: bufio.NewReaderSize(socket, firstBuffer), unwatch: func() {},
	}
	c.keyspace.Store(new(string))
	return c
}

func (c *conn) run() {
	var writing sync.WaitGroup
	defer writing.Wait()
	writing.Go(c.outbox.write)
	_ = c.socket.SetReadDeadline(time.Now().Add(stallTimeout)) // If deadlines fail, so does the next read.
	for c.outbox.awaitRoom() && c.readRequest() {
	}
	c.unwatch()
	c.outbox.finish()
}

// readRequest reads one frame and sees to its answer. It reports whether to go on.
func (c *conn) readRequest() bool {
	if _, err := c.in.Peek(1); err != nil {
		return false
	}
	if c.stage == open {
		c.in = c.pass.Widen(c.in)
	}
	h, err := frame.ReadHeader(c.in)
	if err != nil {
		return false
	}
	if h.Version != frame.Version {
		c.refuseVersion(h)
		return false
	}
	c.outbox.begin()
	r, unread, err := c.receive(h)
	if err != nil {
		r.fail(err)
		r.finish()
		return c.stage == open && !errors.Is(err, errCutOff) && c.skip(unread)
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

func (c *conn) sizeLimit() int64 {
	if c.stage == open {
		return maxFrame
	}
	return smallFrame
}

// receive reads a frame's body. With an error it returns a request to answer, and how much of
// the body is left. A client that is slow to send holds no request, and only as much of the
// budget as it has sent.
func (c *conn) receive(h frame.Header) (r *request, unread int64, err error) {
	lease := admit.Lease{Budget: &c.server.budget}
	if err = checkSize(h.Length, c.sizeLimit()); err == nil && c.server.draining.Load() {
		err = errStopping
	}
	if err != nil {
		return newRequest(c, h, lease), h.Length, err
	}
	size, cost := int(h.Length), requestOverhead
	if size <= c.in.Size() {
		err = c.await(size)
		r, cost = newRequest(c, h, lease), cost+size
		body, _ := c.in.Peek(min(size, c.in.Buffered()))
		r.body = append(r.body[:0], body...)
		_, _ = c.in.Discard(len(body))
	} else {
		var body []byte
		body, err = lease.Receive(c.paced(), size, make([]byte, 2*firstBuffer))
		c.endPace()
		r = newRequest(c, h, lease)
		r.body = body
	}
	switch unread = h.Length - int64(len(r.body)); {
	case errors.Is(err, admit.ErrSpent):
		return r, unread, errOverloaded
	case err != nil:
		return r, unread, errCutOff
	case !runsStatement(h.Op):
		return r, 0, nil // Drivers close a connection whose heartbeat fails.
	}
	return r, 0, r.reserve(cost)
}

// await returns once size bytes are in the buffer.
func (c *conn) await(size int) error {
	if size <= c.in.Buffered() {
		return nil
	}
	_ = c.setPaceDeadline(time.Now().Add(stallTimeout)) // If this fails, so does the read.
	defer c.endPace()
	_, err := c.in.Peek(size)
	return err
}

// skip drops size bytes, and reports whether they came.
func (c *conn) skip(size int64) bool {
	if size == 0 {
		return true
	}
	c.server.discards.Await(size)
	defer c.endPace()
	_, err := io.CopyN(io.Discard, c.paced(), size)
	return err == nil
}

func (c *conn) paced() io.Reader { return pace.Reader(c.in, c.pass, c.setPaceDeadline) }

func (c *conn) endPace() { _ = c.setPaceDeadline(time.Time{}) }

// setPaceDeadline leaves a handshake its one deadline.
func (c *conn) setPaceDeadline(t time.Time) error {
	if c.stage != open {
		return nil
	}
	return c.socket.SetReadDeadline(t)
}

// refuseVersion answers in the words that make drivers step down. Some read only a reply in
// the version that they asked for; those that try a private version look for ours.
func (c *conn) refuseVersion(h frame.Header) {
	if h.Length <= smallFrame {
		c.skip(h.Length) // Closing with bytes unread would reset the connection, and lose the reply.
	}
	const newestPublic = 5
	reply := frame.Header{Version: frame.Response | frame.Version, Stream: h.Stream, Op: frame.OpError}
	if h.Version > 0 && h.Version <= newestPublic {
		reply.Version = frame.Response | h.Version
	}
	err := fault.Errorf(fault.Protocol,
		"Invalid or unsupported protocol version (%d); supported versions are (4/v4); the lowest supported version is 4 and the greatest is 4", h.Version)
	c.outbox.send(reply, appendError(nil, asFault(err), nil), 0)
}
