//go:build netns

package faults

import (
	"bytes"
	"fmt"
	"net/http"
	"testing"
	"time"

	"github.com/prometheus/procfs"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"dynring/api/wire"
	"dynring/client"
	"dynring/test/harness"
)

func TestARowOfFourTimesTheMemoryIsWrittenRepairedMovedAndRead(t *testing.T) {
	t.Parallel()
	const memory, cellSize = 64 << 20, 1 << 20
	const cells = 4 * memory / cellSize
	c := harness.Start(t, harness.Options{Flags: []string{fmt.Sprint("--memory=", memory, "B"), "--hint-limit=0", "--request-timeout=1m"}})
	first, absent := c.Nodes[0], c.Nodes[2]
	db, err := first.Client()
	require.NoError(t, err)
	defer db.Close()
	_, err = db.CreateTable(t.Context(), "t", wire.TableDefinition{TableSettings: wire.TableSettings{Families: map[string]wire.Family{"f": {}}}})
	require.NoError(t, err)
	cell := func(i int) (string, []byte) { return fmt.Sprintf("f:%04d", i), bytes.Repeat([]byte{byte(i)}, cellSize) }

	// watch runs until its node has been killed.
	watch := func(n *harness.Node) {
		process, err := procfs.NewProc(n.PID())
		require.NoError(t, err)
		run, peak := n.Process, make(chan uint64)
		go func() {
			var most uint64
			for ; run.Running(); time.Sleep(20 * time.Millisecond) {
				if status, err := process.NewStatus(); err == nil { // or it has just ended
					most = max(most, status.RssAnon)
				}
			}
			peak <- most
		}()
		t.Cleanup(func() {
			run.Kill()
			most := <-peak
			t.Logf("%s used %d MiB at most", n.Name, most>>20)
			assert.Less(t, most, uint64(cells*cellSize), "%s may have held the whole row", n.Name)
		})
	}
	// awaitRow waits until a node has fetched the row, while another key goes on being served.
	awaitRow := func(n *harness.Node) {
		require.NoError(t, n.Start())
		watch(n)
		require.NoError(t, harness.Await(func() error {
			reply, err := first.Request(http.MethodPut, "/v1/kv/b/other", "v")
			require.NoError(t, err)
			require.Equal(t, http.StatusNoContent, reply.Status, reply.Body)
			metrics, err := n.Metrics()
			if got := metrics["dynring_repair_received_bytes_total"]; err == nil && got < cells*cellSize {
				time.Sleep(200 * time.Millisecond)
				err = fmt.Errorf("%s has received %.0f bytes", n.Name, got)
			}
			return err
		}))
	}

	watch(first)
	watch(c.Nodes[1])
	require.NoError(t, absent.Stop())
	for i := range cells {
		column, value := cell(i)
		require.NoError(t, second(db.PutCell(t.Context(), "t", "huge", column, value, client.PutCellOptions{})))
	}
	awaitRow(absent)

	// With a fourth copy, the newcomer is sure to be an owner.
	require.NoError(t, second(db.AlterTable(t.Context(), "t", wire.TableChange{TableSettings: wire.TableSettings{N: new(4)}})))
	newcomer, err := c.Add()
	require.NoError(t, err)
	awaitRow(newcomer)
	require.NoError(t, c.AwaitSettled())

	read := 0
	for part, err := range db.Scan(t.Context(), "t", client.ScanOptions{}) {
		require.NoError(t, err)
		for _, found := range part.Cells {
			column, value := cell(read)
			require.Equal(t, column, found.Column)
			require.True(t, bytes.Equal(value, found.Value), column)
			read++
		}
	}
	require.Equal(t, cells, read)
}
