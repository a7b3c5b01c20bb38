package zab

import (
	"bufio"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io"

	"dynring/coordination/zab/protocol"
)

// Each direction of a connection, in little-endian:
//
//	"ZAB" version:1 frame*
//	frame: length:4 crc32c(message):4 message
const (
	greeting        = "ZAB\x01"
	frameHeader     = 8
	maxMessageBytes = 2 * MaxTxnSize
)

var (
	castagnoli = crc32.MakeTable(crc32.Castagnoli)
	errVersion = errors.New("unknown version of the ZAB protocol")
)

func appendFrame(buf []byte, m protocol.Message) []byte {
	start := len(buf)
	buf = m.Append(append(buf, make([]byte, frameHeader)...))
	header, message := buf[start:], buf[start+frameHeader:]
	binary.LittleEndian.PutUint32(header, uint32(len(message)))
	binary.LittleEndian.PutUint32(header[4:], crc32.Checksum(message, castagnoli))
	return buf
}

func readGreeting(r io.Reader) error {
	var got [len(greeting)]byte
	if _, err := io.ReadFull(r, got[:]); err != nil {
		return err
	}
	if string(got[:]) != greeting {
		return fmt.Errorf("%w: the peer says %q, and this node %q", errVersion, got[:], greeting)
	}
	return nil
}

func readFrame(r *bufio.Reader) (protocol.Message, error) {
	header, err := r.Peek(frameHeader)
	if err != nil {
		return protocol.Message{}, err
	}
	length, sum := binary.LittleEndian.Uint32(header), binary.LittleEndian.Uint32(header[4:])
	if length > maxMessageBytes {
		return protocol.Message{}, fmt.Errorf("%w: a message of %d bytes", protocol.ErrMalformed, length)
	}
	_, _ = r.Discard(frameHeader) // it was peeked
	message := make([]byte, length)
	if _, err := io.ReadFull(r, message); err != nil {
		return protocol.Message{}, err
	}
	if crc32.Checksum(message, castagnoli) != sum {
		return protocol.Message{}, fmt.Errorf("%w: a message fails its checksum", protocol.ErrMalformed)
	}
	return protocol.DecodeMessage(message)
}
