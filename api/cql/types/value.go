package types

import (
	"encoding/binary"
	"maps"
	"math"
	"math/big"
	"slices"

	"gopkg.in/inf.v0"
)

// IntValue returns an int.
func IntValue(n int32) []byte { return Int.FromInt64(int64(n)) }

// BigintValue returns a bigint, a time or a timestamp.
func BigintValue(n int64) []byte { return Bigint.FromInt64(n) }

// FromInt64 returns the low bytes of n, as a value of a type of fixed size.
func (t *Type) FromInt64(n int64) []byte {
	return binary.BigEndian.AppendUint64(make([]byte, 0, 8), uint64(n))[8-t.size:]
}

// Int64 reads a signed number of up to eight bytes.
func Int64(value []byte) (n int64) {
	if len(value) > 0 && value[0] >= 0x80 {
		n = -1
	}
	for _, b := range value {
		n = n<<8 | int64(b)
	}
	return n
}

// BooleanValue returns a boolean.
func BooleanValue(b bool) []byte {
	if b {
		return []byte{1}
	}
	return []byte{0}
}

// DoubleValue returns a double.
func DoubleValue(f float64) []byte { return Double.FromFloat64(f) }

// FromFloat64 returns a float or a double. Not-a-number has the bits that Java gives it.
func (t *Type) FromFloat64(f float64) []byte {
	if math.IsNaN(f) {
		f = math.Float64frombits(0x7FF8 << 48)
	}
	if t == Float {
		return t.FromInt64(int64(math.Float32bits(float32(f))))
	}
	return t.FromInt64(int64(math.Float64bits(f)))
}

// Float64 reads a float or a double.
func Float64(value []byte) float64 {
	if len(value) == 4 {
		return float64(math.Float32frombits(binary.BigEndian.Uint32(value)))
	}
	return math.Float64frombits(uint64(Int64(value)))
}

// VarintValue returns a varint: two's complement, in as few bytes as it takes.
func VarintValue(n *big.Int) []byte {
	magnitude := n
	if n.Sign() < 0 {
		magnitude = new(big.Int).Not(n)
	}
	value := magnitude.FillBytes(make([]byte, magnitude.BitLen()/8+1))
	if n.Sign() < 0 {
		Invert(value)
	}
	return value
}

// BigInt reads a signed number of any length.
func BigInt(value []byte) *big.Int {
	n := new(big.Int).SetBytes(value)
	if len(value) > 0 && value[0] >= 0x80 {
		n.Sub(n, new(big.Int).Lsh(big.NewInt(1), uint(8*len(value))))
	}
	return n
}

// DecimalValue returns a decimal: its scale, then its digits as a varint.
func DecimalValue(d *inf.Dec) []byte {
	return append(IntValue(int32(d.Scale())), VarintValue(d.UnscaledBig())...)
}

// Dec reads a decimal that is not empty.
func Dec(value []byte) *inf.Dec { return inf.NewDecBig(BigInt(value[4:]), inf.Scale(Int64(value[:4]))) }

// ListValue returns a list, or a set if the elements are in order.
func ListValue(elems ...[]byte) []byte { return ListOf(Blob).Join(elems) }

// TextListValue returns a list<text>.
func TextListValue(texts []string) []byte {
	elems := make([][]byte, len(texts))
	for i, text := range texts {
		elems[i] = []byte(text)
	}
	return ListValue(elems...)
}

// TextSetValue returns a set<text>.
func TextSetValue(texts []string) []byte {
	return TextListValue(slices.Compact(slices.Sorted(slices.Values(texts))))
}

// TextMapValue returns a map<text, text>.
func TextMapValue(m map[string]string) []byte {
	var parts [][]byte
	for _, key := range slices.Sorted(maps.Keys(m)) {
		parts = append(parts, []byte(key), []byte(m[key]))
	}
	return MapOf(Text, Text).Join(parts)
}

// AppendSized appends a value behind its length, which is -1 for null.
func AppendSized(dst, value []byte) []byte {
	if value == nil {
		return binary.BigEndian.AppendUint32(dst, math.MaxUint32)
	}
	return append(binary.BigEndian.AppendUint32(dst, uint32(len(value))), value...)
}

// CutSized undoes AppendSized.
func CutSized(b []byte) (value, rest []byte, ok bool) {
	if len(b) < 4 {
		return nil, nil, false
	}
	size, b := int(int32(binary.BigEndian.Uint32(b))), b[4:]
	if size < 0 {
		return nil, b, true
	}
	if size > len(b) {
		return nil, nil, false
	}
	return b[:size:size], b[size:], true
}

// Join makes a collection, a tuple or a value of a user's type from its parts.
func (t *Type) Join(parts [][]byte) []byte {
	size := 4
	for _, part := range parts {
		size += 4 + len(part)
	}
	value := make([]byte, 0, size)
	if t.IsCollection() {
		value = binary.BigEndian.AppendUint32(value, uint32(len(parts)/len(t.Elems)))
	}
	for _, part := range parts {
		value = AppendSized(value, part)
	}
	return value
}

// Split undoes Join for a value that has been checked. Null has no parts.
func (t *Type) Split(value []byte) [][]byte {
	parts, _ := t.split(value)
	return parts
}

func (t *Type) split(value []byte) (parts [][]byte, ok bool) {
	most := len(t.Elems)
	if t.IsCollection() {
		if len(value) < 4 {
			return nil, false
		}
		most, value = most*int(binary.BigEndian.Uint32(value)), value[4:]
	}
	parts = make([][]byte, 0, min(most, len(value)/4))
	for len(value) > 0 && len(parts) < most {
		var part []byte
		if part, value, ok = CutSized(value); !ok {
			return nil, false
		}
		parts = append(parts, part)
	}
	if len(value) > 0 || t.IsCollection() && len(parts) < most {
		return nil, false
	}
	return parts, true
}

// Invert flips every bit of b, which reverses the order of keys.
func Invert(b []byte) {
	for i := range b {
		b[i] ^= 0xFF
	}
}
