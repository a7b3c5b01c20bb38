package test

import (
	"fmt"
	"strings"
	"sync"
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

func TestASlowHintStoreKeepsToItsLimitAndRepairFillsTheGap(t *testing.T) {
	const limit, writes = 50 << 10, 200
	sim.Run(t, sim.Options{Configure: func(c *node.Config) { c.HintLimit = limit }}, func(t *testing.T, c *sim.Cluster) {
		n, absent, value := c.Nodes[0], c.Nodes[2], strings.Repeat("v", 1000)
		absent.Stop()
		n.SlowDisk(500 * time.Millisecond)
		var writers sync.WaitGroup
		for i := range writes {
			writers.Go(func() {
				if err := tryPut(t, n, fmt.Sprint(i), value, client.WriteOptions{}); err != nil {
					t.Error(err)
				}
			})
		}
		writers.Wait()
		time.Sleep(10 * time.Second)
		require.Positive(t, n.Metric("dynring_hint_bytes"))
		require.LessOrEqual(t, n.Metric("dynring_hint_bytes"), float64(limit+2000))
		require.EqualValues(t, writes, n.Metric("dynring_hints")+n.Metric("dynring_hints_dropped_total"))

		n.SlowDisk(0)
		absent.Start()
		c.WaitSettled()
		c.Eventually(c.EqualReplicas)
	})
}
