package harness

import (
	"testing"

	gocql "github.com/apache/cassandra-gocql-driver/v2"
	"github.com/go-zookeeper/zk"
	"github.com/stretchr/testify/require"

	"dynring/client"
)

// New lays out a cluster that ends with the test, and starts nothing.
func New(t testing.TB, o Options) *Cluster {
	t.Helper()
	c, err := NewCluster(t.TempDir(), o)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if err := c.Close(); err != nil {
			t.Error(err)
		}
		if t.Failed() {
			for _, n := range c.Nodes {
				t.Logf("log of %s at %s:\n%s", n.Name, n.Addr("http"), lastLines(n.Log(), 150))
			}
		}
	})
	return c
}

// Start returns a running, settled cluster that ends with the test.
func Start(t testing.TB, o Options) *Cluster {
	t.Helper()
	c := New(t, o)
	if err := c.Start(); err != nil {
		t.Fatal(err)
	}
	if err := c.AwaitSettled(); err != nil {
		t.Fatal(err)
	}
	return c
}

// Connect opens a client of each protocol, which end with the test.
func (n *Node) Connect(t testing.TB) (*client.Client, *gocql.Session, *zk.Conn) {
	t.Helper()
	db, err := n.Client()
	require.NoError(t, err)
	t.Cleanup(db.Close)
	session, err := n.CQL().CreateSession()
	require.NoError(t, err)
	// gocql's Close can wait for ever if the driver is just then reconnecting.
	t.Cleanup(func() { go session.Close() })
	conn, err := n.ZooKeeper()
	require.NoError(t, err)
	t.Cleanup(conn.Close)
	return db, session, conn
}
