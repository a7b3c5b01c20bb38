package test

import (
	"flag"
	"fmt"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"dynring/client"
	"dynring/test/sim"
)

var (
	seeds     = flag.Uint64("seeds", 3, "how many runs each seeded test makes")
	firstSeed = flag.Uint64("first-seed", 1, "the seed of the first")
)

// The tests in these files keep to one bucket, and mostly to one key.
const bucket, key = "b", "k"

var (
	sloppyRead  = client.ReadOptions{Sloppy: new(true)}
	sloppyWrite = client.WriteOptions{Sloppy: new(true)}
)

func tryPut(t *testing.T, n *sim.Node, key, value string, o client.WriteOptions) error {
	_, err := n.Client.Put(t.Context(), bucket, key, []byte(value), o)
	return err
}

func put(t *testing.T, n *sim.Node, key, value string, o client.WriteOptions) client.Written {
	t.Helper()
	written, err := n.Client.Put(t.Context(), bucket, key, []byte(value), o)
	require.NoError(t, err)
	return written
}

// overwrite is a put with the defaults.
func overwrite(t *testing.T, n *sim.Node, key, value string) {
	t.Helper()
	put(t, n, key, value, client.WriteOptions{})
}

func tryGet(t *testing.T, n *sim.Node, key string, o client.ReadOptions) error {
	_, err := n.Client.Get(t.Context(), bucket, key, o)
	return err
}

// get returns a key's values, of which there may be none.
func get(t *testing.T, n *sim.Node, key string, o client.ReadOptions) (values []string, object client.Object) {
	t.Helper()
	object, err := n.Client.Get(t.Context(), bucket, key, o)
	if err != nil {
		require.ErrorIs(t, err, client.ErrNotFound)
	}
	for _, v := range object.Values {
		values = append(values, string(v.Data))
	}
	return values, object
}

// requireValues makes a read with the defaults, and returns its context.
func requireValues(t *testing.T, n *sim.Node, key string, want ...string) string {
	t.Helper()
	values, object := get(t, n, key, client.ReadOptions{})
	require.ElementsMatch(t, want, values, "%s through %s", key, n)
	return object.Context
}

func listAll(t *testing.T, n *sim.Node, o client.ListOptions) (keys []string) {
	t.Helper()
	for key, err := range n.Client.Keys(t.Context(), bucket, o) {
		require.NoError(t, err)
		keys = append(keys, key)
	}
	return keys
}

// fill writes keys whose values are their names.
func fill(t *testing.T, n *sim.Node, prefix string, count int) (keys []string) {
	t.Helper()
	for i := range count {
		keys = append(keys, fmt.Sprint(prefix, i))
		overwrite(t, n, keys[i], keys[i])
	}
	return keys
}

// requireSameCopies checks that every owner's disk has the keys, byte for byte alike.
func requireSameCopies(t *testing.T, c *sim.Cluster, keys ...string) {
	t.Helper()
	for _, key := range keys {
		require.NoError(t, sameCopies(c, key))
	}
}

func sameCopies(c *sim.Cluster, key string) error {
	owners, _ := c.Owners(bucket, key)
	for _, n := range owners {
		if stored := n.Stored(bucket, key); stored == nil || !slices.Equal(stored, owners[0].Stored(bucket, key)) {
			return fmt.Errorf("%s lacks %s, or differs from %s", n, key, owners[0])
		}
	}
	return nil
}
