package tree

import (
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/require"
)

func stats(tree *Tree) map[string]any {
	all := map[string]any{}
	note := func(path string, n *Node) {
		stat := n.Stat()
		stat.Pzxid = 0 // the end of a session moves it
		all[path] = []any{stat, n.Data(), n.ACL().Grants(), n.Hidden()}
	}
	note("/", tree.Get("/"))
	for path, n := range tree.Descendants("/") {
		note(path, n)
	}
	return all
}

func TestACopyIsTheTreeWithoutItsSessionsAndLocks(t *testing.T) {
	for seed := range uint64(30) {
		original, twin, r := newClient(), New(), rand.New(rand.NewPCG(seed, 0))
		for range 150 {
			original.randomTxn(r)
		}
		original.begin().Create(LocksPath+"/job", nil)
		original.begin().SetHidden(LocksPath, "counters")
		frozen := original.Snapshot()

		twin.Begin(1, 1).SetFilling("copy")
		for range 2 { // as after an interruption
			for b := range frozen.Chunks(100) {
				chunk, err := ReadChunk(b)
				require.NoError(t, err)
				require.NoError(t, twin.Begin(2, 2).Graft(chunk))
				twin.Begin(3, 3).Sweep(100) // must spare the containers whose children are yet to come
			}
		}
		twin.Begin(4, 4).SetFilling("")

		original.begin().CloseSession(1)
		original.begin().Delete(LocksPath + "/job")
		require.Equal(t, stats(original.Tree), stats(twin))
		require.Equal(t, stats(twin), stats(restored(t, twin)))
		require.Equal(t, original.Size().EmptiedContainers, twin.Size().EmptiedContainers)
	}
}
