package coordination_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"dynring/coordination"
	"dynring/coordination/coordtest"
	"dynring/coordination/tree"
	"dynring/coordination/zab"
	"dynring/topology"
)

const (
	setCommand coordination.CommandID = iota + 1
	failCommand
	setting = tree.ConfigPath + "/x"
)

var errRefused = errors.New("refused")

func registerCommands(n *coordtest.Node) {
	set := func(txn *tree.Txn, args []byte) (any, error) {
		txn.Create(setting, nil)
		return txn.Zxid(), txn.SetData(setting, args).Err()
	}
	n.Register(setCommand, set)
	n.Register(failCommand, func(txn *tree.Txn, args []byte) (any, error) {
		_, _ = set(txn, args)
		return nil, errRefused
	})
}

func set(t *testing.T, n *coordtest.Node, value string) {
	t.Helper()
	_, err := n.Submit(t.Context(), setCommand, []byte(value))
	require.NoError(t, err)
}

// get returns the znode at path after a barrier, or nil.
func get(t *testing.T, n *coordtest.Node, path string) (node *tree.Node) {
	t.Helper()
	require.NoError(t, n.Barrier(t.Context()))
	n.Read(func(v coordination.View) { node = v.Get(path) })
	return node
}

func TestCommandsRunOnEveryNodeOrOnNone(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g := coordtest.Start(t, coordtest.Options{Prepare: registerCommands})
		changed, stop := g.Nodes[2].Changes(tree.ConfigPath)
		defer stop()
		zxid, err := g.Followers()[0].Submit(t.Context(), setCommand, []byte("1"))
		require.NoError(t, err)
		<-changed
		synctest.Wait()
		select {
		case <-changed: // One transaction may signal more than once.
		default:
		}

		_, err = g.Leader().Submit(t.Context(), failCommand, []byte("2"))
		require.ErrorIs(t, err, errRefused)
		for _, n := range g.Nodes {
			require.Equal(t, "1", string(get(t, n, setting).Data()))
			require.Equal(t, zxid, get(t, n, setting).Stat().Mzxid)
		}
		require.Empty(t, changed)
	})
}

func TestRequestsWaitOutAnElectionButNotAnOutage(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g := coordtest.Start(t, coordtest.Options{Prepare: registerCommands})
		followers := g.Followers()
		g.Leader().Kill()
		synctest.Wait()
		set(t, followers[0], "after one loss")

		followers[1].Kill()
		time.Sleep(10 * time.Second)
		start := time.Now()
		_, err := followers[0].Submit(t.Context(), setCommand, []byte("after two"))
		require.ErrorIs(t, err, coordination.ErrUnavailable)
		require.ErrorIs(t, followers[0].Barrier(t.Context()), coordination.ErrUnavailable)
		require.Zero(t, time.Since(start))

		followers[1].Start()
		require.Equal(t, "after one loss", string(get(t, g.Leader(), setting).Data()))
	})
}

func TestADeposedLeaderNeitherReadsNorDecides(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		terms := make(chan coordination.Leader, 10)
		g := coordtest.Start(t, coordtest.Options{Prepare: func(n *coordtest.Node) {
			registerCommands(n)
			n.WhileLeading(func(_ context.Context, l coordination.Leader) { terms <- l })
		}})
		old, term := g.Leader(), <-terms
		_, err := term.Submit(t.Context(), setCommand, []byte("1"))
		require.NoError(t, err)

		old.Freeze()
		require.ErrorIs(t, old.Barrier(t.Context()), coordination.ErrUnavailable)
		set(t, g.Leader(), "2")
		old.Thaw()
		g.Leader()
		_, err = term.Submit(t.Context(), setCommand, []byte("late"))
		require.ErrorIs(t, err, coordination.ErrUnavailable)
		require.Equal(t, "2", string(get(t, old, setting).Data()))
	})
}

func TestMapSwapsHaveOneWinnerAndReachEveryNodeInOrder(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var mu sync.Mutex
		seen := map[topology.NodeID][]string{}
		g := coordtest.Start(t, coordtest.Options{Prepare: registerCommands, Configure: func(c *coordination.Config) {
			c.SnapshotBytes = 4 << 10
			c.OnMap = func(epoch uint64, encoded []byte) {
				mu.Lock()
				defer mu.Unlock()
				seen[c.ID] = append(seen[c.ID], fmt.Sprint(epoch, " ", string(encoded)))
			}
		}})
		seenBy := func(n *coordtest.Node) []string {
			require.NoError(t, n.Barrier(t.Context()))
			mu.Lock()
			defer mu.Unlock()
			maps := seen[n.ID]
			delete(seen, n.ID)
			return maps
		}
		for i, attempt := range []struct {
			epoch uint64
			wins  bool
		}{{1, false}, {0, false}, {2, true}, {2, false}, {3, true}} {
			swapped, err := g.Nodes[i%3].SwapMap(t.Context(), attempt.epoch, fmt.Append(nil, "attempt ", i))
			require.NoError(t, err)
			require.Equal(t, attempt.wins, swapped, attempt)
		}
		for _, n := range g.Nodes {
			require.Equal(t, []string{"2 attempt 2", "3 attempt 4"}, seenBy(n))
		}

		late := g.Followers()[0]
		late.Kill()
		_, err := g.Leader().SwapMap(t.Context(), 4, []byte("while away"))
		require.NoError(t, err)
		for range 100 {
			set(t, g.Leader(), strings.Repeat("x", 1000))
		}
		for range 2 { // first from the leader's snapshot, then from its own
			late.Start()
			g.Leader()
			maps := seenBy(late)
			require.Equal(t, "4 while away", maps[len(maps)-1])
			require.Equal(t, get(t, g.Leader(), setting), get(t, late, setting))
			late.Kill()
		}
	})
}

func TestRolesFollowTheVoters(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g := coordtest.Start(t, coordtest.Options{})
		leader, other := g.Leader(), g.Followers()[0]
		require.Equal(t, zab.Leader, other.Role(leader.ID))
		changed := leader.Changed()
		require.NoError(t, leader.RemoveVoter(t.Context(), other.ID))
		<-changed
		time.Sleep(5 * time.Second)
		require.Equal(t, zab.Observer, leader.Role(other.ID))
		require.NoError(t, leader.AddVoter(t.Context(), other.ID))
		synctest.Wait()
		require.Equal(t, zab.Follower, leader.Role(other.ID))
	})
}

func TestAnUnknownCommandStopsTheNodeRatherThanSetItApart(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g := coordtest.Start(t, coordtest.Options{Prepare: func(n *coordtest.Node) {
			if n.ID != 3 {
				registerCommands(n)
			}
		}})
		set(t, g.Nodes[0], "1")
		require.ErrorContains(t, <-g.Nodes[2].Failed(), "unknown command 1")
	})
}
