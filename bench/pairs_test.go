package main

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"dynring/test/harness"
)

func TestOpenLoopChargesAStallToEveryRequestThatItHoldsUp(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		stallOnce := func(_, turn int) error {
			if turn == 100 {
				time.Sleep(100 * time.Millisecond)
			}
			return nil
		}
		f, err := openLoop(&harness.Cluster{}, 1, 1000, time.Second, stallOnce)
		require.NoError(t, err)
		require.Zero(t, f.P50)
		require.InDelta(t, 90, f.P99, 1, "ten of the thousand requests waited for longer")
	})
}

func TestRowsShowMissesAndFailures(t *testing.T) {
	row := func(bound target, ratio float64, ours figures) string {
		return outcome{pair{name: "x", target: bound}, [2]figures{ours, {OpsPerSecond: 20_049, CPUPerOp: 10}}, ratio}.String()
	}
	require.Equal(t, "| x | 17,000 | 20,000 | 0.85 | 12.3, 10 | ≥ 0.85 |", row(target{leastRate: 0.85}, 0.85, figures{OpsPerSecond: 17_042, CPUPerOp: 12.34}))
	require.Contains(t, row(target{leastRate: 0.85}, 0.84, figures{}), "**≥ 0.85, missed**")
	require.Contains(t, row(target{mostCPU: 1.5}, 1, figures{CPUPerOp: 16}), "**CPU 1.60 ≤ 1.5, missed**")
	require.Contains(t, row(target{}, 1, figures{Errors: 3}), "**3 and 0 failed**")
}
