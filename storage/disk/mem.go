package disk

import (
	"bytes"
	"io/fs"
	"maps"
	"math/rand/v2"
	"slices"
	"sync"
	"syscall"
)

// Mem is a folder in memory that knows what has been synced.
type Mem struct {
	mu      sync.Mutex
	names   map[string]*memFile
	earlier []map[string]*memFile // the names as last synced, and after each change since but the last
	budget  int                   // changes until they fail; negative: no end
}

// NewMem returns an empty folder.
func NewMem() *Mem { return &Mem{names: map[string]*memFile{}, budget: -1} }

// SetFull makes writes, syncs and new names fail as on a full disk, or work again.
func (m *Mem) SetFull(full bool) {
	if full {
		m.FailAfter(0)
	} else {
		m.FailAfter(-1)
	}
}

// FailAfter makes the disk full after so many more changes and syncs. With Crash, that cuts
// the power at a chosen step.
func (m *Mem) FailAfter(steps int) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.budget = steps
}

// Crash returns a copy of the folder as a power cut would leave it. r chooses which pieces of
// the unsynced writes, and how many of the unsynced changes of names, survive; if r is nil,
// none do.
func (m *Mem) Crash(r *rand.Rand) *Mem {
	m.mu.Lock()
	defer m.mu.Unlock()
	states := append(slices.Clone(m.earlier), m.names)
	names := states[0]
	if r != nil {
		names = states[r.IntN(len(states))]
	}
	after := NewMem()
	for _, name := range slices.Sorted(maps.Keys(names)) {
		data := names[name].afterCrash(r)
		after.names[name] = &memFile{fs: after, data: data, synced: bytes.Clone(data)}
	}
	return after
}

// FlipBit damages a byte of a file that has been synced, if there is such a byte.
func (m *Mem) FlipBit(name string, offset int) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if f := m.names[name]; f != nil && offset < min(len(f.data), len(f.synced)) {
		f.data[offset] ^= 1
		f.synced[offset] ^= 1
	}
}

// change runs a step that a full disk refuses.
func (m *Mem) change(step func() error) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.budget == 0 {
		return syscall.ENOSPC
	}
	if m.budget > 0 {
		m.budget--
	}
	return step()
}

func (m *Mem) rename(from, to string, f *memFile) error {
	if f == nil {
		return &fs.PathError{Op: "find", Path: from, Err: fs.ErrNotExist}
	}
	m.earlier = append(m.earlier, maps.Clone(m.names))
	delete(m.names, from)
	if to != "" {
		m.names[to] = f
	}
	return nil
}

// Create implements FS.
func (m *Mem) Create(name string) (File, error) {
	f := &memFile{fs: m}
	if err := m.change(func() error { return m.rename(name, name, f) }); err != nil {
		return nil, err
	}
	return f, nil
}

// Open implements FS.
func (m *Mem) Open(name string) (File, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if f := m.names[name]; f != nil {
		return f, nil
	}
	return nil, &fs.PathError{Op: "open", Path: name, Err: fs.ErrNotExist}
}

// Rename implements FS.
func (m *Mem) Rename(from, to string) error {
	return m.change(func() error { return m.rename(from, to, m.names[from]) })
}

// Remove implements FS. It works on a full disk.
func (m *Mem) Remove(name string) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.rename(name, "", m.names[name])
}

// List implements FS.
func (m *Mem) List() ([]string, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	return slices.Sorted(maps.Keys(m.names)), nil
}

// Sync implements FS.
func (m *Mem) Sync() error {
	m.mu.Lock()
	idle := len(m.earlier) == 0
	m.mu.Unlock()
	if idle {
		return nil
	}
	return m.change(func() error {
		m.earlier = nil
		return nil
	})
}

type memFile struct {
	fs           *Mem
	data, synced []byte
	unsynced     [][2]int // the ranges written since the last sync
}

func resized(b []byte, size int) []byte {
	if size <= len(b) {
		return b[:size]
	}
	return append(b, make([]byte, size-len(b))...)
}

func (f *memFile) afterCrash(r *rand.Rand) []byte {
	data := bytes.Clone(f.synced)
	if r == nil {
		return data
	}
	for _, written := range f.unsynced {
		for from, end := written[0], min(written[1], len(f.data)); from < end; {
			to := from + 1 + r.IntN(end-from)
			if r.IntN(4) > 0 {
				data = resized(data, max(len(data), to))
				copy(data[from:to], f.data[from:to])
			}
			from = to
		}
	}
	return data
}

func (f *memFile) ReadAt(p []byte, offset int64) (int, error) {
	f.fs.mu.Lock()
	defer f.fs.mu.Unlock()
	return bytes.NewReader(f.data).ReadAt(p, offset)
}

func (f *memFile) WriteAt(p []byte, offset int64) (n int, err error) {
	err = f.fs.change(func() error {
		from, to := int(offset), int(offset)+len(p)
		f.data = resized(f.data, max(len(f.data), to))
		f.unsynced = append(f.unsynced, [2]int{from, to})
		n = copy(f.data[from:], p)
		return nil
	})
	return n, err
}

func (f *memFile) Truncate(size int64) error {
	f.fs.mu.Lock()
	defer f.fs.mu.Unlock()
	f.data = resized(f.data, int(size))
	return nil
}

func (f *memFile) Size() (int64, error) {
	f.fs.mu.Lock()
	defer f.fs.mu.Unlock()
	return int64(len(f.data)), nil
}

func (f *memFile) Sync() error {
	flush := func() error {
		f.synced = resized(f.synced, len(f.data))
		for _, written := range f.unsynced {
			if from, to := written[0], min(written[1], len(f.data)); from < to {
				copy(f.synced[from:to], f.data[from:to])
			}
		}
		f.unsynced = f.unsynced[:0]
		return nil
	}
	f.fs.mu.Lock()
	if len(f.unsynced) == 0 {
		defer f.fs.mu.Unlock()
		return flush()
	}
	f.fs.mu.Unlock()
	return f.fs.change(flush)
}

func (f *memFile) Close() error { return nil }
