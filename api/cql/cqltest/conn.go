// Package cqltest is a bare client of the native protocol, for tests that look at what
// drivers hide: each frame, and each byte of a value, a type or an error.
package cqltest

import (
	"bufio"
	"encoding/binary"
	"fmt"
	"io"
	"net"

	"dynring/api/cql/frame"
)

// Conn is one connection, for one goroutine.
type Conn struct {
	net.Conn
	// Compression, once set, is applied to every request.
	Compression frame.Compression
	in          *bufio.Reader
}

// New wraps a socket, and sends nothing.
func New(socket net.Conn) *Conn { return &Conn{Conn: socket, in: bufio.NewReader(socket)} }

// Startup sends STARTUP with more options, as pairs of name and value.
func (c *Conn) Startup(options ...string) (Reply, error) {
	options = append([]string{"CQL_VERSION", "3.0.0"}, options...)
	body := frame.AppendShort(nil, len(options)/2)
	for _, s := range options {
		body = frame.AppendString(body, s)
	}
	return c.Call(frame.OpStartup, body)
}

// Call sends a request and reads the next frame.
func (c *Conn) Call(op frame.Opcode, body []byte) (Reply, error) {
	if err := c.Send(frame.Header{Op: op}, body); err != nil {
		return Reply{}, err
	}
	return c.Receive()
}

// Send sends a frame, of version 4 unless the header says otherwise.
func (c *Conn) Send(h frame.Header, body []byte) error {
	if h.Version == 0 {
		h.Version = frame.Version
	}
	if c.Compression != nil {
		body, h.Flags = c.Compression.Compress(nil, body), h.Flags|frame.Compressed
	}
	_, err := c.Write(h.Append(nil, body))
	return err
}

// Receive reads a frame.
func (c *Conn) Receive() (Reply, error) {
	h, err := frame.ReadHeader(c.in)
	if err != nil {
		return Reply{}, err
	}
	body := make([]byte, h.Length)
	if _, err := io.ReadFull(c.in, body); err != nil {
		return Reply{}, err
	}
	if h.Flags&frame.Compressed != 0 {
		size, err := c.Compression.Size(body)
		if err != nil {
			return Reply{}, err
		}
		compressed := body
		body = make([]byte, size)
		if err := c.Compression.Expand(body, compressed); err != nil {
			return Reply{}, err
		}
	}
	reply, err := readReply(h, body)
	if err != nil {
		return reply, fmt.Errorf("reply %x: %w", body, err)
	}
	return reply, nil
}

// Value is a bound value. Nil bytes are null.
type Value struct {
	Name  string // give all values a name, or none
	Bytes []byte
	Unset bool
}

// Parameters go with a statement.
type Parameters struct {
	Consistency  uint16
	Values       []Value
	SkipMetadata bool
	PageSize     int
	PagingState  []byte
	Timestamp    int64 // 0: none
}

// The consistency levels that tests use.
const (
	One    = 1
	Quorum = 4
	All    = 5
)

// Query returns the body of QUERY.
func Query(text string, p Parameters) []byte { return p.append(Prepare(text)) }

// Prepare returns the body of PREPARE.
func Prepare(text string) []byte { return append(frame.AppendInt(nil, len(text)), text...) }

// Execute returns the body of EXECUTE.
func Execute(id string, p Parameters) []byte { return p.append(frame.AppendString(nil, id)) }

// Batched is a statement of a batch, given by its text or by its id.
type Batched struct {
	Text, ID string
	Values   []Value
}

// Batch returns the body of a logged BATCH.
func Batch(p Parameters, statements ...Batched) []byte {
	dst := frame.AppendShort([]byte{0}, len(statements))
	for _, s := range statements {
		if s.ID == "" {
			dst = append(append(dst, 0), Prepare(s.Text)...)
		} else {
			dst = frame.AppendString(append(dst, 1), s.ID)
		}
		dst = appendValues(dst, s.Values)
	}
	return p.append(dst)
}

func (p Parameters) append(dst []byte) []byte {
	var flags byte
	var rest []byte
	if p.SkipMetadata {
		flags |= frame.SkipMetadata
	}
	if len(p.Values) > 0 {
		flags, rest = flags|frame.WithValues, appendValues(rest, p.Values)
		if p.Values[0].Name != "" {
			flags |= frame.WithNames
		}
	}
	if p.PageSize != 0 {
		flags, rest = flags|frame.WithPageSize, frame.AppendInt(rest, p.PageSize)
	}
	if p.PagingState != nil {
		flags, rest = flags|frame.WithPagingState, frame.AppendBytes(rest, p.PagingState)
	}
	if p.Timestamp != 0 {
		flags, rest = flags|frame.WithTimestamp, binary.BigEndian.AppendUint64(rest, uint64(p.Timestamp))
	}
	return append(append(frame.AppendShort(dst, p.Consistency), flags), rest...)
}

func appendValues(dst []byte, values []Value) []byte {
	dst = frame.AppendShort(dst, len(values))
	for _, v := range values {
		if v.Name != "" {
			dst = frame.AppendString(dst, v.Name)
		}
		if v.Unset {
			dst = frame.AppendInt(dst, frame.UnsetLength)
		} else {
			dst = frame.AppendBytes(dst, v.Bytes)
		}
	}
	return dst
}
