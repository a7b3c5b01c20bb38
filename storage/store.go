// Package storage keeps one node's records. A change is acknowledged only once it is
// synced, all waiting changes share one sync, and reads see nothing that a power cut
// could take back. Every record has a checksum.
package storage

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"math"
	"sync"
	"sync/atomic"

	"dynring/wait"
)

// Refusals, after which nothing was changed.
var (
	ErrFull     = errors.New("the disk is nearly full")
	ErrBusy     = errors.New("too many writes wait for the disk")
	ErrTooLarge = errors.New("the change is too large for one commit")
	ErrClosed   = errors.New("the store is closed")
)

// ErrDamaged reports a record that cannot be read back as it was written.
var ErrDamaged = errors.New("a stored record is damaged")

// Config sizes a Store, in bytes.
type Config struct {
	CacheSize int64
	QueueSize int64 // changes that wait for the disk; more are refused
	// Reserve is the free space below which records may no longer grow. Badger writes
	// through mapped files, so a disk that really fills kills the process.
	Reserve int64
	Log     *slog.Logger
}

// Store is a Disk with checksums, a cache and group commit.
type Store struct {
	disk  Disk
	cfg   Config
	cache *cache

	generation       atomic.Uint64
	damaged, commits atomic.Uint64
	churn            atomic.Int64 // bytes replaced or deleted, until the reclaimer takes note

	mu      sync.Mutex
	pending map[string]*pendingKey
	batches []*batch // waiting, oldest first
	queued  int64    // bytes in batches and in the commit under way
	free    int64
	closed  bool
	wake    wait.Signal
	cancel  context.CancelFunc
	tasks   sync.WaitGroup

	// quiet is held from the start of a commit until its observers have heard of it.
	quiet     wait.Turn
	observers []Observer
}

// Observer hears of each durable change, in commit order. It must be quick, and must
// not keep the key. The before of a damaged record is zero.
type Observer func(key []byte, before, after Stored)

// Open starts a store. Closing it leaves the disk open.
func Open(disk Disk, cfg Config) (*Store, error) {
	free, err := disk.Free()
	if err != nil {
		return nil, err
	}
	s := &Store{
		disk: disk, cfg: cfg, cache: newCache(cfg.CacheSize), pending: map[string]*pendingKey{}, free: free,
		wake: wait.NewSignal(), quiet: wait.NewTurn(),
	}
	ctx, cancel := context.WithCancel(context.Background())
	s.cancel = cancel
	s.tasks.Go(s.commitLoop)
	if journaled, ok := disk.(*Journaled); ok {
		disk = journaled.Disk
	}
	if disk, ok := disk.(*Badger); ok {
		s.tasks.Go(func() { s.reclaimLoop(ctx, disk) })
	}
	return s, nil
}

// Close commits what is waiting, and refuses further changes.
func (s *Store) Close() {
	s.mu.Lock()
	if !s.closed {
		s.closed = true
		close(s.wake)
	}
	s.mu.Unlock()
	s.cancel()
	s.tasks.Wait()
}

// Observe adds an observer.
func (s *Store) Observe(o Observer) {
	s.BetweenCommits(func() { s.observers = append(s.observers, o) })
}

// BetweenCommits runs f while the disk holds exactly what the observers have heard of.
// Commits wait for it.
func (s *Store) BetweenCommits(f func()) {
	s.quiet.Take()
	defer s.quiet.Release()
	f()
}

// Generation changes whenever the store may have forgotten something that it was given.
func (s *Store) Generation() uint64 { return s.generation.Load() }

// NextGeneration is to be called before records are dropped that live on elsewhere.
func (s *Store) NextGeneration() { s.generation.Add(1) }

// Commits counts syncs since the start.
func (s *Store) Commits() uint64 { return s.commits.Load() }

// Damaged counts the reads since the start that met a damaged record.
func (s *Store) Damaged() uint64 { return s.damaged.Load() }

// Cached returns a record if that takes no disk access.
func (s *Store) Cached(key []byte) (Stored, bool) { return s.cache.slot(key).get(key) }

// CachedDigest is Cached for a caller that can do without the state. It knows more large records.
func (s *Store) CachedDigest(key []byte) (Stored, bool) { return s.cache.slot(key).digest(key) }

// DropCache makes the next reads go to the disk, which has turned out to differ from the cache.
func (s *Store) DropCache() { s.cache.clear() }

// Get returns a record's durable state.
func (s *Store) Get(key []byte) (Stored, error) { return s.GetUpTo(key, math.MaxInt) }

// GetUpTo is Get, but gives a LargeError rather than read more than about limit bytes from the disk.
func (s *Store) GetUpTo(key []byte, limit int) (Stored, error) {
	return s.get(key, s.cache.slot(key), limit, true)
}

func (s *Store) get(key []byte, at slot, limit int, keep bool) (Stored, error) {
	if stored, ok := at.get(key); ok {
		return stored, nil
	}
	version := at.stripe.Load()
	value, err := s.disk.GetUpTo(key, limit)
	if _, large := errors.AsType[LargeError](err); large {
		return Stored{}, err
	}
	stored, err := s.check(key, value, err)
	if err == nil && keep {
		at.fill(key, stored, version)
	}
	return stored, err
}

// check turns the result of a disk read into a record, or reports the damage.
func (s *Store) check(key, value []byte, err error) (stored Stored, _ error) {
	if err != nil {
		err = fmt.Errorf("%w: %w", ErrDamaged, err)
	} else if stored, err = unseal(key, value); err == nil {
		return stored, nil
	}
	s.NextGeneration()
	// Damage comes in heaps; log the first, the second, the fourth...
	if n := s.damaged.Add(1); n&(n-1) == 0 {
		s.cfg.Log.Warn("damaged record", "key", fmt.Sprintf("%.100q", key), "count", n, "error", err)
	}
	return Stored{}, err
}

// Snapshot is the store at one moment. Close it soon.
type Snapshot struct {
	store *Store
	disk  DiskSnapshot
}

// Snapshot pins the durable records. It reads the disk, never the cache.
func (s *Store) Snapshot() Snapshot { return Snapshot{s, s.disk.Snapshot()} }

// Close releases the snapshot.
func (s Snapshot) Close() { s.disk.Close() }

// Get returns one record.
func (s Snapshot) Get(key []byte) (Stored, error) {
	value, err := s.disk.Get(key)
	return s.store.check(key, value, err)
}

// Item is a record that a scan has reached. It is valid until the scan moves on.
type Item struct {
	Key   []byte
	Size  int // of the state, roughly
	store *Store
	value func() ([]byte, error)
}

// Load reads the item's state, which the caller may keep.
func (i Item) Load() (Stored, error) {
	value, err := i.value()
	return i.store.check(i.Key, value, err)
}

// Scan visits the records in [lower, upper) until visit returns false. A nil upper is no bound.
func (s Snapshot) Scan(lower, upper []byte, reverse bool, visit func(Item) bool) {
	s.disk.Scan(lower, upper, reverse, func(key []byte, size int, value func() ([]byte, error)) bool {
		return visit(Item{key, max(0, size-checksumSize), s.store, value})
	})
}

// Scan visits records in order, in a snapshot of its own.
func (s *Store) Scan(lower, upper []byte, visit func(Item) bool) {
	snapshot := s.Snapshot()
	defer snapshot.Close()
	snapshot.Scan(lower, upper, false, visit)
}
