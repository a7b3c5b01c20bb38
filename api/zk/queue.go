package zk

import (
	"bytes"
	"time"
)

// A connection's next request is not read while it is past any of the first four bounds.
const (
	maxWaitingRequests = 1024
	maxWaitingReads    = 64
	maxWaitingBytes    = 1 << 20
	pauseUnsentBytes   = 256 << 10

	// partingTimeout is how long a closing connection waits for its client to take the last replies.
	partingTimeout = 2 * time.Second
)

// backlog holds a connection's unanswered requests. The first is always a write.
type backlog struct {
	requests     []request
	reads, bytes int
}

func (q *backlog) push(req request) {
	if req.write && req.op != opSync { // The reply needs nothing of the body.
		req.body = nil
	}
	req.body = bytes.Clone(req.body)
	q.requests = append(q.requests, req)
	q.count(req, 1)
}

func (q *backlog) pop() request {
	req := q.requests[0]
	q.requests[0] = request{}
	q.requests = q.requests[1:]
	q.count(req, -1)
	return req
}

func (q *backlog) count(req request, sign int) {
	q.bytes += sign * len(req.body)
	if !req.write {
		q.reads += sign
	}
}

func (q *backlog) full() bool {
	return len(q.requests) >= maxWaitingRequests || q.reads >= maxWaitingReads || q.bytes >= maxWaitingBytes
}

// outbox holds the bytes on their way to a client.
type outbox struct {
	unsent   *[]byte // from the server's pool; nil when there are none
	flushing bool    // some goroutine is in flush
}

func (o *outbox) size() int {
	if o.unsent == nil {
		return 0
	}
	return len(*o.unsent)
}

// send queues what encode appends. It needs c.mu.
func (c *conn) send(encode func([]byte) []byte) {
	if c.mustCutOff() {
		c.beginClosing()
	}
	if c.closing {
		return
	}
	if c.outbox.unsent == nil {
		c.outbox.unsent = c.server.buffers.Get().(*[]byte)
	}
	before := c.outbox.size()
	*c.outbox.unsent = encode(*c.outbox.unsent)
	c.server.budget.Add(c.outbox.size() - before)
	c.counts.sent++
}

// claimFlush reports whether the caller, who holds c.mu, must see to it that flush runs.
func (c *conn) claimFlush() bool {
	if c.outbox.flushing || c.outbox.unsent == nil {
		return false
	}
	c.outbox.flushing = true
	return true
}

// flush writes until nothing is left. It needs c.mu, and lets go of it meanwhile.
func (c *conn) flush() {
	for c.outbox.unsent != nil {
		buffer := c.outbox.unsent
		c.outbox.unsent = nil
		c.mu.Unlock()
		_, err := c.socket.Write(*buffer)
		c.server.budget.Add(-len(*buffer))
		if cap(*buffer) <= 2*pauseUnsentBytes {
			*buffer = (*buffer)[:0]
			c.server.buffers.Put(buffer)
		}
		c.mu.Lock()
		if err != nil {
			c.beginClosing()
			c.server.budget.Add(-c.outbox.size())
			c.outbox.unsent = nil
		}
	}
	c.outbox.flushing = false
	c.progress.Broadcast()
}

// flushSoon is for the service's goroutine, which must not wait for a client. It needs c.mu.
func (c *conn) flushSoon() {
	if c.claimFlush() {
		go func() {
			c.mu.Lock()
			defer c.mu.Unlock()
			c.flush()
		}()
	}
}

func (c *conn) flushNow() {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.claimFlush() {
		c.flush()
	}
}

// flushAll returns once every flush has ended.
func (c *conn) flushAll() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.flushWhile(func() bool { return c.outbox.flushing || c.outbox.unsent != nil })
}

func (c *conn) flushWhile(blocked func() bool) {
	for blocked() {
		if c.claimFlush() {
			c.flush()
		} else {
			c.progress.Wait()
		}
	}
}

// awaitRoom counts a request in, and reports whether the connection is still open.
func (c *conn) awaitRoom() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.counts.received++
	c.flushWhile(func() bool { return !c.closing && (c.backlog.full() || c.mustPause()) })
	return !c.closing
}

// awaitAnswers returns once all earlier requests are answered, or never will be.
func (c *conn) awaitAnswers() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.flushWhile(func() bool { return !c.closing && len(c.backlog.requests) > 0 })
}

// beginClosing stops the reading goroutine, which then sends what is queued and closes the
// socket. Nothing more is queued, so the client sees no gap. It needs c.mu.
func (c *conn) beginClosing() {
	if c.closing {
		return
	}
	c.closing = true
	c.cancel()
	now := time.Now()
	_ = c.socket.SetReadDeadline(now) // If these fail, the socket is closed already.
	_ = c.socket.SetWriteDeadline(now.Add(partingTimeout))
	c.progress.Broadcast()
}
