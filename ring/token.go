package ring

import (
	"encoding/binary"
	"math"
	"math/bits"
)

// Token is a point of the ring.
type Token int64

// TokenSize is the length of a token's position.
const TokenSize = 8

// The ring is cut into a fixed grid of cells. A node's tokens are each the last of a
// cell, so the owners of a cell are the same throughout.
const (
	Cells    = 1 << 16
	cellBits = 48
)

// Cell returns the cell of the grid that holds t.
func (t Token) Cell() int { return int(t.offset() >> cellBits) }

// CellEnd returns the last token of a cell.
func CellEnd(cell int) Token { return tokenAt(uint64(cell)<<cellBits | (1<<cellBits - 1)) }

func (t Token) offset() uint64    { return uint64(t) ^ 1<<63 }
func tokenAt(offset uint64) Token { return Token(offset ^ 1<<63) }

// Position returns bytes that sort as tokens do.
func (t Token) Position() []byte { return binary.BigEndian.AppendUint64(nil, t.offset()) }

// TokenOf returns the token that a position starts with, as if padded with zeros.
func TokenOf(position []byte) Token {
	var b [TokenSize]byte
	copy(b[:], position)
	return tokenAt(binary.BigEndian.Uint64(b[:]))
}

// Hash returns the token of a key as Cassandra computes it, so that its drivers route
// straight to a replica: MurmurHash3 x64-128, except that the bytes of the last, short
// block are sign-extended. Standard libraries differ there.
func Hash(key []byte) Token {
	const c1, c2 = 0x87c37b91114253d5, 0x4cf5ad432745937f
	var h1, h2 uint64
	size := uint64(len(key))
	for ; len(key) >= 16; key = key[16:] {
		h1 ^= bits.RotateLeft64(binary.LittleEndian.Uint64(key)*c1, 31) * c2
		h1 = (bits.RotateLeft64(h1, 27)+h2)*5 + 0x52dce729
		h2 ^= bits.RotateLeft64(binary.LittleEndian.Uint64(key[8:])*c2, 33) * c1
		h2 = (bits.RotateLeft64(h2, 31)+h1)*5 + 0x38495ab5
	}
	var tail [2]uint64
	for i, b := range key {
		tail[i/8] ^= uint64(int8(b)) << (8 * (i % 8))
	}
	h1 ^= bits.RotateLeft64(tail[0]*c1, 31)*c2 ^ size
	h2 ^= bits.RotateLeft64(tail[1]*c2, 33)*c1 ^ size
	h1 += h2
	h2 += h1
	if t := Token(avalanche(h1) + avalanche(h2)); t != math.MinInt64 {
		return t
	}
	return math.MaxInt64
}

func avalanche(h uint64) uint64 {
	h = (h ^ h>>33) * 0xff51afd7ed558ccd
	h = (h ^ h>>33) * 0xc4ceb9fe1a85ec53
	return h ^ h>>33
}
