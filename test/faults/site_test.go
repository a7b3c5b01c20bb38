//go:build netns

package faults

import (
	"context"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"sync"
	"testing"
	"time"

	gocql "github.com/apache/cassandra-gocql-driver/v2"
	"github.com/stretchr/testify/require"

	"dynring/api/wire"
	"dynring/client"
	"dynring/test/harness"
	"dynring/test/workload"
)

// clientTimeout is above the nodes' own, so that both are met.
const clientTimeout = 3 * time.Second

// node is one dynd, its machine, and the clients that start at it.
type node struct {
	*harness.Node
	machine   harness.Machine
	db        *client.Client
	cql       *cqlLink
	zookeeper zookeeperLink
	znodes    workload.Znodes
}

func (n *node) String() string { return n.Name }

type site struct {
	cluster *harness.Cluster
	nodes   []*node
	of      map[*client.Client]*node
}

func newSite(t *testing.T) *site {
	machines := harness.Machines(t, "m1", "m2", "m3", "m4", "m5")
	c := harness.NewOn(t, machines, harness.Options{Flags: []string{"--memory=256MiB", "--request-timeout=2s", "--tablet-size=16KiB"}})
	require.NoError(t, c.Start())
	require.NoError(t, c.AwaitSettled())
	s := &site{cluster: c, of: map[*client.Client]*node{}}
	for i, process := range c.Nodes {
		require.NoError(t, process.AwaitCoordination())
		n := &node{Node: process, machine: machines[i], cql: &cqlLink{node: process}, zookeeper: zookeeperLink{c, i}}
		t.Cleanup(func() { n.cql.drop(n.cql.session) })
		config := n.ClientConfig()
		config.Timeout = clientTimeout
		var err error
		n.db, err = client.New(config)
		require.NoError(t, err)
		t.Cleanup(n.db.Close)
		n.znodes.Padding = padding
		n.znodes.Conn, err = n.zookeeper.connect()
		require.NoError(t, err)
		t.Cleanup(n.znodes.Conn.Close)
		s.nodes, s.of[n.db] = append(s.nodes, n), n
	}
	s.define(t, "CREATE KEYSPACE faults WITH replication = {'class': 'SimpleStrategy', 'replication_factor': 3}")
	return s
}

func (s *site) define(t *testing.T, statement string) {
	session, err := s.nodes[0].CQL().CreateSession()
	require.NoError(t, err)
	defer session.Close()
	require.NoError(t, session.Query(statement).Exec())
}

const (
	overHTTP      = "HTTP"
	overCQL       = "CQL"
	overZooKeeper = "ZooKeeper"
)

type traffic struct {
	protocol, name string
	workers        int
	workload.Workload
}

func nameIn(round int, stem string) string { return fmt.Sprint(stem, round, "_") }

// requireWrites keeps a round from passing on reads alone. Of locks, every request is a write.
func (s *site) requireWrites(t *testing.T, round int) {
	n := s.nodes[0]
	keys, err := n.db.List(t.Context(), nameIn(round, "plain"), client.ListOptions{})
	require.NoError(t, err)
	require.NotEmpty(t, keys.Keys)
	rows, err := cqlTable{n.cql, nameIn(round, "faults.rows")}.Scan(t.Context())
	require.NoError(t, err)
	require.NotEmpty(t, rows)
}

// newTraffic returns every workload, on names that no other round uses.
func (s *site) newTraffic(t *testing.T, round int) []traffic {
	name := func(stem string) string { return nameIn(round, stem) }
	s.define(t, createCQLTable(name("faults.rows")))
	_, err := s.nodes[0].db.CreateTable(t.Context(), name("rows"), wire.TableDefinition{
		TableSettings: wire.TableSettings{Families: map[string]wire.Family{workload.Family: {}}},
	})
	require.NoError(t, err)
	return []traffic{
		{overHTTP, "plain keys", 3, &workload.Registers{Bucket: name("plain")}},
		{overHTTP, "sets", 2, &workload.Set{Bucket: name("sets"), Keys: 10}},
		{overHTTP, "sloppy sets", 1, &workload.Set{Bucket: name("sloppy"), Keys: 10, Sloppy: true}},
		{overHTTP, "ordered rows", 2, &workload.Rows{Table: name("rows"), Rows: 50, Padding: 400}},
		{overHTTP, "locks", 2, &workload.Locks{Prefix: name("lock")}},
		{overHTTP, "leases and configuration", 2, &workload.Leases{Prefix: name("lease")}},
		{overCQL, "CQL rows", 3, &workload.Rows{Table: name("faults.rows"), Rows: 50, Through: func(c *client.Client) workload.RowStore {
			return cqlTable{s.of[c].cql, name("faults.rows")}
		}}},
		{overZooKeeper, "znodes", 2, &workload.Entries{Prefix: name("/entry"), Through: func(c *client.Client) workload.EntryStore { return s.of[c].znodes }}},
		{overZooKeeper, "ZooKeeper locks", 2, &workload.Locks{Prefix: name("/lock"), Through: func(c *client.Client) workload.Locker { return s.of[c].zookeeper }}},
	}
}

// uncut lets a step that is under way finish, since a read that is cancelled has no verdict.
type uncut struct{ workload.Workload }

func (u uncut) Step(ctx context.Context, c *client.Client, random *rand.Rand) {
	u.Workload.Step(context.WithoutCancel(ctx), c, random)
}

func (s *site) drive(mix []traffic, seed uint64) (stop func()) {
	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	for i, w := range mix {
		running.Go(func() {
			workload.Run(ctx, uncut{w}, w.workers, math.MaxInt64, seed<<8+uint64(i), func(random *rand.Rand) *client.Client {
				return s.nodes[random.IntN(len(s.nodes))].db
			})
		})
	}
	return func() { cancel(); running.Wait() }
}

// reconnect waits until the clients have found the nodes again, since a final read must not fail.
func (s *site) reconnect(t *testing.T) {
	for _, n := range s.nodes {
		require.NoError(t, harness.Await(func() error {
			_, _, err := n.znodes.Get(t.Context(), "/")
			return errors.Join(err, n.cql.send(client.ErrUnavailable, func(s *gocql.Session) error {
				return s.Query("SELECT key FROM system.local").Exec()
			}))
		}))
	}
}
