package storage

import (
	"bytes"
	"errors"
	"maps"
	"sync"

	"github.com/google/btree"
)

// MemoryDisk is a Disk in memory, for whole clusters in one process. What it has
// committed outlives Close, and its faults are set from outside.
type MemoryDisk struct {
	mu           sync.Mutex
	table        *btree.BTreeG[Entry]
	notes        map[string][]byte
	free         int64
	beforeCommit func() error
}

// NewMemoryDisk returns an empty disk with plenty of room.
func NewMemoryDisk() *MemoryDisk {
	return &MemoryDisk{table: newEntryTree(), notes: map[string][]byte{}, free: 1 << 40}
}

// Clone returns the disk as a power cut would leave it now, with no faults set.
func (d *MemoryDisk) Clone() *MemoryDisk {
	d.mu.Lock()
	defer d.mu.Unlock()
	return &MemoryDisk{table: d.table.Clone(), notes: maps.Clone(d.notes), free: d.free}
}

// CopyTable replaces the table with that of another disk, and keeps the notes.
func (d *MemoryDisk) CopyTable(from *MemoryDisk) {
	table := from.Clone().table
	d.mu.Lock()
	defer d.mu.Unlock()
	d.table = table
}

// SetFree sets what Free reports.
func (d *MemoryDisk) SetFree(free int64) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.free = free
}

// BeforeCommit runs fault ahead of each commit, to delay or fail it. nil ends that.
func (d *MemoryDisk) BeforeCommit(fault func() error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.beforeCommit = fault
}

// FlipBit damages a key's value, and reports whether it has one.
func (d *MemoryDisk) FlipBit(key []byte) bool {
	d.mu.Lock()
	defer d.mu.Unlock()
	e, found := d.table.Get(Entry{Key: key})
	if found {
		e.Value = bytes.Clone(e.Value)
		e.Value[len(e.Value)/2] ^= 1
		d.table.ReplaceOrInsert(e)
	}
	return found
}

// Commit implements Disk.
func (d *MemoryDisk) Commit(entries []Entry) error {
	d.mu.Lock()
	fault := d.beforeCommit
	d.mu.Unlock()
	if fault != nil {
		if err := fault(); err != nil {
			return err
		}
	}
	cost := 0
	for _, e := range entries {
		cost += Cost(len(e.Key), len(e.Value)-checksumSize)
	}
	if cost > MaxCommitCost {
		return errors.New("commit is too large")
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	for _, e := range entries {
		if e.Value == nil {
			d.table.Delete(e)
		} else {
			d.table.ReplaceOrInsert(e)
		}
	}
	return nil
}

// Get implements Disk.
func (d *MemoryDisk) Get(key []byte) ([]byte, error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	return memorySnapshot{d.table}.Get(key)
}

// GetUpTo implements Disk.
func (d *MemoryDisk) GetUpTo(key []byte, limit int) ([]byte, error) {
	value, err := d.Get(key)
	if err != nil {
		return nil, err
	}
	return upTo(value, limit)
}

// Snapshot implements Disk.
func (d *MemoryDisk) Snapshot() DiskSnapshot {
	d.mu.Lock()
	defer d.mu.Unlock()
	return memorySnapshot{d.table.Clone()}
}

// Free implements Disk.
func (d *MemoryDisk) Free() (int64, error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.free, nil
}

// Used implements Disk.
func (d *MemoryDisk) Used() (used int64) {
	d.Snapshot().Scan(nil, nil, false, func(key []byte, size int, _ func() ([]byte, error)) bool {
		used += int64(len(key) + size)
		return true
	})
	return used
}

// Erase implements Disk.
func (d *MemoryDisk) Erase() error {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.table.Clear(false)
	return nil
}

// ReadNote implements Disk.
func (d *MemoryDisk) ReadNote(name string) ([]byte, error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.notes[name], nil
}

// WriteNote implements Disk.
func (d *MemoryDisk) WriteNote(name string, data []byte) error {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.notes[name] = data
	return nil
}

// Close implements Disk.
func (*MemoryDisk) Close() error { return nil }

type memorySnapshot struct{ table *btree.BTreeG[Entry] }

func (s memorySnapshot) Get(key []byte) ([]byte, error) {
	e, _ := s.table.Get(Entry{Key: key})
	return e.Value, nil
}

func (s memorySnapshot) Scan(lower, upper []byte, reverse bool, visit func([]byte, int, func() ([]byte, error)) bool) {
	walkEntries(s.table, lower, upper, reverse, func(e Entry) bool {
		return visit(e.Key, len(e.Value), func() ([]byte, error) { return e.Value, nil })
	})
}

func (memorySnapshot) Close() {}
