package cql

import (
	"fmt"
	"slices"
	"sync"

	"dynring/admit"
	"dynring/api/cql/fault"
	"dynring/api/cql/frame"
	"dynring/api/cql/query"
)

// minCompressed is the least body that is worth compressing.
const minCompressed = 512

// request is one frame from a client, with all that it takes to answer it.
type request struct {
	frame.Header
	conn        *conn
	compression frame.Compression
	sizeLimit   int64
	lease       admit.Lease

	in          frame.Reader
	options     query.Options
	skipColumns bool   // the client has them from PREPARE
	statementID []byte // which an Unprepared error names
	replyFlags  byte

	// These serve one request after another.
	body, out, scratch []byte
	values             []query.Value
}

var requests = sync.Pool{New: func() any {
	r := new(request)
	r.options.Cover = r.cover
	return r
}}

func newRequest(c *conn, h frame.Header, lease admit.Lease) *request {
	r := requests.Get().(*request)
	r.Header, r.conn, r.compression, r.sizeLimit, r.lease = h, c, c.compression, c.sizeLimit(), lease
	r.options.Keyspace, r.options.Timestamp, r.options.Login = *c.keyspace.Load(), query.NoTimestamp, &c.login
	return r
}

// finish follows the reply, and ends all use of r.
func (r *request) finish() {
	r.lease.Release()
	r.conn.outbox.end()
	clear(r.values)
	*r = request{options: query.Options{Cover: r.options.Cover}, body: kept(r.body), out: kept(r.out), scratch: kept(r.scratch), values: r.values[:0]}
	requests.Put(r)
}

func checkSize(size, limit int64) error {
	if size > limit {
		return fault.Invalidf("the request has %d bytes; the limit is %d", size, limit)
	}
	return nil
}

func (r *request) reserve(size int) error {
	if !r.lease.Grow(size) {
		return errOverloaded
	}
	return nil
}

// cover brings the request's share of the budget up to size, once it is far short of that.
func (r *request) cover(size int) error {
	if short := size - r.lease.Held(); short > smallFrame {
		return r.reserve(short)
	}
	return nil
}

// open makes r.in read the message proper.
func (r *request) open() error {
	if r.Flags&frame.Compressed != 0 {
		if err := r.expand(); err != nil {
			return err
		}
	}
	r.in = frame.NewReader(r.body)
	if r.Flags&frame.CustomPayload != 0 { // It is meant for a server's plug-ins, and there are none.
		for range r.in.Count() {
			r.in.ShortBytes()
			r.in.Bytes()
		}
	}
	return r.in.Err()
}

func (r *request) expand() error {
	if r.compression == nil {
		return fault.Errorf(fault.Protocol, "the frame is compressed, but STARTUP named no compression")
	}
	size, err := r.compression.Size(r.body)
	if err == nil {
		if err := checkSize(int64(size), r.sizeLimit); err != nil {
			return err
		}
		if err := r.reserve(size); err != nil {
			return err
		}
		r.body, r.scratch = slices.Grow(r.scratch[:0], size)[:size], r.body
		err = r.compression.Expand(r.body, r.scratch)
	}
	if err != nil {
		return fault.Errorf(fault.Protocol, "the frame cannot be decompressed: %v", err)
	}
	return nil
}

// reply sends a body that was appended to r.out.
func (r *request) reply(op frame.Opcode, body []byte) {
	r.out = body
	h := frame.Header{Version: frame.Response | frame.Version, Flags: r.replyFlags, Stream: r.Stream, Op: op}
	if r.compression != nil && len(body) >= minCompressed {
		if r.scratch = r.compression.Compress(r.scratch, body); len(r.scratch) < len(body) {
			body, h.Flags = r.scratch, h.Flags|frame.Compressed
		}
	}
	r.conn.outbox.send(h, body, r.lease.HandOver())
}

func (r *request) fail(err error) {
	f := asFault(err)
	r.conn.server.metrics.errors.WithLabelValues(fmt.Sprintf("0x%04X", int32(f.Code))).Inc()
	r.replyFlags = 0
	r.reply(frame.OpError, appendError(r.out[:0], f, r.statementID))
}

// readParameters reads what follows the statement in QUERY and EXECUTE, and the statements in BATCH.
func (r *request) readParameters() {
	in, o := &r.in, &r.options
	o.Consistency = r.readConsistency()
	flags := in.Byte()
	if r.Op == frame.OpBatch && flags&frame.WithNames != 0 {
		in.Failf("the values of a BATCH cannot be named")
	}
	r.skipColumns = flags&frame.SkipMetadata != 0 && r.Op == frame.OpExecute
	if flags&frame.WithValues != 0 {
		o.Values = r.readValues(flags&frame.WithNames != 0)
	}
	if flags&frame.WithPageSize != 0 {
		o.PageSize = in.Int()
	}
	if flags&frame.WithPagingState != 0 {
		o.PagingState = in.Bytes()
	}
	if flags&frame.WithSerialConsistency != 0 {
		r.readConsistency() // Only conditions would use it.
	}
	if flags&frame.WithTimestamp != 0 {
		if o.Timestamp = in.Long(); o.Timestamp == query.NoTimestamp {
			in.Failf("the timestamp %d is out of range", o.Timestamp)
		}
	}
}

func (r *request) readConsistency() query.Consistency {
	level := query.Consistency(r.in.Short())
	if level > query.LocalOne {
		r.in.Failf("unknown consistency level %d", int(level))
	}
	return level
}

func (r *request) readValues(named bool) []query.Value {
	first := len(r.values)
	for range r.in.Count() {
		if named {
			r.options.Names = append(r.options.Names, r.in.Text())
		}
		var v query.Value
		v.Bytes, v.Unset = r.in.Value()
		r.values = append(r.values, v)
	}
	return slices.Clip(r.values[first:])
}
