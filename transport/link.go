package transport

import (
	"context"
	"errors"
	"net"
	"runtime"
	"sync"
	"sync/atomic"
	"time"

	"dynring/topology"
	"dynring/wait"
)

// link is a connection on which both nodes make calls.
type link struct {
	t    *Transport
	peer topology.NodeID
	conn net.Conn
	born time.Time
	wake wait.Signal
	done chan struct{}

	leaving    atomic.Bool  // the peer has said goodbye, or the link is closed
	unanswered atomic.Int64 // bytes of open calls
	heard      atomic.Int64 // when bytes last came, since born
	asked      atomic.Int64 // when the first call after that went out, or 0

	mu     sync.Mutex
	out    outbox
	calls  map[uint32]openCall
	lastID uint32
	sweep  *time.Timer // set while calls with a deadline may be open
	closed bool
}

type openCall struct {
	done     func([]byte, error)
	size     int64
	deadline time.Duration // since born, or 0
}

func newLink(t *Transport, peer topology.NodeID, conn net.Conn) *link {
	return &link{
		t: t, peer: peer, conn: conn, born: time.Now(),
		wake: wait.NewSignal(), done: make(chan struct{}), calls: map[uint32]openCall{},
	}
}

// now is never 0.
func (l *link) now() time.Duration { return time.Since(l.born) + 1 }

func (l *link) silence() time.Duration {
	if asked := l.asked.Load(); asked != 0 {
		return l.now() - time.Duration(asked)
	}
	return 0
}

// Read notes that the peer is alive, even in the middle of a long frame.
func (l *link) Read(b []byte) (int, error) {
	n, err := l.conn.Read(b)
	if n > 0 {
		l.heard.Store(int64(l.now()))
		l.asked.Store(0)
	}
	return n, err
}

// run serves the link until it breaks or ctx ends.
func (l *link) run(ctx context.Context) {
	// A peer that does not read must not hold up the end.
	defer context.AfterFunc(ctx, func() { _ = l.conn.SetWriteDeadline(time.Now().Add(200 * time.Millisecond)) })()
	var reading sync.WaitGroup
	reading.Go(func() {
		if err := l.readLoop(); errors.Is(err, errBadFrame) {
			l.t.cfg.Log.Warn("dropped a peer's connection", "peer", l.peer, "error", err)
		}
		l.close()
	})
	l.writeLoop(ctx)
	l.close()
	reading.Wait()
}

func (l *link) writeLoop(ctx context.Context) {
	var taken outbox
	for ending := false; !ending; {
		select {
		case <-l.wake:
		case <-ctx.Done():
			ending = true
		case <-l.done:
			return
		}
		runtime.Gosched() // callers that can run now join this system call
		l.mu.Lock()
		taken, l.out = l.out, taken
		l.mu.Unlock()
		if taken.flush(l.conn) != nil {
			return
		}
	}
}

func (l *link) readLoop() error {
	frames := newFrameReader(l)
	for {
		m, id, body, err := frames.next()
		if err != nil {
			return err
		}
		switch m {
		case methodReply:
			l.finish(id, body, nil)
		case methodFailure:
			l.finish(id, nil, errors.New(string(body)))
		default:
			l.serve(m, Request{From: l.peer, Body: body, link: l, id: id})
		}
	}
}

func (l *link) serve(m Method, r Request) {
	l.t.serving.Add(1)
	if m == methodGoodbye {
		l.leaving.Store(true)
		r.Reply()
	} else if h := l.t.handlers[m].Load(); h != nil {
		(*h)(r)
	} else {
		r.Fail(errUnknownMethod)
	}
}

var (
	errUnknownMethod = errors.New("the node does not know this call; it may run an older dynd")
	errBacklog       = errors.New("too many replies wait to be sent")
)

// queue adds a frame. The caller holds mu.
func (l *link) queue(m Method, id uint32, parts [][]byte, tail []byte) {
	l.out.add(m, id, parts, tail)
	l.wake.Raise()
}

