package backup

import (
	"context"
	"fmt"
	"net"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"dynring/api/wire"
	"dynring/backup/archive"
	"dynring/client"
	"dynring/cmd/dynctl/backups"
	"dynring/kv"
	"dynring/node"
	"dynring/record"
	"dynring/test/sim"
)

// observe returns what a client can see of the data that fill makes.
func observe(t *testing.T, n *sim.Node) map[string]any {
	seen, ctx := map[string]any{"rows": rows(t, n, "t"), "keys": keys(t, n, "many")}, t.Context()
	note := func(name string) func(any, error) {
		return func(value any, err error) { require.NoError(t, err, name); seen[name] = value }
	}
	for _, key := range []string{"siblings", "expiring", "large", "while down"} {
		object, err := n.Client.Get(ctx, "carts", key, client.ReadOptions{})
		note(key)(object.Values, err)
	}
	_, err := n.Client.Get(ctx, "carts", "deleted", client.ReadOptions{})
	require.ErrorIs(t, err, client.ErrNotFound)
	note("buckets")(n.Client.Buckets(ctx))
	note("settings")(n.Client.BucketSettings(ctx, "many"))
	note("tables")(n.Client.Tables(ctx))
	note("entry")(n.Client.GetConfig(ctx, "app/limit"))
	note("large entry")(n.Client.GetConfig(ctx, "large/4"))
	return seen
}

func fill(t *testing.T, n *sim.Node) {
	ctx := t.Context()
	_, err := n.Client.ConfigureBucket(ctx, "many", wire.BucketSettings{TTL: new("30d"), Sloppy: new(true)})
	require.NoError(t, err)
	putMany(t, n, "many", 200)
	base := put(t, n, "carts", "siblings", "base", client.WriteOptions{})
	for _, value := range []string{"left", "right"} {
		put(t, n, "carts", "siblings", value, client.WriteOptions{Context: base.Context, ContentType: "text/" + value})
	}
	put(t, n, "carts", "expiring", "v", client.WriteOptions{TTL: 2 * time.Hour})
	put(t, n, "carts", "expired", "v", client.WriteOptions{TTL: 30 * time.Minute})
	put(t, n, "carts", "large", strings.Repeat("v", 2*archive.PageSize), client.WriteOptions{})
	put(t, n, "carts", "deleted", "v", client.WriteOptions{})
	createTable(t, n, "t")
	fillRows(t, n, "t", 0, 20)
	fillRows(t, n, "t", 10, 30)
	_, err = n.Client.PutCell(ctx, "t", "brief", "a:", []byte("v"), client.PutCellOptions{TTL: 2 * time.Hour})
	require.NoError(t, err)
	setConfig(t, n, "app/limit", "7")
	for i := range 5 { // more than one transaction takes
		setConfig(t, n, fmt.Sprint("large/", i), strings.Repeat("v", 1<<20))
	}
}

func setConfig(t *testing.T, n *sim.Node, path, value string) (version uint64) {
	etag, err := n.Client.SetConfig(t.Context(), path, []byte(value), client.Conditions{})
	require.NoError(t, err)
	version, err = strconv.ParseUint(strings.Trim(etag, `"`), 10, 64)
	require.NoError(t, err)
	return version
}

func acquire(t *testing.T, n *sim.Node, name string) client.Lease {
	lease, err := n.Client.Acquire(t.Context(), name, client.LockOptions{TTL: 24 * time.Hour})
	require.NoError(t, err)
	return lease
}

func zxid(t *testing.T, n *sim.Node) int64 {
	dir := t.TempDir()
	take(t, n, dir)
	_, contents := pieces(t, dir)
	return contents.Plan.Zxid
}

func TestABackupWithANodeDownFillsClustersOfOtherSizes(t *testing.T) {
	dir := t.TempDir()
	var want map[string]any
	var held, lastLease client.Lease
	var lastVersion uint64
	var lastZxid int64
	sim.Run(t, sim.Options{}, func(t *testing.T, c *sim.Cluster) {
		n := c.Nodes[0]
		fill(t, n)
		held = acquire(t, n, "job")
		c.Nodes[2].Crash()
		put(t, n, "carts", "while down", "v", client.WriteOptions{})
		_, err := n.Client.Delete(t.Context(), "carts", "deleted", client.WriteOptions{})
		require.NoError(t, err)
		summary := take(t, n, dir)
		require.Len(t, n.Records(), int(summary.Records), "each record once")
		want = observe(t, n)

		// The old cluster lives on for a while, through an election.
		n.Stop()
		n.Start()
		c.WaitReady(n)
		lastZxid, lastLease, lastVersion = zxid(t, n), acquire(t, n, "other"), setConfig(t, n, "app/limit", "8")
	})
	for _, nodes := range []int{1, 5} {
		later(t, sim.Options{Nodes: nodes}, func(t *testing.T, c *sim.Cluster) {
			n, ctx := c.Nodes[nodes-1], t.Context()
			restore(t, c.Nodes[0], dir)
			require.NoError(t, c.EqualReplicas())
			require.Equal(t, want, observe(t, n))
			_, err := n.Client.Get(ctx, "carts", "expired", client.ReadOptions{})
			require.ErrorIs(t, err, client.ErrNotFound)

			for _, each := range c.Nodes {
				each.Crash()
			}
			for _, each := range c.Nodes {
				each.Start()
			}
			c.WaitSettled()
			require.Equal(t, want, observe(t, n))

			_, err = n.Client.Renew(ctx, held)
			require.ErrorIs(t, err, client.ErrConflict)
			require.Greater(t, acquire(t, n, "job").Token, lastLease.Token)
			require.Greater(t, setConfig(t, n, "app/limit", "9"), lastVersion)
			require.Greater(t, zxid(t, n), lastZxid)
			requireNewWritesWin(t, n)
		})
	}
}

