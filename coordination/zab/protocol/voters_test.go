package protocol_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	. "dynring/coordination/zab/protocol"
)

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
