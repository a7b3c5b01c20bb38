package protocol_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	. "dynring/coordination/zab/protocol"
	"dynring/topology"
)

func TestKilledLeadersAreReplacedWithoutATick(t *testing.T) {
	scenario(t, 5, 1, DefaultLimits(), func(w *world, n []*node) {
		leader := n[0]
		for range 2 {
			leader.crash()
			w.drain()
			leader = w.someLeader()
			require.NotNil(t, leader)
			n[5].write(1)
		}
	})
}

func TestLatestHistoryWins(t *testing.T) {
	scenario(t, 3, 0, DefaultLimits(), func(w *world, n []*node) {
		lagAndReturn(w, n) // it has the higher id
		n[0].crash()
		require.Equal(t, n[1].id, w.settle().id)
	})
}

func TestBestNodeThatReachesNoQuorumDoesNotBlockTheRest(t *testing.T) {
	scenario(t, 5, 0, DefaultLimits(), func(w *world, n []*node) {
		w.cut(n[4], n[1], n[2])
		n[0].crash()
		w.settle(n[1], n[2], n[3]).write(1)
	})
}

func TestLeaderThatLosesItsQuorumStepsDown(t *testing.T) {
	scenario(t, 3, 2, DefaultLimits(), func(w *world, n []*node) {
		w.cut(n[0], n[1], n[2])
		n[1].paused = true
		w.pass(TimeoutTicks + 1)
		require.Equal(t, Looking, n[0].status.Role)
		require.Zero(t, n[3].status.Term, "observers are no quorum")
	})
}

func TestReturningNodeCausesNoElection(t *testing.T) {
	scenario(t, 3, 0, DefaultLimits(), func(w *world, n []*node) {
		before := n[0].status
		for _, absence := range []func(){
			n[2].crash,
			func() { n[2].paused = true },
			func() { w.isolate(n[2]) },
			func() { w.cut(n[2], n[0]) },
			func() { w.cuts[[2]*node{n[0], n[2]}] = true },
		} {
			absence()
			w.pass(5 * TimeoutTicks)
			w.heal()
			w.settle()
			require.Equal(t, before, n[0].status)
		}
	})
}

func TestNodeFromAFailedElectionIsAdmittedWithoutABreakInService(t *testing.T) {
	scenario(t, 3, 0, DefaultLimits(), func(w *world, n []*node) {
		n[2].crash()
		n[2].start()
		noError(n[2].store.Log.Append(Batch{Epoch: 40, After: n[2].onDisk.Last()}))
		w.reboot(n[2])
		require.Equal(t, n[0].id, w.settle().id)
		require.Equal(t, uint32(41), n[2].status.Epoch)
		require.Equal(t, Term(1), n[0].status.Term)
		require.Equal(t, Term(1), n[1].status.Term)
	})
}

func TestSlowDisksAndApplicationsCauseNoElection(t *testing.T) {
	scenario(t, 3, 1, DefaultLimits(), func(w *world, n []*node) {
		for _, each := range n {
			each.slowDisk, each.slowApp = true, true
			each.propose()
		}
		w.pass(3 * TimeoutTicks)
		w.heal()
		w.drain()
		for _, each := range n {
			require.Equal(t, 1, each.answered)
		}
	})
}

func TestLeaderWithAStalledDiskIsOutvotedAndThenReplaced(t *testing.T) {
	scenario(t, 3, 0, DefaultLimits(), func(w *world, n []*node) {
		n[0].slowDisk = true
		n[0].write(3)
		w.pass(5 * TimeoutTicks)
		require.Equal(t, Looking, n[0].status.Role)
		w.settle(n[1], n[2]).write(1)
	})
}

func TestEpochIsPromisedOnceAndNeverToAnEarlierHistory(t *testing.T) {
	stored := Stored{Snapshot: Snapshot{Zxid: FirstOf(3) + 5, Voters: []topology.NodeID{1, 2, 3}}}
	m := New(Config{ID: 1, Limits: DefaultLimits()}, stored)
	answer := func(from topology.NodeID, epoch uint32, last Zxid) Kind {
		link := m.Accept(from)
		m.Receive(link, Message{Kind: KindNewEpoch, Epoch: epoch, Zxid: last})
		m.NextWrite()
		m.Written()
		sent := m.Outgoing(link, nil)
		return sent[len(sent)-1].Kind
	}
	require.Equal(t, KindRefuse, answer(2, 4, stored.Last()-1))
	require.Equal(t, KindPromise, answer(2, 4, stored.Last()))
	require.Equal(t, KindRefuse, answer(3, 4, stored.Last()+1))
	require.Equal(t, KindPromise, answer(3, 5, stored.Last()+1))
}
