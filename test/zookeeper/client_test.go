// Package zookeeper tests real dynd processes with an unmodified go-zookeeper client.
package zookeeper

import (
	"errors"
	"io"
	"log"
	"net"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/go-zookeeper/zk"
	"github.com/stretchr/testify/require"

	"dynring/test/harness"
)

var open = zk.WorldACL(zk.PermAll)

// longSession cannot run out, however busy the machine.
const longSession = 40 * time.Second

func start(t *testing.T, o harness.Options) *harness.Cluster {
	o.Patient = true // A busy machine is no reason to drop a client.
	c := harness.Start(t, o)
	for _, n := range c.Nodes {
		require.NoError(t, n.AwaitCoordination())
	}
	return c
}

// client is a connection that dials the node that the test chooses.
type client struct {
	*zk.Conn

	mu     sync.Mutex
	node   *harness.Node // nil: none answers
	socket net.Conn
}

func connect(t *testing.T, c *harness.Cluster, n *harness.Node, timeout time.Duration) *client {
	t.Helper()
	cl := &client{node: n}
	dial := func(network, _ string, timeout time.Duration) (socket net.Conn, err error) {
		cl.mu.Lock()
		defer cl.mu.Unlock()
		if cl.node == nil {
			return nil, errors.New("the test has cut this client off")
		}
		cl.socket, err = c.DialZooKeeper(network, cl.node.Addr("zookeeper"), timeout)
		return cl.socket, err
	}
	var err error
	cl.Conn, _, err = zk.Connect(c.Addrs("zookeeper"), timeout, zk.WithDialer(dial), zk.WithLogger(log.New(io.Discard, "", 0)))
	require.NoError(t, err)
	t.Cleanup(cl.Close)
	cl.await(t, zk.StateHasSession)
	return cl
}

// route chooses the node for the next dial, and returns the present connection.
func (c *client) route(n *harness.Node) net.Conn {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.node = n
	return c.socket
}

func (c *client) await(t *testing.T, state zk.State) {
	t.Helper()
	require.Eventually(t, func() bool { return c.State() == state }, harness.Patience, 5*time.Millisecond)
}

func (c *client) create(t *testing.T, path string, flags int32) {
	t.Helper()
	_, err := c.Create(path, nil, flags, open)
	require.NoError(t, err)
}

func (c *client) exists(t *testing.T, path string) bool {
	t.Helper()
	_, err := c.Sync(path)
	require.NoError(t, err)
	exists, _, err := c.Exists(path)
	require.NoError(t, err)
	return exists
}

func receive(t *testing.T, events <-chan zk.Event) zk.Event {
	t.Helper()
	select {
	case e := <-events:
		return e
	case <-time.After(harness.Patience):
		require.FailNow(t, "no event came")
		return zk.Event{}
	}
}

// roles returns the leader and the others.
func roles(t *testing.T, c *harness.Cluster) (leader *harness.Node, others []*harness.Node) {
	t.Helper()
	require.NoError(t, harness.Await(func() error {
		leader, others = nil, nil
		for _, n := range c.Nodes {
			if answer, _ := n.Word("srvr"); strings.Contains(answer, "Mode: leader") {
				leader = n
			} else {
				others = append(others, n)
			}
		}
		if len(others) != len(c.Nodes)-1 {
			return errors.New("there is not exactly one leader")
		}
		return nil
	}))
	return leader, others
}
