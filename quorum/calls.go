package quorum

import (
	"context"
	"encoding/binary"

	"dynring/codec"
	"dynring/topology"
	"dynring/transport"
)

// maxWaiting bounds the goroutines that wait for the disk, or for a map, on behalf of peers.
const maxWaiting = 8192

// maxIdlers is how many of them stay for more work.
const maxIdlers = 64

var (
	errCrowded = Errorf(ErrOverloaded, "too many calls wait for this node; slow down and try again")
	replyOK    = []byte{codeOK}
)

// send makes a call at the epoch of m. Its body must never change.
//
//	epoch (varint) | head | body
func (e *Engine) send(m *topology.Map, to topology.NodeID, method transport.Method, head, body []byte, done func([]byte, error)) {
	var epoch [binary.MaxVarintLen64]byte
	e.cfg.Transport.Go(to, method, func(reply []byte, err error) { done(decodeReply(to, reply, err)) },
		body, binary.AppendUvarint(epoch[:0], m.Epoch), head)
}

// call is a peer's call, at the epoch of this node's map. Its handler must not block, and
// ends it once.
type call struct {
	transport.Request
	Lease
}

func (c call) end(head, body []byte, err error) {
	if err != nil {
		c.Reply(encodeError(classify(err)))
	} else {
		c.ReplyWith(body, replyOK, head)
	}
	c.Release()
}

func (c call) fail(err error) { c.end(nil, nil, err) }

func (e *Engine) handle(method transport.Method, serve func(call, codec.Reader)) {
	e.cfg.Transport.Handle(method, func(r transport.Request) { e.admit(r, serve) })
}

// admit refuses a call of an older epoch, and catches up with one of a newer.
func (e *Engine) admit(r transport.Request, serve func(call, codec.Reader)) {
	in := codec.NewReader(r.Body)
	epoch := in.Uvarint()
	lease, err := e.cfg.Maps.Lease()
	if err != nil {
		r.Reply(encodeError(err))
		return
	}
	switch {
	case epoch == lease.Map.Epoch:
		serve(call{r, lease}, in)
		return
	case epoch < lease.Map.Epoch:
		r.Reply([]byte{codeStale})
	default:
		fail := func(err error) { r.Reply(encodeError(err)) }
		e.spawn(fail, func() {
			ctx, cancel := context.WithTimeout(e.ctx, e.cfg.Timeout)
			defer cancel()
			if err := e.cfg.CatchUp(ctx, r.From, epoch); err != nil {
				fail(Errorf(ErrUnavailable, "cannot fetch the cluster map: %v", err))
			} else {
				e.admit(r, serve)
			}
		})
	}
	lease.Release()
}

// spawn runs work that may block in a goroutine, or fails it if too many do.
func (e *Engine) spawn(fail func(error), work func()) {
	if e.waiting.Add(1) > maxWaiting {
		e.waiting.Add(-1)
		fail(errCrowded)
		return
	}
	select {
	case e.idle <- work:
	default:
		go e.work(work)
	}
}

// work stays for more once it is done: a fresh goroutine spends a quarter of a disk
// look-up on growing its stack.
func (e *Engine) work(next func()) {
	for {
		next()
		if e.waiting.Add(-1); e.idlers.Add(1) > maxIdlers {
			e.idlers.Add(-1)
			return
		}
		select {
		case next = <-e.idle:
			e.idlers.Add(-1)
		case <-e.ctx.Done():
			return
		}
	}
}

// spawnLeased is spawn for work that may outlive the holder of lease.
func (e *Engine) spawnLeased(lease Lease, fail func(error), work func()) {
	lease.extend()
	e.spawn(func(err error) { fail(err); lease.Release() }, func() { work(); lease.Release() })
}