func (l *link) call(m Method, timed bool, done func([]byte, error), parts [][]byte, tail []byte) (id uint32, err error) {
	const overhead = 256 // what an open call holds on to, beyond its request
	c := openCall{done: done, size: int64(overhead + sizeOf(parts) + len(tail))}
	now := l.now()
	l.mu.Lock()
	defer l.mu.Unlock()
	switch {
	case l.closed, l.leaving.Load():
		return 0, ErrUnreachable
	case l.unanswered.Load() > int64(l.t.cfg.QueueSize), l.out.size > 2*l.t.cfg.QueueSize, c.size > maxFrameSize:
		return 0, ErrBusy
	}
	if timed {
		c.deadline = now + l.t.cfg.Timeout
		l.asked.CompareAndSwap(0, int64(now))
		l.armSweep()
	}
	l.lastID++
	l.calls[l.lastID] = c
	l.unanswered.Add(c.size)
	l.queue(m, l.lastID, parts, tail)
	return l.lastID, nil
}

func (l *link) callAndWait(ctx context.Context, m Method, request []byte) (reply []byte, err error) {
	done := make(chan struct{})
	id, refusal := l.call(m, false, func(b []byte, e error) { reply, err = b, e; close(done) }, [][]byte{request}, nil)
	if refusal != nil {
		return nil, refusal
	}
	defer context.AfterFunc(ctx, func() { l.finish(id, nil, ErrTimeout) })()
	<-done
	return reply, err
}

// finish ends a call, unless it has ended already.
func (l *link) finish(id uint32, reply []byte, err error) {
	l.mu.Lock()
	c, open := l.calls[id]
	delete(l.calls, id)
	l.mu.Unlock()
	if open {
		l.unanswered.Add(-c.size)
		c.done(reply, err)
	}
}

// armSweep stands in for a timer on each call. The caller holds mu.
func (l *link) armSweep() {
	if l.sweep == nil {
		l.sweep = time.AfterFunc(l.t.cfg.Timeout/8, l.expire)
	}
}

func (l *link) expire() {
	if l.silence() > l.t.cfg.Timeout {
		l.close()
		return
	}
	var late []uint32
	now := l.now()
	l.mu.Lock()
	l.sweep = nil
	for id, c := range l.calls {
		if c.deadline == 0 {
			continue
		}
		if l.armSweep(); c.deadline <= now {
			late = append(late, id)
		}
	}
	l.mu.Unlock()
	for _, id := range late {
		l.finish(id, nil, ErrTimeout)
	}
}

func (l *link) close() {
	l.mu.Lock()
	if l.closed {
		l.mu.Unlock()
		return
	}
	calls := l.calls
	l.closed, l.calls, l.out = true, nil, outbox{}
	l.leaving.Store(true)
	if l.sweep != nil {
		l.sweep.Stop()
	}
	l.mu.Unlock()
	close(l.done)
	_ = l.conn.SetDeadline(time.Now()) // or TLS would wait to send its closing alert
	_ = l.conn.Close()
	for _, c := range calls {
		c.done(nil, ErrBroken)
	}
}

// Request is a call from a peer. Answer it once, with Reply or Fail, from any goroutine.
type Request struct {
	From topology.NodeID
	Body []byte // the handler may keep it
	link *link
	id   uint32
}

// Reply sends the parts, joined.
func (r Request) Reply(parts ...[]byte) { r.answer(methodReply, parts, nil) }

// ReplyWith sends the heads and then the body, which it may keep, and which must never change.
func (r Request) ReplyWith(body []byte, heads ...[]byte) { r.answer(methodReply, heads, body) }

// Fail makes the call end with the text of err.
func (r Request) Fail(err error) { r.answer(methodFailure, [][]byte{[]byte(err.Error())}, nil) }

func (r Request) answer(m Method, parts [][]byte, tail []byte) {
	l := r.link
	defer l.t.serving.Add(-1)
	l.mu.Lock()
	if l.out.size > 2*l.t.cfg.QueueSize {
		m, parts, tail = methodFailure, nil, []byte(errBacklog.Error())
	}
	hopeless := l.out.size > 4*l.t.cfg.QueueSize+maxFrameSize
	if !l.closed {
		l.queue(m, r.id, parts, tail)
	}
	l.mu.Unlock()
	if hopeless { // it calls and never reads
		l.close()
	}
}
