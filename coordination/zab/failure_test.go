package zab_test

import (
	"errors"
	"io"
	"net"
	"slices"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"dynring/coordination/zab"
	"dynring/coordination/zab/zabtest"
	"dynring/storage/disk"
)

// The clock in these tests is synctest's: it counts waits for timers, and nothing else.

func TestKilledLeadersAreReplacedAtOnce(t *testing.T) {
	inMemory(t, 5, 0, func(t *testing.T, g *group, _ *zabtest.Network) {
		g.start(g.peers...)
		var items []string
		for range 2 {
			items = append(items, g.fill(g.settle(), 3, 4)...)
			killed := time.Now()
			g.stop(g.settle().id)
			synctest.Wait()
			g.settle()
			require.Zero(t, time.Since(killed))
		}
		g.expect(append(items, g.fill(g.settle(), 3, 4)...)...)
	})
}

func TestFrozenLeaderIsReplacedAfterTheTimeoutAndReturnsAsAFollower(t *testing.T) {
	inMemory(t, 3, 1, func(t *testing.T, g *group, network *zabtest.Network) {
		g.start(g.peers...)
		old := g.settle()
		frozen := time.Now()
		network.Freeze(old.id)
		leader := g.settle(g.others(old)...)
		require.InDelta(t, zab.DefaultElectionTimeout, time.Since(frozen), float64(zab.DefaultElectionTimeout/3))
		require.NoError(t, leader.write("x"))
		term := leader.Status().Term
		network.Thaw(old.id)
		g.expect("x")
		require.Equal(t, term, leader.Status().Term)
	})
}

func TestFullDisksAcknowledgeNothingAndRecoverUnaided(t *testing.T) {
	for _, voters := range []int{1, 3} {
		inMemory(t, voters, 0, func(t *testing.T, g *group, _ *zabtest.Network) {
			g.start(g.peers...)
			leader := g.settle()
			for _, id := range g.peers {
				g.mem(id).SetFull(true)
			}
			require.ErrorIs(t, leader.write("unsure"), zab.ErrUnknownOutcome)
			time.Sleep(time.Minute)
			require.ErrorIs(t, leader.Status().Problem, syscall.ENOSPC)
			require.ErrorIs(t, leader.write("refused"), zab.ErrNotServing)
			require.Empty(t, leader.read().items)

			for _, id := range g.peers {
				g.mem(id).SetFull(false)
			}
			require.NoError(t, g.settle().write("sure"))
			require.NoError(t, leader.Status().Problem)
			items := g.settle().read().items
			require.Contains(t, [][]string{{"sure"}, {"unsure", "sure"}}, items)
			g.expect(items...)
		})
	}
}

func TestLeaderWithAFullDiskMakesWay(t *testing.T) {
	inMemory(t, 3, 0, func(t *testing.T, g *group, _ *zabtest.Network) {
		g.start(g.peers...)
		full := g.settle()
		g.mem(full.id).SetFull(true)
		full.submit(zab.AnyTerm, "unsure")
		require.NoError(t, g.settle(g.others(full)...).write("sure"))
	})
}

func TestWritesGoOnWhileASnapshotIsWrittenAndAfterItFails(t *testing.T) {
	inMemory(t, 1, 0, func(t *testing.T, g *group, _ *zabtest.Network) {
		hold := make(chan struct{})
		g.adjust = func(c *zab.Config) { c.SnapshotBytes, c.App.(*list).hold = 4096, hold }
		g.start(1)
		node := g.settle()
		items := g.fill(node, 200, 100)
		before, _ := g.mem(1).List()
		require.NotContains(t, before, "snapshot")

		g.mem(1).SetFull(true)
		close(hold)
		g.await("the failure shows", func() bool { return node.Status().Problem != nil })
		g.mem(1).SetFull(false)
		g.await("the snapshot is tried again", func() bool { return node.Status().Problem == nil })
		after, _ := g.mem(1).List()
		require.Greater(t, len(before), 10)
		require.Len(t, after, 2, "the snapshot and one segment")

		g.stop(1)
		g.start(1)
		g.expect(items...)
	})
}

