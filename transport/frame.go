package transport

import (
	"bufio"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"slices"
)

// After the hello, a link carries frames:
//
//	body length (4) | call id (4) | method (1) | CRC-32C of all the rest (4) | body
//
// A reply bears the id of its call. The checksum keeps damage on the wire from being
// stored as a good record, or taken for the reply to another call.
const (
	headerSize   = 13
	maxFrameSize = 256 << 20
)

var (
	errBadFrame = errors.New("bad frame")
	castagnoli  = crc32.MakeTable(crc32.Castagnoli)
)

func sizeOf(parts [][]byte) (size int) {
	for _, part := range parts {
		size += len(part)
	}
	return size
}

func appendFrame(dst []byte, m Method, id uint32, parts [][]byte) []byte {
	return appendFront(dst, m, id, parts, nil)
}

// appendFront appends a frame whose body is the parts and then tail, up to where tail starts.
func appendFront(dst []byte, m Method, id uint32, parts [][]byte, tail []byte) []byte {
	size := sizeOf(parts)
	dst = binary.BigEndian.AppendUint32(slices.Grow(dst, headerSize+size), uint32(size+len(tail)))
	dst = append(binary.BigEndian.AppendUint32(dst, id), byte(m), 0, 0, 0, 0)
	body := len(dst)
	for _, part := range parts {
		dst = append(dst, part...)
	}
	binary.BigEndian.PutUint32(dst[body-4:], crc32.Update(frameSum(dst[body-headerSize:], dst[body:]), castagnoli, tail))
	return dst
}

func frameSum(header, body []byte) uint32 {
	return crc32.Update(crc32.Checksum(header[:headerSize-4], castagnoli), castagnoli, body)
}

type frameReader struct {
	r      *bufio.Reader
	header [headerSize]byte
}

func newFrameReader(r io.Reader) *frameReader { return &frameReader{r: bufio.NewReaderSize(r, 64<<10)} }

func (f *frameReader) next() (m Method, id uint32, body []byte, err error) {
	if _, err := io.ReadFull(f.r, f.header[:]); err != nil {
		return 0, 0, nil, err
	}
	size := int(binary.BigEndian.Uint32(f.header[:]))
	if size > maxFrameSize {
		return 0, 0, nil, fmt.Errorf("%w: it claims %d bytes", errBadFrame, size)
	}
	// Memory follows the bytes that arrive, not the length that is claimed.
	for len(body) < size {
		have := len(body)
		grown := make([]byte, min(size, max(1<<20, 32*have)))
		copy(grown, body)
		body = grown
		if _, err := io.ReadFull(f.r, body[have:]); err != nil {
			return 0, 0, nil, err
		}
	}
	if frameSum(f.header[:], body) != binary.BigEndian.Uint32(f.header[9:]) {
		return 0, 0, nil, fmt.Errorf("%w: its checksum is wrong", errBadFrame)
	}
	return Method(f.header[8]), binary.BigEndian.Uint32(f.header[4:]), body, nil
}

// Stream sends and receives whole messages on a connection from OpenStream or HandleStream.
type Stream struct {
	conn   io.Writer
	frames *frameReader
	out    []byte
}

// NewStream takes over reading from conn.
func NewStream(conn io.ReadWriter) *Stream { return &Stream{conn: conn, frames: newFrameReader(conn)} }

// Send writes the parts as one message.
func (s *Stream) Send(parts ...[]byte) error {
	s.out = appendFrame(s.out[:0], methodReply, 0, parts)
	_, err := s.conn.Write(s.out)
	return err
}

// Receive returns the next message, which the caller may keep.
func (s *Stream) Receive() ([]byte, error) {
	_, _, body, err := s.frames.next()
	return body, err
}
