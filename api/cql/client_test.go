package cql_test

import (
	"io"
	"testing"

	"github.com/stretchr/testify/require"

	"dynring/api/cql/cqltest"
	"dynring/api/cql/fault"
	"dynring/api/cql/frame"
	"dynring/test/sim"
)

var quorum = cqltest.Parameters{Consistency: cqltest.Quorum}

// client fails its test if the connection does.
type client struct {
	*cqltest.Conn
	t *testing.T
}

func dial(t *testing.T, c *sim.Cluster, n *sim.Node) client {
	socket, err := c.Dial(t.Context(), n.Address(n.Config.CQLPort))
	require.NoError(t, err)
	t.Cleanup(func() { _ = socket.Close() })
	return client{cqltest.New(socket), t}
}

func connect(t *testing.T, c *sim.Cluster, n *sim.Node, options ...string) client {
	conn := dial(t, c, n)
	require.Equal(t, frame.OpReady, conn.must(conn.Startup(options...)).Op)
	return conn
}

// withTable connects to the first node, and makes the table ks.t.
func withTable(t *testing.T, c *sim.Cluster, options ...string) client {
	conn := connect(t, c, c.Nodes[0], options...)
	conn.run("CREATE KEYSPACE ks WITH replication = {'class': 'SimpleStrategy', 'replication_factor': 3}")
	conn.run("CREATE TABLE ks.t (k text PRIMARY KEY, v blob)")
	c.WaitSettled()
	return conn
}

func (c client) must(reply cqltest.Reply, err error) cqltest.Reply {
	c.t.Helper()
	require.NoError(c.t, err)
	return reply
}

func (c client) call(op frame.Opcode, body []byte) cqltest.Reply {
	c.t.Helper()
	return c.must(c.Call(op, body))
}

func (c client) ok(op frame.Opcode, body []byte) cqltest.Reply {
	c.t.Helper()
	reply := c.call(op, body)
	require.NoError(c.t, reply.Err())
	return reply
}

// fails returns the fields that follow the error's message.
func (c client) fails(code fault.Code, op frame.Opcode, body []byte) []byte {
	c.t.Helper()
	reply := c.call(op, body)
	require.Equal(c.t, frame.OpError, reply.Op)
	require.Equal(c.t, code, reply.Code, reply.Message)
	return reply.Rest
}

func (c client) run(text string, values ...[]byte) cqltest.Reply {
	c.t.Helper()
	return c.ok(frame.OpQuery, cqltest.Query(text, bound(values...)))
}

func (c client) prepare(text string) string {
	c.t.Helper()
	return c.ok(frame.OpPrepare, cqltest.Prepare(text)).ID
}

func (c client) requireClosed() {
	c.t.Helper()
	_, err := c.Receive()
	require.ErrorIs(c.t, err, io.EOF)
}

func bound(values ...[]byte) cqltest.Parameters {
	p := quorum
	for _, v := range values {
		p.Values = append(p.Values, cqltest.Value{Bytes: v})
	}
	return p
}
