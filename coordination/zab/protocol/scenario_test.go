package protocol_test

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	. "dynring/coordination/zab/protocol"
)

// scenario plays a story under several orders of its steps, and then demands that nothing is
// lost. The story is handed the nodes with the leader first, then followers, then observers.
func scenario(t *testing.T, voters, observers int, limits Limits, story func(w *world, n []*node)) {
	t.Helper()
	for seed := range uint64(8) {
		require.Empty(t, failure(func() {
			w := newWorld(seed, voters, observers, limits)
			leader := w.settle()
			story(w, append([]*node{leader}, slices.DeleteFunc(slices.Clone(w.nodes), func(n *node) bool { return n == leader })...))
			w.converge()
		}), "seed %d", seed)
	}
}

// atEveryStep plays a scenario again and again, and its interruption one step later each time,
// until the steps run out.
func atEveryStep(t *testing.T, voters int, limits Limits, begin, interrupt func(w *world, n []*node)) {
	t.Helper()
	for steps, more := 0, true; more; steps++ {
		more = false
		scenario(t, voters, 0, limits, func(w *world, n []*node) {
			begin(w, n)
			taken := 0
			for taken < steps && w.step() {
				taken++
			}
			more = more || taken == steps
			interrupt(w, n)
		})
	}
}

// piecemeal has every entry sent and written by itself.
func piecemeal() Limits {
	limits := DefaultLimits()
	limits.Batch = 1
	return limits
}

// forgetful has a node that missed anything sent a snapshot.
func forgetful() Limits {
	limits := piecemeal()
	limits.Retain = 0
	return limits
}

// lagAndReturn has the last node miss some writes, and start again.
func lagAndReturn(_ *world, n []*node) {
	n[2].crash()
	n[0].write(3)
	n[2].start()
}

// ZOOKEEPER-3911 and -4646.
func TestAcknowledgingNewLeaderMeansThatTheHistoryIsOnDisk(t *testing.T) {
	atEveryStep(t, 3, piecemeal(), func(w *world, n []*node) {
		n[1].crash()
		n[2].crash()
		n[0].propose() // only the next epoch can commit this
		w.drain()
		n[2].start()
	}, func(w *world, n []*node) {
		n[0].crash()
		w.reboot(n[2])
		n[1].start()
		w.settle().write(1)
	})
}

// ZOOKEEPER-4643 and -4785.
func TestNewEpochOnDiskWithoutItsHistoryWinsNoElection(t *testing.T) {
	atEveryStep(t, 3, piecemeal(), func(w *world, n []*node) {
		lagAndReturn(w, n)
		n[1].crash()
	}, func(w *world, n []*node) {
		n[0].crash()
		w.reboot(n[2])
		n[1].start()
		w.settle().write(1)
	})
}

// ZOOKEEPER-4685 and -4394.
func TestProposalsAndCommitsDuringSynchronisationDisturbNothing(t *testing.T) {
	atEveryStep(t, 3, piecemeal(), lagAndReturn, func(w *world, n []*node) {
		term := n[0].status.Term
		n[1].propose()
		n[0].write(2)
		require.Equal(t, term, n[0].status.Term)
		require.Equal(t, Term(1), n[2].status.Term, "its first session must last")
		require.Equal(t, w.latest, n[2].state)
	})
}

// ZOOKEEPER-3023.
func TestFollowerAppliesWhatWasCommittedBeforeItServes(t *testing.T) {
	for _, limits := range []Limits{piecemeal(), forgetful()} {
		scenario(t, 3, 0, limits, func(w *world, n []*node) {
			lagAndReturn(w, n)
			for n[2].status.Term == 0 {
				require.True(t, w.step())
			}
			require.Equal(t, w.latest, n[2].state)
		})
	}
}

// ZOOKEEPER-4712.
func TestWriteThatOutlivesItsRoleCannotSplitLogAndMemory(t *testing.T) {
	scenario(t, 3, 0, piecemeal(), func(w *world, n []*node) {
		n[0].slowDisk = true
		w.cut(n[0], n[1], n[2])
		n[0].propose()
		n[0].propose()
		w.settle(n[1], n[2]).write(1)
		clear(w.cuts)
		w.pass(2) // it follows and truncates, with its own entry still on the way to disk
		require.Equal(t, Follower, n[0].status.Role)
		n[0].slowDisk = false
		w.settle()
		n[0].write(1)
		w.rebootAll(nil)
		w.settle()
		require.Equal(t, 2, w.count["commits"])
	})
}

