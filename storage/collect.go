package storage

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"os"
	"slices"
	"strings"
	"time"

	badger "github.com/dgraph-io/badger/v4"

	"dynring/wait"
)

// Badger frees a file of its value log by writing the versions that it still knows back
// into the newest memtable, even those that a delete hides. If that delete is then
// compacted away further down, the old value returns. So Commit does not delete: it writes
// an empty value with this mark, which compaction keeps. clearMarks deletes it once no
// older version is left.
const deletedMark = 1

func isMark(item *badger.Item) bool { return item.UserMeta() == deletedMark }

const (
	// logEntries ends a file of the value log early, which bounds the filler that closes one.
	logEntries = 100_000
	// entryOverhead is about what a record takes beyond its value and two copies of its key.
	entryOverhead = 48
	// scanBatch is how many keys are read in one snapshot.
	scanBatch = 10_000
	// fillerKey starts keys that are never visible.
	fillerKey = "\x00filler"
)

// garbage returns roughly how many bytes of Badger's files hold no record.
func (b *Badger) garbage(ctx context.Context) int64 {
	garbage := allocated(b.tables.Name())
	for from := []byte{}; from != nil && ctx.Err() == nil; {
		snapshot, lower, count := b.pin(), from, 0
		from = nil
		snapshot.Scan(lower, nil, false, func(key []byte, size int, _ func() ([]byte, error)) bool {
			if count++; count > scanBatch {
				from = bytes.Clone(key)
				return false
			}
			garbage -= int64(2*len(key) + size + entryOverhead)
			return true
		})
		snapshot.Close()
	}
	return garbage
}

// compact frees all the space that is worth it, without stopping reads or writes. Badger
// learns that a value is garbage only when compaction meets a newer version, and left to
// itself compacts only when more is written.
func (b *Badger) compact(ctx context.Context) error {
	if err := b.closeValueLog(ctx); err != nil {
		return err
	}
	if err := b.flatten(ctx); err != nil {
		return err
	}
	if err := b.collect(ctx, 0.35); err != nil {
		return err
	}
	if cleared, err := b.clearMarks(ctx); err != nil || cleared < scanBatch {
		return err
	}
	return b.flatten(ctx)
}

// files lists Badger's files of one kind.
func (b *Badger) files(suffix string) (names []string, err error) {
	entries, err := os.ReadDir(b.tables.Name())
	for _, entry := range entries {
		if strings.HasSuffix(entry.Name(), suffix) {
			names = append(names, entry.Name())
		}
	}
	return names, err
}

// fill writes filler until Badger starts a new file of a kind, which it cannot be told to do
// while it serves. It returns the files that were there before.
func (b *Badger) fill(ctx context.Context, suffix string, filler func(*badger.Txn) error) ([]string, error) {
	before, err := b.files(suffix)
	isNew := func(name string) bool { return !slices.Contains(before, name) }
	for now := before; err == nil && !slices.ContainsFunc(now, isNew); {
		txn := b.db.NewTransactionAt(1, true)
		if err = errors.Join(ctx.Err(), filler(txn)); err == nil {
			err = txn.CommitAt(1, nil)
		}
		if txn.Discard(); err == nil {
			now, err = b.files(suffix)
		}
	}
	return before, err
}

// closeValueLog starts a new file of the value log. Badger never collects the open one, and
// none at all while that has the most garbage.
func (b *Badger) closeValueLog(ctx context.Context) error {
	value, count := make([]byte, valueThreshold), uint32(0)
	_, err := b.fill(ctx, ".vlog", func(txn *badger.Txn) (err error) {
		for i := 0; i < 2000 && err == nil; i++ {
			count++
			// It has expired already, so compaction counts it as garbage.
			err = txn.SetEntry(&badger.Entry{Key: binary.BigEndian.AppendUint32([]byte(fillerKey), count), Value: value, ExpiresAt: 1})
		}
		return err
	})
	return err
}

