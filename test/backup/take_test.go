package backup

import (
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"dynring/api/wire"
	"dynring/backup/archive"
	"dynring/client"
	"dynring/cmd/dynctl/backups"
	"dynring/node"
	"dynring/test/sim"
)

func TestAWriteThatOneReplicaHasIsBackedUp(t *testing.T) {
	dir := t.TempDir()
	sim.Run(t, sim.Options{Configure: func(c *node.Config) { c.HintLimit = 0 }}, func(t *testing.T, c *sim.Cluster) {
		for _, n := range c.Nodes {
			c.Isolate(n)
			time.Sleep(10 * time.Second)
			put(t, n, "only-on-"+n.String(), "key", "value", client.WriteOptions{W: "one"})
			c.Heal()
			c.WaitSettled()
			summary := take(t, c.Nodes[0], dir+"/"+n.String())
			require.Equal(t, slices.Index(c.Nodes, n)+1, int(summary.Records))
		}
	})
}

func TestABucketOutOfReachFailsTheBackupUntilItsNodeIsBack(t *testing.T) {
	dir := t.TempDir()
	sim.Run(t, sim.Options{}, func(t *testing.T, c *sim.Cluster) {
		first, last := c.Nodes[0], c.Nodes[2]
		for bucket, copies := range map[string]int{"pairs": 2, "single": 1} {
			_, err := first.Client.ConfigureBucket(t.Context(), bucket, wire.BucketSettings{N: &copies})
			require.NoError(t, err)
			c.WaitSettled()
			putMany(t, first, bucket, 100)
		}
		last.Crash()
		_, err := backups.Take(t.Context(), first.Client, dir, quietly())
		require.ErrorContains(t, err, `read bucket "single"`, "a write to both of two copies is on either")
		require.ErrorContains(t, err, last.String()+": down")
		_, err = backups.Verify(t.Context(), dir, &watcher{})
		require.ErrorContains(t, err, "unfinished")

		last.Start()
		require.EqualValues(t, 200, take(t, first, dir).Records)
	})
}

func TestABackupGoesOnOnlyWithItsOwnCluster(t *testing.T) {
	dir := t.TempDir()
	sim.Run(t, sim.Options{Nodes: 1}, func(t *testing.T, c *sim.Cluster) {
		putMany(t, c.Nodes[0], "b", 10)
		takeSome(t, c.Nodes[0], dir, func(p archive.Part) bool { return p.Start == nil })
	})
	later(t, sim.Options{Nodes: 1}, func(t *testing.T, c *sim.Cluster) {
		_, err := backups.Take(t.Context(), c.Nodes[0].Client, dir, quietly())
		require.ErrorContains(t, err, "the backup was begun on cluster")
	})
}

func TestWhatIsDroppedDuringABackupIsLeftOutAndNamed(t *testing.T) {
	dir := t.TempDir()
	sim.Run(t, sim.Options{Nodes: 1}, func(t *testing.T, c *sim.Cluster) {
		n, ctx := c.Nodes[0], t.Context()
		for _, table := range []string{"altered", "dropped", "kept", "truncated"} {
			createTable(t, n, table)
			fillRows(t, n, table, 0, 10)
		}
		putMany(t, n, "bucket", 100)
		takeSome(t, n, dir, func(p archive.Part) bool { return p.Shelf == p.Layout.Shelves[0] && p.Start == nil })

		_, err := n.Client.AlterTable(ctx, "altered", wire.TableChange{DropFamilies: []string{"a"}})
		require.NoError(t, err)
		require.NoError(t, n.Client.DropTable(ctx, "dropped"))
		require.NoError(t, n.Client.TruncateTable(ctx, "truncated"))
		require.NoError(t, n.Client.DropBucket(ctx, "bucket"))
		summary := take(t, n, dir)
		require.ElementsMatch(t, []string{`bucket "bucket"`, `table "altered"`, `table "dropped"`, `table "truncated"`}, summary.Dropped)
		require.EqualValues(t, 10+20, summary.Records)
	})
	later(t, sim.Options{Nodes: 1}, func(t *testing.T, c *sim.Cluster) {
		n := c.Nodes[0]
		restore(t, n, dir)
		require.Empty(t, keys(t, n, "bucket"))
		_, err := n.Client.Table(t.Context(), "dropped")
		require.ErrorIs(t, err, client.ErrNotFound)
		require.Empty(t, rows(t, n, "truncated"), "not even the family that had been read")
		require.Len(t, rows(t, n, "altered")[9].Cells, 1)
		require.Equal(t, "b", string(rows(t, n, "altered")[9].Cells[0].Value))
		require.Len(t, rows(t, n, "kept")[9].Cells, 2)
	})
}

