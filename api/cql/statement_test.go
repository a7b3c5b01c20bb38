package cql_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"dynring/api/cql/cqltest"
	"dynring/api/cql/fault"
	"dynring/api/cql/frame"
	"dynring/node"
	"dynring/test/sim"
)

const insert = "INSERT INTO ks.t (k, v) VALUES (?, ?)"

func TestPreparedIDsAreAlikeEverywhereAndUnknownOnesAreNamed(t *testing.T) {
	sim.Run(t, sim.Options{}, func(t *testing.T, c *sim.Cluster) {
		first, second, row := withTable(t, c), connect(t, c, c.Nodes[1]), bound([]byte("k"), []byte("v"))
		id := first.prepare(insert)
		batch := cqltest.Batch(quorum, cqltest.Batched{Text: "INSERT INTO ks.t (k) VALUES ('j')"}, cqltest.Batched{ID: id, Values: row.Values})
		require.Equal(t, frame.AppendString(nil, id), second.fails(fault.Unprepared, frame.OpExecute, cqltest.Execute(id, row)))
		require.Equal(t, frame.AppendString(nil, id), second.fails(fault.Unprepared, frame.OpBatch, batch))
		require.Empty(t, first.run("SELECT * FROM ks.t").Rows)

		second.run("USE system")
		require.Equal(t, id, second.prepare(insert))
		second.ok(frame.OpBatch, batch)
		require.Len(t, first.run("SELECT * FROM ks.t").Rows, 2)

		first.run("USE system_schema")
		second.run("USE system_virtual_schema")
		require.NotEqual(t, first.prepare("SELECT * FROM tables"), second.prepare("SELECT * FROM tables"))

		first.run("DROP TABLE ks.t")
		first.run("CREATE TABLE ks.t (k text PRIMARY KEY, v int)")
		require.Equal(t, frame.AppendString(nil, id), second.fails(fault.Unprepared, frame.OpBatch, batch))
	})
}

func TestResultsBringTheirColumnsOnceThoseHaveChanged(t *testing.T) {
	sim.Run(t, sim.Options{}, func(t *testing.T, c *sim.Cluster) {
		conn := withTable(t, c)
		const all = "SELECT * FROM ks.t"
		execute := cqltest.Execute(conn.prepare(all), cqltest.Parameters{Consistency: cqltest.One, SkipMetadata: true})
		require.Empty(t, conn.ok(frame.OpExecute, execute).Columns)
		conn.run("ALTER TABLE ks.t ADD a int")
		require.Len(t, conn.ok(frame.OpExecute, execute).Columns, 3)
		connect(t, c, c.Nodes[0]).prepare(all)
		require.Len(t, conn.ok(frame.OpExecute, execute).Columns, 3)
	})
}

func TestCacheForgetsIdleStatementsAndKeepsBusyOnes(t *testing.T) {
	sim.Run(t, sim.Options{Nodes: 1}, func(t *testing.T, c *sim.Cluster) {
		conn := connect(t, c, c.Nodes[0])
		padded := func(size int) string { return "SELECT key FROM system.local" + strings.Repeat(" ", size) }
		busy, idle := cqltest.Execute(conn.prepare(padded(0)), quorum), cqltest.Execute(conn.prepare(padded(1)), quorum)
		for i := range 20 {
			conn.ok(frame.OpExecute, busy)
			conn.prepare(padded(256<<10 + i))
		}
		conn.fails(fault.Unprepared, frame.OpExecute, idle)
		conn.fails(fault.Invalid, frame.OpPrepare, cqltest.Prepare(padded(1<<20)))
	})
}

func TestErrorsHaveTheFieldsThatDriversRead(t *testing.T) {
	sim.Run(t, sim.Options{}, func(t *testing.T, c *sim.Cluster) {
		conn, all := withTable(t, c), cqltest.Parameters{Consistency: cqltest.All}
		write, read := cqltest.Query("INSERT INTO ks.t (k) VALUES ('k')", all), cqltest.Query("SELECT * FROM ks.t WHERE k = 'k'", all)
		require.Equal(t, "\x00\x02ks\x00\x01t", string(conn.fails(fault.AlreadyExists, frame.OpQuery, cqltest.Query("CREATE TABLE ks.t (k int PRIMARY KEY)", all))))

		const two, three = "\x00\x00\x00\x02", "\x00\x00\x00\x03"
		c.Nodes[2].SlowDisk(time.Minute)
		require.Equal(t, "\x00\x05"+two+three+"\x00\x06SIMPLE", string(conn.fails(fault.WriteTimeout, frame.OpQuery, write)))
		c.Nodes[2].SlowDisk(0)
		c.Nodes[2].Crash()
		time.Sleep(time.Minute)
		require.Equal(t, "\x00\x05"+three+two, string(conn.fails(fault.Unavailable, frame.OpQuery, write)))
		require.Equal(t, "\x00\x05"+three+two, string(conn.fails(fault.Unavailable, frame.OpQuery, read)))
	})
}