func TestLateNodeIsSentASnapshotEvenIfTheLeadersHasRotted(t *testing.T) {
	inMemory(t, 1, 2, func(t *testing.T, g *group, _ *zabtest.Network) {
		g.start(1)
		items := g.fill(g.settle(), 6, 1<<20)
		g.start(2)
		g.expect(items...)

		file, err := g.mem(1).Open("snapshot")
		require.NoError(t, err)
		_, err = file.WriteAt([]byte("rot"), 1<<20)
		require.NoError(t, err)
		g.start(3)
		g.expect(items...)
		require.Equal(t, 1, g.running[2].read().restores)
		require.Equal(t, 1, g.running[3].read().restores)
	})
}

func TestFailedRestoreEndsTheNode(t *testing.T) {
	inMemory(t, 1, 1, func(t *testing.T, g *group, _ *zabtest.Network) {
		refusal := errors.New("unknown format")
		g.adjust = func(c *zab.Config) { c.App.(*list).refuse = refusal }
		g.start(1)
		g.fill(g.settle(), 6, 1<<20)
		g.start(2)
		g.await("it fails", func() bool { return len(g.running[2].Failed()) > 0 })
		require.ErrorIs(t, <-g.running[2].Failed(), refusal)
		require.False(t, g.running[2].Status().Serving)
		g.stop(2)
		require.ErrorIs(t, g.open(2), refusal)
	})
}

func TestPeerThatMakesNoSenseIsHungUpOn(t *testing.T) {
	inMemory(t, 1, 1, func(t *testing.T, g *group, _ *zabtest.Network) {
		g.start(1)
		leader := g.settle()
		for _, input := range []string{"ZAB\x02", "ZAB\x01\xff\xff\xff\xff0000", "ZAB\x01\x01\x00\x00\x000000x"} {
			near, far := net.Pipe()
			leader.Accept(2, far)
			sent := time.Now()
			_, _ = io.WriteString(near, input)
			_, err := io.ReadAll(near)
			require.NoError(t, err)
			require.Zero(t, time.Since(sent))
		}
		require.NoError(t, leader.write("x"))
	})
}

func TestBadConfigurationIsRefused(t *testing.T) {
	inMemory(t, 1, 0, func(t *testing.T, g *group, _ *zabtest.Network) {
		for complaint, spoil := range map[string]func(*zab.Config){
			"needs an ID":            func(c *zab.Config) { c.ID = 0 },
			"must be at least 100ms": func(c *zab.Config) { c.ElectionTimeout = time.Millisecond },
			"must not be negative":   func(c *zab.Config) { c.SnapshotBytes = -1 },
		} {
			g.adjust = spoil
			require.ErrorContains(t, g.open(1), complaint)
		}
	})
}

func TestRecoveredNodeLeadsAloneAndOtherSurvivorsTakeItsHistory(t *testing.T) {
	inMemory(t, 3, 1, func(t *testing.T, g *group, _ *zabtest.Network) {
		g.start(g.peers...)
		items := g.fill(g.settle(), 3, 4)
		g.expect(items...)
		synctest.Wait()
		g.stop(1)
		g.settle()
		require.NoError(t, g.running[4].write("lost with the majority"))
		seen := g.running[4].Status().Applied
		g.stop(2, 3)

		require.ErrorContains(t, zab.Recover(disk.NewMem(), 1), "no coordination history")
		require.NoError(t, zab.Recover(g.disks[1], 1))
		g.peers = slices.Delete(g.peers, 1, 3)
		g.start(1)
		require.NoError(t, g.settle().write("next"))
		g.expect(append(items, "next")...)
		require.Greater(t, g.running[4].Status().Applied, seen)
		require.Equal(t, ids(1), g.running[4].Status().Voters)
	})
}
