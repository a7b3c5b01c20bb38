package zab_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"dynring/coordination/zab"
	"dynring/coordination/zab/zabtest"
	"dynring/storage/disk"
)

func TestGroupGrowsFromOneVoterAndItsFounderLeaves(t *testing.T) {
	inMemory(t, 1, 3, func(t *testing.T, g *group, _ *zabtest.Network) {
		g.snapshotEvery(1024)
		g.start(1)
		founder := g.settle()
		items := g.fill(founder, 20, 50)
		require.ErrorIs(t, founder.AddVoter(t.Context(), 2), zab.ErrNotCaughtUp)
		g.start(2, 3, 4)
		g.settle()
		require.ErrorIs(t, g.running[2].AddVoter(t.Context(), 2), zab.ErrNotLeader)
		for i, id := range g.peers {
			require.NoError(t, founder.AddVoter(t.Context(), id))
			require.Equal(t, g.peers[:i+1], founder.Status().Voters)
		}
		require.NoError(t, founder.RemoveVoter(t.Context(), 1))
		items = append(items, g.fill(g.settle(), 20, 50)...)
		require.Equal(t, zab.Observer, founder.Status().Role)

		g.stop(g.peers...)
		g.start(2, 3)
		g.expect(items...)
		require.Equal(t, g.peers[1:], g.settle().Status().Voters)
	})
}

func TestRemovedPeerIsCutOffUntilItIsAMemberAgain(t *testing.T) {
	inMemory(t, 2, 1, func(t *testing.T, g *group, _ *zabtest.Network) {
		g.start(g.peers...)
		leader := g.settle()
		leader.SetPeers(nil)
		time.Sleep(time.Minute)
		require.NoError(t, leader.write("x"), "voters stay")
		require.False(t, g.running[3].Status().Serving)
		leader.SetPeers(g.peers)
		g.expect("x")
	})
}

func TestVoterThatLostItsFolderButKeptItsIDDoesNotVote(t *testing.T) {
	inMemory(t, 3, 0, func(t *testing.T, g *group, _ *zabtest.Network) {
		g.start(g.peers...)
		g.settle()
		g.stop(3)
		require.NoError(t, g.settle().write("x"))
		g.stop(1, 2)
		g.voters, g.disks[2] = nil, disk.NewMem()
		g.start(2, 3)
		time.Sleep(time.Minute)
		require.Equal(t, zab.Looking, g.running[3].Status().Role)
		g.start(1)
		g.expect("x")
	})
}

func TestTwoHundredNodesFindTheLeaderAndKeepOneConnectionEach(t *testing.T) {
	inMemory(t, 3, 197, func(t *testing.T, g *group, network *zabtest.Network) {
		g.start(g.peers...)
		g.stop(g.settle().id)
		g.settle()
		require.NoError(t, g.running[200].write("x"))
		g.expect("x")
		time.Sleep(time.Second)
		require.Equal(t, 198, network.Connections())
	})
}
