// Package coordtest runs groups of coordination services in memory, for tests under testing/synctest.
package coordtest

import (
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"dynring/coordination"
	"dynring/coordination/zab/zabtest"
	"dynring/storage/disk"
	"dynring/topology"
)

// Options shape a group. Both hooks are optional, and run at every start of a node.
type Options struct {
	Nodes     int                        // all of them voters; 0 means 3
	Configure func(*coordination.Config) // before New
	Prepare   func(*Node)                // between New and Start
}

// Group is a set of nodes on one fake network.
type Group struct {
	Nodes   []*Node
	t       testing.TB
	options Options
	network *zabtest.Network
	ids     []topology.NodeID
}

// Node is one member of a Group.
type Node struct {
	*coordination.Service // a new one after each Start
	ID                    topology.NodeID
	Disk                  *disk.Mem
	group                 *Group
	unreachable           atomic.Bool // a timer may thaw the node
}

// Start returns a group that has a leader, and ends with the test.
func Start(t testing.TB, o Options) *Group {
	g := &Group{t: t, options: o, network: zabtest.NewNetwork()}
	if o.Nodes == 0 {
		o.Nodes = 3
	}
	for i := range o.Nodes {
		id := topology.NodeID(i + 1)
		g.ids, g.Nodes = append(g.ids, id), append(g.Nodes, &Node{ID: id, Disk: disk.NewMem(), group: g})
	}
	for _, n := range g.Nodes {
		n.Start()
		t.Cleanup(n.Kill)
	}
	g.Leader()
	return g
}

// Leader waits until all nodes that are neither killed nor frozen serve under one of them.
func (g *Group) Leader() *Node {
	g.t.Helper()
	for range 6000 {
		if leader := g.agreedLeader(); leader != nil {
			return leader
		}
		time.Sleep(10 * time.Millisecond)
	}
	require.FailNow(g.t, "no leader within a minute")
	return nil
}

func (g *Group) agreedLeader() (leader *Node) {
	for _, n := range g.Nodes {
		if n.unreachable.Load() {
			continue
		}
		status := n.Status()
		if !status.Serving || leader != nil && leader.ID != status.Leader || g.Nodes[status.Leader-1].unreachable.Load() {
			return nil
		}
		leader = g.Nodes[status.Leader-1]
	}
	return leader
}

// Followers waits for a leader, and returns the other nodes that are neither killed nor frozen.
func (g *Group) Followers() (followers []*Node) {
	g.t.Helper()
	leader := g.Leader()
	for _, n := range g.Nodes {
		if n != leader && !n.unreachable.Load() {
			followers = append(followers, n)
		}
	}
	return followers
}

// Start starts a node that was killed, from what is on its disk.
func (n *Node) Start() {
	g := n.group
	config := coordination.Config{ID: n.ID, FS: n.Disk, Dial: g.network.Dialer(n.ID)}
	if g.options.Configure != nil {
		g.options.Configure(&config)
	}
	n.Service = coordination.New(config)
	n.unreachable.Store(false)
	if g.options.Prepare != nil {
		g.options.Prepare(n)
	}
	g.network.Listen(n.ID, n.Accept)
	require.NoError(g.t, n.Service.Start(g.ids, g.ids))
}

// Kill cuts the node's power: its connections close, and what it had not synced is lost.
func (n *Node) Kill() {
	n.group.network.Kill(n.ID)
	n.Disk = n.Disk.Crash(nil)
	n.unreachable.Store(true)
	_ = n.Close() // It may well fail to write its last words.
}

// Freeze silently stops the node's traffic with the others. The node itself runs on.
func (n *Node) Freeze() {
	n.group.network.Freeze(n.ID)
	n.unreachable.Store(true)
}

// Thaw undoes Freeze.
func (n *Node) Thaw() {
	n.group.network.Thaw(n.ID)
	n.unreachable.Store(false)
}
