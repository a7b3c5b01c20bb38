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
	"dynring/api/cql/query"
	"dynring/api/cql/schema"
	"dynring/table"
	"dynring/test/sim"
)

const (
	batchRows = 12
	// replayTime is long enough for every node to have searched the batch log.
	replayTime = 2 * time.Minute
)

// withOneCopy makes a table whose rows each have one replica, so that no repair can stand in for the batch log.
func withOneCopy(t *testing.T, c *sim.Cluster) client {
	conn := connect(t, c, c.Nodes[0])
	conn.run("CREATE KEYSPACE ks WITH replication = {'class': 'SimpleStrategy', 'replication_factor': 1}")
	conn.run("CREATE TABLE ks.t (k int PRIMARY KEY, l list<int>)")
	c.WaitSettled()
	return conn
}

func appendingBatch(kind string, first int) []byte {
	var text strings.Builder
	for k := range batchRows {
		fmt.Fprintf(&text, "UPDATE ks.t SET l = l + [1] WHERE k = %d; ", first+k)
	}
	return cqltest.Query("BEGIN "+kind+" BATCH "+text.String()+"APPLY BATCH", quorum)
}

// countRows checks that no row has been appended to twice, too.
func countRows(conn client) int {
	rows := conn.run("SELECT l FROM ks.t").Rows
	for _, row := range rows {
		require.Len(conn.t, row[0], 12)
	}
	return len(rows)
}

func requireEmptyLog(t *testing.T, n *sim.Node) {
	tables := n.Process().Tables()
	log, err := tables.Table(schema.BatchLog)
	require.NoError(t, err)
	page, err := tables.Read(t.Context(), table.Query{Table: log})
	require.NoError(t, err)
	require.Equal(t, table.Page{}, page)
}

// The coordinator dies at one moment after another. Its own rows are written once it is back.
func TestALoggedBatchIsWholeWheneverItsCoordinatorDies(t *testing.T) {
	for kind, wantTorn := range map[string]bool{"": false, "UNLOGGED": true} {
		sim.Run(t, sim.Options{Latency: time.Millisecond}, func(t *testing.T, c *sim.Cluster) {
			withOneCopy(t, c)
			coordinator, reader := c.Nodes[0], connect(t, c, c.Nodes[1])
			outcomes, before := map[int]bool{}, 0
			for i := range 10 {
				coordinator.SlowDisk(50 * time.Millisecond)
				require.NoError(t, connect(t, c, coordinator).Send(frame.Header{Op: frame.OpQuery}, appendingBatch(kind, i*batchRows)))
				time.Sleep(time.Duration(i*i) * 500 * time.Microsecond)
				coordinator.Crash()
				coordinator.Start()
				c.WaitSettled()
				time.Sleep(replayTime / 2)
				after := countRows(reader)
				outcomes[after-before], before = true, after
			}
			if !wantTorn {
				require.Equal(t, map[int]bool{0: true, batchRows: true}, outcomes)
				requireEmptyLog(t, coordinator)
				return
			}
			delete(outcomes, 0)
			delete(outcomes, batchRows)
			require.NotEmpty(t, outcomes, "without the log, these crashes must tear a batch")
		})
	}
}

func TestOtherNodesCompleteTheBatchOfACoordinatorThatStaysDead(t *testing.T) {
	sim.Run(t, sim.Options{}, func(t *testing.T, c *sim.Cluster) {
		conn, replica := withOneCopy(t, c), c.Nodes[2]
		c.Isolate(replica)
		c.Eventually(func() error {
			if conn.call(frame.OpQuery, cqltest.Query("SELECT * FROM ks.t", quorum)).Code != fault.Unavailable {
				return fmt.Errorf("%s is not known to be down", replica)
			}
			return nil
		})
		require.Contains(t, string(conn.fails(fault.WriteTimeout, frame.OpQuery, appendingBatch("", 0))), "\x00\x05BATCH")
		c.Nodes[0].Crash()
		c.Heal()
		time.Sleep(replayTime)
		found, reader := 0, connect(t, c, replica)
		for k := range batchRows {
			reply := reader.call(frame.OpQuery, cqltest.Query(fmt.Sprintf("SELECT k FROM ks.t WHERE k = %d", k), quorum))
			if reply.Code != fault.Unavailable { // as those of the dead node are
				require.Len(t, reply.Rows, 1)
				found++
			}
		}
		require.Positive(t, found)

		c.Nodes[0].Start()
		time.Sleep(replayTime)
		require.Equal(t, batchRows, countRows(reader))
		requireEmptyLog(t, replica)
	})
}

func TestWhatIsLoggedForAReplicaThatIsDown(t *testing.T) {
	for name, c := range map[string]struct {
		then string
		rows int
	}{
		"is delivered under ANY":            {"", batchRows},
		"does not refill a truncated table": {"TRUNCATE ks.t", 0},
	} {
		t.Run(name, func(t *testing.T) {
			sim.Run(t, sim.Options{}, func(t *testing.T, cluster *sim.Cluster) {
				conn := withOneCopy(t, cluster)
				cluster.Nodes[2].Stop()
				for k := range batchRows {
					conn.ok(frame.OpQuery, cqltest.Query(fmt.Sprintf("UPDATE ks.t SET l = l + [1] WHERE k = %d", k), cqltest.Parameters{Consistency: uint16(query.Any)}))
				}
				if c.then != "" {
					conn.run(c.then)
				}
				cluster.Nodes[2].Start()
				time.Sleep(replayTime)
				require.Equal(t, c.rows, countRows(conn))
				requireEmptyLog(t, cluster.Nodes[0])
			})
		})
	}
}

func TestABatchThatIsRefusedIsNotReplayed(t *testing.T) {
	sim.Run(t, sim.Options{}, func(t *testing.T, c *sim.Cluster) {
		conn := withTable(t, c)
		c.Nodes[2].Stop()
		time.Sleep(time.Minute)
		const text = "BEGIN BATCH INSERT INTO ks.t (k) VALUES ('a'); INSERT INTO ks.t (k) VALUES ('b') APPLY BATCH"
		conn.fails(fault.Unavailable, frame.OpQuery, cqltest.Query(text, cqltest.Parameters{Consistency: cqltest.All}))
		c.Nodes[2].Start()
		time.Sleep(replayTime)
		require.Empty(t, conn.run("SELECT * FROM ks.t").Rows)
	})
}
