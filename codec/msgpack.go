package codec

import (
	"fmt"

	"github.com/vmihailenco/msgpack/v5"
	"github.com/vmihailenco/msgpack/v5/msgpcode"
)

const maxDepth = 32

// Marshal encodes one of our own message types, which cannot fail.
func Marshal(v any) []byte {
	b, err := msgpack.Marshal(v)
	if err != nil {
		panic(fmt.Sprintf("encode %T: %v", v, err))
	}
	return b
}

// Unmarshal decodes msgpack from a peer or a disk. The library allocates whatever a
// length claims and recurses without limit, so the shape is checked first.
func Unmarshal(b []byte, v any) error {
	r := NewReader(b)
	r.skipValue(0)
	if err := r.Finish(); err != nil {
		return err
	}
	if err := msgpack.Unmarshal(b, v); err != nil {
		return fmt.Errorf("%w: %w", ErrMalformed, err)
	}
	return nil
}

func (r *Reader) skipValue(depth int) {
	if depth > maxDepth {
		r.Fail()
	}
	for n := r.skipHead(); n > 0 && !r.bad; n-- {
		r.skipValue(depth + 1)
	}
}

// skipHead passes a scalar, or the head of a container, whose number of values it returns.
func (r *Reader) skipHead() uint64 {
	switch c := r.Byte(); {
	case msgpcode.IsFixedNum(c), c == msgpcode.Nil, c == msgpcode.False, c == msgpcode.True:
	case msgpcode.IsFixedMap(c):
		return 2 * uint64(c&msgpcode.FixedMapMask)
	case msgpcode.IsFixedArray(c):
		return uint64(c & msgpcode.FixedArrayMask)
	case c == msgpcode.Map16, c == msgpcode.Map32:
		return 2 * r.length(2<<(c-msgpcode.Map16))
	case c == msgpcode.Array16, c == msgpcode.Array32:
		return r.length(2 << (c - msgpcode.Array16))
	case msgpcode.IsFixedString(c):
		r.take(uint64(c & msgpcode.FixedStrMask))
	case msgpcode.IsString(c):
		r.take(r.length(1 << (c - msgpcode.Str8)))
	case msgpcode.IsBin(c):
		r.take(r.length(1 << (c - msgpcode.Bin8)))
	case msgpcode.IsFixedExt(c):
		r.take(1 + 1<<(c-msgpcode.FixExt1))
	case msgpcode.IsExt(c):
		r.take(1 + r.length(1<<(c-msgpcode.Ext8)))
	case c == msgpcode.Float, c == msgpcode.Double:
		r.take(4 << (c - msgpcode.Float))
	case c >= msgpcode.Uint8 && c <= msgpcode.Int64:
		r.take(1 << ((c - msgpcode.Uint8) % 4))
	default:
		r.Fail()
	}
	return 0
}

func (r *Reader) length(size uint64) (n uint64) {
	for _, b := range r.take(size) {
		n = n<<8 | uint64(b)
	}
	return n
}