func requireNewWritesWin(t *testing.T, n *sim.Node) {
	get := func(key string) client.Object {
		object, err := n.Client.Get(t.Context(), "carts", key, client.ReadOptions{})
		require.NoError(t, err)
		return object
	}
	put(t, n, "carts", "siblings", "new", client.WriteOptions{Context: get("siblings").Context})
	put(t, n, "carts", "deleted", "new", client.WriteOptions{})
	for _, key := range []string{"siblings", "deleted"} {
		require.Len(t, get(key).Values, 1)
		require.Equal(t, "new", string(get(key).Values[0].Data))
	}
	_, err := n.Client.PutCell(t.Context(), "t", numbered(0), "a:", []byte("new"), client.PutCellOptions{})
	require.NoError(t, err)
	require.Equal(t, "new", string(rows(t, n, "t")[0].Cells[0].Value))
}

func TestUsersComeBackLastAndAdminKeepsTheNewPassword(t *testing.T) {
	dir := t.TempDir()
	const password = "a long enough password"
	sim.Run(t, sim.Options{Nodes: 1, Configure: withPassword("the old cluster's password")}, func(t *testing.T, c *sim.Cluster) {
		putMany(t, c.Nodes[0], "carts", 10)
		_, err := c.Nodes[0].Client.AddUser(t.Context(), "shop", wire.UserChange{Password: new(password), Grant: []wire.Permit{{Right: "read", On: "bucket:carts"}}})
		require.NoError(t, err)
		take(t, c.Nodes[0], dir)
	})
	later(t, sim.Options{Nodes: 1, Configure: withPassword("the new cluster's password")}, func(t *testing.T, c *sim.Cluster) {
		n := c.Nodes[0]
		shop, err := client.New(client.Config{User: "shop", Password: password, Dial: func(ctx context.Context, _, _ string) (net.Conn, error) {
			return c.Dial(ctx, n.Address(n.Config.HTTPPort))
		}})
		require.NoError(t, err)
		defer shop.Close()

		restoreSome(t, n, dir, 1)
		_, err = shop.Get(t.Context(), "carts", numbered(0), client.ReadOptions{})
		require.ErrorIs(t, err, client.ErrUnauthorized)
		list, err := n.Client.Users(t.Context())
		require.NoError(t, err)
		require.Equal(t, wire.User{Name: "anonymous", Grants: []wire.Permit{}}, list.Users[1])
		status, err := n.Client.Status(t.Context())
		require.NoError(t, err)
		require.Contains(t, fmt.Sprint(status.Advice), "restore")
		_, err = backups.Take(t.Context(), n.Client, t.TempDir(), quietly())
		require.ErrorContains(t, err, "holds only part of a backup")

		restore(t, n, dir)
		_, err = shop.Get(t.Context(), "carts", numbered(0), client.ReadOptions{})
		require.NoError(t, err)
		_, err = backups.Take(t.Context(), shop, t.TempDir(), quietly())
		require.ErrorIs(t, err, client.ErrForbidden)
	})
}

