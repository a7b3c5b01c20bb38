package storage

import (
	"bytes"
	"errors"
	"fmt"
	"log/slog"
	"math"
	"os"
	"path/filepath"
	"strings"
	"sync"

	badger "github.com/dgraph-io/badger/v4"
	"github.com/dgraph-io/badger/v4/options"
)

const (
	// valueThreshold sends larger values to the value log, where compaction does not copy them.
	valueThreshold = 256
	// memTableSize must never shrink: Badger exits on replaying a log from a larger one.
	memTableSize = 32 << 20
	// MaxStateSize is the largest state that the store takes.
	MaxStateSize = 255 << 20
)

// Badger is the Disk of a real node. It runs Badger in managed mode, where we number the
// commits, so that reads pass a commit that is still being synced.
type Badger struct {
	*folder
	db     *badger.DB
	tables *directory

	mu      sync.Mutex
	version uint64      // of the last durable commit
	era     uint64      // counts the collections of the value log
	pinned  map[pin]int // counts readers
	issued  uint64      // only Commit touches it
}

// pin is what a reader keeps on the disk.
type pin struct{ version, era uint64 }

// OpenBadger opens a data folder, making it if need be.
func OpenBadger(dir string, log *slog.Logger) (_ *Badger, err error) {
	b := &Badger{pinned: map[pin]int{}}
	if b.folder, err = openFolder(dir); err != nil {
		return nil, err
	}
	if err := b.open(filepath.Join(dir, "records"), log); err != nil {
		return nil, errors.Join(fmt.Errorf("open the records in %s: %w", dir, err), b.close())
	}
	return b, nil
}

func (b *Badger) open(dir string, log *slog.Logger) (err error) {
	if err := removeEmptyLogs(dir); err != nil {
		return err
	}
	// Each record has its own checksum, so Badger's are left off: they would turn one bad
	// block into the silent loss of a table's tail.
	b.db, err = badger.OpenManaged(badger.DefaultOptions(dir).
		WithLogger(badgerLog{log}).WithSyncWrites(true).WithDetectConflicts(false).WithMetricsEnabled(false).
		WithCompression(options.None).WithBlockCacheSize(0).
		WithMemTableSize(memTableSize).WithNumMemtables(2).WithNumCompactors(2).
		WithValueThreshold(valueThreshold).WithValueLogMaxEntries(logEntries).WithValueLogFileSize(MaxStateSize + 1<<20))
	if err != nil {
		return err
	}
	b.version = b.db.MaxVersion()
	b.issued = b.version
	if b.tables, err = openDirectory(dir); err != nil {
		return errors.Join(err, b.db.Close())
	}
	return b.root.Sync()
}

