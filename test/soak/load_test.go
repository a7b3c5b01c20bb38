//go:build linux

package soak

import (
	"context"
	cryptorand "crypto/rand"
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"net/http"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	gocql "github.com/apache/cassandra-gocql-driver/v2"
	"github.com/go-zookeeper/zk"
	"github.com/stretchr/testify/require"

	"dynring/api/wire"
	"dynring/client"
	"dynring/test/harness"
)

// kept is how many steps a name that is used only once stays alive. Such names matter most:
// whatever a node keeps for each name that it has ever seen shows as growth.
const kept = 200

// door is the lasting connections to one node.
type door struct {
	node *harness.Node
	db   *client.Client
	cql  *gocql.Session
	zk   *zk.Conn
}

// stream is one kind of traffic. Its steps are numbered, and take the nodes in turn.
type stream struct {
	name      string
	perSecond float64
	step      func(ctx context.Context, d door, i int) error
}

// The large values make about 4 MB of garbage a second on each node, so the value log is
// collected every nine minutes or so. The large znodes bring a ZAB snapshot every four.
var streams = []stream{
	{"small keys", 15, overwrite("small", 2000, 100)},
	{"cached keys", 10, overwrite("cached", 600, 48<<10)},
	{"large keys", 4, overwrite("large", 32, 1<<20)},
	{"deleted and expiring keys", 8, passingKeys},
	{"table rows", 6, tableRows},
	{"CQL rows", 6, cqlRows},
	{"znodes and watches", 4, znodes},
	{"locks and configuration", 2, locks},
	{"ZooKeeper sessions", 1, zookeeperSession},
	{"HTTP connections", 1, httpConnection},
	{"CQL sessions", 0.2, cqlSession},
	{"dropped connections", 2, droppedConnection},
	{"dropped tables", 0.1, droppedTable},
}

var noise = func() []byte {
	b := make([]byte, 1<<20)
	_, _ = cryptorand.Read(b) // it never fails
	return b
}()

func overwrite(bucket string, keys, size int) func(context.Context, door, int) error {
	return func(ctx context.Context, d door, i int) error {
		_, err := d.db.Put(ctx, bucket, fmt.Sprint(i%keys), noise[:size], client.WriteOptions{})
		if err == nil && i%4 == 0 {
			_, err = d.db.Get(ctx, bucket, fmt.Sprint(rand.IntN(min(i+1, keys))), client.ReadOptions{})
		}
		return err
	}
}

func passingKeys(ctx context.Context, d door, i int) error {
	results, err := d.db.Batch(ctx, "passing", []client.Op{
		{Kind: client.OpPut, Key: fmt.Sprint("expires-", i), Value: noise[:400], TTL: 20 * time.Second},
		{Kind: client.OpPut, Key: fmt.Sprint("deleted-", i), Value: noise[:100]},
		{Kind: client.OpDelete, Key: fmt.Sprint("deleted-", i-kept)},
	}, client.BatchOptions{})
	for _, result := range results {
		err = errors.Join(err, result.Err)
	}
	if err == nil && i%50 == 0 {
		_, err = d.db.List(ctx, "passing", client.ListOptions{Limit: 20})
	}
	return err
}

var tableDefinition = wire.TableDefinition{TableSettings: wire.TableSettings{
	Grace: new("10s"), Families: map[string]wire.Family{"f": {MaxVersions: new(3)}},
}}

func tableRows(ctx context.Context, d door, i int) error {
	err := d.db.ChangeRows(ctx, "rows", []client.Change{
		{Row: fmt.Sprint("lasting-", i%100), Set: []client.Set{{Column: "f:versions", Value: noise[:300]}, {Column: fmt.Sprint("f:", i), TTL: 20 * time.Second}}},
		{Row: fmt.Sprint("passing-", i), Set: []client.Set{{Column: "f:c", Value: noise[:100]}}},
		{Row: fmt.Sprint("passing-", i-kept), DeleteRow: true},
	}, client.ChangeOptions{})
	if err == nil && i%10 == 0 {
		_, err = d.db.ScanPage(ctx, "rows", client.ScanOptions{Limit: 5})
	}
	return err
}

func cqlRows(_ context.Context, d door, i int) error {
	return errors.Join(
		d.cql.Query("INSERT INTO soak.events (p, c, v) VALUES (?, ?, ?)", i%20, i, noise[:200]).Exec(),
		d.cql.Query("DELETE FROM soak.events WHERE p = ? AND c = ?", i%20, i-kept).Exec(),
		// A new text each time, long enough to fill the cache of prepared statements within minutes.
		d.cql.Query(fmt.Sprintf("SELECT v FROM soak.events WHERE p = %d AND c = %8000d", i%20, i)).Exec())
}

var open = zk.WorldACL(zk.PermAll)

