package antientropy

import (
	"bytes"
	"context"
	"errors"
	"net"
	"slices"
	"time"

	"dynring/codec"
	"dynring/record"
	"dynring/storage"
	"dynring/topology"
	"dynring/transport"
	"dynring/wait"
)

var (
	errMoved    = errors.New("the owners have changed")
	errIndexing = errors.New("the node is still reading its records")
)

// wire is a connection on which no message takes too long, and that ends with a context.
type wire struct {
	*transport.Stream
	conn     net.Conn
	patience time.Duration
	stop     func() bool
}

func (r *Repairer) newWire(ctx context.Context, conn net.Conn) *wire {
	patience := 3 * max(r.cfg.Timeout, longestRest)
	return &wire{transport.NewStream(conn), conn, patience, context.AfterFunc(ctx, func() { hangUp(conn) })}
}

func hangUp(conn net.Conn) {
	_ = conn.SetDeadline(time.Now()) // or TLS would wait to send its closing alert
	_ = conn.Close()
}

func (w *wire) close() {
	if w.stop() {
		hangUp(w.conn)
	}
}

func (w *wire) send(parts ...[]byte) error {
	_ = w.conn.SetWriteDeadline(time.Now().Add(w.patience))
	return w.Send(parts...)
}

func (w *wire) receive() ([]byte, error) {
	_ = w.conn.SetReadDeadline(time.Now().Add(w.patience))
	return w.Receive()
}

func (r *Repairer) serve(from topology.NodeID, conn net.Conn) {
	ctx, leave := r.enter(r.ctx)
	defer leave()
	w := r.newWire(ctx, conn)
	defer w.close()
	for ctx.Err() == nil {
		message, err := w.receive()
		if err != nil {
			return
		}
		if err := r.answer(ctx, w, from, message); err != nil {
			var epoch uint64
			if m := r.cfg.Maps.Current(); m != nil {
				epoch = m.Epoch
			}
			if w.send(answerHead(epoch, false), []byte(err.Error())) != nil {
				return
			}
		}
	}
}

func (r *Repairer) answer(ctx context.Context, w *wire, from topology.NodeID, message []byte) error {
	q, err := decodeRequest(message)
	if err != nil {
		return err
	}
	soon, cancel := context.WithTimeout(ctx, 2*r.cfg.Timeout)
	defer cancel()
	// After this fence, the node holds every write that it will ever acknowledge under an
	// older map: those that the asker's map did not send to the asker.
	if err := r.cfg.CatchUp(soon, from, q.epoch); err != nil {
		return err
	}
	if err := r.cfg.Maps.Drain(soon, q.epoch); err != nil {
		return err
	}
	if q.kind == askWhole {
		return w.send(answerHead(q.epoch, true), codec.AppendBool(nil, r.whole()))
	}
	if q.kind == askRecords {
		return r.sendRecords(ctx, w, from, q)
	}

	if q.missed {
		r.passes.noteMissed()
	}
	if len(q.regions) == 0 {
		return w.send(answerHead(q.epoch, true), encodeTallies(nil))
	}
	// Where cutting leaves takes long, the asker gets what is ready and asks for the rest.
	tallies, err := r.index.tallies(soon, q.epoch, q.regions)
	if err != nil && len(tallies) == 0 {
		return errIndexing
	}
	m := r.cfg.Maps.Current()
	if m.MoveEpoch != q.moveEpoch {
		return errMoved
	}
	return w.send(answerHead(m.Epoch, true), encodeTallies(tallies))
}

// sendRecords streams the records of a selection that the asker owns and does not have.
func (r *Repairer) sendRecords(ctx context.Context, w *wire, to topology.NodeID, q request) error {
	slices.Sort(q.digests)
	var buffer []byte
	for from := q.selection.lower; from != nil; {
		start := time.Now()
		lease, err := r.pacer.lease()
		if err != nil {
			return err
		}
		p := r.readPage(lease.Map, to, from, q)
		lease.Release()
		if lease.Map.MoveEpoch != q.moveEpoch {
			return errMoved
		}
		buffer, from = p.append(buffer[:0]), p.next
		rest := r.pacer.owed(time.Since(start))
		if err := w.send(answerHead(lease.Map.Epoch, true), buffer); err != nil {
			return err
		}
		if !wait.For(ctx, rest) {
			return ctx.Err()
		}
	}
	return nil
}

func (r *Repairer) readPage(m *topology.Map, to topology.NodeID, from []byte, q request) (p page) {
	p.next = r.walkNow(from, q.selection.upper, pageWeight, q.selection.filter(m), func(item storage.Item) {
		stored, err := item.Load()
		if _, has := slices.BinarySearch(q.digests, stored.Digest); has || err != nil || !m.Place(item.Key).Includes(to) {
			return
		}
		state := stored.State
		if model := r.models[item.Key[0]]; model.Due(state) < m.Horizon {
			state, err = model.Merge(state, nil, m.Horizon) // the sweep has yet to come by
		}
		if state != nil && err == nil {
			p.records = append(p.records, record.Record{Key: bytes.Clone(item.Key), State: state})
		}
	})
	return p
}
