package zab_test

import (
	"context"
	"encoding/gob"
	"fmt"
	"io"
	"maps"
	"net"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"dynring/coordination/zab"
	"dynring/coordination/zab/zabtest"
	"dynring/storage/disk"
	"dynring/topology"
)

// list is an application that keeps every transaction, and answers with their number.
type list struct {
	mu       sync.Mutex
	items    []string
	restores int
	notes    []string
	hold     chan struct{} // if set, snapshots wait for it
	refuse   error         // if set, restores fail
}

func (l *list) Apply(txn zab.Txn) any {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.items = append(l.items, string(txn.Data))
	return len(l.items)
}

func (l *list) Snapshot() func(io.Writer) error {
	view := l.read()
	return func(w io.Writer) error {
		if l.hold != nil {
			<-l.hold
		}
		return gob.NewEncoder(w).Encode(view.items)
	}
}

func (l *list) Restore(_ zab.Zxid, r io.Reader) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.refuse != nil {
		return l.refuse
	}
	l.items, l.restores = nil, l.restores+1
	return gob.NewDecoder(r).Decode(&l.items)
}

func (l *list) note(from topology.NodeID, note []byte) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.notes = append(l.notes, fmt.Sprintf("%d:%s", from, note))
}

func (l *list) read() *list {
	l.mu.Lock()
	defer l.mu.Unlock()
	return &list{items: slices.Clip(l.items), restores: l.restores, notes: slices.Clip(l.notes)}
}

type network interface {
	Listen(topology.NodeID, func(topology.NodeID, net.Conn))
	Dialer(topology.NodeID) func(context.Context, topology.NodeID) (net.Conn, error)
	Kill(topology.NodeID)
}

type member struct {
	*zab.Node
	*list
	id topology.NodeID
}

// group runs nodes 1 to n, of which the first few are the founding voters.
type group struct {
	t             testing.TB
	network       network
	voters, peers []topology.NodeID
	disks         map[topology.NodeID]zab.FS
	running       map[topology.NodeID]*member
	adjust        func(*zab.Config)
}

func ids(n int) (all []topology.NodeID) {
	for i := range n {
		all = append(all, topology.NodeID(i+1))
	}
	return all
}

func newGroup(t testing.TB, n network, voters, observers int, newDisk func() zab.FS) *group {
	g := &group{
		t: t, network: n, voters: ids(voters), peers: ids(voters + observers),
		disks: map[topology.NodeID]zab.FS{}, running: map[topology.NodeID]*member{}, adjust: func(*zab.Config) {},
	}
	for _, id := range g.peers {
		g.disks[id] = newDisk()
	}
	t.Cleanup(func() { g.stop(g.live()...) })
	return g
}

// inMemory runs a test on a fake clock, network and disks. No node is started yet.
func inMemory(t *testing.T, voters, observers int, test func(*testing.T, *group, *zabtest.Network)) {
	synctest.Test(t, func(t *testing.T) {
		n := zabtest.NewNetwork()
		test(t, newGroup(t, n, voters, observers, func() zab.FS { return disk.NewMem() }), n)
	})
}

func (g *group) live() []topology.NodeID { return slices.Sorted(maps.Keys(g.running)) }

func (g *group) mem(id topology.NodeID) *disk.Mem { return g.disks[id].(*disk.Mem) }

func (g *group) snapshotEvery(bytes int64) {
	g.adjust = func(c *zab.Config) { c.SnapshotBytes = bytes }
}

func (g *group) open(id topology.NodeID) error {
	app := &list{}
	c := zab.Config{ID: id, Voters: g.voters, Peers: g.peers, FS: g.disks[id], App: app, Dial: g.network.Dialer(id), OnNote: app.note}
	g.adjust(&c)
	node, err := zab.Open(c)
	if err == nil {
		g.running[id] = &member{node, app, id}
		g.network.Listen(id, node.Accept)
	}
	return err
}

func (g *group) start(ids ...topology.NodeID) {
	for _, id := range ids {
		require.NoError(g.t, g.open(id))
	}
}

// stop ends nodes; one in memory loses power.
func (g *group) stop(ids ...topology.NodeID) {
	for _, id := range ids {
		g.network.Kill(id)
		if mem, ok := g.disks[id].(*disk.Mem); ok {
			g.disks[id] = mem.Crash(nil)
		}
	}
	for _, id := range ids {
		require.NoError(g.t, g.running[id].Close())
		delete(g.running, id)
	}
}

func (g *group) await(what string, done func() bool) {
	g.t.Helper()
	for deadline := time.Now().Add(time.Minute); !done(); time.Sleep(2 * time.Millisecond) {
		require.True(g.t, time.Now().Before(deadline), "timed out waiting until %s", what)
	}
}

// settle waits until the given nodes, or else all, serve under one of them, and returns that one.
func (g *group) settle(ids ...topology.NodeID) (leader *member) {
	g.t.Helper()
	if len(ids) == 0 {
		ids = g.live()
	}
	g.await("all serve under one leader", func() bool {
		id := g.running[ids[0]].Status().Leader
		leader = g.running[id]
		return slices.Contains(ids, id) && len(leader.Status().CaughtUp) >= len(ids)-1 &&
			!slices.ContainsFunc(ids, func(other topology.NodeID) bool {
				s := g.running[other].Status()
				return !s.Serving || s.Leader != id
			})
	})
	return leader
}

// others returns the running nodes but one.
func (g *group) others(than *member) []topology.NodeID {
	return slices.DeleteFunc(g.live(), func(id topology.NodeID) bool { return id == than.id })
}

// expect checks that every running node holds exactly these transactions.
func (g *group) expect(items ...string) {
	g.t.Helper()
	g.settle()
	for id, m := range g.running {
		require.NoError(g.t, m.sync())
		require.True(g.t, slices.Equal(items, m.read().items), "node %v has %d transactions, not these %d", id, len(m.read().items), len(items))
	}
}

func (m *member) submit(term zab.Term, data string) <-chan error {
	outcome := make(chan error, 1)
	if err := m.Propose(term, []byte(data), func(_ any, err error) { outcome <- err }); err != nil {
		outcome <- err
	}
	return outcome
}

func (m *member) write(data string) error { return <-m.submit(zab.AnyTerm, data) }

func (m *member) sync() error {
	outcome := make(chan error, 1)
	if err := m.Barrier(zab.AnyTerm, func(err error) { outcome <- err }); err != nil {
		return err
	}
	return <-outcome
}

// fill writes so many distinct transactions of the given size, and returns them.
func (g *group) fill(m *member, count, size int) (items []string) {
	g.t.Helper()
	start := len(m.read().items)
	for i := range count {
		items = append(items, fmt.Sprintf("%04d", start+i)+strings.Repeat("x", size-4))
		require.NoError(g.t, m.write(items[i]))
	}
	return items
}
