package zookeeper

import (
	"fmt"
	"io"
	"log"
	"slices"
	"testing"
	"time"

	"github.com/go-zookeeper/zk"
	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"dynring/test/harness"
)

const (
	folders, znodesPerFolder = 1000, 1000
	idleSessions             = 5000
	// A snapshot of that tree has under 200 MB, and is due after as much log. These writes
	// make 500 MB, so every node takes at least two while they run.
	writers, writesEach, writeBytes = 12, 10_500, 4000
)

// BenchmarkAMillionZnodes reports how long requests take while a large tree is snapshotted.
func BenchmarkAMillionZnodes(b *testing.B) {
	for b.Loop() {
		c := harness.Start(b, harness.Options{DefaultMemory: true})
		measureAtScale(b, c.Addrs("zookeeper"))
	}
}

func measureAtScale(b *testing.B, addresses []string) {
	dial := func(i, bufferBytes int) *zk.Conn {
		conn, _, err := zk.Connect([]string{addresses[i%len(addresses)]}, longSession,
			zk.WithLogger(log.New(io.Discard, "", 0)), zk.WithMaxBufferSize(bufferBytes), zk.WithMaxConnBufferSize(bufferBytes))
		require.NoError(b, err)
		b.Cleanup(conn.Close)
		return conn
	}
	conns := []*zk.Conn{dial(0, 1<<20), dial(1, 1<<20), dial(2, 1<<20)}
	start := time.Now()
	inParallel(b, folders, 3, func(i int) error { return fillFolder(conns[i%3], i) })
	b.ReportMetric(time.Since(start).Seconds(), "s-to-fill")

	watches := make([]<-chan zk.Event, idleSessions)
	inParallel(b, idleSessions, 50, func(i int) (err error) {
		conn := dial(i, 1024)
		if _, err = conn.Create(fmt.Sprintf("/f0/session%d", i), nil, zk.FlagEphemeral, open); err == nil {
			_, _, watches[i], err = conn.ExistsW("/done")
		}
		return err
	})

	latencies := make([]time.Duration, writers*writesEach)
	value := make([]byte, writeBytes)
	inParallel(b, len(latencies), writers, func(i int) error {
		start := time.Now()
		_, err := conns[i%3].Set(fmt.Sprintf("/f%d/n0", i%folders), value, -1)
		latencies[i] = time.Since(start)
		return err
	})
	slices.Sort(latencies)
	b.ReportMetric(latencies[len(latencies)*999/1000].Seconds()*1000, "ms-p99.9")
	b.ReportMetric(latencies[len(latencies)-1].Seconds()*1000, "ms-slowest")

	_, err := conns[0].Create("/done", nil, 0, open)
	require.NoError(b, err)
	for _, watch := range watches {
		require.Equal(b, zk.EventNodeCreated, (<-watch).Type)
	}
	_, stat, err := conns[0].Exists("/f0")
	require.NoError(b, err)
	require.EqualValues(b, znodesPerFolder+idleSessions, stat.NumChildren)
}

func fillFolder(conn *zk.Conn, folder int) error {
	path := fmt.Sprintf("/f%d", folder)
	steps := []any{&zk.CreateRequest{Path: path, Acl: open}}
	for i := range znodesPerFolder {
		steps = append(steps, &zk.CreateRequest{Path: fmt.Sprintf("%s/n%d", path, i), Data: make([]byte, 64), Acl: open})
	}
	_, err := conn.Multi(steps...)
	return err
}

func inParallel(b *testing.B, count, atOnce int, do func(i int) error) {
	var group errgroup.Group
	group.SetLimit(atOnce)
	for i := range count {
		group.Go(func() error { return do(i) })
	}
	require.NoError(b, group.Wait())
}
