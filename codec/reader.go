// Package codec turns values into bytes and back without trusting the bytes. Records and
// the calls that carry them use the varint Reader, which copies nothing; all other
// messages use msgpack.
package codec

import (
	"encoding/binary"
	"errors"
)

// ErrMalformed reports bytes that no encoder of ours wrote.
var ErrMalformed = errors.New("malformed encoding")

// AppendBytes appends b behind its length.
func AppendBytes[B ~[]byte | ~string](dst []byte, b B) []byte {
	return append(binary.AppendUvarint(dst, uint64(len(b))), b...)
}

// AppendBool appends one byte.
func AppendBool(dst []byte, b bool) []byte {
	if b {
		return append(dst, 1)
	}
	return append(dst, 0)
}

// Reader takes fields off the front of a slice. After the first bad field it returns
// zeros, so a decoder checks once, with Finish.
type Reader struct {
	rest []byte
	bad  bool
}

// NewReader reads b. The slices that it returns point into b.
func NewReader(b []byte) Reader { return Reader{rest: b} }

// Fail marks the input as malformed.
func (r *Reader) Fail() { r.rest, r.bad = nil, true }

// Finish reports whether all the input was read, and well formed.
func (r *Reader) Finish() error {
	if r.bad || len(r.rest) > 0 {
		return ErrMalformed
	}
	return nil
}

func (r *Reader) take(n uint64) []byte {
	if n > uint64(len(r.rest)) {
		r.Fail()
		return nil
	}
	b := r.rest[:n:n]
	r.rest = r.rest[n:]
	return b
}

// Byte reads one byte.
func (r *Reader) Byte() byte {
	if b := r.take(1); len(b) == 1 {
		return b[0]
	}
	return 0
}

// Bool reads what AppendBool wrote.
func (r *Reader) Bool() bool { return r.Byte() != 0 }

// Uint64 reads eight big-endian bytes.
func (r *Reader) Uint64() uint64 {
	if b := r.take(8); len(b) == 8 {
		return binary.BigEndian.Uint64(b)
	}
	return 0
}

// Uvarint reads what binary.AppendUvarint wrote.
func (r *Reader) Uvarint() uint64 {
	v, n := binary.Uvarint(r.rest)
	if n <= 0 {
		r.Fail()
		return 0
	}
	r.rest = r.rest[n:]
	return v
}

// Varint reads what binary.AppendVarint wrote.
func (r *Reader) Varint() int64 {
	v := r.Uvarint()
	return int64(v>>1) ^ -int64(v&1)
}

// Bytes reads what AppendBytes wrote, and gives nil for none.
func (r *Reader) Bytes() []byte {
	if b := r.take(r.Uvarint()); len(b) > 0 {
		return b
	}
	return nil
}

// Count reads the length of a list whose items take at least itemSize bytes each, so
// that the caller can allocate it without being led to allocate more than was sent.
func (r *Reader) Count(itemSize int) int {
	n := r.Uvarint()
	if n > uint64(len(r.rest)/itemSize) {
		r.Fail()
		return 0
	}
	return int(n)
}

// Rest reads all that is left, and gives nil for none.
func (r *Reader) Rest() []byte {
	if len(r.rest) == 0 {
		return nil
	}
	return r.take(uint64(len(r.rest)))
}
