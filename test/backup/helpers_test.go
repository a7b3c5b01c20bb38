// Package backup tests backing up and restoring whole clusters.
package backup

import (
	"context"
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"dynring/api/cql/cqltest"
	"dynring/api/cql/frame"
	"dynring/api/wire"
	"dynring/backup/archive"
	"dynring/client"
	"dynring/cmd/dynctl/backups"
	"dynring/node"
	"dynring/test/sim"
)

// watcher is the Progress of a run, and can act as it advances.
type watcher struct {
	stage string
	step  func(stage string)
}

func (w *watcher) Begin(stage string, _ int) { w.stage = stage }
func (w *watcher) Warn(string)               {}
func (w *watcher) Add(int) {
	if w.step != nil {
		w.step(w.stage)
	}
}

func quietly() backups.Options { return backups.Options{RetryFor: time.Minute, Progress: &watcher{}} }

func take(t *testing.T, n *sim.Node, dir string) backups.Summary {
	t.Helper()
	summary, err := backups.Take(t.Context(), n.Client, dir, quietly())
	require.NoError(t, err)
	return summary
}

func restore(t *testing.T, n *sim.Node, dir string) {
	t.Helper()
	_, err := backups.Restore(t.Context(), n.Client, dir, quietly())
	require.NoError(t, err)
}

// takeSome leaves an unfinished backup, with one page of each part that wanted picks.
func takeSome(t *testing.T, n *sim.Node, dir string, wanted func(archive.Part) bool) {
	t.Helper()
	w, err := archive.Create(t.Context(), dir)
	require.NoError(t, err)
	require.NoError(t, n.Client.BeginBackup(t.Context(), w))
	for i, part := range w.Parts {
		if request, _ := w.Rest(i); wanted(part) {
			page, err := n.Client.BackupPage(t.Context(), request)
			require.NoError(t, err)
			require.NoError(t, w.AddPage(i, page))
		}
	}
	require.NoError(t, w.Close())
}

// pieces returns all of a backup.
func pieces(t *testing.T, dir string) (all []archive.Piece, contents *archive.Contents) {
	t.Helper()
	r, err := archive.Open(os.DirFS(dir))
	require.NoError(t, err)
	contents, err = r.Read(func(p archive.Piece, _ int64) error { all = append(all, p); return nil })
	require.NoError(t, err)
	return all, contents
}

// restoreSome leaves an unfinished restore, with so many pages that hold records.
func restoreSome(t *testing.T, n *sim.Node, dir string, pages int) {
	t.Helper()
	all, contents := pieces(t, dir)
	require.NoError(t, n.Client.BeginRestore(t.Context(), contents.Restore()))
	for _, p := range all {
		if len(p.Records) > 0 && pages > 0 {
			pages--
			family, _ := contents.Schema.Family(contents.Parts[p.Part])
			require.NoError(t, n.Client.RestoreRecords(t.Context(), contents.Plan.ID, archive.Batch{Family: family, Records: p.Records}))
		}
	}
}

// later runs another cluster, an hour after the start of the first. Each has a clock of its own.
func later(t *testing.T, o sim.Options, test func(*testing.T, *sim.Cluster)) {
	t.Helper()
	require.False(t, t.Failed())
	o.Seed, o.Unstarted = o.Seed+100, true
	sim.Run(t, o, func(t *testing.T, c *sim.Cluster) {
		time.Sleep(time.Hour)
		for _, n := range c.Nodes {
			n.Start()
		}
		c.WaitSettled()
		test(t, c)
	})
}

func smallTablets(c *node.Config) { c.TabletSize = 32 << 10 }

func withPassword(password string) func(*node.Config) {
	return func(c *node.Config) { c.AdminPassword = password }
}

func put(t *testing.T, n *sim.Node, bucket, key, value string, o client.WriteOptions) client.Written {
	t.Helper()
	written, err := n.Client.Put(t.Context(), bucket, key, []byte(value), o)
	require.NoError(t, err)
	return written
}

func numbered(i int) string { return fmt.Sprintf("%05d", i) }

func putMany(t *testing.T, n *sim.Node, bucket string, count int) {
	t.Helper()
	var ops []client.Op
	for i := range count {
		ops = append(ops, client.Op{Kind: client.OpPut, Key: numbered(i), Value: []byte(bucket)})
	}
	results, err := n.Client.Batch(t.Context(), bucket, ops, client.BatchOptions{})
	require.NoError(t, err)
	for _, result := range results {
		require.NoError(t, result.Err)
	}
}

func keys(t *testing.T, n *sim.Node, bucket string) (found []string) {
	t.Helper()
	for key, err := range n.Client.Keys(t.Context(), bucket, client.ListOptions{}) {
		require.NoError(t, err)
		found = append(found, key)
	}
	return found
}

// createTable makes an ordered table with the families a and b, whose deletes may be purged at once.
func createTable(t *testing.T, n *sim.Node, name string) {
	t.Helper()
	_, err := n.Client.CreateTable(t.Context(), name, wire.TableDefinition{TableSettings: wire.TableSettings{
		Grace: new("1ms"), Families: map[string]wire.Family{"a": {}, "b": {MaxVersions: new(3)}},
	}})
	require.NoError(t, err)
}

func fillRows(t *testing.T, n *sim.Node, table string, from, to int) {
	t.Helper()
	var changes []client.Change
	for i := from; i < to; i++ {
		changes = append(changes, client.Change{Row: numbered(i), Set: []client.Set{
			{Column: "a:", Value: []byte(strings.Repeat("a", 512))}, {Column: "b:", Value: []byte("b")},
		}})
	}
	require.NoError(t, n.Client.ChangeRows(t.Context(), table, changes, client.ChangeOptions{}))
}

func rows(t *testing.T, n *sim.Node, table string) (found []client.Row) {
	t.Helper()
	for row, err := range n.Client.Scan(t.Context(), table, client.ScanOptions{RowOptions: client.RowOptions{Versions: client.AllVersions}}) {
		require.NoError(t, err)
		found = append(found, row)
	}
	return found
}

// awaitPurge returns once the horizon has passed the present. A delete gives it reason to move.
func awaitPurge(t *testing.T, c *sim.Cluster) {
	t.Helper()
	_, err := c.Nodes[0].Client.Delete(t.Context(), "scratch", "key", client.WriteOptions{})
	require.NoError(t, err)
	now := time.Now()
	c.Eventually(func() error {
		for _, n := range c.Nodes {
			if horizon := n.Map().Horizon.Wall(); !horizon.After(now) || n.Stored("scratch", "key") != nil {
				return fmt.Errorf("the horizon of %s is at %v", n, horizon)
			}
		}
		return nil
	})
}

// The consistency levels of CQL.
const (
	cqlAny    = 0
	cqlQuorum = 4
)

func cql(t *testing.T, c *sim.Cluster, n *sim.Node, consistency uint16, statement string) cqltest.Reply {
	t.Helper()
	socket, err := c.Dial(context.Background(), n.Address(n.Config.CQLPort))
	require.NoError(t, err)
	defer socket.Close()
	conn := cqltest.New(socket)
	_, err = conn.Startup()
	require.NoError(t, err)
	reply, err := conn.Call(frame.OpQuery, cqltest.Query(statement, cqltest.Parameters{Consistency: consistency}))
	require.NoError(t, err)
	require.NoError(t, reply.Err())
	return reply
}
