package backup

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"dynring/backup/archive"
	"dynring/client"
	"dynring/test/sim"
)

// deleteWideRow writes a row of several pages, deletes it with one marker, and then sets one cell.
func deleteWideRow(t *testing.T, n *sim.Node) {
	createTable(t, n, "t")
	wide := client.Change{Row: "wide"}
	for i := range 5 {
		wide.Set = append(wide.Set, client.Set{Column: "a:" + numbered(i), Value: make([]byte, archive.PageSize/2)})
	}
	for _, change := range []client.Change{wide, {Row: "wide", DeleteRow: true}, {Row: "wide", Set: []client.Set{{Column: "a:new", Value: []byte("v")}}}} {
		require.NoError(t, n.Client.ChangeRow(t.Context(), "t", change, client.ChangeOptions{}))
	}
}

func requireOnlyTheNewCell(t *testing.T, n *sim.Node) {
	t.Helper()
	var columns []string
	for _, row := range rows(t, n, "t") {
		for _, cell := range row.Cells {
			columns = append(columns, cell.Column)
		}
	}
	require.Equal(t, []string{"a:new"}, columns)
}

func TestAPurgeInTheMiddleOfABackupBringsNothingBack(t *testing.T) {
	dir := t.TempDir()
	sim.Run(t, sim.Options{Nodes: 1}, func(t *testing.T, c *sim.Cluster) {
		n := c.Nodes[0]
		deleteWideRow(t, n)
		takeSome(t, n, dir, func(archive.Part) bool { return true })
		awaitPurge(t, c)
		awaitPurge(t, c)
		require.InDelta(t, archive.PageSize, take(t, n, dir).Bytes, 4096, "the first page has hidden cells, and the others are gone")
	})
	later(t, sim.Options{Nodes: 1}, func(t *testing.T, c *sim.Cluster) {
		restore(t, c.Nodes[0], dir)
		requireOnlyTheNewCell(t, c.Nodes[0])
	})
}

func TestOldDeletesHoldInAClusterThatHasPurgedAndARestoreThatPauses(t *testing.T) {
	dir := t.TempDir()
	sim.Run(t, sim.Options{Nodes: 1}, func(t *testing.T, c *sim.Cluster) {
		deleteWideRow(t, c.Nodes[0])
		require.Greater(t, int(take(t, c.Nodes[0], dir).Bytes), 2*archive.PageSize, "the hidden cells are still there")
	})
	later(t, sim.Options{Nodes: 2}, func(t *testing.T, c *sim.Cluster) {
		n := c.Nodes[0]
		awaitPurge(t, c)
		restoreSome(t, n, dir, 1)
		time.Sleep(2 * time.Minute)
		require.Zero(t, n.Map().Horizon)
		restore(t, n, dir)
		requireOnlyTheNewCell(t, n)

		awaitPurge(t, c)
		awaitPurge(t, c)
		requireOnlyTheNewCell(t, n)
		require.Len(t, n.Records(), 1, "purging has gone on")
	})
}