func TestAColumnThatIsAddedDuringABackupKeepsItsValuesToItself(t *testing.T) {
	dir := t.TempDir()
	sim.Run(t, sim.Options{Nodes: 1}, func(t *testing.T, c *sim.Cluster) {
		n := c.Nodes[0]
		cql(t, c, n, cqlQuorum, "CREATE KEYSPACE a WITH replication = {'class': 'SimpleStrategy', 'replication_factor': 1}")
		cql(t, c, n, cqlQuorum, "CREATE TABLE a.t (k int PRIMARY KEY)")
		takeSome(t, n, dir, func(archive.Part) bool { return false })
		cql(t, c, n, cqlQuorum, "ALTER TABLE a.t ADD first text")
		cql(t, c, n, cqlQuorum, "INSERT INTO a.t (k, first) VALUES (1, 'value')")
		take(t, n, dir)
	})
	later(t, sim.Options{Nodes: 1}, func(t *testing.T, c *sim.Cluster) {
		n := c.Nodes[0]
		restore(t, n, dir)
		cql(t, c, n, cqlQuorum, "ALTER TABLE a.t ADD second text")
		require.Equal(t, [][][]byte{{[]byte("value"), nil}}, cql(t, c, n, cqlQuorum, "SELECT first, second FROM a.t").Rows)
	})
}

// atStep returns options that do something once, a few steps into a stage.
func atStep(stage string, do func()) backups.Options {
	var mu sync.Mutex
	steps := 0
	return backups.Options{RetryFor: time.Minute, Progress: &watcher{step: func(now string) {
		mu.Lock()
		if strings.HasPrefix(now, stage) {
			steps++
		}
		due := steps == 6
		mu.Unlock()
		if due {
			do()
		} else if strings.HasPrefix(now, stage) {
			time.Sleep(200 * time.Millisecond) // so that the rest overlaps what that sets off
		}
	}}}
}

func TestNodesAndTabletsMayMoveDuringBackupAndRestore(t *testing.T) {
	dir := t.TempDir()
	var want []client.Row
	sim.Run(t, sim.Options{Configure: smallTablets}, func(t *testing.T, c *sim.Cluster) {
		n := c.Nodes[0]
		createTable(t, n, "t")
		putMany(t, n, "b", 300)
		fillRows(t, n, "t", 0, 200)
		awaitTablets(t, c, 4)
		fillRows(t, n, "t", 200, 400) // which has yet to split
		want = rows(t, n, "t")
		joiner, epoch := c.NewNode(), n.Map().Epoch
		summary, err := backups.Take(t.Context(), n.Client, dir, atStep("backing up", joiner.Start))
		require.NoError(t, err)
		require.EqualValues(t, 300+2*400, summary.Records)
		require.Greater(t, n.Map().Epoch, epoch+2)
	})
	later(t, sim.Options{Nodes: 4, Configure: smallTablets}, func(t *testing.T, c *sim.Cluster) {
		n, joiner := c.Nodes[0], c.NewNode()
		_, err := backups.Restore(t.Context(), n.Client, dir, atStep("restoring", joiner.Start))
		require.NoError(t, err)
		c.WaitSettled()
		require.Equal(t, want, rows(t, joiner, "t"))
		require.Len(t, keys(t, joiner, "b"), 300)
		c.Eventually(c.EqualReplicas)
	})
}

func awaitTablets(t *testing.T, c *sim.Cluster, least int) {
	c.Eventually(func() error {
		tablets, err := c.Nodes[0].Client.Tablets(t.Context(), "t")
		if err == nil && len(tablets) < least {
			err = fmt.Errorf("there are %d tablets", len(tablets))
		}
		return err
	})
}

func TestALoggedBatchThatIsHalfAppliedIsCompletedAfterARestore(t *testing.T) {
	dir := t.TempDir()
	const inserts = 20
	sim.Run(t, sim.Options{}, func(t *testing.T, c *sim.Cluster) {
		first, last := c.Nodes[0], c.Nodes[2]
		cql(t, c, first, cqlQuorum, "CREATE KEYSPACE a WITH replication = {'class': 'SimpleStrategy', 'replication_factor': 1}")
		cql(t, c, first, cqlQuorum, "CREATE TABLE a.t (k int PRIMARY KEY)")
		batch := "BEGIN BATCH "
		for i := range inserts {
			batch += fmt.Sprintf("INSERT INTO a.t (k) VALUES (%d); ", i)
		}
		last.Stop()
		time.Sleep(time.Second)
		cql(t, c, first, cqlAny, batch+"APPLY BATCH")
		last.Start()
		require.Less(t, int(take(t, first, dir).Records), inserts, "the batch was applied too soon")

		all, contents := pieces(t, dir)
		pages := slices.DeleteFunc(all, func(p archive.Piece) bool { return len(p.Records) == 0 })
		firstOther := slices.IndexFunc(pages, func(p archive.Piece) bool { return !contents.Parts[p.Part].First })
		require.Positive(t, firstOther)
		require.False(t, slices.ContainsFunc(pages[firstOther:], func(p archive.Piece) bool { return contents.Parts[p.Part].First }))
	})
	later(t, sim.Options{Nodes: 1}, func(t *testing.T, c *sim.Cluster) {
		restore(t, c.Nodes[0], dir)
		c.Eventually(func() error {
			if found := len(cql(t, c, c.Nodes[0], cqlQuorum, "SELECT k FROM a.t").Rows); found != inserts {
				return fmt.Errorf("%d rows", found)
			}
			return nil
		})
	})
}