// ZOOKEEPER-2355.
func TestBrokenDiffIsResumedFromWhatTheLogHolds(t *testing.T) {
	atEveryStep(t, 3, piecemeal(), lagAndReturn, func(w *world, n []*node) {
		for _, e := range w.ends {
			if e.owner == n[2] {
				e.sever()
			}
		}
		w.settle()
		require.Equal(t, w.latest, n[2].state)
	})
}

// ZOOKEEPER-3642.
func TestHalfInstalledSnapshotLeavesNoTrace(t *testing.T) {
	atEveryStep(t, 3, forgetful(), lagAndReturn, func(w *world, n []*node) {
		n[0].crash()
		if w.rng.IntN(2) == 0 {
			w.reboot(n[2])
		}
		w.settle()
		require.Equal(t, w.latest, n[2].state)
		require.Positive(t, w.count["snapshots sent"])
	})
}

// ZOOKEEPER-4925.
func TestGapInZxidsEndsTheSession(t *testing.T) {
	scenario(t, 3, 0, piecemeal(), func(w *world, n []*node) {
		term := n[2].status.Term
		n[2].paused = true
		n[0].write(2)
		for _, e := range n[2].links {
			e.inbox = slices.DeleteFunc(e.inbox, func(encoded []byte) bool {
				m, _ := DecodeMessage(encoded)
				return len(m.Entries) == 0
			})[1:]
		}
		n[2].paused = false
		w.settle()
		require.Greater(t, n[2].status.Term, term)
		require.Equal(t, w.latest, n[2].state)
	})
}

// ZOOKEEPER-1277.
func TestCounterRollsOverWithoutABreakInService(t *testing.T) {
	limits := DefaultLimits()
	limits.Counter = 20
	scenario(t, 3, 1, limits, func(w *world, n []*node) {
		for _, writer := range n {
			writer.write(25)
		}
		require.Greater(t, w.latest.zxid.Epoch(), uint32(5))
		for _, each := range n {
			require.Equal(t, Term(1), each.status.Term)
		}
		for range 50 {
			n[0].propose() // faster than an epoch can be won
		}
		w.settle()
		for z := range w.states {
			require.LessOrEqual(t, z.Counter(), limits.Counter)
		}
	})
}

// ZOOKEEPER-3144, -3145 and -3249.
func TestSnapshotIsAtExactlyOneZxidWhileWritesGoOn(t *testing.T) {
	limits := piecemeal()
	limits.Snapshot = 200
	atEveryStep(t, 1, limits, func(_ *world, n []*node) {
		for range 12 {
			n[0].propose()
		}
	}, func(w *world, n []*node) {
		w.reboot(n[0])
		w.settle().write(8)
		snapshot := n[0].storedSnapshot()
		require.NotZero(t, snapshot)
		require.Equal(t, w.states[snapshot.zxid], snapshot)
	})
}

// ZOOKEEPER-1675.
func TestBarrierUnderADeposedLeaderNeverPasses(t *testing.T) {
	scenario(t, 5, 1, DefaultLimits(), func(w *world, n []*node) {
		stale := []*node{n[0], n[1], n[5]}
		for _, each := range stale {
			each.paused = true
			w.cut(each, n[2:5]...)
		}
		w.settle(n[2:5]...).write(1)
		for _, each := range stale {
			each.paused = false
			each.barrier()
			require.Len(t, each.barriers, 1)
		}
		w.pass(2 * TimeoutTicks)
		require.Zero(t, w.count["barriers"])
		require.Equal(t, Looking, n[0].status.Role)
	})
}

func TestVoterWithAnEmptyDiskElectsNobody(t *testing.T) {
	scenario(t, 3, 0, DefaultLimits(), func(w *world, n []*node) {
		n[2].crash()
		n[0].write(1)
		n[0].crash()
		lost := n[1].id
		n[1].wipe()
		n[1].start()
		n[2].start()
		w.pass(5 * TimeoutTicks)
		require.Equal(t, Looking, n[1].status.Role)
		require.Equal(t, Looking, n[2].status.Role)

		n[0].start()
		require.Equal(t, n[0].id, w.settle().id)
		require.Equal(t, Observer, n[1].status.Role)
		require.NoError(t, n[0].setVoter(lost, false))
		w.drain()
		require.NoError(t, n[0].setVoter(n[1].id, true))
		w.drain()
		require.Equal(t, Follower, n[1].status.Role)
	})
}
