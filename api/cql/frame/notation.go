package frame

import (
	"encoding/binary"
	"math"
	"strings"

	"dynring/api/cql/fault"
)

// The lengths that stand for no value.
const (
	NullLength  = -1
	UnsetLength = -2
)

// AppendShort appends a [short].
func AppendShort[N ~int | ~uint16](dst []byte, n N) []byte {
	return binary.BigEndian.AppendUint16(dst, uint16(n))
}

// AppendInt appends an [int].
func AppendInt[N ~int | ~int32](dst []byte, n N) []byte {
	return binary.BigEndian.AppendUint32(dst, uint32(n))
}

// AppendString appends a [string] or [short bytes]. Text too long for one is cut.
func AppendString(dst []byte, s string) []byte {
	if len(s) > math.MaxUint16 {
		s = strings.ToValidUTF8(s[:math.MaxUint16], "")
	}
	return append(AppendShort(dst, len(s)), s...)
}

// AppendStrings appends a [string list].
func AppendStrings(dst []byte, list ...string) []byte {
	dst = AppendShort(dst, len(list))
	for _, s := range list {
		dst = AppendString(dst, s)
	}
	return dst
}

// AppendBytes appends [bytes] or a [long string]. Nil is null.
func AppendBytes(dst, b []byte) []byte {
	if b == nil {
		return AppendInt(dst, NullLength)
	}
	return append(AppendInt(dst, len(b)), b...)
}

// Reader takes notations off the front of a body. After the first bad one it returns zeros,
// so a decoder checks once, with Err. The slices that it returns point into the body.
type Reader struct {
	rest []byte
	err  error
}

// NewReader reads body.
func NewReader(body []byte) Reader { return Reader{rest: body} }

// Err returns a protocol error if anything read so far was malformed.
func (r *Reader) Err() error { return r.err }

// Failf marks the body as malformed.
func (r *Reader) Failf(format string, args ...any) {
	if r.err == nil {
		r.rest, r.err = nil, fault.Errorf(fault.Protocol, format, args...)
	}
}

// Rest returns what has not been read.
func (r *Reader) Rest() []byte { return r.rest }

func (r *Reader) take(n int) []byte {
	if n < 0 || n > len(r.rest) {
		r.Failf("the frame's body is shorter than its fields say")
		return nil
	}
	b := r.rest[:n:n]
	r.rest = r.rest[n:]
	return b
}

func (r *Reader) number(size int) (n uint64) {
	for _, b := range r.take(size) {
		n = n<<8 | uint64(b)
	}
	return n
}

// Byte reads a [byte].
func (r *Reader) Byte() byte { return byte(r.number(1)) }

// Short reads a [short].
func (r *Reader) Short() int { return int(r.number(2)) }

// Int reads an [int].
func (r *Reader) Int() int { return int(int32(r.number(4))) }

// Long reads a [long].
func (r *Reader) Long() int64 { return int64(r.number(8)) }

// Count reads the [short] length of a list. It fails if the body has no room for that many
// items, so that the caller allocates no more than was sent.
func (r *Reader) Count() int {
	n := r.Short()
	if n > len(r.rest)/2 {
		r.Failf("the frame's body is too short for a list of %d", n)
		return 0
	}
	return n
}

// ShortBytes reads [short bytes].
func (r *Reader) ShortBytes() []byte { return r.take(r.Short()) }

// Text reads a [string].
func (r *Reader) Text() string { return string(r.ShortBytes()) }

// LongText reads a [long string].
func (r *Reader) LongText() string { return string(r.take(r.Int())) }

// Texts reads a [string list].
func (r *Reader) Texts() []string {
	list := make([]string, r.Count())
	for i := range list {
		list[i] = r.Text()
	}
	return list
}

// Bytes reads [bytes], and gives nil for null.
func (r *Reader) Bytes() []byte {
	if n := r.Int(); n >= 0 {
		return r.take(n)
	}
	return nil
}

// Value reads a [value], and gives nil if it is null or unset.
func (r *Reader) Value() (value []byte, unset bool) {
	n := r.Int()
	if n == NullLength || n == UnsetLength {
		return nil, n == UnsetLength
	}
	return r.take(n), false
}
