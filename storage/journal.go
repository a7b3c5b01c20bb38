package storage

import (
	"bytes"
	"errors"
	"fmt"
	"log/slog"
	"math"
	"slices"
	"sync"
	"time"

	"github.com/cespare/xxhash/v2"
	"github.com/google/btree"

	"dynring/storage/disk"
	"dynring/wait"
)

const (
	// A chapter is handed on once it has this many bytes, or this age.
	chapterSize = 8 << 20
	chapterAge  = 2 * time.Second
	// A commit of this size gains nothing from the journal, and is spared being written twice.
	directSize = 512 << 10
	// One of this size first has the journal emptied, if that holds one of its keys. Its own keys
	// would otherwise send the next large commit through the journal too, and so on.
	clearingSize = chapterSize / 4
	// pieceSize keeps each sync of the table short, since the journal's may wait behind it.
	pieceSize = 256 << 10
)

// Journaled makes small commits cheap. A synced Badger commit costs two syncs of mapped,
// sparse files; here it costs one of a file whose blocks are already there. What the journal
// holds is kept in memory too, and handed on to the table, a chapter at a time, in large
// sorted commits. Those are synced as well, so the table is never ahead of its disk.
type Journaled struct {
	Disk  // the table
	files *journalFiles
	// skipFrom is the first chapter in which commits may skip the journal. One that failed
	// may be in it all the same, and be replayed over them.
	skipFrom uint64
	log      *slog.Logger

	writing  wait.Turn   // guards files and skipFrom
	toTable  wait.Turn   // the table takes one commit at a time
	begun    wait.Signal // a chapter has its first entry
	closed   wait.Signal // a chapter waits to be handed on
	handedOn wait.Signal // an attempt at that has ended
	stop     chan struct{}
	stopped  sync.WaitGroup

	mu         sync.Mutex
	open, last *chapter // last is nil once the table has it
	failure    error    // of the latest attempt to hand last on
}

// chapter is the newest entry for each key that a stretch of the journal has changed.
type chapter struct {
	number  uint64
	entries *btree.BTreeG[Entry]
	// hashes has a bit set for each key, which spares most other keys a walk down the tree.
	hashes [chapterSize / 512]uint64
}

func newChapter(number uint64) *chapter { return &chapter{number: number, entries: newEntryTree()} }

func (c *chapter) bit(key []byte) (word *uint64, mask uint64) {
	h := xxhash.Sum64(key)
	return &c.hashes[h/64%uint64(len(c.hashes))], 1 << (h % 64)
}

func (c *chapter) get(key []byte) (Entry, bool) {
	if word, mask := c.bit(key); *word&mask == 0 {
		return Entry{}, false
	}
	return c.entries.Get(Entry{Key: key})
}

func newEntryTree() *btree.BTreeG[Entry] {
	return btree.NewG(16, func(a, b Entry) bool { return bytes.Compare(a.Key, b.Key) < 0 })
}

// OpenJournal puts a journal in front of table, after handing on what a crash has left in it.
// Closing the result closes the table.
func OpenJournal(table Disk, folder disk.FS, log *slog.Logger) (*Journaled, error) {
	j := &Journaled{
		Disk: table, log: log, writing: wait.NewTurn(), toTable: wait.NewTurn(),
		begun: wait.NewSignal(), closed: wait.NewSignal(), handedOn: wait.NewSignal(), stop: make(chan struct{}),
	}
	done, err := readBookmark(table)
	if err != nil {
		return nil, err
	}
	left := newChapter(done)
	j.files, err = openJournalFiles(folder, done, func(number uint64, entries []Entry) {
		left.number = number
		left.add(entries)
	})
	if err != nil {
		return nil, fmt.Errorf("open the journal: %w", err)
	}
	if left.number != done {
		if err := j.handOn(left); err != nil {
			return nil, errors.Join(fmt.Errorf("replay the journal: %w", err), j.files.close())
		}
	}
	j.open = newChapter(left.number + 1)
	j.files.begin(j.open.number)
	j.stopped.Go(j.handOnLoop)
	j.stopped.Go(j.ageLoop)
	return j, nil
}

func (c *chapter) add(entries []Entry) {
	for _, e := range entries {
		word, mask := c.bit(e.Key)
		*word |= mask
		c.entries.ReplaceOrInsert(e)
	}
}

// Commit implements Disk.
func (j *Journaled) Commit(entries []Entry) error {
	j.writing.Take()
	defer j.writing.Release()
	size := 0
	for _, e := range entries {
		size += len(e.Key) + len(e.Value)
	}
	if size >= clearingSize && !j.maySkip(entries) {
		if err := j.empty(); err != nil {
			return err
		}
	}
	if size >= directSize && j.maySkip(entries) {
		return j.commitToTable(entries)
	}
	if j.files.size >= chapterSize {
		if err := j.turn(); err != nil {
			return err
		}
	}
	first := j.files.size == 0
	if err := j.files.append(entries); err != nil {
		j.skipFrom = j.files.chapter + 2
		return err
	}
	j.mu.Lock()
	j.open.add(entries)
	j.mu.Unlock()
	if first {
		j.begun.Raise()
	}
	return nil
}

