// Package jute reads and writes ZooKeeper's record encoding. The coordination log keeps
// clients' requests as they came, so it and the tree's snapshots use the same encoding.
//
// Integers are big-endian. A buffer, string or vector starts with its length as an int32,
// and -1 stands for null.
package jute

import (
	"encoding/binary"
	"errors"
)

// ErrMalformed says that a record ended early or held an impossible length.
var ErrMalformed = errors.New("malformed record")

// AppendInt appends an int32.
func AppendInt[T ~int32](b []byte, v T) []byte { return binary.BigEndian.AppendUint32(b, uint32(v)) }

// AppendLong appends a 64-bit integer.
func AppendLong[T ~int64 | ~uint64](b []byte, v T) []byte {
	return binary.BigEndian.AppendUint64(b, uint64(v))
}

// AppendCount appends the length that starts a vector.
func AppendCount(b []byte, n int) []byte { return AppendInt(b, int32(n)) }

// AppendBool appends one byte, 0 or 1.
func AppendBool(b []byte, v bool) []byte {
	if v {
		return append(b, 1)
	}
	return append(b, 0)
}

// AppendBuffer appends v, and keeps nil apart from empty.
func AppendBuffer(b, v []byte) []byte {
	if v == nil {
		return AppendCount(b, -1)
	}
	return append(AppendCount(b, len(v)), v...)
}

// AppendString appends s.
func AppendString(b []byte, s string) []byte { return append(AppendCount(b, len(s)), s...) }

// AppendStrings appends a vector of strings.
func AppendStrings(b []byte, list []string) []byte {
	b = AppendCount(b, len(list))
	for _, s := range list {
		b = AppendString(b, s)
	}
	return b
}

// BeginFrame appends room for a length, which EndFrame fills in.
func BeginFrame(b []byte) (_ []byte, start int) { return AppendCount(b, 0), len(b) }

// EndFrame sets the length of the frame that began at start and runs to the end of b.
func EndFrame(b []byte, start int) {
	binary.BigEndian.PutUint32(b[start:], uint32(len(b)-start-4))
}

// Reader takes fields off the front of a record. After a failure every field reads as
// zero, so a caller checks Err once, at the end.
type Reader struct {
	rest   []byte
	failed bool
}

// NewReader reads from record. The slices it returns are parts of record.
func NewReader(record []byte) Reader { return Reader{rest: record} }

// Err is ErrMalformed if any field could not be read.
func (r *Reader) Err() error {
	if r.failed {
		return ErrMalformed
	}
	return nil
}

// Rest returns what has not been read.
func (r *Reader) Rest() []byte { return r.rest }

func (r *Reader) take(n int) []byte {
	if n < 0 || n > len(r.rest) {
		r.rest, r.failed = nil, true
		return nil
	}
	field := r.rest[:n:n]
	r.rest = r.rest[n:]
	return field
}

// Byte reads one byte.
func (r *Reader) Byte() byte {
	if field := r.take(1); field != nil {
		return field[0]
	}
	return 0
}

// Bool reads one byte as a truth value.
func (r *Reader) Bool() bool { return r.Byte() != 0 }

// Int reads an int32.
func (r *Reader) Int() int32 {
	if field := r.take(4); field != nil {
		return int32(binary.BigEndian.Uint32(field))
	}
	return 0
}

// Long reads an int64.
func (r *Reader) Long() int64 {
	if field := r.take(8); field != nil {
		return int64(binary.BigEndian.Uint64(field))
	}
	return 0
}

// Buffer reads bytes, and gives nil for null.
func (r *Reader) Buffer() []byte {
	n := r.Int()
	if n == -1 {
		return nil
	}
	return r.take(int(n))
}

// Text reads a string, and gives "" for null.
func (r *Reader) Text() string { return string(r.Buffer()) }

// Count reads the length of a vector whose elements take at least four bytes each. It
// fails if the record cannot hold that many, so the result is safe to allocate.
func (r *Reader) Count() int {
	n := int(r.Int())
	if n < -1 || n > len(r.rest)/4 {
		r.rest, r.failed = nil, true
		return 0
	}
	return max(n, 0)
}

// Strings reads a vector of strings.
func (r *Reader) Strings() []string {
	var list []string
	for range r.Count() {
		list = append(list, r.Text())
	}
	return list
}
