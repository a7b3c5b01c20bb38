// Package repair tests anti-entropy, purge and the fetching of moves on whole clusters.
package repair

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"dynring/client"
	"dynring/node"
	"dynring/record"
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

// records returns all of a node's records, by key.
func records(n *sim.Node) map[string][]byte {
	found := map[string][]byte{}
	snapshot := n.Disk().Snapshot()
	defer snapshot.Close()
	snapshot.Scan([]byte{byte(record.KindBucket)}, nil, false, func(key []byte, _ int, value func() ([]byte, error)) bool {
		found[string(key)], _ = value()
		return true
	})
	return found
}

// inPlace returns nil if each record is the same on all its owners, and on no other node.
func inPlace(nodes []*sim.Node) error {
	m, held := nodes[0].Map(), map[string]map[string][]byte{}
	for _, n := range nodes {
		held[n.Config.Name] = records(n)
	}
	for name, its := range held {
		for key, value := range its {
			var owners []string
			for _, id := range m.Place(record.Key(key)).Owners {
				if owners = append(owners, m.Name(id)); !bytes.Equal(value, held[m.Name(id)][key]) {
					return fmt.Errorf("%q differs between %s and %s", key, name, m.Name(id))
				}
			}
			if !slices.Contains(owners, name) {
				return fmt.Errorf("%s keeps %q, which belongs to %v", name, key, owners)
			}
		}
	}
	return nil
}

func awaitInPlace(t *testing.T, c *sim.Cluster, within time.Duration) {
	t.Helper()
	for deadline := time.Now().Add(within); inPlace(c.Running()) != nil; time.Sleep(time.Second) {
		if time.Now().After(deadline) {
			require.NoError(t, inPlace(c.Running()))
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
		require.Empty(t, records(n), "on %s", n)
	}
}
