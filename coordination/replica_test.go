package coordination

import (
	"bytes"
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
	return (&Session{id: 7, attachment: attachment, writes: position}).encodeWrite(&tree.Caller{}, tree.OpSetData, body)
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
