package cql_test

import (
	"fmt"
	"net/netip"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"dynring/api/cql/frame"
	"dynring/api/cql/types"
	"dynring/ring"
	"dynring/test/sim"
)

// requireEvents reads the next events.
func (c client) requireEvents(want ...string) {
	c.t.Helper()
	require.NoError(c.t, c.SetReadDeadline(time.Now().Add(sim.Patience)))
	for _, want := range want {
		reply := c.must(c.Receive())
		require.Equal(c.t, []any{frame.OpEvent, int16(frame.EventStream)}, []any{reply.Op, reply.Stream})
		in := frame.NewReader(reply.Rest)
		words := []string{in.Text(), in.Text()}
		for words[0] == "SCHEMA_CHANGE" && len(in.Rest()) > 0 {
			words = append(words, in.Text())
		}
		if len(in.Rest()) > 0 {
			require.EqualValues(c.t, 4, in.Byte())
			words = append(words, fmt.Sprintf("%d.%d.%d.%d:%d", in.Byte(), in.Byte(), in.Byte(), in.Byte(), in.Int()))
		}
		require.Equal(c.t, want, strings.Join(words[1:], " "))
	}
}

func TestSchemaChangesAreAnnouncedByEveryNode(t *testing.T) {
	sim.Run(t, sim.Options{}, func(t *testing.T, c *sim.Cluster) {
		listener, bystander := connect(t, c, c.Nodes[1]), connect(t, c, c.Nodes[1])
		listener.ok(frame.OpRegister, frame.AppendStrings(nil, "SCHEMA_CHANGE"))
		bystander.ok(frame.OpRegister, frame.AppendStrings(nil, "STATUS_CHANGE"))
		conn := withTable(t, c)
		conn.run("CREATE TYPE ks.u (a int)")
		conn.run("ALTER TABLE ks.t ADD a int")
		conn.run("DROP TABLE ks.t")
		listener.requireEvents("CREATED KEYSPACE ks", "CREATED TABLE ks t", "CREATED TYPE ks u", "UPDATED TABLE ks t", "DROPPED TABLE ks t")
		const version = "SELECT schema_version FROM system.local"
		require.Equal(t, conn.run(version).Rows, bystander.run(version).Rows)
	})
}

func TestMembersAreAnnouncedAsTheyComeAndGo(t *testing.T) {
	sim.Run(t, sim.Options{Names: true}, func(t *testing.T, c *sim.Cluster) {
		listener, conn := connect(t, c, c.Nodes[0]), connect(t, c, c.Nodes[0])
		listener.ok(frame.OpRegister, frame.AppendStrings(nil, "TOPOLOGY_CHANGE", "STATUS_CHANGE"))
		n := c.Add()
		at := n.Address(9042)
		listener.requireEvents("NEW_NODE "+at, "UP "+at)
		connect(t, c, n)

		n.Crash()
		listener.requireEvents("DOWN " + at)
		require.Len(t, conn.run("SELECT peer FROM system.peers").Rows, 3)
		n.Start()
		listener.requireEvents("UP " + at)
		connect(t, c, n)

		n.Stop()
		listener.requireEvents("DOWN " + at)
		n.Relocate()
		n.Start()
		listener.requireEvents("REMOVED_NODE "+at, "NEW_NODE "+n.Address(9042), "UP "+n.Address(9042))
	})
}

// A node that is cut off can read just the rows that it holds.
func TestPublishedTokensLeadToTheReplica(t *testing.T) {
	sim.Run(t, sim.Options{Nodes: 4}, func(t *testing.T, c *sim.Cluster) {
		conn := connect(t, c, c.Nodes[0])
		conn.run("CREATE KEYSPACE ks WITH replication = {'class': 'SimpleStrategy', 'replication_factor': 1}")
		conn.run("CREATE TABLE ks.t (a int, b text, PRIMARY KEY ((a, b)))")
		var published []ring.Node[netip.Addr]
		for _, row := range append(conn.run("SELECT rpc_address, tokens FROM system.local").Rows, conn.run("SELECT native_address, tokens FROM system.peers_v2").Rows...) {
			n := ring.Node[netip.Addr]{ID: netip.AddrFrom4([4]byte(row[0]))}
			for _, text := range types.SetOf(types.Text).Split(row[1]) {
				token, err := strconv.ParseInt(string(text), 10, 64)
				require.NoError(t, err)
				n.Tokens = append(n.Tokens, ring.Token(token))
			}
			published = append(published, n)
		}
		require.Len(t, published, 4)

		var keys [][]byte
		for a := range int32(100) {
			key := types.IntValue(-a)
			conn.run("INSERT INTO ks.t (a, b) VALUES (?, 'é')", key)
			if ring.New(published).Owners(ring.Hash([]byte("\x00\x04"+string(key)+"\x00\x00\x02é\x00")), 1)[0] == c.Nodes[0].Addr() {
				keys = append(keys, key)
			}
		}
		require.Greater(t, len(keys), 10)
		c.Isolate(c.Nodes[0])
		for _, key := range keys {
			require.Len(t, conn.run("SELECT * FROM ks.t WHERE a = ? AND b = 'é'", key).Rows, 1)
		}
	})
}

func TestDescribeGivesStatementsThatRemakeTheSchema(t *testing.T) {
	sim.Run(t, sim.Options{}, func(t *testing.T, c *sim.Cluster) {
		conn := withTable(t, c)
		conn.run(`CREATE TYPE ks.z ("A" int)`)
		conn.run(`CREATE TYPE ks.a (z frozen<list<frozen<z>>>)`)
		conn.run(`CREATE TABLE ks."Odd" (k int, "select" text, c int, s a STATIC, gone int, PRIMARY KEY ((k, "select"), c))
			WITH CLUSTERING ORDER BY (c DESC) AND comment = 'it''s' AND bloom_filter_fp_chance = 0.0001`)
		conn.run(`ALTER TABLE ks."Odd" DROP gone`)
		require.Contains(t, string(conn.run(`DESCRIBE TABLE ks."Odd" WITH INTERNALS`).Rows[0][3]), `ALTER TABLE ks."Odd" DROP gone USING TIMESTAMP`)
		described := conn.run("DESCRIBE SCHEMA").Rows
		require.Len(t, described, 5)
		conn.run("DROP KEYSPACE ks")
		for _, row := range described {
			conn.run(string(row[3]))
		}
		require.Equal(t, described, conn.run("DESCRIBE SCHEMA").Rows)
		require.Greater(t, len(conn.run("DESCRIBE FULL SCHEMA").Rows), 20)
	})
}