// removeEmptyLogs clears what a kill can leave while Badger deletes a log, and what it
// would refuse to open.
func removeEmptyLogs(dir string) error {
	entries, err := os.ReadDir(dir)
	if err != nil && !errors.Is(err, os.ErrNotExist) {
		return err
	}
	for _, entry := range entries {
		info, err := entry.Info()
		if ext := filepath.Ext(entry.Name()); err == nil && info.Size() == 0 && (ext == ".mem" || ext == ".vlog") {
			err = os.Remove(filepath.Join(dir, entry.Name()))
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// Commit implements Disk.
func (b *Badger) Commit(entries []Entry) error {
	b.issued++
	txn := b.db.NewTransactionAt(b.issued, true)
	defer txn.Discard()
	for _, e := range entries {
		var err error
		if e.Value == nil {
			err = txn.SetEntry(&badger.Entry{Key: e.Key, UserMeta: deletedMark})
		} else {
			err = txn.Set(e.Key, e.Value)
		}
		if err != nil {
			return err
		}
	}
	if err := txn.CommitAt(b.issued, nil); err != nil {
		return err
	}
	// Badger does not sync its folder when it starts a new log.
	if err := b.tables.syncIfChanged(); err != nil {
		return err
	}

	b.mu.Lock()
	b.version = b.issued
	b.mu.Unlock()
	b.allowDiscard()
	return nil
}

// allowDiscard lets compaction drop the versions that no reader can see.
func (b *Badger) allowDiscard() {
	b.mu.Lock()
	oldest := b.version
	for pin := range b.pinned {
		oldest = min(oldest, pin.version)
	}
	b.mu.Unlock()
	b.db.SetDiscardTs(oldest)
}

// Get implements Disk.
func (b *Badger) Get(key []byte) ([]byte, error) { return b.GetUpTo(key, math.MaxInt) }

// GetUpTo implements Disk.
func (b *Badger) GetUpTo(key []byte, limit int) ([]byte, error) {
	s := b.pin()
	defer s.Close()
	return s.getUpTo(key, limit)
}

// Snapshot implements Disk.
func (b *Badger) Snapshot() DiskSnapshot { return b.pin() }

func (b *Badger) pin() badgerSnapshot {
	b.mu.Lock()
	p := pin{b.version, b.era}
	b.pinned[p]++
	b.mu.Unlock()
	return badgerSnapshot{b, p, b.db.NewTransactionAt(p.version, false)}
}

// Erase implements Disk.
func (b *Badger) Erase() error { return errors.Join(b.db.DropAll(), b.tables.Sync()) }

// Close implements Disk. No snapshot may be open.
func (b *Badger) Close() error { return errors.Join(b.db.Close(), b.tables.Close(), b.close()) }

type badgerSnapshot struct {
	disk *Badger
	pin  pin
	txn  *badger.Txn
}

func (s badgerSnapshot) Get(key []byte) ([]byte, error) { return s.getUpTo(key, math.MaxInt) }

func (s badgerSnapshot) getUpTo(key []byte, limit int) ([]byte, error) {
	item, err := s.txn.Get(key)
	if errors.Is(err, badger.ErrKeyNotFound) || err == nil && isMark(item) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	if size := int(item.ValueSize()); size > limit {
		return nil, LargeError{size}
	}
	return valueOf(item)
}

// valueOf never returns nil: Badger gives an empty value for one that it cannot read,
// and that must count as damage, not as absence.
func valueOf(item *badger.Item) ([]byte, error) {
	value, err := item.ValueCopy(nil)
	if value == nil {
		value = []byte{}
	}
	return value, err
}

func (s badgerSnapshot) Scan(lower, upper []byte, reverse bool, visit func([]byte, int, func() ([]byte, error)) bool) {
	// With a prefix, Badger opens only the tables that can hold it, and stops at its end.
	shared := 0
	for shared < min(len(lower), len(upper)) && lower[shared] == upper[shared] {
		shared++
	}
	it := s.txn.NewIterator(badger.IteratorOptions{Prefix: lower[:shared], Reverse: reverse})
	defer it.Close()
	value := func() ([]byte, error) { return valueOf(it.Item()) }
	if reverse {
		it.Seek(upper)
	} else {
		it.Seek(lower)
	}
	for ; it.Valid(); it.Next() {
		key := it.Item().Key()
		above := upper != nil && bytes.Compare(key, upper) >= 0
		if above && reverse {
			continue
		}
		if above || bytes.Compare(key, lower) < 0 || !isMark(it.Item()) && !visit(key, int(it.Item().ValueSize()), value) {
			return
		}
	}
}

func (s badgerSnapshot) Close() {
	s.txn.Discard()
	s.disk.mu.Lock()
	defer s.disk.mu.Unlock()
	if s.disk.pinned[s.pin]--; s.disk.pinned[s.pin] == 0 {
		delete(s.disk.pinned, s.pin)
	}
}

type badgerLog struct{ log *slog.Logger }

func (l badgerLog) Errorf(format string, args ...any) {
	l.log.Error("storage fault", "detail", strings.TrimSpace(fmt.Sprintf(format, args...)))
}

func (l badgerLog) Warningf(format string, args ...any) {
	l.log.Warn("storage warning", "detail", strings.TrimSpace(fmt.Sprintf(format, args...)))
}

func (badgerLog) Infof(string, ...any)  {}
func (badgerLog) Debugf(string, ...any) {}
