package coordination

import (
	"context"
	"errors"
	"flag"
	"math/rand/v2"
	"sync"
	"testing"
	"time"

	"github.com/go-zookeeper/zk"
	"github.com/stretchr/testify/require"

	"dynring/client"
	"dynring/test/harness"
	"dynring/test/workload"
)

var faults = flag.Int("faults", 2, "times that the linearizability test kills a leader and freezes the next")

func connectZooKeeper(t *testing.T, n *harness.Node) *zk.Conn {
	conn, err := n.ZooKeeper()
	require.NoError(t, err)
	t.Cleanup(conn.Close)
	return conn
}

func TestHistoriesAreLinearizableWhileLeadersAreKilledAndFrozen(t *testing.T) {
	c := start(t, givesUpSooner)
	var clients []*client.Client
	stores := map[*client.Client]workload.EntryStore{}
	for i, n := range c.Nodes {
		clients = append(clients, connect(t, n))
		stores[clients[i]] = workload.Znodes{Conn: connectZooKeeper(t, n)}
	}
	workloads := []workload.Workload{
		&workload.Leases{Prefix: "http"},
		&workload.Entries{Prefix: "/zk", Through: func(db *client.Client) workload.EntryStore { return stores[db] }},
	}
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	var workers sync.WaitGroup
	for _, w := range workloads {
		for i, db := range clients {
			workers.Go(func() {
				workload.Run(ctx, w, 4, time.Hour, uint64(i), func(*rand.Rand) *client.Client { return db })
			})
		}
	}
	awaitProgress := func() {
		for _, w := range workloads {
			goal := w.Counts().Done + 50
			eventually(t, func() error {
				if w.Counts().Done < goal {
					return errors.New("too few requests were answered")
				}
				return nil
			})
		}
	}
	for range *faults {
		awaitProgress()
		leader, _ := roles(t, c.Nodes)
		leader.Kill()
		awaitProgress()
		require.NoError(t, leader.Start())
		require.NoError(t, leader.AwaitCoordination())

		leader, others := roles(t, c.Nodes)
		require.NoError(t, leader.Freeze())
		roles(t, others)
		awaitProgress()
		require.NoError(t, leader.Thaw())
	}
	awaitProgress()
	stop()
	workers.Wait()

	for i, w := range workloads {
		eventually(t, func() error { _, _, err := stores[clients[i]].Get(t.Context(), "/"); return err })
		require.NoError(t, w.Check(t.Context(), clients[i]))
		t.Logf("%T: %+v", w, w.Counts())
		require.Positive(t, w.Counts().Denied)
	}
}