func znodes(_ context.Context, d door, i int) error {
	path := fmt.Sprint("/watched-", i)
	_, _, created, err := d.zk.ExistsW(path)
	if err == nil {
		_, err = d.zk.Create(path, noise[:64<<10], 0, open)
	}
	if err != nil {
		return err
	}
	return errors.Join((<-created).Err, d.zk.Delete(path, 0))
}

func locks(ctx context.Context, d door, i int) error {
	lease, err := d.db.Acquire(ctx, fmt.Sprint("lock-", i), client.LockOptions{})
	if err != nil {
		return err
	}
	path := fmt.Sprint("settings/", i, "/value")
	if _, err := d.db.SetConfig(ctx, path, noise[:100], client.Conditions{Lease: lease.ID}); err != nil {
		return err
	}
	for _, err = range d.db.WatchConfig(ctx, path) {
		break
	}
	if err = errors.Join(err, d.db.DeleteConfig(ctx, path, client.Conditions{})); i%2 == 0 {
		return err // the lease lapses
	}
	return errors.Join(err, d.db.Release(ctx, lease))
}

// zookeeperSession ends with a lock and a watch still in its hands.
func zookeeperSession(_ context.Context, d door, i int) error {
	conn, err := d.node.ZooKeeper()
	if err != nil {
		return err
	}
	defer conn.Close()
	_, _, _, err = conn.ExistsW(fmt.Sprint("/never-", i))
	return errors.Join(err, zk.NewLock(conn, "/lock", open).Lock())
}

// httpConnection hangs up on a request that waits.
func httpConnection(ctx context.Context, d door, i int) error {
	db, err := d.node.Client()
	if err != nil {
		return err
	}
	defer db.Close()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	for _, err := range db.WatchConfig(ctx, fmt.Sprint("never/", i)) {
		if err != nil && ctx.Err() == nil {
			return err
		}
		time.AfterFunc(100*time.Millisecond, cancel)
	}
	return nil
}

func cqlSession(ctx context.Context, d door, _ int) error {
	session, err := d.node.CQL().CreateSession()
	if err != nil {
		return err
	}
	defer session.Close()
	return session.Query("SELECT v FROM soak.events LIMIT 1").ExecContext(ctx)
}

// droppedConnection is what a load balancer's health check does.
func droppedConnection(_ context.Context, d door, i int) error {
	ports := []string{"http", "cql", "zookeeper", "peer"}
	conn, err := net.Dial("tcp", d.node.Addr(ports[i%len(ports)]))
	if err != nil {
		return err
	}
	return conn.Close()
}

func droppedTable(ctx context.Context, d door, i int) error {
	name := fmt.Sprint("passing", i)
	if _, err := d.db.CreateTable(ctx, name, tableDefinition); err != nil {
		return err
	}
	_, err := d.db.PutCell(ctx, name, "row", "f:c", noise[:1000], client.PutCellOptions{})
	reply, statusErr := d.node.Request(http.MethodGet, "/v1/status", "")
	if statusErr == nil && reply.Status != http.StatusOK {
		statusErr = errors.New(reply.Body)
	}
	return errors.Join(err, statusErr, d.db.DropTable(ctx, name))
}

// connect opens the lasting connections, and makes the tables.
func connect(t *testing.T, c *harness.Cluster) (doors []door) {
	for _, n := range c.Nodes {
		db, session, conn := n.Connect(t)
		doors = append(doors, door{n, db, session, conn})
	}
	_, err := doors[0].db.CreateTable(t.Context(), "rows", tableDefinition)
	require.NoError(t, err)
	require.NoError(t, doors[0].cql.Query("CREATE KEYSPACE soak WITH replication = {'class': 'SimpleStrategy', 'replication_factor': 3}").Exec())
	require.NoError(t, doors[0].cql.Query("CREATE TABLE soak.events (p int, c int, v blob, PRIMARY KEY (p, c)) WITH gc_grace_seconds = 10").Exec())
	return doors
}

// tally counts a stream's steps.
type tally struct{ done, failed atomic.Int64 }

// startLoad runs all streams, each at its pace, until stop. A step under way then is finished.
func startLoad(t *testing.T, doors []door) (tallies []tally, stop func()) {
	ctx, cancel := context.WithCancel(t.Context())
	var running sync.WaitGroup
	tallies = make([]tally, len(streams))
	for number, s := range streams {
		running.Go(func() {
			pace := time.NewTicker(time.Duration(float64(time.Second) / s.perSecond))
			defer pace.Stop()
			for i := 0; ctx.Err() == nil; i++ {
				if err := s.step(context.WithoutCancel(ctx), doors[i%len(doors)], i); err == nil {
					tallies[number].done.Add(1)
				} else if tallies[number].failed.Add(1) <= 3 {
					t.Logf("%s: %v", s.name, err)
				}
				select {
				case <-pace.C:
				case <-ctx.Done():
				}
			}
		})
	}
	t.Cleanup(running.Wait)
	return tallies, func() { cancel(); running.Wait() }
}
