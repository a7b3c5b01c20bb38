// Package frame reads and writes the frames of version 4 of Cassandra's native protocol,
// and the notations that their bodies are made of. All numbers are big-endian.
//
//	version (1) | flags (1) | stream (2) | opcode (1) | length (4) | body
//
// The version's top bit marks a response. A response bears the stream of its request.
package frame

import (
	"bufio"
	"encoding/binary"
)

const (
	// Version is the one version that is spoken.
	Version = 4
	// Response is set in the version byte of frames from a server.
	Response = 0x80
	// HeaderSize is the length of all that comes before the body.
	HeaderSize = 9
	// EventStream is the stream of frames that answer no request.
	EventStream = -1
)

// Opcode says what a frame's body holds.
type Opcode byte

// The opcodes.
const (
	OpError        Opcode = 0x00
	OpStartup      Opcode = 0x01
	OpReady        Opcode = 0x02
	OpAuthenticate Opcode = 0x03
	OpOptions      Opcode = 0x05
	OpSupported    Opcode = 0x06
	OpQuery        Opcode = 0x07
	OpResult       Opcode = 0x08
	OpPrepare      Opcode = 0x09
	OpExecute      Opcode = 0x0A
	OpRegister     Opcode = 0x0B
	OpEvent        Opcode = 0x0C
	OpBatch        Opcode = 0x0D
	OpAuthResponse Opcode = 0x0F
	OpAuthSuccess  Opcode = 0x10
)

// The flags of a header.
const (
	Compressed byte = 1 << iota
	Tracing
	CustomPayload
	Warning
)

// The flags of a query's parameters.
const (
	WithValues byte = 1 << iota
	SkipMetadata
	WithPageSize
	WithPagingState
	WithSerialConsistency
	WithTimestamp
	WithNames
)

// The flags of a result's metadata.
const (
	OneTable int32 = 1 << iota
	MorePages
	NoMetadata
)

// Header is what comes before a body.
type Header struct {
	Version, Flags byte
	Stream         int16
	Op             Opcode
	Length         int64
}

// ReadHeader reads a header of any version, so that each can be refused in its own terms.
func ReadHeader(r *bufio.Reader) (Header, error) {
	b, err := r.Peek(HeaderSize - 1)
	if err != nil {
		return Header{}, err
	}
	h := Header{Version: b[0], Flags: b[1], Stream: int16(int8(b[2]))}
	if !hasShortStream(h.Version) {
		if b, err = r.Peek(HeaderSize); err != nil {
			return Header{}, err
		}
		h.Stream = int16(binary.BigEndian.Uint16(b[2:]))
	}
	h.Op, h.Length = Opcode(b[len(b)-5]), int64(binary.BigEndian.Uint32(b[len(b)-4:]))
	_, err = r.Discard(len(b))
	return h, err
}

func hasShortStream(version byte) bool { return version&^Response < 3 }

// Append appends a frame with this header, and the length of body.
func (h Header) Append(dst, body []byte) []byte {
	dst = append(dst, h.Version, h.Flags)
	if !hasShortStream(h.Version) {
		dst = append(dst, byte(h.Stream>>8))
	}
	dst = append(dst, byte(h.Stream), byte(h.Op))
	return append(AppendInt(dst, len(body)), body...)
}
