package archive

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"io/fs"

	"github.com/cespare/xxhash/v2"
	"github.com/klauspost/compress/s2"
)

// A folder holds the files data-000001, data-000002 and so on, and then manifest. Each is
//
//	"dynring backup\n" | version (1) | { length (4) | checksum (8) | a piece, compressed with S2 }
//
// A checksum is the XXH64 of the compressed piece, seeded with the checksum before it: across
// the data files too, and the manifest names the last. So nothing can be changed, left out,
// moved, or brought in from another backup. A backup without a manifest is unfinished, and good
// up to its first bad piece.
const (
	magic        = "dynring backup\n"
	headerSize   = int64(len(magic) + 1)
	frameSize    = 12
	manifestName = "manifest"
)

func dataName(i int) string { return fmt.Sprintf("data-%06d", i+1) }

func header() []byte { return append([]byte(magic), version) }

// manifest is the one piece of its file, with the seed 0.
type manifest struct {
	Sizes []int64 `msgpack:"sizes"` // of the data files
	Sum   uint64  `msgpack:"sum"`   // their last checksum
}

func (m *manifest) check() error {
	if len(m.Sizes) == 0 {
		return errors.New("it names no files")
	}
	return nil
}

func checksum(seed uint64, b []byte) uint64 {
	digest := xxhash.NewWithSeed(seed)
	_, _ = digest.Write(b) // never fails
	return digest.Sum64()
}

// frame returns a piece as a file holds it, in the room that buf has, and its checksum.
func frame(buf, piece []byte, seed uint64) ([]byte, uint64) {
	if room := frameSize + s2.MaxEncodedLen(len(piece)); cap(buf) < room {
		buf = make([]byte, room)
	}
	packed := s2.Encode(buf[frameSize:cap(buf)], piece)
	sum := checksum(seed, packed)
	buf = buf[:frameSize+len(packed)]
	binary.BigEndian.PutUint32(buf, uint32(len(packed)))
	binary.BigEndian.PutUint64(buf[4:], sum)
	return buf, sum
}

// damage says what is wrong with the bytes of a file, as opposed to a failure to read them.
type damage struct {
	file   string
	offset int64
	cause  error
}

func (d *damage) Error() string {
	return fmt.Sprintf("%s is damaged at byte %d: %v", d.file, d.offset, d.cause)
}

var errCutShort = errors.New("the file ends in the middle of a piece")

// fileReader takes the pieces from one file.
type fileReader struct {
	file         fs.File
	name         string
	size, offset int64
	sum          uint64
	buf          []byte
}

// readFile hands each piece of a file to use, and returns the size and checksum up to the last
// that it took.
func readFile(folder fs.FS, name string, seed uint64, use func(r *fileReader, piece []byte) error) (size int64, sum uint64, err error) {
	r := &fileReader{name: name, sum: seed}
	if r.file, err = folder.Open(name); err != nil {
		return 0, seed, err
	}
	defer func() { _ = r.file.Close() }()
	err = r.readHeader()
	for err == nil && r.offset < r.size {
		err = r.readPiece(use)
	}
	return r.offset, r.sum, err
}

func (r *fileReader) damaged(cause error) error { return &damage{r.name, r.offset, cause} }

// take returns the next n bytes, which start so far past offset.
func (r *fileReader) take(past, n int64) ([]byte, error) {
	if r.offset+past+n > r.size {
		return nil, r.damaged(errCutShort)
	}
	if int64(cap(r.buf)) < n {
		r.buf = make([]byte, n+n/8)
	}
	_, err := io.ReadFull(r.file, r.buf[:n])
	return r.buf[:n], err
}

func (r *fileReader) readHeader() error {
	info, err := r.file.Stat()
	if err != nil {
		return err
	}
	r.size = info.Size()
	b, err := r.take(0, headerSize)
	if err != nil {
		return err
	}
	if string(b[:len(magic)]) != magic {
		return r.damaged(errors.New("it does not start as a backup's files do; was it copied as text?"))
	}
	if err := checkVersion(b[len(magic)]); err != nil {
		return fmt.Errorf("%s: %w", r.name, err)
	}
	r.offset = headerSize
	return nil
}

func (r *fileReader) readPiece(use func(*fileReader, []byte) error) error {
	b, err := r.take(0, frameSize)
	if err != nil {
		return err
	}
	length, sum := int64(binary.BigEndian.Uint32(b)), binary.BigEndian.Uint64(b[4:])
	if length > int64(s2.MaxEncodedLen(MaxSize)) {
		return r.damaged(errors.New("a piece has an impossible length"))
	}
	if b, err = r.take(frameSize, length); err != nil {
		return err
	}
	if checksum(r.sum, b) != sum {
		return r.damaged(errors.New("the checksum is wrong, so the file has changed or belongs to another backup"))
	}
	if size, err := s2.DecodedLen(b); err != nil || size > MaxSize {
		return r.damaged(s2.ErrCorrupt)
	}
	piece, err := s2.Decode(nil, b)
	if err != nil {
		return r.damaged(err)
	}
	if err := use(r, piece); err != nil {
		return err
	}
	r.offset, r.sum = r.offset+frameSize+length, sum
	return nil
}
