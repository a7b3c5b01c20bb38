package zk

import (
	"time"

	"dynring/admit"
	"dynring/coordination"
	"dynring/coordination/jute"
)

// Large requests and all unsent bytes count against the server's budget. When that runs short,
// small requests go on and large ones wait.

const (
	// longestPause is between two looks at the budget.
	longestPause = 200 * time.Millisecond
	// memoryTimeout sends a client to another node before its session is in danger. It also
	// frees those who each hold a part of a frame, and wait for one another.
	memoryTimeout = 2 * time.Second
)

func (c *conn) memoryIsShort() bool { return c.server.budget.Used() > c.server.budget.Limit/2 }

// mustPause reports whether the client must take some replies before it is heard again. It needs c.mu.
func (c *conn) mustPause() bool {
	unsent := c.outbox.size()
	return unsent >= pauseUnsentBytes || unsent >= freeFrameBytes && c.memoryIsShort()
}

// mustCutOff is for events and the answers to waiting reads, which cannot be held back. The
// client reconnects, and sets its watches again. It needs c.mu.
func (c *conn) mustCutOff() bool {
	return c.outbox.size() > admit.Small && c.server.budget.Used() > 2*c.server.budget.Limit
}

// awaitMemory returns once the budget has room for size bytes, and reports whether the connection is still open.
func (c *conn) awaitMemory(size int) bool {
	giveUp := time.Now().Add(memoryTimeout)
	for pause := time.Millisecond; !c.frame.Fits(size); pause = min(2*pause, longestPause) {
		if time.Now().After(giveUp) {
			c.Dropped()
		}
		c.flushNow()
		select {
		case <-time.After(pause):
		case <-c.ctx.Done():
			return false
		}
	}
	return true
}

// replySize guesses at the size of the reply to a read.
func (c *conn) replySize(req request) (size int) {
	const usualName = 32
	r := jute.NewReader(req.body)
	switch req.op {
	case opMultiRead:
		size = maxFrameBytes
	case opGetData, opGetChildren, opGetChildren2:
		c.server.Service.Read(func(v coordination.View) {
			if n := v.Get(r.Text()); n != nil && req.op == opGetData {
				size = len(n.Data())
			} else if n != nil {
				size = int(n.Stat().NumChildren) * usualName
			}
		})
	}
	return size
}