func TestOnlyAnEmptyClusterIsFilled(t *testing.T) {
	dir, other := t.TempDir(), t.TempDir()
	sim.Run(t, sim.Options{Nodes: 1}, func(t *testing.T, c *sim.Cluster) {
		createTable(t, c.Nodes[0], "t")
		fillRows(t, c.Nodes[0], "t", 0, 1)
		putMany(t, c.Nodes[0], "b", 10)
		take(t, c.Nodes[0], dir)
		take(t, c.Nodes[0], other)
	})
	later(t, sim.Options{Nodes: 1}, func(t *testing.T, c *sim.Cluster) {
		n, db, ctx := c.Nodes[0], c.Nodes[0].Client, t.Context()
		requireRefusal := func(dir, cause string) {
			t.Helper()
			epoch, records := n.Map().Epoch, n.Records()
			_, err := backups.Restore(ctx, db, dir, backups.Options{Progress: &watcher{}})
			require.ErrorContains(t, err, cause)
			require.Equal(t, epoch, n.Map().Epoch)
			require.Equal(t, records, n.Records())
		}
		n.SetClock(-2 * time.Hour)
		requireRefusal(dir, "set the clocks right")
		n.SetClock(0)

		_, err := db.Delete(ctx, "b", numbered(0), client.WriteOptions{})
		require.NoError(t, err)
		requireRefusal(dir, `has keys or recent deletes in bucket "b"`)
		require.NoError(t, db.DropBucket(ctx, "b"))
		time.Sleep(time.Second)

		createTable(t, n, "t")
		requireRefusal(dir, `has the table "t"`)
		require.NoError(t, db.DropTable(ctx, "t"))

		cql(t, c, n, cqlQuorum, "CREATE KEYSPACE a WITH replication = {'class': 'SimpleStrategy', 'replication_factor': 1}")
		requireRefusal(dir, "has a CQL keyspace")
		cql(t, c, n, cqlQuorum, "DROP KEYSPACE a")

		setConfig(t, n, "limit", "7")
		requireRefusal(dir, `has the znode "/dynring/config/limit"`)
		require.NoError(t, db.DeleteConfig(ctx, "limit", client.Conditions{}))

		_, err = db.AddUser(ctx, "ann", wire.UserChange{Password: new("a long enough password")})
		require.NoError(t, err)
		requireRefusal(dir, "has the user ann")
		require.NoError(t, db.RemoveUser(ctx, "ann"))

		restoreSome(t, n, dir, 1)
		requireRefusal(other, "holds part of another backup")
		restore(t, n, dir)
		require.Len(t, keys(t, n, "b"), 10)
		require.Len(t, rows(t, n, "t"), 1)
		requireRefusal(dir, "has been restored to this cluster already")

		all, contents := pieces(t, dir)
		require.ErrorContains(t, db.RestoreZnodes(ctx, contents.Plan.ID, all[1].Znodes), "not restoring", "a late request")
		require.NoError(t, db.EndRestore(ctx, contents.Restore()), "a repeated one")
	})
}

func TestALargeTableIsSpreadBeforeItsRowsArrive(t *testing.T) {
	dir := t.TempDir()
	table := record.NewSpace(record.KindTable, "t")
	var tablets int
	sim.Run(t, sim.Options{Nodes: 1, Configure: smallTablets}, func(t *testing.T, c *sim.Cluster) {
		createTable(t, c.Nodes[0], "t")
		fillRows(t, c.Nodes[0], "t", 0, 400)
		awaitTablets(t, c, 10)
		tablets = len(c.Nodes[0].Map().Space(table).Tablets)
		take(t, c.Nodes[0], dir)
	})
	later(t, sim.Options{Nodes: 5, Configure: smallTablets}, func(t *testing.T, c *sim.Cluster) {
		n := c.Nodes[0]
		restoreSome(t, n, dir, 0)
		time.Sleep(15 * time.Second) // in which empty tablets would merge
		m, held := n.Map(), map[string]int{}
		require.Len(t, m.Space(table).Tablets, tablets)
		for _, tablet := range m.Space(table).Tablets {
			for _, id := range m.PlaceIn(m.Space(table), tablet.Start).Owners {
				held[m.Name(id)]++
			}
		}
		for _, each := range c.Nodes {
			require.InDelta(t, float64(3*tablets)/5, held[each.String()], 1.5)
		}

		c.Nodes[4].Crash()
		restore(t, n, dir)
		require.Len(t, rows(t, n, "t"), 400)
	})
}

func TestNodesWithLittleMemoryTakeTheLargestValueButNoTreeThatOutgrowsThem(t *testing.T) {
	dir := t.TempDir()
	const least = 64 << 20
	largest := strings.Repeat("v", kv.MaxValueSize)
	sim.Run(t, sim.Options{Nodes: 1}, func(t *testing.T, c *sim.Cluster) {
		put(t, c.Nodes[0], "b", "largest", largest, client.WriteOptions{})
		for i := range least / 2 >> 20 {
			setConfig(t, c.Nodes[0], numbered(i), largest[:1<<20])
		}
		take(t, c.Nodes[0], dir)
	})
	later(t, sim.Options{Nodes: 1, Configure: func(c *node.Config) { c.Memory = least }}, func(t *testing.T, c *sim.Cluster) {
		n := c.Nodes[0]
		_, err := backups.Restore(t.Context(), n.Client, dir, quietly())
		require.ErrorContains(t, err, "more than half of --memory")
		n.Stop()
		n.Config.Memory += 8 << 20
		n.Start()
		restore(t, n, dir)
		object, err := n.Client.Get(t.Context(), "b", "largest", client.ReadOptions{})
		require.NoError(t, err)
		require.Len(t, object.Values[0].Data, len(largest))
	})
}
