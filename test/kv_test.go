package test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"dynring/client"
	"dynring/kv"
	"dynring/node"
	"dynring/test/sim"
)

func withoutHints(c *node.Config) { c.HintLimit = 0 }

func TestTwoClientsTakingTurnsMakeAtMostTwoSiblings(t *testing.T) {
	sim.Run(t, sim.Options{Nodes: 5}, func(t *testing.T, c *sim.Cluster) {
		empty := requireValues(t, c.Nodes[0], key)
		contexts := []string{empty, empty}
		put(t, c.Nodes[0], key, "0", client.WriteOptions{Context: empty})
		contexts[0] = requireValues(t, c.Nodes[0], key, "0")
		for i := 1; i < 100; i++ {
			contexts[i%2] = put(t, c.Nodes[i%5], key, fmt.Sprint(i), client.WriteOptions{Context: contexts[i%2]}).Context
			requireValues(t, c.Nodes[(i+1)%5], key, fmt.Sprint(i-1), fmt.Sprint(i))
		}
	})
}

func TestStaleContextMeetsTheSiblingCapAndOneWriteResolves(t *testing.T) {
	sim.Run(t, sim.Options{Nodes: 4, Configure: withoutHints}, func(t *testing.T, c *sim.Cluster) {
		owners, others := c.Owners(bucket, key)
		stale := client.WriteOptions{Context: requireValues(t, owners[0], key)}
		owners[2].Stop()
		var accepted []string
		for i := range 1000 {
			if err := tryPut(t, []*sim.Node{owners[0], owners[1], others[0]}[i%3], key, fmt.Sprint(i), stale); i < kv.MaxSiblings {
				require.NoError(t, err)
				accepted = append(accepted, fmt.Sprint(i))
			} else {
				require.ErrorIs(t, err, client.ErrConflict)
				require.ErrorContains(t, err, "merge the siblings")
			}
		}
		owners[2].Start()
		c.WaitSettled()
		values, object := get(t, owners[2], key, client.ReadOptions{R: "all"})
		require.ElementsMatch(t, accepted, values)
		requireSameCopies(t, c, key)

		put(t, others[0], key, "merged", client.WriteOptions{Context: object.Context})
		requireValues(t, owners[2], key, "merged")
	})
}

func TestUpdateThroughASlowClockWins(t *testing.T) {
	sim.Run(t, sim.Options{Nodes: 5}, func(t *testing.T, c *sim.Cluster) {
		owners, others := c.Owners(bucket, key)
		for _, slow := range []*sim.Node{owners[1], others[0]} {
			slow.SetClock(-time.Hour)
			overwrite(t, owners[0], key, "first")
			put(t, slow, key, "with a context", client.WriteOptions{Context: requireValues(t, slow, key, "first")})
			requireValues(t, owners[0], key, "with a context")
			overwrite(t, owners[0], key, "second")
			overwrite(t, slow, key, "without")
			requireValues(t, owners[0], key, "without")
			_, err := slow.Client.Delete(t.Context(), bucket, key, client.WriteOptions{})
			require.NoError(t, err)
			requireValues(t, owners[0], key)
		}
	})
}

func TestDeleteWithAContextRemovesOnlyWhatItSaw(t *testing.T) {
	sim.Run(t, sim.Options{}, func(t *testing.T, c *sim.Cluster) {
		empty := client.WriteOptions{Context: requireValues(t, c.Nodes[0], key)}
		seen := put(t, c.Nodes[0], key, "seen", empty)
		put(t, c.Nodes[1], key, "unseen", empty)
		_, err := c.Nodes[2].Client.Delete(t.Context(), bucket, key, client.WriteOptions{Context: seen.Context})
		require.NoError(t, err)
		requireValues(t, c.Nodes[0], key, "unseen")
	})
}

func TestBadContextsCursorsAndQuorumsAreRefusedAndChangeNothing(t *testing.T) {
	sim.Run(t, sim.Options{}, func(t *testing.T, c *sim.Cluster) {
		n, ctx := c.Nodes[0], t.Context()
		fill(t, n, "other", 3)
		own := put(t, n, key, "kept", client.WriteOptions{}).Context
		elsewhere, err := n.Client.Put(ctx, "elsewhere", key, nil, client.WriteOptions{})
		require.NoError(t, err)
		page, err := n.Client.List(ctx, bucket, client.ListOptions{Limit: 1})
		require.NoError(t, err)

		for _, context := range []string{requireValues(t, n, "other0", "other0"), elsewhere.Context, page.Cursor, own[1:], own + "A", "!"} {
			err := tryPut(t, n, key, "lost", client.WriteOptions{Context: context})
			require.ErrorIs(t, err, client.ErrInvalid)
			require.ErrorContains(t, err, "context")
		}
		for _, o := range []client.ListOptions{{Cursor: own}, {Cursor: page.Cursor[1:]}, {Cursor: page.Cursor, Prefix: "o"}} {
			_, err := n.Client.List(ctx, bucket, o)
			require.ErrorIs(t, err, client.ErrInvalid)
			require.ErrorContains(t, err, "cursor")
		}
		_, err = n.Client.List(ctx, "elsewhere", client.ListOptions{Cursor: page.Cursor})
		require.ErrorIs(t, err, client.ErrInvalid)
		require.ErrorIs(t, tryPut(t, n, key, "lost", client.WriteOptions{W: "4"}), client.ErrInvalid)
		require.ErrorIs(t, tryGet(t, n, key, client.ReadOptions{R: "4"}), client.ErrInvalid)
		requireValues(t, n, key, "kept")
	})
}

