package protocol_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	. "dynring/coordination/zab/protocol"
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

func TestSlowApplicationsHoldTheGroupBack(t *testing.T) {
	limits := piecemeal()
	limits.Backlog = 500
	scenario(t, 3, 0, limits, func(w *world, n []*node) {
		n[1].slowApp, n[2].slowApp = true, true
		for range 50 {
			n[0].propose()
			w.drain()
		}
		require.Less(t, n[0].answered, 10)
		w.heal()
		w.drain()
		require.Equal(t, 50, n[0].answered)
	})
}

func TestLearnerThatFallsTooFarBehindIsDropped(t *testing.T) {
	limits := forgetful()
	limits.Window, limits.Lag = 200, 1000
	scenario(t, 1, 1, limits, func(w *world, n []*node) {
		n[1].paused = true
		n[0].write(20)
		for _, e := range n[1].links {
			require.Less(t, len(e.inbox), 10, "the window bounds what is sent")
		}
		w.pass(1)
		require.Empty(t, n[0].status.CaughtUp)
	})
}

func TestVotersChangeOneAtATimeAndNeverLoseTheirQuorum(t *testing.T) {
	scenario(t, 1, 3, DefaultLimits(), func(w *world, n []*node) {
		n[3].crash()
		w.drain()
		require.ErrorIs(t, n[0].setVoter(n[0].id, false), ErrLastVoter)
		require.ErrorIs(t, n[0].setVoter(n[3].id, true), ErrNotCaughtUp)
		require.ErrorIs(t, n[1].setVoter(n[1].id, true), ErrNotLeader)
		require.NoError(t, n[0].setVoter(n[1].id, true))
		require.ErrorIs(t, n[0].setVoter(n[2].id, true), ErrChangePending)
		w.drain()
		require.NoError(t, n[0].setVoter(n[2].id, true))
		w.drain()
		n[2].crash()
		w.drain()
		require.ErrorIs(t, n[0].setVoter(n[1].id, false), ErrNotCaughtUp)
	})
}

func TestLeaderThatRemovesItselfSurvivesACrashAtAnyStep(t *testing.T) {
	atEveryStep(t, 2, DefaultLimits(), func(_ *world, n []*node) {
		require.NoError(t, n[0].setVoter(n[0].id, false))
	}, func(w *world, _ []*node) {
		w.rebootAll(nil)
		leader := w.settle()
		require.Contains(t, leader.status.Voters, leader.id)
	})
}
