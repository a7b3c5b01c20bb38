package coordination

import (
	"bytes"
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"

	"dynring/coordination/jute"
	"dynring/coordination/tree"
	"dynring/coordination/zab"
)

// These tests play the log themselves, to reach orders that a network seldom produces.

func (s replica) play(txns ...[]byte) {
	for _, txn := range txns {
		s.Apply(zab.Txn{Zxid: zab.Zxid(s.tree.Zxid() + 1), Data: txn})
	}
}

func (s replica) snapshot(t testing.TB) []byte {
	var b bytes.Buffer
	require.NoError(t, s.Snapshot()(&b))
	return b.Bytes()
}

// setRoot is the given write of session 7's given attachment.
func setRoot(attachment, position int64, data string) []byte {
	body := jute.AppendCount(jute.AppendString(jute.AppendString(nil, "/"), data), tree.AnyVersion)
	return (&Session{service: New(Config{}), id: 7, attachment: attachment, writes: position}).encodeWrite(&tree.Caller{}, tree.OpSetData, body)
}

func attach(k kind) []byte { return tree.Session{ID: 7}.Append(newTxn(k, 0)) }

func TestOnlyTheNextWriteOfThePresentConnectionCounts(t *testing.T) {
	s := replica{New(Config{})}
	s.play(attach(kindOpen), setRoot(1, 0, "first"), setRoot(1, 1, "second"))
	twin := replica{New(Config{})}
	require.NoError(t, twin.Restore(0, bytes.NewReader(s.snapshot(t))))
	for _, s := range []replica{s, twin} {
		s.play(setRoot(1, 0, "sent again"), setRoot(1, 3, "after a gap"))
		s.play(attach(kindResume), setRoot(1, 0, "of the old connection"), setRoot(1, 2, "and its next"))
		require.Equal(t, "second", string(s.tree.Get("/").Data()))
		require.EqualValues(t, 2, s.tree.Get("/").Stat().Version)
	}
}

func TestAnExpiryMissesAClientThatCameBack(t *testing.T) {
	s := replica{New(Config{})}
	s.play(attach(kindOpen), attach(kindResume), encodeExpire([]tree.Session{{ID: 7, Attachment: 1}}))
	require.Equal(t, 1, s.Stats().Sessions)
	s.play(encodeExpire([]tree.Session{{ID: 7, Attachment: 2}}), attach(kindResume), setRoot(2, 0, "too late"))
	require.Zero(t, s.Stats().Sessions)
	require.Empty(t, s.tree.Get("/").Data())
}

func TestAFullTreeRefusesAlikeOnEveryReplicaAndCanBePruned(t *testing.T) {
	origin := &Session{service: New(Config{TreeBytes: 10_000}), id: 7, attachment: 1}
	small, large := replica{New(Config{TreeBytes: 1})}, replica{New(Config{})}
	play := func(txn []byte) {
		small.play(txn)
		large.play(txn)
		require.Equal(t, small.snapshot(t), large.snapshot(t))
		require.NoError(t, large.Restore(0, bytes.NewReader(small.snapshot(t))))
		require.Equal(t, small.Stats().Weight, large.Stats().Weight)
	}
	set := func(size int) (stored int) {
		body := jute.AppendCount(jute.AppendBuffer(jute.AppendString(nil, "/"), make([]byte, size)), tree.AnyVersion)
		play(origin.encodeWrite(&tree.Caller{}, tree.OpSetData, body))
		origin.writes++
		return len(large.tree.Get("/").Data())
	}
	play(attach(kindOpen))
	room := 10_000 - int(large.Stats().Weight)
	require.Zero(t, set(room+1))
	require.Equal(t, room, set(room))
	for id := range tree.SessionID(6) {
		play(tree.Session{ID: 10 + id}.Append(origin.service.newLimitedTxn(kindOpen, 0)))
	}
	require.Equal(t, 4, large.Stats().Sessions)

	origin.service.config.TreeBytes = 1
	require.Equal(t, 50, set(50))
	require.Equal(t, 50, set(51))
}

func TestWatchesAreBoundedButEverybodyMayHaveAFew(t *testing.T) {
	type watcher struct{ signal }
	s := New(Config{WatchBytes: 100 * (watchOverhead + 4)})
	fill := func(w Watcher) (count int) {
		s.Read(func(v View) {
			for v.Watch(w, fmt.Sprintf("/%03d", count), WatchData) {
				count++
			}
		})
		return count
	}
	hog, other := new(watcher), new(watcher)
	require.Equal(t, 100, fill(hog))
	require.Equal(t, 20, fill(other))
	s.Forget(hog)
	require.Equal(t, 100, fill(other))
}

func TestUnknownFormatsAreRefusedByName(t *testing.T) {
	s := replica{New(Config{})}
	snapshot := s.snapshot(t)
	snapshot[0] = 9
	require.ErrorContains(t, s.Restore(0, bytes.NewReader(snapshot)), "format version 9")

	s.play([]byte{9, byte(kindSweep)}, attach(kindOpen))
	require.ErrorContains(t, <-s.Failed(), "format version 9")
	require.Zero(t, s.Stats().Sessions, "nothing after it is applied")
	require.Error(t, s.Snapshot()(&bytes.Buffer{}), "or the log before it would be trimmed")
}

func TestAJumpToASnapshotWakesWatchers(t *testing.T) {
	s := replica{New(Config{})}
	changed, stop := s.Changes(tree.ConfigPath)
	require.NoError(t, s.Restore(0, bytes.NewReader(s.snapshot(t))))
	require.Len(t, changed, 1)
	stop()
	require.Zero(t, s.Stats().Watches)
}

func FuzzRestore(f *testing.F) {
	s := replica{New(Config{})}
	s.play(attach(kindOpen), append(jute.AppendLong(newTxn(kindSwapMap, 0), int64(2)), "map"...))
	f.Add(s.snapshot(f))
	f.Fuzz(func(t *testing.T, snapshot []byte) {
		s := replica{New(Config{})}
		before := s.snapshot(t)
		if s.Restore(0, bytes.NewReader(snapshot)) != nil {
			require.Equal(t, before, s.snapshot(t))
		}
	})
}
