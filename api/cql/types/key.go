package types

import (
	"bytes"
	"encoding/binary"
	"math"
	"math/big"
	"slices"
	"strings"

	"gopkg.in/inf.v0"
)

// A key is a value encoded so that keys sort as bytes the way Cassandra sorts the values.
// No key is the start of another, so they can be joined, and inverted for descending order.
//
//	fixed size   0 if empty, or 1 | the bytes, rearranged to sort
//	varint       0 if empty, or 1 (negative) or 3 | length (4, inverted if negative) | bytes
//	decimal      0 if empty, 2 if zero, or 1 or 3 | exponent (8) | digits | 0, all inverted if negative
//	other bytes  the bytes, with 0 as 0 255 | 0 0
//	compound     for each part, 1 if null, or 3 | its key; then 0. Nulls at the end are left out
//
// Keys are stored. The version in each table's description covers this layout.
const (
	tagEnd  = 0
	tagLow  = 1
	tagZero = 2
	tagHigh = 3
)

// Compare orders two values that are not null.
func (t *Type) Compare(a, b []byte) int {
	if t == Text || t == Blob || t == Ascii {
		return bytes.Compare(a, b)
	}
	return bytes.Compare(t.AppendKey(nil, a), t.AppendKey(nil, b))
}

// Lossy reports whether values that are equal can differ in a way that users see, as 1.0 and 1.00 do.
// They have one key, so CutKey cannot tell which it was.
func (t *Type) Lossy() bool {
	return t.Has(func(t *Type) bool { return t == Decimal || t.Kind >= KindUDT })
}

// AppendKey appends the key of a value that has been checked and is not null.
func (t *Type) AppendKey(dst, value []byte) []byte {
	switch {
	case len(t.Elems) > 0:
		return t.appendCompoundKey(dst, value)
	case t.size == 0 && t != Varint && t != Decimal:
		for {
			run, rest, found := bytes.Cut(value, []byte{0})
			if dst = append(dst, run...); !found {
				return append(dst, 0, 0)
			}
			dst, value = append(dst, 0, 0xFF), rest
		}
	case len(value) == 0:
		return append(dst, tagEnd)
	case t == Varint:
		value = VarintValue(BigInt(value))
		if value[0] >= 0x80 {
			return append(binary.BigEndian.AppendUint32(append(dst, tagLow), ^uint32(len(value))), value...)
		}
		return AppendSized(append(dst, tagHigh), value)
	case t == Decimal:
		return appendDecimalKey(dst, Dec(value))
	case t == Boolean:
		return append(dst, tagLow, min(value[0], 1))
	case (t == Float || t == Double) && math.IsNaN(Float64(value)):
		value = t.FromFloat64(math.NaN())
	}
	dst = append(append(dst, tagLow), value...)
	t.rearrange(dst[len(dst)-t.size:], true)
	return dst
}

// rearrange turns a value of fixed size into its key, or back, in place.
func (t *Type) rearrange(b []byte, toKey bool) {
	switch t.Kind {
	case KindTinyint, KindSmallint, KindInt, KindBigint, KindTimestamp:
		b[0] ^= 0x80
	case KindFloat, KindDouble:
		if negative := (b[0] >= 0x80) == toKey; negative {
			Invert(b)
		} else {
			b[0] ^= 0x80
		}
	case KindUUID, KindTimeuuid:
		binary.BigEndian.PutUint64(b, rearrangeUUID(binary.BigEndian.Uint64(b), toKey))
		if t == Timeuuid { // whose last bytes compare as signed
			binary.BigEndian.PutUint64(b[8:], binary.BigEndian.Uint64(b[8:])^0x8080808080808080)
		}
	}
}

// rearrangeUUID moves the version to the front of a UUID's first half and, for version 1,
// puts the three parts of the time in order.
func rearrangeUUID(h uint64, toKey bool) uint64 {
	switch {
	case toKey && h>>12&0xF == 1:
		return h<<48 | h>>16&0xFFFF<<32 | h>>32
	case toKey:
		return h>>12&0xF<<60 | h>>16<<12 | h&0xFFF
	case h>>60 == 1:
		return h<<32 | h>>32&0xFFFF<<16 | h>>48
	default:
		return h>>12<<16 | h>>60<<12 | h&0xFFF
	}
}

