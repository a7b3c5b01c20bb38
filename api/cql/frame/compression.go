package frame

import (
	"encoding/binary"
	"errors"
	"slices"

	"github.com/klauspost/compress/s2"
	"github.com/pierrec/lz4/v4"
)

// Compression squeezes bodies one by one.
type Compression interface {
	// Compress returns the compressed body, in scratch if that has room.
	Compress(scratch, body []byte) []byte
	// Size says what a compressed body claims to expand to.
	Size(compressed []byte) (int, error)
	// Expand fills body, which has that size.
	Expand(body, compressed []byte) error
}

// CompressionNames lists the compressions, the best first.
var CompressionNames = []string{"lz4", "snappy"}

// CompressionNamed returns a compression, or nil.
func CompressionNamed(name string) Compression {
	switch name {
	case "lz4":
		return lz4Block{}
	case "snappy":
		return snappyBlock{}
	}
	return nil
}

func room(scratch []byte, size int) []byte { return slices.Grow(scratch[:0], size)[:size] }

type snappyBlock struct{}

func (snappyBlock) Compress(scratch, body []byte) []byte {
	return s2.EncodeSnappy(room(scratch, s2.MaxEncodedLen(len(body))), body)
}

func (snappyBlock) Size(compressed []byte) (int, error) { return s2.DecodedLen(compressed) }

func (snappyBlock) Expand(body, compressed []byte) error {
	_, err := s2.Decode(body, compressed)
	return err
}

// lz4Block is the body's length in four bytes, and one block.
type lz4Block struct{}

var errLength = errors.New("its length is wrong")

func (lz4Block) Compress(scratch, body []byte) []byte {
	dst := room(scratch, 4+lz4.CompressBlockBound(len(body)))
	binary.BigEndian.PutUint32(dst, uint32(len(body)))
	n, _ := lz4.CompressBlock(body, dst[4:], nil) // cannot fail, given room for the bound
	return dst[:4+n]
}

func (lz4Block) Size(compressed []byte) (int, error) {
	if len(compressed) < 4 || compressed[0] >= 0x80 {
		return 0, errLength
	}
	return int(binary.BigEndian.Uint32(compressed)), nil
}

func (lz4Block) Expand(body, compressed []byte) error {
	if len(body) == 0 {
		return nil
	}
	n, err := lz4.UncompressBlock(compressed[4:], body)
	if err == nil && n != len(body) {
		return errLength
	}
	return err
}
