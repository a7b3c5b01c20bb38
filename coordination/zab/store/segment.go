package store

import (
	"encoding/binary"
	"fmt"
	"hash/crc32"
	"slices"

	"dynring/coordination/zab/protocol"
)

// A segment of the log, in little-endian:
//
//	"ZABLOG" version:2 salt:4 frame+ zeros*
//	frame: length:4 crc(batch):4 seal:4 batch
//
// The seal is the CRC-32C of the eight bytes before it, started from the salt and the frame's
// offset. A frame is written only after the one before it was synced, so a seal anywhere past
// a bad frame shows damage and not a torn tail. The random salt keeps stored values from
// looking like seals.
const (
	logMagic      = "ZABLOG"
	segmentHeader = magicBytes + 4
	frameHeader   = 12
)

func segmentName(number uint64) string { return fmt.Sprintf("log-%016x", number) }

func segmentNumber(name string) (number uint64, ok bool) {
	_, err := fmt.Sscanf(name, "log-%x", &number)
	return number, err == nil && name == segmentName(number)
}

func seal(header []byte, salt uint32, offset int64) uint32 {
	return crc32.Update(salt^uint32(offset), castagnoli, header[:8])
}

// appendFrame encodes a batch that will stand at the given offset of its segment.
func appendFrame(buf []byte, b protocol.Batch, salt uint32, offset int64) []byte {
	start := len(buf)
	buf = b.Append(append(buf, make([]byte, frameHeader)...))
	header, batch := buf[start:], buf[start+frameHeader:]
	binary.LittleEndian.PutUint32(header, uint32(len(batch)))
	binary.LittleEndian.PutUint32(header[4:], crc32.Checksum(batch, castagnoli))
	binary.LittleEndian.PutUint32(header[8:], seal(header, salt, offset))
	return buf
}

// contents is a parsed segment.
type contents struct {
	salt    uint32
	batches []protocol.Batch
	end     int64 // of the last whole frame
}

// parseSegment reads every whole frame. Only the last segment may end in a torn one.
func parseSegment(name string, data []byte, last bool) (contents, error) {
	if err := checkMagic(name, data, logMagic); err != nil {
		return contents{}, err
	}
	if len(data) < segmentHeader {
		return contents{}, damaged(name, "has no header")
	}
	c := contents{salt: binary.LittleEndian.Uint32(data[magicBytes:]), end: segmentHeader}
	for c.sealedAt(data, c.end) {
		header, rest := data[c.end:], data[c.end+frameHeader:]
		length := int64(binary.LittleEndian.Uint32(header))
		if length > int64(len(rest)) || crc32.Checksum(rest[:length], castagnoli) != binary.LittleEndian.Uint32(header[4:]) {
			break
		}
		b, err := protocol.DecodeBatch(rest[:length])
		if err != nil {
			return contents{}, damaged(name, fmt.Sprintf("holds %v at byte %d", err, c.end))
		}
		c.batches = append(c.batches, b)
		c.end += frameHeader + length
	}
	torn := slices.ContainsFunc(data[c.end:], func(b byte) bool { return b != 0 })
	if len(c.batches) == 0 || torn && (!last || c.sealedAfter(data, c.end)) {
		return contents{}, damaged(name, fmt.Sprintf("fails its checksum at byte %d", c.end))
	}
	return c, nil
}

func (c contents) sealedAt(data []byte, offset int64) bool {
	header := data[offset:]
	return len(header) >= frameHeader && binary.LittleEndian.Uint32(header) != 0 &&
		binary.LittleEndian.Uint32(header[8:]) == seal(header, c.salt, offset)
}

func (c contents) sealedAfter(data []byte, offset int64) bool {
	for offset++; offset < int64(len(data)); offset++ {
		// A length that fits makes a chance match of the seal far less likely.
		if c.sealedAt(data, offset) && int64(binary.LittleEndian.Uint32(data[offset:])) < int64(len(data))-offset {
			return true
		}
	}
	return false
}
