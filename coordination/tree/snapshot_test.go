package tree

import (
	"bytes"
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/require"

	"dynring/coordination/jute"
)

func encoded(t testing.TB, s *Snapshot) []byte {
	var b bytes.Buffer
	require.NoError(t, s.Encode(&b))
	return b.Bytes()
}

// contents is the whole state but for the zxid.
func contents(t *testing.T, tree *Tree) []byte {
	s := tree.Snapshot()
	s.zxid = 0
	return encoded(t, s)
}

func restored(t *testing.T, tree *Tree) *Tree {
	twin, err := Decode(bytes.NewReader(encoded(t, tree.Snapshot())))
	require.NoError(t, err)
	return twin
}

func randomOp(r *rand.Rand) Op {
	path := ""
	for range 1 + r.IntN(3) {
		path += "/" + string(rune('a'+r.IntN(3)))
	}
	return Op{
		Code:    []OpCode{OpCreate, OpCreate, OpDelete, OpDelete, OpSetData, OpSetACL}[r.IntN(6)],
		Path:    path,
		Data:    [][]byte{nil, {}, []byte("x")}[r.IntN(3)],
		Grants:  [][]Grant{open, {{AllRights, "ip", "10.0.0.0/8"}}}[r.IntN(2)],
		Mode:    []Mode{Persistent, Container, Container, Ephemeral, EphemeralSequential}[r.IntN(5)],
		Version: AnyVersion,
	}
}

func (c *client) randomTxn(r *rand.Rand) []Result {
	switch r.IntN(30) {
	case 0:
		c.begin().Sweep(2)
	case 1:
		c.begin().CloseSession(1)
		c.begin().PutSession(Session{ID: 1, Attachment: c.Zxid(), Writes: 3})
	case 2, 3, 4, 5:
		return c.multi(randomOp(r), randomOp(r))
	default:
		return c.multi(randomOp(r))
	}
	return nil
}

func TestSnapshotPlusLaterTransactionsEqualsTheOriginal(t *testing.T) {
	for seed := range uint64(30) {
		original, r := newClient(), rand.New(rand.NewPCG(seed, 0))
		for range 150 {
			original.randomTxn(r)
		}
		frozen, size := original.Snapshot(), original.Size()
		var results [][]Result
		r = rand.New(rand.NewPCG(seed, 1))
		for range 150 {
			results = append(results, original.randomTxn(r))
		}

		tree, err := Decode(bytes.NewReader(encoded(t, frozen))) // written long after it was taken
		require.NoError(t, err)
		require.Equal(t, size, tree.Size(), "seed %d", seed)
		twin := &client{Tree: tree, caller: original.caller}
		r = rand.New(rand.NewPCG(seed, 1))
		for _, want := range results {
			require.Equal(t, want, twin.randomTxn(r), "seed %d", seed)
		}
		require.Equal(t, encoded(t, original.Snapshot()), encoded(t, twin.Snapshot()), "seed %d", seed)
	}
}

func TestNullAndEmptyDataStayApart(t *testing.T) {
	c := newClient()
	c.must(t, create("/null", Persistent), create("/empty", Persistent), set("/empty", "", 0))
	twin := restored(t, c.Tree)
	require.Nil(t, twin.Get("/null").Data())
	require.Equal(t, []byte{}, twin.Get("/empty").Data())
}

func TestShortOrForeignSnapshotsAreRefused(t *testing.T) {
	whole := encoded(t, newClient().Snapshot())
	for n := range whole {
		_, err := Decode(bytes.NewReader(whole[:n]))
		require.Error(t, err, "the first %d bytes", n)
	}
	whole[7] = 9
	_, err := Decode(bytes.NewReader(whole))
	require.ErrorContains(t, err, "format version 9")
}

func FuzzDecode(f *testing.F) {
	c, r := newClient(), rand.New(rand.NewPCG(1, 1))
	for range 3 {
		f.Add(encoded(f, c.Snapshot()))
		for range 15 {
			c.randomTxn(r)
		}
	}
	f.Fuzz(func(t *testing.T, snapshot []byte) {
		tree, err := Decode(bytes.NewReader(snapshot))
		if err != nil {
			return
		}
		require.Equal(t, tree.Size(), restored(t, tree).Size())
		txn := tree.Begin(1, 1)
		for s := range tree.Sessions() {
			txn.CloseSession(s.ID)
		}
		txn.Sweep(100)
	})
}

func FuzzRequest(f *testing.F) {
	body := jute.AppendCount(AppendGrants(jute.AppendString(jute.AppendString(nil, "/a/b"), "data"), open), 3)
	header := func(b []byte, op OpCode, done bool) []byte {
		return jute.AppendCount(jute.AppendBool(jute.AppendInt(b, op), done), -1)
	}
	f.Add(int32(OpCreate), body)
	f.Add(int32(OpMulti), header(append(header(nil, OpCreate2, false), body...), -1, true))
	f.Fuzz(func(t *testing.T, code int32, body []byte) {
		ops, status := ParseRequest(nil, OpCode(code), body)
		if status != OK || len(ops) == 0 {
			return
		}
		c := newClient()
		c.must(t, create("/a", Container))
		before := contents(t, c.Tree)
		if results := c.multi(ops...); results[len(results)-1].Code != OK {
			require.Equal(t, before, contents(t, c.Tree))
		}
		require.Equal(t, c.Size(), restored(t, c.Tree).Size())
	})
}