// maySkip reports whether no older entry in the journal could undo these.
func (j *Journaled) maySkip(entries []Entry) bool {
	return j.files.chapter >= j.skipFrom &&
		!slices.ContainsFunc(entries, func(e Entry) bool { _, held := j.held(e.Key); return held })
}

func (j *Journaled) commitToTable(entries []Entry) error {
	j.toTable.Take()
	defer j.toTable.Release()
	return j.Disk.Commit(entries)
}

// awaitLast returns once the table has the last chapter, or an attempt at that has failed.
func (j *Journaled) awaitLast() error {
	for {
		j.mu.Lock()
		last, failure := j.last, j.failure
		j.mu.Unlock()
		if last == nil || failure != nil {
			return failure
		}
		select {
		case <-j.handedOn:
		case <-j.stop:
			return ErrClosed
		}
	}
}

// turn closes the open chapter, if it has anything. The caller holds writing.
func (j *Journaled) turn() error {
	// The new chapter goes into the file of the one before.
	if err := j.awaitLast(); err != nil || j.files.size == 0 {
		return err
	}
	j.mu.Lock()
	j.last, j.open = j.open, newChapter(j.open.number+1)
	j.mu.Unlock()
	j.files.begin(j.open.number)
	j.closed.Raise()
	return nil
}

// flush returns once the table has all that was committed.
func (j *Journaled) flush() error {
	j.writing.Take()
	defer j.writing.Release()
	return j.empty()
}

// empty is flush for the holder of writing.
func (j *Journaled) empty() error {
	if err := j.turn(); err != nil {
		return err
	}
	return j.awaitLast()
}

// ageLoop lets the table see deletes, and so free space, when little is written.
func (j *Journaled) ageLoop() {
	for {
		select {
		case <-j.begun:
		case <-j.stop:
			return
		}
		select {
		case <-time.After(chapterAge):
		case <-j.begun: // it has filled up by itself
			j.begun.Raise()
			continue
		case <-j.stop:
			return
		}
		j.writing.Take()
		if err := j.turn(); err != nil {
			j.begun.Raise()
		}
		j.writing.Release()
	}
}

func (j *Journaled) handOnLoop() {
	for {
		select {
		case <-j.closed:
		case <-j.stop:
			return
		}
		j.mu.Lock()
		last := j.last
		j.mu.Unlock()
		err := j.handOn(last)
		j.mu.Lock()
		if j.failure = err; err == nil {
			j.last = nil
		}
		j.mu.Unlock()
		if err != nil {
			j.log.Error("cannot write to the disk", "error", err)
			time.AfterFunc(time.Second, j.closed.Raise)
		}
		j.handedOn.Raise()
	}
}

func (j *Journaled) handOn(c *chapter) (err error) {
	var piece []Entry
	var size int
	c.entries.Ascend(func(e Entry) bool {
		if size >= pieceSize {
			err, piece, size = j.commitToTable(piece), nil, 0
		}
		piece, size = append(piece, e), size+max(Cost(len(e.Key), len(e.Value)), len(e.Value))
		return err == nil
	})
	if err == nil {
		err = j.commitToTable(piece)
	}
	if err != nil {
		return err
	}
	return writeBookmark(j.Disk, c.number)
}

func (j *Journaled) held(key []byte) (Entry, bool) {
	j.mu.Lock()
	defer j.mu.Unlock()
	e, ok := j.open.get(key)
	if !ok && j.last != nil {
		return j.last.get(key)
	}
	return e, ok
}

// Get implements Disk.
func (j *Journaled) Get(key []byte) ([]byte, error) { return j.GetUpTo(key, math.MaxInt) }

// GetUpTo implements Disk.
func (j *Journaled) GetUpTo(key []byte, limit int) ([]byte, error) {
	if e, ok := j.held(key); ok {
		return upTo(e.Value, limit)
	}
	return j.Disk.GetUpTo(key, limit)
}

// Snapshot implements Disk.
func (j *Journaled) Snapshot() DiskSnapshot {
	j.mu.Lock()
	defer j.mu.Unlock()
	s := j.Disk.Snapshot()
	if j.last != nil {
		s = overlay{s, j.last.entries}
	}
	if j.open.entries.Len() > 0 {
		s = overlay{s, j.open.entries.Clone()}
	}
	return s
}

// Erase implements Disk.
func (j *Journaled) Erase() error {
	if err := j.flush(); err != nil {
		return err
	}
	return j.Disk.Erase()
}

// Close implements Disk.
func (j *Journaled) Close() error {
	err := j.flush()
	close(j.stop)
	j.stopped.Wait()
	return errors.Join(err, j.files.close(), j.Disk.Close())
}
