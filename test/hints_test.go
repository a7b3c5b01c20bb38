package test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"dynring/client"
	"dynring/node"
	"dynring/test/sim"
)

func TestHintsOutliveACrashAndReachTheirOwner(t *testing.T) {
	sim.Run(t, sim.Options{}, func(t *testing.T, c *sim.Cluster) {
		keeper, owner := c.Nodes[0], c.Nodes[2]
		owner.Stop()
		fill(t, keeper, "k", 20)
		keys := fill(t, keeper, "k", 20)
		time.Sleep(time.Second)
		keeper.Crash()
		keeper.Start()
		require.EqualValues(t, len(keys), keeper.Metric("dynring_hints"), "hints for one key merge")

		c.Nodes[1].Stop()
		c.WaitReady(keeper)
		require.ErrorIs(t, tryPut(t, keeper, key, "value", client.WriteOptions{}), client.ErrUnavailable, "a hint is no replica")
		c.Nodes[1].Start()
		owner.Start()
		c.WaitSettled()
		requireSameCopies(t, c, keys...)
		require.EqualValues(t, len(keys), keeper.Metric("dynring_hints_delivered_total"))
		require.Zero(t, keeper.Metric("dynring_hint_bytes"))
	})
}

func TestHintsAreBoundedAndWritesGoOn(t *testing.T) {
	const limit = 50 << 10
	sim.Run(t, sim.Options{Configure: func(c *node.Config) { c.HintLimit = limit }}, func(t *testing.T, c *sim.Cluster) {
		n, value := c.Nodes[0], strings.Repeat("v", 1000)
		c.Nodes[2].Stop()
		for i := range 200 {
			overwrite(t, n, fmt.Sprint(i), value)
		}
		require.InDelta(t, limit, n.Metric("dynring_hint_bytes"), 2000)
		require.EqualValues(t, 200, n.Metric("dynring_hints")+n.Metric("dynring_hints_dropped_total"))
	})
}

func TestWritesOnTheirWayToAFrozenOwnerBecomeHints(t *testing.T) {
	for name, end := range map[string]func(*sim.Node){
		"they time out":         func(*sim.Node) { time.Sleep(time.Minute) },
		"the coordinator stops": func(n *sim.Node) { n.Stop(); n.Start() },
	} {
		t.Run(name, func(t *testing.T) {
			sim.Run(t, sim.Options{}, func(t *testing.T, c *sim.Cluster) {
				c.Nodes[2].Freeze()
				keys := fill(t, c.Nodes[0], "k", 20)
				end(c.Nodes[0])
				require.EqualValues(t, len(keys), c.Nodes[0].Metric("dynring_hints"))
				c.Nodes[2].Crash()
				c.Nodes[2].Start()
				c.WaitSettled()
				requireSameCopies(t, c, keys...)
			})
		})
	}
}

func TestLateHintDoesNotUndoLaterWrites(t *testing.T) {
	sim.Run(t, sim.Options{}, func(t *testing.T, c *sim.Cluster) {
		keeper, other, owner := c.Nodes[0], c.Nodes[1], c.Nodes[2]
		owner.Stop()
		keys := fill(t, keeper, "k", 2)
		keeper.Stop()
		owner.Start()
		c.WaitReady(owner)
		overwrite(t, other, keys[0], "later")
		_, err := other.Client.Delete(t.Context(), bucket, keys[1], client.WriteOptions{})
		require.NoError(t, err)

		keeper.Start()
		c.WaitSettled()
		requireSameCopies(t, c, keys...)
		requireValues(t, owner, keys[0], "later")
		requireValues(t, owner, keys[1])
	})
}

func TestASlowHintStoreHoldsUpNoWriteAndRepairFillsTheGap(t *testing.T) {
	const limit, writes = 50 << 10, 400
	sim.Run(t, sim.Options{Nodes: 4, Configure: func(c *node.Config) { c.HintLimit = limit }}, func(t *testing.T, c *sim.Cluster) {
		absent, value := c.Nodes[3], strings.Repeat("v", 1000)
		absent.Stop()
		c.Nodes[0].SlowDisk(10 * time.Second)
		// The slow node owns none of the keys, so all that it writes are hints.
		start := time.Now()
		for i, written := 0, 0; written < writes; i++ {
			if _, others := c.Owners(bucket, fmt.Sprint(i)); others[0] == c.Nodes[0] {
				overwrite(t, c.Nodes[written%3], fmt.Sprint(i), value)
				written++
			}
		}
		require.Less(t, time.Since(start), 10*time.Second)
		time.Sleep(time.Minute)
		var kept, dropped float64
		for _, n := range c.Except(absent) {
			require.LessOrEqual(t, n.Metric("dynring_hint_bytes"), float64(limit+2000))
			kept, dropped = kept+n.Metric("dynring_hints"), dropped+n.Metric("dynring_hints_dropped_total")
		}
		require.Positive(t, dropped)
		require.EqualValues(t, writes, kept+dropped)

		c.Nodes[0].SlowDisk(0)
		absent.Start()
		c.WaitSettled()
		c.Eventually(c.EqualReplicas)
	})
}
