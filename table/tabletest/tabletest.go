// Package tabletest runs the real table engine as a cluster of one, in memory, for the
// tests of front ends.
package tabletest

import (
	"context"
	"log/slog"
	"net/netip"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"dynring/quorum"
	"dynring/storage"
	"dynring/table"
	"dynring/topology"
	"dynring/transport"
	"dynring/transport/memnet"
	"dynring/wait"
)

// New returns a store without tables, which lasts as long as the test.
func New(t testing.TB) *table.Store {
	const self, timeout, size = 1, time.Minute, 256 << 20
	log, addr := slog.New(slog.DiscardHandler), netip.AddrFrom4([4]byte{127, 0, 0, 1})
	store, err := storage.Open(storage.NewMemoryDisk(), storage.Config{CacheSize: size, QueueSize: size, Log: log})
	require.NoError(t, err)
	t.Cleanup(store.Close)
	peers, err := transport.Listen(transport.Config{
		Self: self, Network: memnet.New(0, memnet.Route{}).Host(addr), Listen: netip.AddrPortFrom(addr, 0), Timeout: timeout, Log: log,
	})
	require.NoError(t, err)

	c := &cluster{turn: wait.NewTurn()}
	c.maps.Install(topology.Found(1, 3, 3, []topology.Member{{ID: self, Name: "n1"}}))
	engine := quorum.New(quorum.Config{Self: self, Store: store, Transport: peers, Maps: &c.maps, Timeout: timeout, Log: log})
	t.Cleanup(engine.Close)
	t.Cleanup(peers.Close)
	tables := table.New(table.Config{
		Self: self, Engine: engine, Maps: &c.maps, Storage: store, Transport: peers,
		Cluster: c, Now: time.Now, TabletSize: table.DefaultTabletSize, Log: log,
	})
	t.Cleanup(tables.Close)
	return tables
}

// cluster has one member, whose word is final.
type cluster struct {
	turn wait.Turn
	maps quorum.Maps
}

func (c *cluster) Change(_ context.Context, edit func(*topology.Map) error) (*topology.Map, error) {
	c.turn.Take()
	defer c.turn.Release()
	m, err := c.maps.Current().Edit(func(m *topology.Map) error {
		defer m.FinishMove()
		return edit(m)
	})
	if err == nil {
		c.maps.Install(m)
	}
	return m, err
}

func (*cluster) ClockSkew() error { return nil }
