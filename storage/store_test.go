package storage

import (
	"encoding/binary"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

var quiet = slog.New(slog.DiscardHandler)

const testReserve = 1 << 20

func openStore(t *testing.T, disk Disk) *Store {
	// The cache is small, so that keys come and go.
	s, err := Open(disk, Config{CacheSize: 32 << 10, QueueSize: 1 << 20, Reserve: testReserve, Log: quiet})
	require.NoError(t, err)
	t.Cleanup(s.Close)
	return s
}

func one(key string) [][]byte { return [][]byte{[]byte(key)} }

func to(state []byte) Apply { return func(int, Stored) ([]byte, error) { return state, nil } }

func appending(text string) Apply {
	return func(_ int, before Stored) ([]byte, error) { return []byte(string(before.State) + text), nil }
}

func requireState(t *testing.T, s *Store, key, want string) {
	t.Helper()
	stored, err := s.Get([]byte(key))
	require.NoError(t, err)
	require.Equal(t, want, string(stored.State))
	require.Equal(t, Digest([]byte(key), stored.State), stored.Digest)
}

// gated runs a test on a store whose every commit waits to be sent its result.
func gated(t *testing.T, test func(t *testing.T, s *Store, sync chan<- error)) {
	synctest.Test(t, func(t *testing.T) {
		disk, gate := NewMemoryDisk(), make(chan error)
		disk.BeforeCommit(func() error { return <-gate })
		defer close(gate)
		test(t, openStore(t, disk), gate)
	})
}

// begin queues a change, and returns where its result will come.
func begin(t *testing.T, s *Store, key string, apply Apply) <-chan error {
	result := make(chan error, 1)
	require.NoError(t, s.Update(one(key), apply, func(err error) { result <- err }))
	synctest.Wait()
	return result
}

func TestWaitingChangesShareOneSync(t *testing.T) {
	gated(t, func(t *testing.T, s *Store, sync chan<- error) {
		var results []<-chan error
		for i := range 100 {
			results = append(results, begin(t, s, fmt.Sprint(i), appending("x")))
		}
		sync <- nil
		sync <- nil
		for _, result := range results {
			require.NoError(t, <-result)
		}
		require.EqualValues(t, 2, s.Commits())
	})
}

func TestNothingIsSeenOrAcknowledgedBeforeItsSync(t *testing.T) {
	gated(t, func(t *testing.T, s *Store, sync chan<- error) {
		first, second := begin(t, s, "k", appending("a")), begin(t, s, "k", appending("b"))
		unchanged := begin(t, s, "k", appending(""))
		requireState(t, s, "k", "")
		s.Scan(nil, nil, func(Item) bool { t.Error("a scan saw an unsynced record"); return true })
		require.Empty(t, first)

		sync <- nil
		require.NoError(t, <-first)
		requireState(t, s, "k", "a")
		require.Empty(t, unchanged, "it vouches for a state that is not yet durable")

		sync <- nil
		require.NoError(t, errors.Join(<-second, <-unchanged))
		requireState(t, s, "k", "ab")
	})
}

func TestFailedCommitIsReportedUnseenAndStartsAGeneration(t *testing.T) {
	gated(t, func(t *testing.T, s *Store, sync chan<- error) {
		var heard []string
		s.Observe(func(_ []byte, before, after Stored) {
			heard = append(heard, string(before.State)+">"+string(after.State))
		})
		generation := s.Generation()
		first, second := begin(t, s, "k", appending("a")), begin(t, s, "k", appending(""))
		sync <- syscall.ENOSPC
		require.ErrorIs(t, <-first, syscall.ENOSPC)
		require.NotEqual(t, generation, s.Generation())
		requireState(t, s, "k", "")

		sync <- nil
		require.NoError(t, <-second)
		requireState(t, s, "k", "a")
		require.Equal(t, []string{">a"}, heard)
	})
}

func TestQueueForASlowDiskIsBounded(t *testing.T) {
	gated(t, func(t *testing.T, s *Store, _ chan<- error) {
		begin(t, s, "a", to(make([]byte, 600<<10)))
		begin(t, s, "b", to(make([]byte, 600<<10)))
		require.ErrorIs(t, s.UpdateAndWait(one("c"), appending("x")), ErrBusy)
	})
}

func TestRefusedChangeOfSeveralKeysChangesNone(t *testing.T) {
	s, refusal := openStore(t, NewMemoryDisk()), errors.New("no")
	err := s.UpdateAndWait([][]byte{[]byte("a"), []byte("b")}, func(i int, _ Stored) ([]byte, error) {
		return []byte("x"), []error{nil, refusal}[i]
	})
	require.ErrorIs(t, err, refusal)
	s.Close()
	requireState(t, s, "a", "")
	require.ErrorIs(t, s.UpdateAndWait(one("a"), appending("x")), ErrClosed)
}

func TestNearlyFullDiskRefusesGrowthButNotDeletes(t *testing.T) {
	disk := NewMemoryDisk()
	s := openStore(t, disk)
	disk.SetFree(testReserve - 1)
	require.NoError(t, s.UpdateAndWait(one("k"), appending("a")), "the store learns of it from a commit")
	require.ErrorIs(t, s.UpdateAndWait(one("k"), appending("b")), ErrFull)
	requireState(t, s, "k", "a")
	require.NoError(t, s.UpdateAndWait(one("k"), to(nil)))
	disk.SetFree(2 * testReserve)
	require.NoError(t, s.UpdateAndWait(one("k"), appending("c")))
}

func TestDamagedRecordIsAnErrorUntilItIsWrittenAgain(t *testing.T) {
	good, _ := seal([]byte("k"), []byte("state"), false)
	elsewhere, _ := seal([]byte("other"), []byte("state"), false)
	damaged := [][]byte{{}, good[:checksumSize], good[:len(good)-1], make([]byte, len(good)), elsewhere}
	for bit := range 8 * len(good) {
		flipped := []byte(string(good))
		flipped[bit/8] ^= 1 << (bit % 8)
		damaged = append(damaged, flipped)
	}
	for _, value := range damaged {
		disk := NewMemoryDisk()
		require.NoError(t, disk.Commit([]Entry{{[]byte("k"), value}}))
		s := openStore(t, disk)
		_, err := s.Get([]byte("k"))
		require.ErrorIs(t, err, ErrDamaged)
		require.NotZero(t, s.Generation())
		require.NoError(t, s.UpdateAndWait(one("k"), appending("new")))
		requireState(t, openStore(t, disk), "k", "new")
	}
}

func TestRacingReadsAndChangesLoseNothingAndNeverGoBack(t *testing.T) {
	count := func(s Stored) uint64 { n, _ := binary.Uvarint(s.State); return n }
	eachDisk(t, func(t *testing.T, disk Disk) {
		const keys, workers, rounds = 150, 16, 2
		s := openStore(t, disk)
		var observed [keys]uint64
		s.Observe(func(key []byte, before, after Stored) {
			assert.Equal(t, observed[key[0]], count(before))
			observed[key[0]] = count(after)
		})
		var acknowledged [keys]atomic.Uint64
		var done atomic.Bool
		var writers, readers sync.WaitGroup
		for worker := range workers {
			writers.Go(func() {
				for i := range rounds * keys {
					k := byte((i + worker/4) % keys)
					assert.NoError(t, s.UpdateAndWait([][]byte{{k}}, func(_ int, before Stored) ([]byte, error) {
						return binary.AppendUvarint(nil, count(before)+1), nil
					}))
					acknowledged[k].Add(1)
				}
			})
		}
		readers.Go(func() {
			var last [keys]uint64
			for k := 0; !done.Load(); k = (k + 1) % keys {
				least := max(last[k], acknowledged[k].Load())
				stored, err := s.Get([]byte{byte(k)})
				if last[k] = count(stored); !assert.NoError(t, err) || !assert.GreaterOrEqual(t, last[k], least) {
					return
				}
			}
		})
		writers.Wait()
		done.Store(true)
		readers.Wait()
		for k := range byte(keys) {
			requireState(t, s, string([]byte{k}), string(binary.AppendUvarint(nil, workers*rounds)))
		}
	})
}

func TestDigestOfALargeRecordOutlastsItsStateAndFollowsEachChange(t *testing.T) {
	s, err := Open(NewMemoryDisk(), Config{CacheSize: 1 << 20, QueueSize: 1 << 20, Log: quiet})
	require.NoError(t, err)
	t.Cleanup(s.Close)
	key, large := []byte("k"), make([]byte, 2*largeState)
	for _, state := range [][]byte{large, large[1:], []byte("small"), large, nil} {
		require.NoError(t, s.UpdateAndWait(one("k"), to(state)))
		_, whole := s.Cached(key)
		require.Equal(t, len(state) < largeState, whole)
		stored, known := s.CachedDigest(key)
		require.True(t, known)
		require.Equal(t, Digest(key, state), stored.Digest)
	}
	require.NoError(t, s.UpdateAndWait(one("k"), to(large)))
	s.DropCache()
	_, known := s.CachedDigest(key)
	require.False(t, known)
}

func TestABulkUpdateLeavesBusyKeysCachedAndNoneStale(t *testing.T) {
	s := openStore(t, NewMemoryDisk())
	keys := one("changed")
	for i := range 4 * bulkKeys {
		keys = append(keys, fmt.Append(nil, i))
	}
	require.NoError(t, s.UpdateAndWait(one("busy"), appending("a")))
	require.NoError(t, s.UpdateAndWait(one("changed"), appending("a")))
	require.NoError(t, s.UpdateAndWait(keys, appending("b")))
	_, cached := s.Cached([]byte("busy"))
	require.True(t, cached)
	requireState(t, s, "changed", "ab")
}