// flush turns the memtables into tables.
func (b *Badger) flush(ctx context.Context) error {
	// The same few keys fill the memtable's log, and leave the table small.
	long := append([]byte(fillerKey), make([]byte, 60<<10)...)
	old, err := b.fill(ctx, ".mem", func(txn *badger.Txn) (err error) {
		for i := 0; i < 16 && err == nil; i++ {
			err = txn.Delete(long[:len(long)-i])
		}
		return err
	})
	isOld := func(name string) bool { return slices.Contains(old, name) }
	for now := old; err == nil && slices.ContainsFunc(now, isOld); now, err = b.files(".mem") {
		if !wait.For(ctx, 10*time.Millisecond) {
			return ctx.Err()
		}
	}
	return err
}

// flatten merges all versions of each key.
func (b *Badger) flatten(ctx context.Context) error {
	// A compaction that keeps two versions for a reader leaves them for good.
	b.awaitReaders()
	b.allowDiscard()
	// While all tables are in level 0, Badger does nothing until it has enough of them.
	for range b.db.Opts().NumLevelZeroTables + 1 {
		if err := b.flush(ctx); err != nil {
			return err
		}
		if err := b.db.Flatten(1); err != nil || b.db.Levels()[0].NumTables == 0 {
			return err
		}
	}
	return nil
}

// collect frees the files of the value log in which Badger knows of this share of garbage.
func (b *Badger) collect(ctx context.Context, share float64) error {
	for ctx.Err() == nil {
		if err := b.collectFile(share); errors.Is(err, badger.ErrNoRewrite) {
			return nil
		} else if err != nil {
			return err
		}
	}
	return ctx.Err()
}

func (b *Badger) collectFile(share float64) error {
	// An open iterator puts off the deletion of the file. That must wait until the new copies
	// are durable, and for readers that hold a pointer into it, who would find it damaged.
	txn := b.db.NewTransactionAt(0, false)
	defer txn.Discard()
	defer txn.NewIterator(badger.IteratorOptions{Prefix: []byte(fillerKey)}).Close()
	if err := b.db.RunValueLogGC(share); err != nil {
		return err
	}
	b.awaitReaders()
	return b.tables.Sync()
}

// awaitReaders returns once the snapshots that are open now have been closed.
func (b *Badger) awaitReaders() {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.era++
	for waiting := true; waiting; {
		waiting = false
		for pin := range b.pinned {
			waiting = waiting || pin.era < b.era
		}
		if waiting {
			b.mu.Unlock()
			time.Sleep(time.Millisecond)
			b.mu.Lock()
		}
	}
}

// clearMarks deletes the marks that hide nothing. It must not run during collect.
func (b *Badger) clearMarks(ctx context.Context) (cleared int, err error) {
	for from := []byte{}; from != nil && err == nil; {
		var marks []mark
		marks, from = b.loneMarks(from)
		// At the mark's own version, a delete cannot hide a write that has come since.
		batch := b.db.NewManagedWriteBatch()
		for _, m := range marks {
			err = errors.Join(err, batch.DeleteAt(m.key, m.version))
		}
		cleared, err = cleared+len(marks), errors.Join(err, batch.Flush(), ctx.Err())
	}
	return cleared, err
}

type mark struct {
	key     []byte
	version uint64
}

// loneMarks finds, among some keys, the marks that are their key's oldest version.
func (b *Badger) loneMarks(from []byte) (marks []mark, next []byte) {
	snapshot := b.pin()
	defer snapshot.Close()
	it := snapshot.txn.NewIterator(badger.IteratorOptions{AllVersions: true})
	defer it.Close()
	var key []byte
	it.Seek(from)
	for keys := 0; it.Valid(); keys++ {
		if key = it.Item().KeyCopy(key); keys == scanBatch {
			return marks, key
		}
		var oldest uint64
		for ; it.Valid() && bytes.Equal(it.Item().Key(), key); it.Next() {
			if oldest = 0; isMark(it.Item()) {
				oldest = it.Item().Version()
			}
		}
		if oldest != 0 {
			marks = append(marks, mark{bytes.Clone(key), oldest})
		}
	}
	return marks, nil
}