func TestExpiredValueIsGoneAndUncoversNothing(t *testing.T) {
	sim.Run(t, sim.Options{Configure: withoutHints}, func(t *testing.T, c *sim.Cluster) {
		a, behind := c.Nodes[0], c.Nodes[2]
		put(t, a, key, "for ever", client.WriteOptions{W: "all"})
		behind.Stop()
		put(t, a, key, "brief", client.WriteOptions{TTL: time.Minute})
		put(t, a, "renewed", "brief", client.WriteOptions{TTL: time.Minute})
		_, object := get(t, a, key, client.ReadOptions{})
		require.WithinDuration(t, time.Now().Add(time.Minute), object.Values[0].Expires, time.Second)

		time.Sleep(59 * time.Second)
		requireValues(t, a, key, "brief")
		overwrite(t, a, "renewed", "lasting")
		time.Sleep(time.Second)
		behind.Start()
		c.WaitReady(behind)
		require.Equal(t, []string{"renewed"}, listAll(t, behind, client.ListOptions{}))
		requireValues(t, behind, key)
	})
}

func TestNodeWithAWrongClockRefusesOnlyWhatDependsOnIt(t *testing.T) {
	sim.Run(t, sim.Options{}, func(t *testing.T, c *sim.Cluster) {
		right, wrong, brief := c.Nodes[0], c.Nodes[1], client.WriteOptions{TTL: time.Minute}
		put(t, right, key, "brief", brief)
		time.Sleep(5 * time.Second)
		wrong.SetClock(time.Hour)
		require.ErrorIs(t, tryGet(t, wrong, key, client.ReadOptions{}), client.ErrUnavailable)
		require.ErrorContains(t, tryPut(t, wrong, key, "late", brief), "clock")
		overwrite(t, wrong, "plain", "value")
		time.Sleep(5 * time.Second)
		requireValues(t, right, key, "brief")
		wrong.SetClock(0)
		requireValues(t, wrong, key, "brief")
	})
}

func TestListingThroughAReplicaThatIsBehindHasEachLiveKeyOnce(t *testing.T) {
	for _, nodes := range []int{3, 5} {
		sim.Run(t, sim.Options{Nodes: nodes, Configure: withoutHints}, func(t *testing.T, c *sim.Cluster) {
			a, behind := c.Nodes[0], c.Nodes[1]
			old := fill(t, a, "old", 60)
			behind.Stop()
			for _, key := range old[10:] {
				_, err := a.Client.Delete(t.Context(), bucket, key, client.WriteOptions{})
				require.NoError(t, err)
			}
			fresh := fill(t, a, "new", 30)
			behind.Start()
			c.WaitReady(behind)

			require.ElementsMatch(t, old[:10], listAll(t, behind, client.ListOptions{Prefix: "old", Limit: 1}))
			require.ElementsMatch(t, slices.Concat(old[:10], fresh), listAll(t, behind, client.ListOptions{Limit: 7}))
			buckets, err := behind.Client.Buckets(t.Context())
			require.NoError(t, err)
			require.Equal(t, []string{bucket}, buckets)
		})
	}
}

func TestBatchRunsEachKeyInOrderAndEachOperationFailsAlone(t *testing.T) {
	sim.Run(t, sim.Options{Nodes: 5}, func(t *testing.T, c *sim.Cluster) {
		const keys = 100
		steps := []client.Op{
			{Kind: client.OpPut, Value: []byte("first")}, {Kind: client.OpDelete}, {Kind: client.OpGet},
			{Kind: client.OpPut, Value: []byte("last")}, {Kind: client.OpPut, Value: []byte("bad"), Context: "damaged"}, {Kind: client.OpGet},
		}
		var ops []client.Op
		for _, op := range steps {
			for i := range keys {
				op.Key = strings.Repeat("k", i+1)
				ops = append(ops, op)
			}
		}
		c.Nodes[4].Crash()
		results, err := c.Nodes[0].Client.Batch(t.Context(), bucket, ops, client.BatchOptions{})
		require.NoError(t, err)
		for i, result := range results {
			require.ErrorIs(t, result.Err, []error{nil, nil, client.ErrNotFound, nil, client.ErrInvalid, nil}[i/keys], "operation %d", i)
		}
		for _, result := range results[5*keys:] {
			require.Equal(t, "last", string(result.Values[0].Data))
		}
	})
}
