package store_test

import (
	"fmt"
	"io"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"dynring/coordination/zab/protocol"
	"dynring/coordination/zab/store"
	"dynring/storage/disk"
	"dynring/topology"
)

var small = store.Options{SegmentBytes: 100, AheadBytes: 40}

const firstSegment = "log-0000000000000001"

// batch returns the write of the entry with zxid z.
func batch(z protocol.Zxid) protocol.Batch {
	entry := protocol.Entry{Zxid: z, Data: fmt.Appendf(nil, "entry %d", z)}
	return protocol.Batch{Epoch: 1, After: z - 1, Commit: z - 1, Entries: []protocol.Entry{entry}}
}

func open(t testing.TB, fs disk.FS) (store.Store, protocol.Stored) {
	t.Helper()
	s, stored, err := store.Open(fs, small)
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, s.Log.Close()) })
	return s, stored
}

func snapshot(s store.Store, z protocol.Zxid) error {
	_, err := s.Snapshots.Write(protocol.Snapshot{Zxid: z, Voters: []topology.NodeID{7}}, func(w io.Writer) error {
		_, err := fmt.Fprint(w, "state at ", z)
		return err
	})
	if err != nil {
		return err
	}
	return s.Log.Trim(z)
}

// fill writes twelve entries in several segments, and a snapshot at the sixth. It returns the
// last entry that was synced.
func fill(s store.Store) protocol.Zxid {
	for z := range protocol.Zxid(12) {
		if s.Log.Append(batch(z+1)) != nil || z == 7 && snapshot(s, 6) != nil {
			return z
		}
	}
	return 12
}

func filled(t testing.TB) (*disk.Mem, []string) {
	fs := disk.NewMem()
	s, _ := open(t, fs)
	fill(s)
	names, _ := fs.List()
	return fs, names
}

func read(t testing.TB, fs disk.FS, name string) []byte {
	f, err := fs.Open(name)
	require.NoError(t, err)
	data, err := io.ReadAll(io.NewSectionReader(f, 0, 1<<30))
	require.NoError(t, err)
	return data
}

func write(t testing.TB, fs disk.FS, name string, data []byte) {
	f, err := fs.Create(name)
	require.NoError(t, err)
	_, err = f.WriteAt(data, 0)
	require.NoError(t, err)
	require.NoError(t, f.Close())
}

func requireWhole(t *testing.T, stored protocol.Stored) {
	t.Helper()
	for i, e := range stored.Entries {
		require.Equal(t, batch(stored.Snapshot.Zxid + protocol.Zxid(i+1)).Entries[0], e)
	}
}

func TestRealFilesComeBackAsWrittenAndTrimmed(t *testing.T) {
	fs := disk.Dir(t.TempDir() + "/new/zab")
	s, _ := open(t, fs)
	require.EqualValues(t, 12, fill(s))
	s, stored := open(t, fs)
	requireWhole(t, stored)
	require.Equal(t, []protocol.Zxid{6, 11, 12}, []protocol.Zxid{stored.Snapshot.Zxid, stored.Commit, stored.Last()})
	require.Equal(t, []topology.NodeID{7}, stored.Snapshot.Voters)
	require.NoFileExists(t, string(fs)+"/"+firstSegment)

	r, err := s.Snapshots.Open()
	require.NoError(t, err)
	require.NoError(t, snapshot(s, 12))
	state, err := io.ReadAll(r.State())
	require.NoError(t, err)
	require.Equal(t, "state at 0:6", string(state), "an open snapshot outlives its replacement")
	require.NoError(t, r.Close())
}

func TestPowerCutAtEveryStepLosesNothingSynced(t *testing.T) {
	for steps, synced := 0, protocol.Zxid(0); synced < 12; steps++ {
		fs := disk.NewMem()
		s, _ := open(t, fs)
		fs.FailAfter(steps)
		synced = fill(s)
		for seed := range uint64(20) {
			after := fs.Crash(rand.New(rand.NewPCG(seed, 0)))
			after.SetFull(true) // opening needs no space
			s, stored := open(t, after)
			require.Contains(t, []protocol.Zxid{synced, synced + 1}, stored.Last())

			after.SetFull(false)
			require.NoError(t, s.Log.Append(batch(stored.Last()+1)))
			_, again := open(t, after.Crash(nil))
			require.Equal(t, stored.Last()+1, again.Last())
			requireWhole(t, again)
		}
	}
}

func TestWhatAKilledProcessLeftUnsyncedIsSyncedBeforeItCounts(t *testing.T) {
	fs := disk.NewMem()
	s, _ := open(t, fs)
	require.NoError(t, s.Log.Append(batch(1)))
	fs.FailAfter(1)
	require.Error(t, s.Log.Append(batch(2)))
	fs.SetFull(false)
	_, seen := open(t, fs)
	_, kept := open(t, fs.Crash(nil))
	require.EqualValues(t, 2, seen.Last())
	require.Equal(t, seen, kept)
}

