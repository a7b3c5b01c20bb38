package zab_test

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"dynring/coordination/zab"
	"dynring/storage/disk"
	"dynring/topology"
)

// loopback connects nodes by TCP. A dialer first sends its id.
type loopback struct {
	t         testing.TB
	listeners sync.Map
}

func (l *loopback) Listen(id topology.NodeID, accept func(topology.NodeID, net.Conn)) {
	listener, err := new(net.ListenConfig).Listen(l.t.Context(), "tcp", "127.0.0.1:0")
	require.NoError(l.t, err)
	l.listeners.Store(id, listener)
	go func() {
		for {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			var from topology.NodeID
			_ = binary.Read(conn, binary.BigEndian, &from) // node zero is turned away
			accept(from, conn)
		}
	}()
}

func (l *loopback) Dialer(from topology.NodeID) func(context.Context, topology.NodeID) (net.Conn, error) {
	return func(ctx context.Context, to topology.NodeID) (net.Conn, error) {
		listener, ok := l.listeners.Load(to)
		if !ok {
			return nil, errors.New("the node is down")
		}
		conn, err := new(net.Dialer).DialContext(ctx, "tcp", listener.(net.Listener).Addr().String())
		if err == nil {
			_ = binary.Write(conn, binary.BigEndian, from) // the node's first write reports a failure
		}
		return conn, err
	}
}

func (l *loopback) Kill(id topology.NodeID) {
	listener, _ := l.listeners.LoadAndDelete(id)
	require.NoError(l.t, listener.(net.Listener).Close())
}

func onLoopback(t testing.TB, voters, observers int) *group {
	return newGroup(t, &loopback{t: t}, voters, observers, func() zab.FS { return disk.Dir(t.TempDir()) })
}

func TestRealNodesKeepEveryAcknowledgedWriteWhileLeadersComeAndGo(t *testing.T) {
	g := onLoopback(t, 3, 1)
	g.snapshotEvery(16 << 10)
	g.start(g.peers...)
	g.settle()
	var mu sync.Mutex
	var acknowledged []string
	count := func() int {
		mu.Lock()
		defer mu.Unlock()
		return len(acknowledged)
	}
	for round := range 5 {
		ctx, stop := context.WithCancel(t.Context())
		var writers sync.WaitGroup
		for id, m := range g.running {
			writers.Go(func() {
				for i := 0; ctx.Err() == nil; i++ {
					item := fmt.Sprint(round, id, i)
					if m.write(item) != nil {
						time.Sleep(time.Millisecond)
						continue
					}
					mu.Lock()
					acknowledged = append(acknowledged, item)
					mu.Unlock()
				}
			})
		}
		progress := func() {
			goal := count() + 100
			g.await("writes are acknowledged", func() bool { return count() >= goal })
		}
		progress()
		leader := g.settle().id
		g.stop(leader)
		progress()
		g.start(leader)
		stop()
		writers.Wait()
	}
	g.stop(g.peers...)
	g.start(g.peers...)
	items := g.settle().read().items
	g.expect(items...)

	sorted := slices.Sorted(slices.Values(items))
	require.Len(t, slices.Compact(slices.Clone(sorted)), len(items), "none is applied twice")
	for _, item := range acknowledged {
		_, kept := slices.BinarySearch(sorted, item)
		require.True(t, kept, item)
	}
}

func TestRealLogWithATornTailOpensAndADamagedOneDoesNot(t *testing.T) {
	g := onLoopback(t, 1, 0)
	g.start(1)
	require.NoError(t, g.settle().write("precious"))
	g.stop(1)
	path := filepath.Join(string(g.disks[1].(disk.Dir)), "log-0000000000000001")
	data, err := os.ReadFile(path)
	require.NoError(t, err)

	require.NoError(t, os.WriteFile(path, append(data, "half a frame"...), 0o600))
	g.start(1)
	require.Equal(t, []string{"precious"}, g.running[1].read().items, "a clean stop records the commit")
	g.stop(1)

	require.NoError(t, os.WriteFile(path, bytes.Replace(data, []byte("precious"), []byte("previous"), 1), 0o600))
	require.ErrorIs(t, g.open(1), zab.ErrDamaged)
}
