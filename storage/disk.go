package storage

import (
	"errors"
	"fmt"
	"log/slog"
	"path/filepath"

	"dynring/storage/disk"
)

// Disk is a node's data folder: a sorted table, and a few small notes beside it.
// The real one is Badger behind a journal, and MemoryDisk its twin for tests.
type Disk interface {
	// Get returns the last committed value, or nil if there is none. The caller may keep it.
	Get(key []byte) ([]byte, error)
	// GetUpTo is Get, but leaves a value of more than about limit bytes unread, with a LargeError.
	GetUpTo(key []byte, limit int) ([]byte, error)
	// Commit makes all the entries durable, or none, and only then visible. One runs at
	// a time, of at most MaxCommitCost. It keeps the slices.
	Commit(entries []Entry) error
	// Snapshot pins the table as it is. Hold it briefly: it keeps old data on the disk.
	Snapshot() DiskSnapshot
	// Free and Used count bytes. Free is cheap.
	Free() (int64, error)
	Used() int64
	// Erase empties the table. Nothing else may be using it.
	Erase() error
	// ReadNote returns nil if there is no such note.
	ReadNote(name string) ([]byte, error)
	// WriteNote replaces a note, durably and as a whole.
	WriteNote(name string, data []byte) error
	Close() error
}

// OpenFolder opens a real data folder, making it if need be.
func OpenFolder(dir string, log *slog.Logger) (Disk, error) {
	table, err := OpenBadger(dir, log)
	if err != nil {
		return nil, err
	}
	journaled, err := OpenJournal(table, disk.Dir(filepath.Join(dir, "journal")), log)
	if err != nil {
		return nil, errors.Join(err, table.Close())
	}
	return journaled, nil
}

// LargeError says that a record was left unread, being larger than the caller allowed.
type LargeError struct{ Size int }

func (e LargeError) Error() string { return fmt.Sprintf("the record has %d bytes", e.Size) }

// upTo is for values that are in memory already. A reader would copy them all the same.
func upTo(value []byte, limit int) ([]byte, error) {
	if len(value) > limit {
		return nil, LargeError{len(value)}
	}
	return value, nil
}

// Entry sets a key, or deletes it if Value is nil.
type Entry struct{ Key, Value []byte }

// DiskSnapshot is the table at one moment.
type DiskSnapshot interface {
	Get(key []byte) ([]byte, error)
	// Scan visits the keys in [lower, upper) until visit returns false. A nil upper is no
	// bound. The key is valid during the call; value reads one that the caller may keep.
	Scan(lower, upper []byte, reverse bool, visit func(key []byte, size int, value func() ([]byte, error)) bool)
	Close()
}

// MaxCommitCost bounds the sum of Cost over one commit, within what a Badger transaction holds.
const MaxCommitCost = 4 << 20

// Cost is the room that an entry takes in a commit. Of a large value, that is only a pointer.
func Cost(keySize, valueSize int) int {
	return keySize + min(valueSize+checksumSize, valueThreshold) + 128
}
