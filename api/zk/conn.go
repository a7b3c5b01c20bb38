package zk

import (
	"bufio"
	"cmp"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net"
	"net/netip"
	"sync"
	"time"

	"dynring/admit"
	"dynring/coordination"
	"dynring/coordination/jute"
	"dynring/coordination/tree"
)

const (
	// maxFrameBytes is ZooKeeper's own limit on a request.
	maxFrameBytes = 1<<20 - 1
	// loginTimeout is how long a connection may go without a session; long enough to type a login.
	loginTimeout = time.Minute
	// maxStrangerBytes is how much is read of a frame before the login.
	maxStrangerBytes = 16 << 10
	// Most connections only ever ping and watch. One that fills its small buffer gets a large one.
	smallBufferBytes = 1 << 10
	// A frame up to freeFrameBytes costs no more than its connection does, and is not counted.
	freeFrameBytes = 8 << 10
)

// errEnded stops a connection whose client has been told all there is to tell.
var errEnded = errors.New("the connection has ended")

// conn is one client's connection. One goroutine reads its requests and answers the reads;
// the service's goroutine answers the writes, and the reads that waited behind them.
type conn struct {
	server *Server
	socket net.Conn
	pass   *admit.Conn
	in     *bufio.Reader
	frame  admit.Lease // for the request that is being read or handled
	ctx    context.Context
	cancel context.CancelFunc
	opened time.Time

	session  *coordination.Session // nil while the client is a stranger, who has yet to log in
	resuming bool                  // the client came with a session
	unwatch  []func()              // for each of its logins

	// mu guards the rest, and is taken after the service's lock. The reading goroutine alone
	// changes record, caller and rights, and so reads them without it.
	mu       sync.Mutex
	progress sync.Cond // a queue has shrunk, or the connection is closing
	record   tree.Session
	caller   tree.Caller
	rights   rights
	backlog  backlog
	outbox   outbox
	closing  bool
	counts   connCounts
}

func (s *Server) newConn(socket net.Conn) *conn {
	c := &conn{server: s, socket: socket, pass: admit.Of(socket), in: bufio.NewReaderSize(socket, smallBufferBytes), opened: time.Now()}
	c.ctx, c.cancel = context.WithCancel(context.Background())
	c.progress.L = &c.mu
	c.frame = admit.Lease{Budget: &s.budget, Wait: c.awaitMemory} // The protocol has no way to say "try again".
	if peer, err := netip.ParseAddrPort(socket.RemoteAddr().String()); err == nil {
		c.caller.IP = peer.Addr().Unmap().WithZone("")
	}
	_ = socket.SetDeadline(c.opened.Add(loginTimeout)) // A closed socket fails the first read.
	return c
}

func (c *conn) run() {
	err := c.serve()
	c.server.Log.Debug("ZooKeeper connection ended", "client", c.socket.RemoteAddr(), "reason", err)
	c.Dropped()
	for _, stop := range c.unwatch {
		stop()
	}
	if c.session != nil {
		c.session.Detach()
	}
	c.server.Service.Forget(c)
	c.flushAll()
	_ = c.socket.Close()
	c.frame.Release()
	c.server.retire(c)
}

func (c *conn) serve() error {
	first, err := c.in.Peek(4)
	if err != nil {
		return err
	}
	if text, ok := c.server.answerWord(string(first)); ok {
		_, err := io.WriteString(c.socket, text)
		return err
	}
	if err := c.handshake(); err != nil {
		return err
	}
	for {
		frame, err := c.readFrame()
		if err != nil {
			return err
		}
		if err := c.handle(frame); err != nil {
			return err
		}
	}
}

// readFrame returns bytes that are valid until the next call. Replies are sent only when it
// would have to wait, so a burst of requests is answered in one system call.
func (c *conn) readFrame() ([]byte, error) {
	c.frame.Release()
	header, err := c.peek(4)
	if err != nil {
		return nil, err
	}
	size := int(binary.BigEndian.Uint32(header))
	if size > maxFrameBytes {
		return nil, fmt.Errorf("a frame of %d bytes is over the limit of %d", size, maxFrameBytes)
	}
	if c.session != nil {
		c.in = c.pass.Widen(c.in)
	}
	if _, err := c.in.Discard(4); err != nil {
		return nil, err
	}
	if size <= c.in.Size() {
		frame, err := c.peek(size)
		_, _ = c.in.Discard(len(frame))
		return frame, err
	}
	c.flushNow()
	// Of a stranger's request, which will be refused, only the start is kept.
	keep := size
	if c.session == nil {
		keep = min(size, maxStrangerBytes)
	}
	free := keep
	if keep > freeFrameBytes {
		free = smallBufferBytes
	}
	frame, err := c.frame.Receive(c.in, keep, make([]byte, free))
	if err != nil {
		return nil, err
	}
	_, err = c.in.Discard(size - keep)
	return frame, err
}

