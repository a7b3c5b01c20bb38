package table

import (
	"encoding/binary"
	"math"
	"slices"

	"dynring/ring"
)

// A family has a shelf, on which the positions are
//
//	[token] row                              the head: markers over the row's qualifiers
//	[token] row qualifier                    a column
//	[token] row qualifier ^timestamp (8)     one version, in a family that keeps several
//
// with the token in hashed tables only. Row and qualifier are each packed into groups:
//
//	{ bytes (group size) | 0xff }  bytes padded with zeros (group size) | their count (1)
//
// That sorts as the bytes do, and no packed string starts with another. Escaping zeros
// would too, but could double a key; groups that grow add under 400 bytes to the longest.
const (
	moreGroups  = 0xff
	versionSize = 8
)

// groupSize returns the size of the group that follows so many packed bytes.
func groupSize(packed int) int { return min(max(8, packed/2), 180) }

func appendPacked(dst, b []byte) []byte {
	start := len(dst)
	size := groupSize(0)
	for ; len(b) > size; size = groupSize(len(dst) - start) {
		dst, b = append(append(dst, b[:size]...), moreGroups), b[size:]
	}
	return append(append(append(dst, b...), make([]byte, size-len(b))...), byte(len(b)))
}

// packedRoom is enough capacity for short strings, and a good start for long ones.
func packedRoom(b []byte) int { return len(b) + len(b)/2 + 12 }

func pack(b []byte) []byte { return appendPacked(make([]byte, 0, packedRoom(b)), b) }

// packedSize returns the length of the packed string that b starts with.
func packedSize(b []byte) (n int) {
	for n < len(b) {
		if n += groupSize(n) + 1; n <= len(b) && b[n-1] != moreGroups {
			return n
		}
	}
	return len(b)
}

func appendUnpacked(dst, packed []byte) []byte {
	for n, size := 0, groupSize(0); n+size < len(packed); size = groupSize(n) {
		dst = append(dst, packed[n:n+min(size, int(packed[n+size]))]...)
		n += size + 1
	}
	return dst
}

func unpack(packed []byte) []byte { return appendUnpacked(make([]byte, 0, len(packed)), packed) }

// versionOf returns bytes that sort the newest timestamp first.
func versionOf(timestamp int64) []byte {
	return binary.BigEndian.AppendUint64(nil, uint64(timestamp)^math.MaxInt64)
}

func timestampOf(version []byte) int64 {
	return int64(binary.BigEndian.Uint64(version) ^ math.MaxInt64)
}

func (t *Table) tokenSize() int {
	if t.Ordered {
		return 0
	}
	return ring.TokenSize
}

// head returns the position of a row's head, with which all the row's positions start.
func (t *Table) head(row []byte) []byte {
	head := make([]byte, 0, ring.TokenSize+packedRoom(row))
	if !t.Ordered {
		head = append(head, ring.Hash(row).Position()...)
	}
	return slices.Clip(appendPacked(head, row))
}

// headOf returns the head of the row that a position is in.
func (t *Table) headOf(position []byte) []byte {
	n := min(t.tokenSize(), len(position))
	n += packedSize(position[n:])
	return position[:n:n]
}

func (t *Table) isHead(position []byte) bool { return len(t.headOf(position)) == len(position) }

func (t *Table) appendRowKey(dst, head []byte) []byte {
	return appendUnpacked(dst, head[min(t.tokenSize(), len(head)):])
}

// splitColumn parts what follows a head into the packed qualifier and the version, if any.
func splitColumn(b []byte) (qualifier, version []byte) {
	n := packedSize(b)
	if len(b)-n != versionSize {
		return b[:n], nil
	}
	return b[:n], b[n:]
}
