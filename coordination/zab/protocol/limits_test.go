package protocol_test

import (
	"runtime"
	"testing"
	"weak"

	"github.com/stretchr/testify/require"

	. "dynring/coordination/zab/protocol"
)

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

func TestEntriesThatEveryoneHasAreFreed(t *testing.T) {
	scenario(t, 1, 0, forgetful(), func(w *world, n []*node) {
		for range 100 {
			n[0].propose() // so that the log's array has room to spare
		}
		data := new([1000]byte)
		held := weak.Make(data)
		n[0].proposeData(data[:])
		n[0].write(1)
		n[0].onDisk, n[0].events = Batch{Epoch: n[0].onDisk.Epoch, After: w.latest.zxid}, nil // the simulated driver holds on to these
		runtime.GC()
		require.Nil(t, held.Value())
	})
}
