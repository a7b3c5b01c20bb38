// Package repair tests anti-entropy, purge and the fetching of moves on whole clusters.
package repair

import (
	"errors"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"dynring/client"
	"dynring/node"
	"dynring/test/sim"
)

const bucket = "b"

// withoutHints leaves all that a node misses to repair.
func withoutHints(nodes int) sim.Options {
	return sim.Options{Nodes: nodes, Configure: func(c *node.Config) { c.HintLimit = 0 }}
}

func put(t *testing.T, n *sim.Node, key, value string) {
	t.Helper()
	_, err := n.Client.Put(t.Context(), bucket, key, []byte(value), client.WriteOptions{})
	require.NoError(t, err)
}

func keyOf(i int) string { return fmt.Sprint("key", i) }

func awaitInPlace(t *testing.T, c *sim.Cluster, within time.Duration) {
	t.Helper()
	for deadline := time.Now().Add(within); c.EqualReplicas() != nil; time.Sleep(time.Second) {
		if time.Now().After(deadline) {
			require.NoError(t, c.EqualReplicas())
		}
	}
}

func total(c *sim.Cluster, metric string) (sum float64) {
	for _, n := range c.Running() {
		sum += n.Metric(metric)
	}
	return sum
}

// purgeTime is how long after a delete an undisturbed cluster has purged it.
const purgeTime = time.Minute

func remove(t *testing.T, n *sim.Node, key string) {
	t.Helper()
	_, err := n.Client.Delete(t.Context(), bucket, key, client.WriteOptions{})
	require.NoError(t, err)
}

// batch puts or deletes the keys [first, end).
func batch(t *testing.T, n *sim.Node, kind string, first, end int, value []byte) {
	t.Helper()
	var ops []client.Op
	for i := first; i < end; i++ {
		ops = append(ops, client.Op{Kind: kind, Key: keyOf(i), Value: value})
	}
	for part := range slices.Chunk(ops, 500) {
		results, err := n.Client.Batch(t.Context(), bucket, part, client.BatchOptions{})
		require.NoError(t, err)
		for _, result := range results {
			require.NoError(t, result.Err)
		}
	}
}

// values reads a key from all its owners.
func values(t *testing.T, n *sim.Node, key string) (all []string) {
	t.Helper()
	object, err := n.Client.Get(t.Context(), bucket, key, client.ReadOptions{R: "all"})
	if !errors.Is(err, client.ErrNotFound) {
		require.NoError(t, err)
	}
	for _, v := range object.Values {
		all = append(all, string(v.Data))
	}
	return all
}

func requireNoRecords(t *testing.T, c *sim.Cluster) {
	t.Helper()
	for _, n := range c.Running() {
		require.Empty(t, n.Records(), "on %s", n)
	}
}