func TestFailedAppendCanBeTriedAgain(t *testing.T) {
	for steps := range 5 {
		fs := disk.NewMem()
		s, _ := open(t, fs)
		for z := range protocol.Zxid(8) {
			fs.FailAfter(steps)
			if s.Log.Append(batch(z+1)) != nil {
				fs.SetFull(false)
				require.NoError(t, s.Log.Append(batch(z+1)))
			}
		}
		_, stored := open(t, fs.Crash(nil))
		require.Len(t, stored.Entries, 8)
		requireWhole(t, stored)
	}
}

func TestAnyFlippedBitIsRefusedUnlessItLooksLikeATornTail(t *testing.T) {
	fs, names := filled(t)
	lastSegment := names[len(names)-2]
	for _, name := range names {
		data := read(t, fs, name)
		for i := range data {
			spoiled := fs.Crash(nil)
			data[i] ^= 0x10
			write(t, spoiled, name, data)
			data[i] ^= 0x10
			if _, stored, err := store.Open(spoiled, small); err == nil {
				require.Equal(t, lastSegment, name, "byte %d", i)
				require.GreaterOrEqual(t, stored.Last(), protocol.Zxid(11), "byte %d", i)
				requireWhole(t, stored)
			} else if i == 6 || i == 7 {
				require.ErrorContains(t, err, name+" has format version")
			} else {
				require.ErrorIs(t, err, store.ErrDamaged)
				require.ErrorContains(t, err, name)
			}
		}
	}
}

func TestEmptiedAndMissingFilesAreRefused(t *testing.T) {
	fs, names := filled(t)
	for i, name := range names {
		spoiled := fs.Crash(nil)
		write(t, spoiled, name, nil)
		_, _, err := store.Open(spoiled, small)
		require.ErrorIs(t, err, store.ErrDamaged, name)

		if i != len(names)-2 { // nothing refers to the last segment
			require.NoError(t, spoiled.Remove(name))
			_, _, err = store.Open(spoiled, small)
			require.ErrorIs(t, err, store.ErrDamaged, name)
		}
	}
}

func TestEmptyFilesThatACrashLeavesAreRemovedAndStrangersKept(t *testing.T) {
	fs, names := filled(t)
	for _, name := range []string{"log-00000000000000ff.tmp", "snapshot-3.tmp", names[0] + ".bak"} {
		write(t, fs, name, nil)
	}
	_, stored := open(t, fs)
	require.EqualValues(t, 12, stored.Last())
	after, _ := fs.List()
	require.ElementsMatch(t, append(names, names[0]+".bak"), after)
}

func TestLaterBatchCutsTheLog(t *testing.T) {
	fs, _ := filled(t)
	s, _ := open(t, fs)
	opening := protocol.Entry{Zxid: protocol.FirstOf(3), Kind: protocol.EntryNewLeader}
	require.NoError(t, s.Log.Append(protocol.Batch{Epoch: 4, After: 7, Entries: []protocol.Entry{opening}}))
	_, stored := open(t, fs)
	require.Equal(t, append(batch(7).Entries, opening), stored.Entries)
	require.EqualValues(t, 4, stored.Epoch)
}

func TestSnapshotFromAPeerReplacesALogThatLacksItAndNoOlderOneUndoesThat(t *testing.T) {
	source, _ := open(t, disk.NewMem())
	at := protocol.FirstOf(5) + 1
	require.NoError(t, snapshot(source, at))
	fs, _ := filled(t)
	s, _ := open(t, fs)
	draft := s.Snapshots.NewDraft()
	require.NoError(t, source.Snapshots.Copy(make([]byte, 5), func(chunk []byte) error {
		_, err := draft.Publish()
		require.Error(t, err, "a part is no snapshot")
		_, err = draft.Write(chunk)
		return err
	}))
	_, err := draft.Publish()
	require.NoError(t, err)
	require.NoError(t, snapshot(s, 12))
	_, stored := open(t, fs.Crash(nil))
	require.Equal(t, at, stored.Last())
	require.Equal(t, at, stored.Commit)
	require.EqualValues(t, 1, stored.Epoch)
}

func FuzzLog(f *testing.F) {
	fs := disk.NewMem()
	s, _ := open(f, fs)
	for z := range protocol.Zxid(3) {
		require.NoError(f, s.Log.Append(batch(z+1)))
		f.Add(read(f, fs, firstSegment))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		fs := disk.NewMem()
		write(t, fs, firstSegment, data)
		if s, stored, err := store.Open(fs, small); err == nil {
			require.NoError(t, s.Log.Append(batch(stored.Last()+1)))
			_, again := open(t, fs)
			require.Len(t, again.Entries, len(stored.Entries)+1)
		}
	})
}

func FuzzSnapshot(f *testing.F) {
	fs, _ := filled(f)
	whole := read(f, fs, "snapshot")
	f.Add(whole)
	f.Add(whole[:20])
	f.Fuzz(func(t *testing.T, data []byte) {
		fs := disk.NewMem()
		write(t, fs, "snapshot", data)
		if s, _, err := store.Open(fs, small); err == nil {
			r, err := s.Snapshots.Open()
			require.NoError(t, err)
			state, err := io.ReadAll(r.State())
			require.NoError(t, err)
			require.True(t, slices.Equal(state, data[17+8*len(r.Voters):len(data)-4]))
		}
	})
}