func TestMalformedRequestsCostOnlyThemselves(t *testing.T) {
	sim.Run(t, sim.Options{}, func(t *testing.T, c *sim.Cluster) {
		conn, body := withTable(t, c), cqltest.Query(insert, bound([]byte("k"), []byte("v")))
		for size := range body {
			conn.fails(fault.Protocol, frame.OpQuery, body[:size])
		}
		conn.fails(fault.Protocol, frame.OpQuery, cqltest.Query("SELECT * FROM ks.t", cqltest.Parameters{Consistency: 11}))
		conn.fails(fault.Protocol, frame.OpResult, nil)
		conn.fails(fault.Invalid, frame.OpQuery, make([]byte, 32<<20+1))
		require.Empty(t, conn.run("SELECT * FROM ks.t").Rows)

		payload := frame.AppendBytes(frame.AppendStrings(nil, "name"), []byte("value"))
		require.NoError(t, conn.Send(frame.Header{Op: frame.OpQuery, Flags: frame.CustomPayload | frame.Tracing}, append(payload, body...)))
		reply := conn.must(conn.Receive())
		require.NoError(t, reply.Err())
		require.Contains(t, reply.Warnings[0], "tracing")
	})
}

// pipeline sends inserts of one size on streams from 1 up, and waits for none.
func (c client) pipeline(count, size int) {
	for i := range count {
		body := cqltest.Query(insert, bound(fmt.Append(nil, i), make([]byte, size)))
		require.NoError(c.t, c.Send(frame.Header{Op: frame.OpQuery, Stream: int16(1 + i)}, body))
	}
}

// tally reads replies, each on a stream of its own, and counts their errors. Successes count under nil.
func (c client) tally(count int) map[any]int {
	streams, codes := map[int16]bool{}, map[any]int{}
	for range count {
		reply := c.must(c.Receive())
		if streams[reply.Stream] = true; reply.Op == frame.OpError {
			codes[reply.Code]++
		} else {
			codes[nil]++
		}
	}
	require.Len(c.t, streams, count)
	return codes
}

func slowDisks(c *sim.Cluster, delay time.Duration) {
	for _, n := range c.Nodes {
		n.SlowDisk(delay)
	}
}

func TestPipelinedRequestsRunSideBySide(t *testing.T) {
	sim.Run(t, sim.Options{}, func(t *testing.T, c *sim.Cluster) {
		conn, began := withTable(t, c), time.Now()
		slowDisks(c, 100*time.Millisecond)
		conn.pipeline(100, 10)
		require.Len(t, conn.run("SELECT key FROM system.local").Rows, 1, "it overtakes the writes")
		require.Equal(t, map[any]int{nil: 100}, conn.tally(100))
		conn.pipeline(1500, 10) // more than are read at once
		require.Equal(t, map[any]int{nil: 1500}, conn.tally(1500))
		require.Less(t, time.Since(began), 5*time.Second)
	})
}

func TestOverloadIsAnsweredAndPasses(t *testing.T) {
	sim.Run(t, sim.Options{Configure: func(c *node.Config) { c.Memory = 64 << 20 }}, func(t *testing.T, c *sim.Cluster) {
		conn := withTable(t, c)
		slowDisks(c, time.Second)
		conn.pipeline(8, 1<<20)
		require.Equal(t, map[any]int{nil: 5, fault.Overloaded: 3}, conn.tally(8))
		conn.pipeline(1, 1<<20)
		fanOut := cqltest.Query("UPDATE ks.t SET v = ? WHERE k IN ('a', 'b', 'c', 'd', 'e', 'f')", bound(make([]byte, 1<<20)))
		conn.fails(fault.Overloaded, frame.OpQuery, fanOut) // It counts as what it would write.
		require.Equal(t, map[any]int{nil: 1}, conn.tally(1))
		slowDisks(c, 0)
		conn.run(insert, []byte("k"), make([]byte, 9<<20)) // alone, it may pass the limit

		deaf := connect(t, c, c.Nodes[0])
		require.NoError(t, deaf.Send(frame.Header{Op: frame.OpQuery}, cqltest.Query("SELECT v FROM ks.t WHERE k = 'k'", quorum)))
		time.Sleep(time.Minute)
		require.EqualValues(t, 1, c.Nodes[0].Metric("dynring_cql_connections"), "a client that does not read is cut off")
		conn.run(insert, []byte("k"), make([]byte, 9<<20))
	})
}

func TestClientsThatDoNotReadLeaveRoomForSmallRequests(t *testing.T) {
	sim.Run(t, sim.Options{Configure: func(c *node.Config) { c.Memory = 64 << 20 }}, func(t *testing.T, c *sim.Cluster) {
		conn := withTable(t, c)
		conn.run(insert, []byte("k"), make([]byte, 2<<20))
		for range 30 {
			deaf := connect(t, c, c.Nodes[0])
			for range 8 {
				require.NoError(t, deaf.Send(frame.Header{Op: frame.OpQuery}, cqltest.Query("SELECT v FROM ks.t WHERE k = 'k'", quorum)))
			}
		}
		time.Sleep(10 * time.Second)
		conn.run(insert, []byte("small"), []byte("v"))
	})
}

func TestStoppingNodeFinishesWhatItHasBegun(t *testing.T) {
	sim.Run(t, sim.Options{}, func(t *testing.T, c *sim.Cluster) {
		conn, stopped := withTable(t, c), make(chan struct{})
		slowDisks(c, time.Second)
		conn.pipeline(10, 10)
		time.AfterFunc(100*time.Millisecond, func() { c.Nodes[0].Stop(); close(stopped) })
		for conn.call(frame.OpQuery, cqltest.Query("SELECT key FROM system.local", quorum)).Code != fault.Bootstrapping {
			time.Sleep(10 * time.Millisecond)
		}
		require.Equal(t, map[any]int{nil: 10}, conn.tally(10))
		conn.requireClosed()
		<-stopped
	})
}
