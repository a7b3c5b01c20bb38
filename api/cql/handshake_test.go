package cql_test

import (
	"bytes"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"dynring/api/cql/cqltest"
	"dynring/api/cql/fault"
	"dynring/api/cql/frame"
	"dynring/node"
	"dynring/test/sim"
)

func TestOtherVersionsAreRefusedInAFrameThatTheirDriverReads(t *testing.T) {
	sim.Run(t, sim.Options{Nodes: 1}, func(t *testing.T, c *sim.Cluster) {
		for asked, answered := range map[byte]byte{2: 0x82, 3: 0x83, 5: 0x85, 6: 0x84, 0x41: 0x84, 0x42: 0x84, 0x84: 0x84} {
			conn := dial(t, c, c.Nodes[0])
			require.NoError(t, conn.Send(frame.Header{Version: asked, Stream: 7, Op: frame.OpStartup}, []byte("body")))
			reply := conn.must(conn.Receive())
			require.Equal(t, []any{answered, int16(7), fault.Protocol}, []any{reply.Version, reply.Stream, reply.Code})
			require.Contains(t, reply.Message, "Invalid or unsupported protocol version")
			conn.requireClosed()
		}
	})
}

func TestStartupNamesWhatItCannotDo(t *testing.T) {
	sim.Run(t, sim.Options{Nodes: 1}, func(t *testing.T, c *sim.Cluster) {
		for _, option := range [][]string{{"COMPRESSION", "zip"}, {"CQL_VERSION", "4.0.0"}} {
			conn := dial(t, c, c.Nodes[0])
			require.Contains(t, string(conn.ok(frame.OpOptions, nil).Rest), option[0])
			reply := conn.must(conn.Startup(option...))
			require.Equal(t, fault.Protocol, reply.Code)
			require.Contains(t, reply.Message, option[1])
		}
		connect(t, c, c.Nodes[0], "DRIVER_NAME", "any").fails(fault.Protocol, frame.OpStartup, nil)
	})
}

func TestNodeWithoutAClusterTurnsDriversAway(t *testing.T) {
	sim.Run(t, sim.Options{Unstarted: true}, func(t *testing.T, c *sim.Cluster) {
		c.Nodes[0].Start()
		conn := dial(t, c, c.Nodes[0])
		require.Equal(t, fault.Bootstrapping, conn.must(conn.Startup()).Code)
	})
}

func TestNothingIsGivenOrChangedBeforeLogin(t *testing.T) {
	options := sim.Options{Nodes: 1, Unstarted: true, Configure: func(c *node.Config) { c.AdminPassword = "correct horse" }}
	sim.Run(t, options, func(t *testing.T, c *sim.Cluster) {
		c.Nodes[0].Start()
		c.WaitReady(c.Nodes[0])
		started := func() client {
			conn := dial(t, c, c.Nodes[0])
			require.Equal(t, frame.OpAuthenticate, conn.must(conn.Startup()).Op)
			return conn
		}
		const create = "CREATE KEYSPACE ks WITH replication = {'class': 'SimpleStrategy', 'replication_factor': 1}"
		for op, body := range map[frame.Opcode][]byte{
			frame.OpQuery: cqltest.Query(create, quorum), frame.OpPrepare: cqltest.Prepare(create), frame.OpExecute: cqltest.Execute("id", quorum),
			frame.OpBatch: cqltest.Batch(quorum), frame.OpRegister: frame.AppendStrings(nil, "SCHEMA_CHANGE"),
		} {
			for _, conn := range []client{dial(t, c, c.Nodes[0]), started()} {
				conn.fails(fault.Protocol, op, body)
				conn.requireClosed()
			}
		}
		token := func(s string) []byte { return frame.AppendBytes(nil, []byte(s)) }
		for _, wrong := range []string{"", "\x00admin\x00", "\x00admin\x00correct", "\x00cassandra\x00correct horse"} {
			conn := started()
			conn.fails(fault.BadCredentials, frame.OpAuthResponse, token(wrong))
			conn.requireClosed()
		}
		started().fails(fault.Invalid, frame.OpAuthResponse, make([]byte, 33<<10))
		started().requireClosed() // for dawdling

		conn := started()
		require.Equal(t, frame.OpAuthSuccess, conn.ok(frame.OpAuthResponse, token("\x00admin\x00correct horse")).Op)
		time.Sleep(10 * time.Minute)
		conn.run(create)
	})
}

func TestCompressionGoesBothWaysAndIsBounded(t *testing.T) {
	for _, name := range frame.CompressionNames {
		sim.Run(t, sim.Options{}, func(t *testing.T, c *sim.Cluster) {
			conn, value := withTable(t, c, "COMPRESSION", name), bytes.Repeat([]byte("value"), 30000)
			require.NoError(t, conn.Send(frame.Header{Op: frame.OpQuery, Flags: frame.Compressed}, []byte("\x00\x00\x00\x09garbage")))
			require.Equal(t, fault.Protocol, conn.must(conn.Receive()).Code)

			conn.Compression = frame.CompressionNamed(name)
			conn.ok(frame.OpOptions, nil)
			conn.run("INSERT INTO ks.t (k, v) VALUES ('k', ?)", value)
			reply := conn.run("SELECT v FROM ks.t")
			require.Equal(t, value, reply.Rows[0][0])
			require.Less(t, reply.Length, int64(len(value)/10))
			conn.fails(fault.Invalid, frame.OpQuery, make([]byte, 33<<20))
		})
	}
}
