package process

import (
	"bytes"
	"errors"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"dynring/client"
	"dynring/test/harness"
)

func runBatches(t *testing.T, n *harness.Node, ops []client.Op, o client.BatchOptions) (all []client.Result) {
	t.Helper()
	c, err := n.Client()
	require.NoError(t, err)
	defer c.Close()
	for part := range slices.Chunk(ops, 250) {
		results, err := c.Batch(t.Context(), "test", part, o)
		require.NoError(t, err)
		for _, result := range results {
			if !errors.Is(result.Err, client.ErrNotFound) {
				require.NoError(t, result.Err)
			}
		}
		all = append(all, results...)
	}
	return all
}

func TestANodeThatMissedTenThousandWritesBecomesWholeUnasked(t *testing.T) {
	t.Parallel()
	const keys = 10_000
	c := harness.Start(t, harness.Options{Patient: true, Flags: []string{"--hint-limit=0"}})
	n, absent := c.Nodes[0], c.Nodes[2]
	var before, missed, reads []client.Op
	for i := range keys {
		key := fmt.Sprint("key", i)
		reads = append(reads, client.Op{Kind: client.OpGet, Key: key})
		if i%4 == 0 {
			before = append(before, client.Op{Kind: client.OpPut, Key: key, Value: []byte("old")})
			missed = append(missed, client.Op{Kind: client.OpDelete, Key: key})
		} else {
			missed = append(missed, client.Op{Kind: client.OpPut, Key: key, Value: []byte(key)})
		}
	}
	runBatches(t, n, before, client.BatchOptions{W: "all"})
	require.NoError(t, absent.Stop())
	runBatches(t, n, missed, client.BatchOptions{})

	require.NoError(t, absent.Start())
	require.NoError(t, harness.Await(func() error {
		cluster, err := absent.Status()
		if err == nil && cluster.Nodes[2].Repair.Mended < keys {
			err = fmt.Errorf("not yet whole: %+v", cluster.Nodes[2].Repair)
		}
		return err
	}))
	c.Nodes[0].Kill()
	c.Nodes[1].Kill()
	for i, result := range runBatches(t, absent, reads, client.BatchOptions{R: "one"}) {
		if i%4 == 0 {
			require.ErrorIs(t, result.Err, client.ErrNotFound)
		} else {
			require.Equal(t, reads[i].Key, string(result.Values[0].Data))
		}
	}
}

func TestANodeStartsOverCrashDebrisAndHasAFlippedBitMended(t *testing.T) {
	t.Parallel()
	c := harness.Start(t, harness.Options{Patient: true})
	n, value := c.Nodes[2], strings.Repeat("precious", 100)
	expect(t, http.StatusNoContent, n, http.MethodPut, "old?w=all", value)
	require.NoError(t, n.Stop())
	require.NoError(t, n.Start())
	expect(t, http.StatusNoContent, n, http.MethodPut, "last?w=all", "the last record")
	n.Kill()

	alterFile(t, filepath.Join(n.DataDir, "records", "*.vlog"), value, func(data []byte) { data[0] ^= 1 })
	alterFile(t, filepath.Join(n.DataDir, "journal", "*"), "last record", func(data []byte) { clear(data) })
	for _, empty := range []string{"000099.vlog", "00099.mem", "000099.sst", "LOCK"} {
		require.NoError(t, os.WriteFile(filepath.Join(n.DataDir, "records", empty), nil, 0o600))
	}

	require.NoError(t, n.Start())
	require.NoError(t, c.AwaitSettled())
	expect(t, http.StatusNoContent, n, http.MethodPut, "new", "v")
	require.NoError(t, n.Ctl("repair").Err())
	require.Regexp(t, `n3 .* \d{4}-\d\d-\d\d .*, 1 damaged`, n.Ctl("status").Stdout)
	scrub := n.Ctl("repair", "--scrub")
	require.NoError(t, scrub.Err())
	require.Regexp(t, `n3 +0 +0 `, scrub.Stdout)

	c.Nodes[0].Kill()
	c.Nodes[1].Kill()
	require.Equal(t, value, expect(t, http.StatusOK, n, http.MethodGet, "old?r=one", ""))
	require.Equal(t, "the last record", expect(t, http.StatusOK, n, http.MethodGet, "last?r=one", ""))
	failed := n.Ctl("repair")
	require.Equal(t, 1, failed.Status)
	require.Contains(t, failed.Stderr, "not all replicas could be compared")
}

// alterFile finds a text near the start of one of some files, and changes the bytes from there on.
func alterFile(t *testing.T, pattern, text string, change func(data []byte)) {
	t.Helper()
	paths, err := filepath.Glob(pattern)
	require.NoError(t, err)
	for _, path := range paths {
		file, err := os.OpenFile(path, os.O_RDWR, 0)
		require.NoError(t, err)
		defer file.Close()
		head := make([]byte, 64<<10)
		size, _ := file.Read(head)
		if at := bytes.Index(head[:size], []byte(text)); at >= 0 {
			change(head[at:size])
			_, err = file.WriteAt(head[:size], 0)
			require.NoError(t, err)
			return
		}
	}
	t.Fatalf("none of %v has %.20q", paths, text)
}