func (c *conn) peek(n int) ([]byte, error) {
	if c.in.Buffered() < n {
		c.flushNow()
	}
	return c.in.Peek(n)
}

// request is a frame after the handshake.
type request struct {
	xid     int32
	op      tree.OpCode
	body    []byte
	code    tree.Code // the whole answer, if it is no write and has no reader
	write   bool      // it is answered once the group has applied it
	arrived time.Time
}

func (c *conn) handle(frame []byte) error {
	r := jute.NewReader(frame)
	req := request{xid: r.Int(), op: tree.OpCode(r.Int()), body: r.Rest(), arrived: time.Now()}
	if err := r.Err(); err != nil {
		return err
	}
	if c.session != nil {
		c.session.Touch()
		c.pass.Touch()
	}
	if !c.awaitRoom() {
		return errEnded
	}
	switch {
	case req.op == opPing:
		// Clients do not match a ping to its reply, so it need not wait behind a slow write.
		c.replyBare(req, tree.OK)
	case req.op == opAuth:
		return c.authenticate(req)
	case req.op == coordination.OpCloseSession:
		return c.closeSession(req)
	case c.session == nil:
		c.replyBare(req, tree.NoAuth)
	default:
		return c.dispatch(req)
	}
	return nil
}

func (c *conn) dispatch(req request) error {
	switch req.op {
	case tree.OpCreate, tree.OpCreate2, tree.OpCreateContainer, tree.OpCreateTTL,
		tree.OpDelete, tree.OpSetData, tree.OpSetACL, tree.OpMulti:
		ops, parsed := tree.ParseRequest(make([]tree.Op, 0, 1), req.op, req.body)
		if req.code = cmp.Or(parsed, c.authorize(ops)); req.code == tree.OK {
			return c.write(req, req.op, req.body)
		}
	case opSync:
		// An empty multi does all that a sync must: it is ordered after every committed
		// write, confirmed by a quorum, and keeps its place among the session's requests.
		r := jute.NewReader(req.body)
		if r.Buffer(); r.Err() == nil {
			return c.write(req, tree.OpMulti, appendLastStep(nil))
		}
		req.code = tree.Malformed
	case opSetWatches, opSetWatches2:
	case opReconfig:
		req.code = tree.NoReconfig
	case opSASL:
		req.code = tree.AuthFailed
	default:
		if readerOf(req.op) == nil {
			c.awaitAnswers()
			c.replyBare(req, tree.Unimplemented)
			return fmt.Errorf("unknown op code %d", req.op)
		}
	}
	c.read(req)
	return nil
}

func (c *conn) write(req request, op tree.OpCode, body []byte) error {
	req.write = true
	c.mu.Lock()
	c.backlog.push(req)
	c.mu.Unlock()
	return c.session.Write(c.ctx, &c.caller, op, body)
}

// read answers at once, unless an earlier write is unanswered.
func (c *conn) read(req request) {
	c.mu.Lock()
	behind := len(c.backlog.requests) > 0
	if behind {
		c.backlog.push(req)
	}
	c.mu.Unlock()
	if behind {
		return
	}
	if c.memoryIsShort() {
		if size := c.replySize(req); size > freeFrameBytes && !c.awaitMemory(size) {
			return
		}
	}
	c.server.Service.Read(func(v coordination.View) {
		c.mu.Lock()
		defer c.mu.Unlock()
		c.answerRead(v, req)
	})
}

// Applied implements coordination.Client. The reads that waited behind the write are answered
// here and now, since they must not see the session's next write.
func (c *conn) Applied(v coordination.View, results []tree.Result) {
	c.mu.Lock()
	defer c.mu.Unlock()
	req := c.backlog.pop()
	c.reply(req, v.Zxid(), func(b []byte) ([]byte, tree.Code) { return appendWritten(b, req, results) })
	for len(c.backlog.requests) > 0 && !c.backlog.requests[0].write {
		c.answerRead(v, c.backlog.pop())
	}
	c.flushSoon()
	c.progress.Broadcast()
}

// Notify implements coordination.Watcher.
func (c *conn) Notify(e tree.Event) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if e.ACL.Allows(&c.caller, tree.Read) && c.rights.sees(e.Path) {
		c.sendEvent(e)
		c.flushSoon()
	}
}

// Dropped implements coordination.Client.
func (c *conn) Dropped() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.beginClosing()
}
