package tablefile

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/maphash"
	"os"
	"slices"
)

// sighting is a cell or a row that a line sets. On disk it takes 32 bytes:
//
//	hash of its name (12) | timestamp (8) | line (8) | versions that its family keeps (4)
//
// The numbers are big-endian, so that bytes sort by name, time and line.
type sighting [32]byte

func (s *sighting) name() []byte    { return s[:12] }
func (s *sighting) version() []byte { return s[:20] }
func (s *sighting) line() int       { return int(binary.BigEndian.Uint64(s[20:])) }
func (s *sighting) keeps() int      { return int(binary.BigEndian.Uint32(s[28:])) }

const (
	sightingsInMemory = 1 << 18
	partitions        = 256
)

// repeats finds what a file sets twice. Past a limit it keeps its notes in a temporary
// file, sorted into partitions by hash, and needs memory for only one of them at a time.
type repeats struct {
	limit  int
	seeds  [2]maphash.Seed
	held   []sighting
	spill  *os.File
	size   int64
	chunks [partitions][]chunk
}

type chunk struct{ offset, size int64 }

func newRepeats(limit int) *repeats {
	return &repeats{limit: limit, seeds: [2]maphash.Seed{maphash.MakeSeed(), maphash.MakeSeed()}}
}

func (r *repeats) close() {
	if r.spill != nil {
		_ = r.spill.Close()
		_ = os.Remove(r.spill.Name())
	}
}

func (r *repeats) add(row, column string, timestamp int64, line, keeps int) error {
	var s sighting
	binary.BigEndian.PutUint64(s[0:], maphash.Comparable(r.seeds[0], [2]string{row, column}))
	binary.BigEndian.PutUint32(s[8:], uint32(maphash.Comparable(r.seeds[1], [2]string{row, column})))
	binary.BigEndian.PutUint64(s[12:], uint64(timestamp))
	binary.BigEndian.PutUint64(s[20:], uint64(line))
	binary.BigEndian.PutUint32(s[28:], uint32(keeps))
	if r.held = append(r.held, s); len(r.held) < r.limit {
		return nil
	}
	return r.flush()
}

func (r *repeats) flush() (err error) {
	if r.spill == nil {
		if r.spill, err = os.CreateTemp("", "dynctl-import-"); err != nil {
			return noRoom(err)
		}
	}
	var parts [partitions][]byte
	for i := range r.held {
		parts[r.held[i][0]] = append(parts[r.held[i][0]], r.held[i][:]...)
	}
	for i, part := range parts {
		if _, err := r.spill.Write(part); err != nil {
			return noRoom(err)
		}
		r.chunks[i] = append(r.chunks[i], chunk{r.size, int64(len(part))})
		r.size += int64(len(part))
	}
	r.held = r.held[:0]
	return nil
}

func noRoom(err error) error {
	return errors.Join(err, fmt.Errorf("checking a large file takes %d bytes a line in the temporary folder; set TMPDIR to one with room", len(sighting{})))
}

// find calls repeated for each line that a later one repeats, in no order, and counts the
// versions that there are beyond what their families keep.
func (r *repeats) find(repeated func(line, later int)) (surplus int, err error) {
	if r.spill == nil {
		return r.findInHeld(repeated), nil
	}
	if err := r.flush(); err != nil {
		return 0, err
	}
	for _, chunks := range r.chunks {
		r.held = r.held[:0]
		for _, c := range chunks {
			data := make([]byte, c.size)
			if _, err := r.spill.ReadAt(data, c.offset); err != nil {
				return 0, err
			}
			for s := range slices.Chunk(data, len(sighting{})) {
				r.held = append(r.held, sighting(s))
			}
		}
		surplus += r.findInHeld(repeated)
	}
	return surplus, nil
}

func (r *repeats) findInHeld(repeated func(line, later int)) (surplus int) {
	slices.SortFunc(r.held, func(a, b sighting) int { return bytes.Compare(a[:], b[:]) })
	versions := 1
	for i := 1; i < len(r.held); i++ {
		switch before, s := &r.held[i-1], &r.held[i]; {
		case bytes.Equal(before.version(), s.version()):
			repeated(before.line(), s.line())
		case !bytes.Equal(before.name(), s.name()):
			versions = 1
		default:
			if versions++; versions > s.keeps() {
				surplus++
			}
		}
	}
	return surplus
}