func (t *Type) appendCompoundKey(dst, value []byte) []byte {
	parts := t.Split(value)
	for len(parts) > 0 && parts[len(parts)-1] == nil {
		parts = parts[:len(parts)-1]
	}
	for i, part := range parts {
		if part == nil {
			dst = append(dst, tagLow)
		} else {
			dst = t.Elem(i).AppendKey(append(dst, tagHigh), part)
		}
	}
	return append(dst, tagEnd)
}

func appendDecimalKey(dst []byte, d *inf.Dec) []byte {
	dst = append(dst, byte(tagZero+d.Sign()))
	if d.Sign() == 0 {
		return dst
	}
	start, digits := len(dst), new(big.Int).Abs(d.UnscaledBig()).String()
	dst = binary.BigEndian.AppendUint64(dst, uint64(int64(len(digits))-int64(d.Scale()))^1<<63)
	dst = append(append(dst, strings.TrimRight(digits, "0")...), 0)
	if d.Sign() < 0 {
		Invert(dst[start:])
	}
	return dst
}

// CutKey reads the key at the start of b. The value may point into b, and is nil if b starts with no key.
func (t *Type) CutKey(b []byte) (value, rest []byte) {
	switch {
	case len(b) == 0:
		return nil, nil
	case len(t.Elems) > 0:
		return t.cutCompoundKey(b)
	case t.size == 0 && t != Varint && t != Decimal:
		return cutBytesKey(b)
	case b[0] == tagEnd:
		return []byte{}, b[1:]
	case t == Decimal:
		return cutDecimalKey(b[0], b[1:])
	case t == Varint && len(b) > 5:
		size := binary.BigEndian.Uint32(b[1:])
		if b[0] == tagLow {
			size = ^size
		}
		if b = b[5:]; uint64(size) <= uint64(len(b)) {
			return b[:size], b[size:]
		}
	case t != Varint && len(b) > t.size:
		value = slices.Clone(b[1 : 1+t.size])
		t.rearrange(value, false)
		return value, b[1+t.size:]
	}
	return nil, nil
}

func cutBytesKey(b []byte) (value, rest []byte) {
	value, rest, found := bytes.Cut(b, []byte{0, 0})
	if !found {
		return nil, nil
	}
	if bytes.IndexByte(value, 0) >= 0 {
		value = bytes.ReplaceAll(value, []byte{0, 0xFF}, []byte{0})
	}
	return value, rest
}

func (t *Type) cutCompoundKey(b []byte) (value, rest []byte) {
	var parts [][]byte
	for len(b) > 0 && b[0] != tagEnd {
		var part []byte
		if b[0] == tagLow {
			b = b[1:]
		} else {
			part, b = t.Elem(len(parts)).CutKey(b[1:])
		}
		parts = append(parts, part)
	}
	if len(b) == 0 {
		return nil, nil
	}
	for !t.IsCollection() && len(parts) < len(t.Elems) {
		parts = append(parts, nil)
	}
	return t.Join(parts), b[1:]
}

func cutDecimalKey(tag byte, b []byte) (value, rest []byte) {
	if tag == tagZero {
		return DecimalValue(new(inf.Dec)), b
	}
	terminator := byte(0)
	if tag == tagLow {
		terminator = 0xFF
	}
	count := bytes.IndexByte(b[min(8, len(b)):], terminator)
	if count < 0 {
		return nil, nil
	}
	body := slices.Clone(b[:8+count])
	if tag == tagLow {
		Invert(body)
	}
	unscaled, ok := new(big.Int).SetString(string(body[8:]), 10)
	if !ok {
		return nil, nil
	}
	if tag == tagLow {
		unscaled.Neg(unscaled)
	}
	exponent := int64(binary.BigEndian.Uint64(body) ^ 1<<63)
	return DecimalValue(inf.NewDecBig(unscaled, inf.Scale(int64(count)-exponent))), b[9+count:]
}
