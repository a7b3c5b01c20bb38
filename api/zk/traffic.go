package zk

import (
	"net"
	"time"

	"dynring/coordination/tree"
)

// traffic counts the frames of one connection, or of many.
type traffic struct {
	received, sent, replies int64
	outstanding             int
	least, most, total      time.Duration // from a request to its reply
	latencies               latencies
}

func (t *traffic) add(other traffic) {
	if t.replies == 0 || other.replies > 0 && other.least < t.least {
		t.least = other.least
	}
	t.received += other.received
	t.sent += other.sent
	t.replies += other.replies
	t.outstanding += other.outstanding
	t.most = max(t.most, other.most)
	t.total += other.total
	for i, count := range other.latencies {
		t.latencies[i] += count
	}
}

func (t *traffic) mean() time.Duration { return t.total / time.Duration(max(t.replies, 1)) }

// connCounts is what a connection keeps for the four-letter words.
type connCounts struct {
	traffic
	lastOp      tree.OpCode
	lastXid     int32
	lastZxid    int64
	lastArrival time.Time
	lastLatency time.Duration
}

func (c *connCounts) answered(req request, zxid int64) {
	latency := time.Since(req.arrived)
	if c.replies == 0 || latency < c.least {
		c.least = latency
	}
	c.replies, c.most, c.total = c.replies+1, max(c.most, latency), c.total+latency
	c.latencies.observe(latency)
	c.lastOp, c.lastArrival, c.lastLatency = req.op, req.arrived, latency
	c.lastXid, c.lastZxid = max(c.lastXid, req.xid), max(c.lastZxid, zxid)
}

type connReport struct {
	connCounts
	client  net.Addr
	opened  time.Time
	session tree.Session
}

func (c *conn) report() connReport {
	c.mu.Lock()
	defer c.mu.Unlock()
	r := connReport{c.counts, c.socket.RemoteAddr(), c.opened, c.record}
	if !c.closing {
		r.outstanding = len(c.backlog.requests)
	}
	return r
}
