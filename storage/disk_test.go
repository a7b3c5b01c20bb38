package storage

import (
	"bytes"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// withBadger runs use while the folder is open. The store closes first, or its reclaimer would
// meet a closed disk.
func withBadger(t *testing.T, dir string, use func(*Badger, *Store)) {
	disk, err := OpenBadger(dir, quiet)
	require.NoError(t, err)
	s := openStore(t, disk)
	use(disk, s)
	s.Close()
	require.NoError(t, disk.Close())
}

// flushing spreads commits over the table and both chapters.
type flushing struct {
	*Journaled
	commits *int
}

func (f flushing) Commit(entries []Entry) error {
	if *f.commits++; *f.commits%7 == 0 {
		f.writing <- struct{}{}
		err := f.turn()
		if <-f.writing; err != nil {
			return err
		}
	}
	return f.Journaled.Commit(entries)
}

// eachDisk closes a disk after the stores that test has opened on it.
func eachDisk(t *testing.T, test func(*testing.T, Disk)) {
	run := func(t *testing.T, disk Disk) {
		t.Cleanup(func() { require.NoError(t, disk.Close()) })
		test(t, disk)
	}
	t.Run("memory", func(t *testing.T) { test(t, NewMemoryDisk()) })
	t.Run("journal", func(t *testing.T) {
		disk, err := OpenFolder(t.TempDir(), quiet)
		require.NoError(t, err)
		run(t, flushing{disk.(*Journaled), new(int)})
	})
	t.Run("badger", func(t *testing.T) { run(t, openCollectable(t, t.TempDir())) })
}

func TestSnapshotsScanLikeASortedCopy(t *testing.T) {
	eachDisk(t, func(t *testing.T, disk Disk) {
		random := rand.New(rand.NewPCG(1, 1))
		randomKey := func(least int) (key []byte) {
			for range least + random.IntN(3) {
				key = append(key, "\x00a\xff"[random.IntN(3)])
			}
			return key
		}
		model := map[string]string{}
		for round := range 30 {
			snapshot, copied := disk.Snapshot(), maps.Clone(model)
			var entries []Entry
			for range 5 {
				e := Entry{Key: randomKey(1)}
				if delete(model, string(e.Key)); random.IntN(4) > 0 {
					e.Value = bytes.Repeat([]byte{byte(round)}, 1+random.IntN(2*valueThreshold))
					model[string(e.Key)] = string(e.Value)
				}
				entries = append(entries, e)
			}
			require.NoError(t, disk.Commit(entries))

			for range 50 {
				lower, upper, reverse := randomKey(0), randomKey(0), random.IntN(2) == 0
				var want, got []string
				for _, key := range slices.Sorted(maps.Keys(copied)) {
					if key >= string(lower) && (upper == nil || key < string(upper)) {
						want = append(want, key)
					}
				}
				if reverse {
					slices.Reverse(want)
				}
				snapshot.Scan(lower, upper, reverse, func(key []byte, _ int, value func() ([]byte, error)) bool {
					v, err := value()
					require.NoError(t, err)
					require.Equal(t, copied[string(key)], string(v))
					got = append(got, string(key))
					return true
				})
				require.Equal(t, want, got, "[%q, %q), reverse %v", lower, upper, reverse)
			}
			snapshot.Close()
		}
	})
}

func TestTheLargestChangeFitsACommit(t *testing.T) {
	eachDisk(t, func(t *testing.T, disk Disk) {
		s := openStore(t, disk)
		for _, size := range []struct{ key, state int }{{8, 1}, {8, valueThreshold - checksumSize - 1}, {8, 1000}, {65000, 1}} {
			keys := make([][]byte, MaxCommitCost/Cost(size.key, size.state)+1)
			for i := range keys {
				keys[i] = fmt.Appendf(nil, "%0*d", size.key, i)
			}
			require.ErrorIs(t, s.UpdateAndWait(keys, to(make([]byte, size.state))), ErrTooLarge)
			require.NoError(t, s.UpdateAndWait(keys[1:], to(make([]byte, size.state))))
		}
	})
}

func TestReopenedFolderKeepsItsNewestRecordsAndNotes(t *testing.T) {
	dir, before := t.TempDir(), ""
	for _, text := range []string{"a", "b", "c"} {
		withBadger(t, dir, func(disk *Badger, s *Store) {
			note, err := disk.ReadNote("note")
			require.NoError(t, err)
			require.Equal(t, before, string(note))
			requireState(t, s, "k", before)
			before += text
			require.NoError(t, s.UpdateAndWait(one("k"), appending(text)))
			require.NoError(t, disk.WriteNote("note", []byte(before)))
		})
	}
}

// flipBitIn damages the one file of those that pattern names which holds text.
func flipBitIn(t *testing.T, pattern, text string) {
	paths, err := filepath.Glob(pattern)
	require.NoError(t, err)
	for _, path := range paths {
		b, err := os.ReadFile(path)
		require.NoError(t, err)
		if at := bytes.Index(b, []byte(text)); at >= 0 {
			b[at] ^= 1
			require.NoError(t, os.WriteFile(path, b, 0o600))
			return
		}
	}
	t.Fatalf("no %s holds the text", pattern)
}

func TestFlippedBitsInFilesAreReportedAndSpareOtherRecords(t *testing.T) {
	dir := t.TempDir()
	states := map[string]string{"table": "in a table", "log": strings.Repeat("in the value log", 100), "whole": strings.Repeat("untouched", 100)}
	write := func(keys ...string) {
		withBadger(t, dir, func(disk *Badger, s *Store) {
			for _, key := range keys {
				require.NoError(t, s.UpdateAndWait(one(key), to([]byte(states[key]))))
			}
			require.NoError(t, disk.WriteNote("note", []byte("a note")))
		})
	}
	write("table", "log", "whole")
	write() // the value log is no longer the last, which Badger would cut at the damage
	flipBitIn(t, filepath.Join(dir, "records", "*.sst"), states["table"])
	flipBitIn(t, filepath.Join(dir, "records", "*.vlog"), states["log"])
	flipBitIn(t, filepath.Join(dir, "note"), "a note")

	withBadger(t, dir, func(disk *Badger, s *Store) {
		s.Scan(nil, nil, func(item Item) bool {
			_, err := item.Load()
			require.Equal(t, string(item.Key) == "whole", err == nil)
			return true
		})
		for _, key := range []string{"table", "log"} {
			_, err := s.Get([]byte(key))
			require.ErrorIs(t, err, ErrDamaged, key)
		}
		requireState(t, s, "whole", states["whole"])
		_, err := disk.ReadNote("note")
		require.ErrorContains(t, err, "damaged")
	})
}

func TestValueCutOffItsLogIsDamageAndNotAbsence(t *testing.T) {
	dir, state := t.TempDir(), strings.Repeat("in the value log", 100)
	withBadger(t, dir, func(_ *Badger, s *Store) {
		require.NoError(t, s.UpdateAndWait(one("k"), to([]byte(state))))
	})
	require.NoError(t, os.Truncate(filepath.Join(dir, "records", "000001.vlog"), 100))
	withBadger(t, dir, func(_ *Badger, s *Store) {
		_, err := s.Get([]byte("k"))
		require.ErrorIs(t, err, ErrDamaged)
	})
}

func TestEmptyLogsLeftByAKillDoNotBlockOpening(t *testing.T) {
	dir := t.TempDir()
	withBadger(t, dir, func(_ *Badger, s *Store) {
		require.NoError(t, s.UpdateAndWait(one("k"), appending("kept")))
	})
	for _, name := range []string{"records/00007.mem", "records/000009.vlog", "records/LOCK", "note.new"} {
		require.NoError(t, os.WriteFile(filepath.Join(dir, name), nil, 0o600))
	}
	withBadger(t, dir, func(_ *Badger, s *Store) { requireState(t, s, "k", "kept") })
}

func TestFolderInUseIsRefusedByName(t *testing.T) {
	dir := t.TempDir()
	withBadger(t, dir, func(*Badger, *Store) {
		_, err := OpenBadger(dir, quiet)
		require.ErrorContains(t, err, dir)
		require.ErrorContains(t, err, "in use")
	})
}
