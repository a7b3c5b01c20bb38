//go:build netns

package faults

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	badger "github.com/dgraph-io/badger/v4"
	"github.com/stretchr/testify/require"

	"dynring/client"
	"dynring/test/harness"
)

// smallDisk is a node whose data folder is a file system of its own, with no reserve to protect
// it. That is what happens when another program fills a disk faster than the node can notice.
type smallDisk struct {
	*harness.Node
	t            *testing.T
	healthy      *client.Client
	acknowledged []client.Op // by all three nodes
	written      int
}

// leave shrinks or grows the file system, so that this much is free.
func (d *smallDisk) leave(free uint64) {
	var stat syscall.Statfs_t
	require.NoError(d.t, syscall.Statfs(d.DataDir, &stat))
	size := (stat.Blocks-stat.Bfree)*uint64(stat.Bsize) + free
	require.NoError(d.t, syscall.Mount("", d.DataDir, "", syscall.MS_REMOUNT, fmt.Sprint("size=", size)))
}

// write stores new keys, which sort after all before them.
func (d *smallDisk) write(count, size int, level string) {
	ops := make([]client.Op, count)
	for i := range ops {
		d.written++
		ops[i] = client.Op{Kind: client.OpPut, Key: fmt.Sprintf("%06d", d.written), Value: fmt.Appendf(nil, "%*d", size, d.written)}
	}
	results, err := d.healthy.Batch(d.t.Context(), "b", ops, client.BatchOptions{W: level})
	require.NoError(d.t, err)
	for i, result := range results {
		if level != "all" {
			require.NoError(d.t, result.Err)
		} else if result.Err == nil {
			d.acknowledged = append(d.acknowledged, ops[i])
		}
	}
}

func (d *smallDisk) files(pattern string) []string {
	paths, err := filepath.Glob(filepath.Join(d.DataDir, "records", pattern))
	require.NoError(d.t, err)
	return paths
}

// freshTables counts the tables that no compaction has touched. The node must be stopped.
func (d *smallDisk) freshTables() (count int) {
	file, err := os.Open(d.files(badger.ManifestFilename)[0])
	require.NoError(d.t, err)
	defer file.Close()
	manifest, _, err := badger.ReplayManifestFile(file, 0, badger.DefaultOptions(""))
	require.NoError(d.t, err)
	for _, table := range manifest.Tables {
		if table.Level == 0 {
			count++
		}
	}
	return count
}

func (d *smallDisk) awaitInMemtable(value []byte) {
	require.NoError(d.t, harness.Await(func() error {
		time.Sleep(200 * time.Millisecond)
		return harness.Run(harness.Command("grep", append([]string{"-qF", string(value)}, d.files("*.mem")...)...)).Err()
	}))
}

// requireDeathIn shows that the disk has filled at the intended moment: a write through a
// mapped file ends the process. The others serve clients meanwhile.
func (d *smallDisk) requireDeathIn(function string) {
	require.NoError(d.t, second(d.Wait()))
	_, stacks, died := strings.Cut(d.Log(), "signal SIGBUS")
	require.True(d.t, died, d.Log())
	require.Contains(d.t, strings.Split(stacks, "\n\n")[1], function)
	require.NoError(d.t, os.Truncate(filepath.Join(filepath.Dir(d.DataDir), d.Name+".log"), 0))
	d.write(10, small, "quorum")
	d.leave(plenty)
}

const (
	plenty = 1 << 30
	small  = 100 // stays in the tables, and out of the value log
)

func TestADiskThatReallyFillsLosesNothingInARecordAFlushOrACompaction(t *testing.T) {
	t.Parallel()
	c := harness.New(t, harness.Options{Flags: []string{"--hint-limit=0", "--request-timeout=1m"}})
	d := &smallDisk{Node: c.Nodes[0], t: t}
	d.Flags = []string{"--disk-reserve=0B"}
	require.NoError(t, os.Mkdir(d.DataDir, 0o700))
	require.NoError(t, syscall.Mount("tmpfs", d.DataDir, "tmpfs", 0, fmt.Sprint("size=", plenty)))
	t.Cleanup(func() { require.NoError(t, syscall.Unmount(d.DataDir, syscall.MNT_DETACH)) })
	require.NoError(t, c.Start())
	require.NoError(t, c.AwaitSettled())
	var err error
	d.healthy, err = c.Nodes[1].Client()
	require.NoError(t, err)
	defer d.healthy.Close()
	alone, err := d.Client()
	require.NoError(t, err)
	defer alone.Close()

	// The others are frozen while it is read, so that it cannot have been repaired.
	requireWholeAlone := func() {
		for _, n := range c.Nodes[1:] {
			require.NoError(t, n.Freeze())
		}
		require.NoError(t, d.Launch())
		require.NoError(t, harness.Await(func() error { return second(alone.Get(t.Context(), "b", "000001", client.ReadOptions{R: "one"})) }))
		for puts := range slices.Chunk(d.acknowledged, 1000) {
			var gets []client.Op
			for _, put := range puts {
				gets = append(gets, client.Op{Kind: client.OpGet, Key: put.Key})
			}
			results, err := alone.Batch(t.Context(), "b", gets, client.BatchOptions{R: "one"})
			require.NoError(t, err)
			for i, result := range results {
				require.NoError(t, result.Err, puts[i].Key)
				require.Equal(t, puts[i].Value, result.Values[0].Data)
			}
		}
		for _, n := range c.Nodes[1:] {
			require.NoError(t, n.Thaw())
		}
		require.NoError(t, d.AwaitReady())
		require.NoError(t, c.AwaitSettled())
	}

	d.write(1, small, "all")
	// There is room for the value in the journal, and none to hand it on.
	d.leave(600 << 10)
	d.write(1, 400<<10, "all")
	d.requireDeathIn("valueLog).write")
	requireWholeAlone()

	// A stop flushes the memtable.
	d.write(1000, small, "all")
	d.write(1, small, "all")
	d.awaitInMemtable(d.acknowledged[len(d.acknowledged)-1].Value)
	d.leave(32 << 10)
	require.NoError(t, d.Signal(syscall.SIGTERM))
	d.requireDeathIn("handleMemTableFlush")
	requireWholeAlone()

	// A start with five fresh tables compacts them, unless the stop before it has.
	for {
		d.write(1000, small, "all")
		require.NoError(t, d.Stop())
		if d.freshTables() >= 5 {
			break
		}
		require.NoError(t, d.Start())
		require.NoError(t, c.AwaitSettled())
	}
	d.leave(256 << 10)
	require.NoError(t, d.Launch())
	d.requireDeathIn("subcompact")
	requireWholeAlone()
	before := len(d.acknowledged)
	d.write(10, small, "all")
	require.Len(t, d.acknowledged, before+10)
	require.Greater(t, before, 2000)
}
