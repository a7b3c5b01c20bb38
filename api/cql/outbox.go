package cql

import (
	"net"
	"runtime"
	"sync"

	"dynring/admit"
	"dynring/api/cql/frame"
)

const (
	// A connection's next request is not read while it is past either of these.
	maxUnanswered    = 1024
	pauseUnsentBytes = 1 << 20
	// keptBufferSize is the largest buffer worth using again.
	keptBufferSize = 256 << 10
)

var buffers = sync.Pool{New: func() any { return new([]byte) }}

// outbox holds the frames on their way to a client, and counts the requests still to be answered.
type outbox struct {
	socket net.Conn
	budget *admit.Budget

	mu         sync.Mutex
	work, room sync.Cond // for the writing goroutine, and for the reading one
	unsent     *[]byte   // from buffers; nil when there are none
	unanswered int
	finishing  bool // close once all is answered and sent
	closed     bool
}

func newOutbox(socket net.Conn, b *admit.Budget) *outbox {
	o := &outbox{socket: socket, budget: b}
	o.work.L, o.room.L = &o.mu, &o.mu
	return o
}

// awaitRoom reports whether the connection is still open.
func (o *outbox) awaitRoom() bool {
	o.mu.Lock()
	defer o.mu.Unlock()
	for !o.closed && (o.unanswered >= maxUnanswered || o.unsent != nil && o.tooMuch(len(*o.unsent))) {
		o.room.Wait()
	}
	return !o.closed
}

// tooMuch is strict once memory is short, or refusals that nobody reads would pile up on every connection.
func (o *outbox) tooMuch(unsent int) bool {
	return unsent >= pauseUnsentBytes || unsent >= firstBuffer && o.budget.Used() > o.budget.Limit/2
}

// begin counts a request in.
func (o *outbox) begin() {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.unanswered++
}

// end counts a request out.
func (o *outbox) end() {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.unanswered--
	o.work.Signal()
	o.room.Signal()
}

// send queues a frame. It leaves at the next end, wake or finish. It takes the place of
// bytes that the budget has counted for it, in one step, or others would take them in between.
func (o *outbox) send(h frame.Header, body []byte, counted int) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.closed {
		o.budget.Add(-counted)
		return
	}
	if o.unsent == nil {
		o.unsent = buffers.Get().(*[]byte)
	}
	before := len(*o.unsent)
	*o.unsent = h.Append(*o.unsent, body)
	o.budget.Add(len(*o.unsent) - before - counted)
}

func (o *outbox) wake() { o.work.Signal() }

func (o *outbox) finish() {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.finishing = true
	o.work.Signal()
}

// write sends frames until the connection ends, and closes it.
func (o *outbox) write() {
	pass, setDeadline := admit.Of(o.socket), o.socket.SetWriteDeadline
	for buffer := o.next(); buffer != nil; buffer = o.next() {
		_, err := pace.Write(o.socket, *buffer, pass, setDeadline)
		o.recycle(buffer)
		if err != nil {
			break
		}
	}
	_ = o.socket.Close()
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.unsent != nil {
		o.recycle(o.unsent)
	}
	o.unsent, o.closed = nil, true
	o.room.Signal()
}

// next waits for bytes to send. It returns nil once the connection is finished.
func (o *outbox) next() *[]byte {
	o.mu.Lock()
	defer o.mu.Unlock()
	for o.unsent == nil {
		if o.finishing && o.unanswered == 0 {
			return nil
		}
		o.work.Wait()
	}
	if o.unanswered > 0 { // Workers that are about to finish get to share the system call.
		o.mu.Unlock()
		runtime.Gosched()
		o.mu.Lock()
	}
	buffer := o.unsent
	o.unsent = nil
	o.room.Signal()
	return buffer
}

func (o *outbox) recycle(buffer *[]byte) {
	o.budget.Add(-len(*buffer))
	*buffer = kept(*buffer)
	buffers.Put(buffer)
}

// kept empties a buffer for its next use.
func kept(b []byte) []byte {
	if cap(b) > keptBufferSize {
		return nil
	}
	return b[:0]
}
