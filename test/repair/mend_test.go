package repair

import (
	"bytes"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"dynring/client"
	"dynring/node"
	"dynring/status"
	"dynring/test/sim"
)

// soon is well before the comparison that runs every minute.
const soon = 15 * time.Second

func TestRepairFillsTheGapThatDroppedHintsLeave(t *testing.T) {
	const limit = 20 << 10
	absences := map[string][2]func(*sim.Cluster, *sim.Node){
		"stopped":  {func(_ *sim.Cluster, n *sim.Node) { n.Stop() }, func(_ *sim.Cluster, n *sim.Node) { n.Start() }},
		"frozen":   {func(_ *sim.Cluster, n *sim.Node) { n.Freeze() }, func(_ *sim.Cluster, n *sim.Node) { n.Thaw() }},
		"isolated": {func(c *sim.Cluster, n *sim.Node) { c.Isolate(n) }, func(c *sim.Cluster, _ *sim.Node) { c.Heal() }},
	}
	for name, absence := range absences {
		t.Run(name, func(t *testing.T) {
			sim.Run(t, sim.Options{Configure: func(c *node.Config) { c.HintLimit = limit }}, func(t *testing.T, c *sim.Cluster) {
				n, absent := c.Nodes[0], c.Nodes[2]
				time.Sleep(soon)
				absence[0](c, absent)
				time.Sleep(time.Second)
				for i := range 100 {
					put(t, n, keyOf(i), string(make([]byte, 1000)))
					time.Sleep(100 * time.Millisecond)
				}
				require.Positive(t, n.Metric("dynring_hints_dropped_total"))
				absence[1](c, absent)
				awaitInPlace(t, c, soon)
				require.Positive(t, absent.Metric("dynring_records_mended_total"))
			})
		})
	}
}

func TestAWriteThroughANodeThatLostItsPastSurvivesRepair(t *testing.T) {
	for _, wiped := range []bool{false, true} {
		sim.Run(t, withoutHints(3), func(t *testing.T, c *sim.Cluster) {
			n := c.Nodes[0]
			put(t, n, "k", "first")
			backup := n.Backup()
			for i := range 5 {
				put(t, n, "k", fmt.Sprint(i))
			}
			if n.Restore(backup); wiped {
				n.Wipe()
			}
			n.Start()
			c.WaitReady(n)
			put(t, n, "k", "new")
			c.WaitSettled()
			awaitInPlace(t, c, soon)
			require.Equal(t, []string{"new"}, values(t, c.Nodes[1], "k"))
		})
	}
}

func TestAKeyWrittenByManyActorsConvergesAndSheds(t *testing.T) {
	sim.Run(t, withoutHints(3), func(t *testing.T, c *sim.Cluster) {
		n, behind := c.Nodes[0], c.Nodes[2]
		put(t, n, "k", "first")
		behind.Stop()
		const actors = 40 // a node is a new one at each start
		for i := range actors {
			n.Stop()
			n.Start()
			c.WaitReady(n)
			put(t, n, "k", fmt.Sprint(i))
		}
		long := len(n.Stored(bucket, "k"))
		behind.Start()
		c.WaitSettled()
		remove(t, n, "other") // so that the horizon moves
		time.Sleep(purgeTime)

		repairs := func() float64 {
			return total(c, "dynring_read_repairs_total") + total(c, "dynring_records_mended_total")
		}
		before := repairs()
		for i := range 10 {
			require.Equal(t, []string{fmt.Sprint(actors - 1)}, values(t, c.Nodes[i%3], "k"))
			time.Sleep(10 * time.Second)
		}
		require.Equal(t, before, repairs())
		require.NoError(t, c.EqualReplicas())

		// A new replica holds the same bytes as the old, retired actors included.
		c.Add()
		c.WaitSettled()
		awaitInPlace(t, c, time.Second)
		put(t, n, "k", "last")
		awaitInPlace(t, c, time.Second)
		owners, _ := c.Owners(bucket, "k")
		require.Less(t, len(owners[0].Stored(bucket, "k")), long/4)
	})
}

func TestClientsAreServedWhileALostNodesDataIsCopied(t *testing.T) {
	sim.Run(t, sim.Options{Nodes: 5}, func(t *testing.T, c *sim.Cluster) {
		n, lost := c.Nodes[0], c.Nodes[4]
		batch(t, n, client.OpPut, 0, 1500, bytes.Repeat([]byte("v"), 8<<10))
		for _, n := range c.Nodes {
			n.SlowDisk(20 * time.Millisecond)
		}
		request := func(i int) time.Duration {
			began := time.Now()
			put(t, c.Nodes[i%4], fmt.Sprint("light", i), "v")
			return time.Since(began)
		}
		healthy := request(0)
		lost.Wipe()
		time.Sleep(soon)

		require.NoError(t, n.Client.RemoveNode(t.Context(), lost.Config.Name, "", false))
		var progress []float64
		for i := 1; ; i++ {
			require.Less(t, request(i), 3*healthy)
			cluster, err := n.Client.Status(t.Context())
			require.NoError(t, err)
			if cluster.Move == nil {
				break
			}
			progress = append(progress, cluster.Move.Progress)
		}
		require.True(t, slices.ContainsFunc(progress, func(p float64) bool { return 0 < p && p < 1 }), "%v", progress)
		awaitInPlace(t, c, soon)
	})
}

func TestDamageThatAReadMeetsStartsAScrub(t *testing.T) {
	sim.Run(t, sim.Options{}, func(t *testing.T, c *sim.Cluster) {
		n := c.Nodes[0]
		batch(t, n, client.OpPut, 0, 100, []byte("v"))
		n.Stop()
		n.Start() // with an empty cache
		c.WaitSettled()
		time.Sleep(soon)
		for i := range 10 {
			n.Damage(bucket, keyOf(i))
		}
		object, err := n.Client.Get(t.Context(), bucket, keyOf(0), client.ReadOptions{})
		require.NoError(t, err)
		require.Equal(t, "v", string(object.Values[0].Data))
		awaitInPlace(t, c, soon)

		cluster, err := c.Nodes[1].Client.Status(t.Context())
		require.NoError(t, err)
		report := cluster.Nodes[0].Repair
		require.EqualValues(t, 10, report.Damaged)
		require.WithinDuration(t, time.Now(), report.Verified, soon)
		require.Contains(t, c.Logs(), "check the disk")
	})
}

func TestRepairOnDemandReportsEachNode(t *testing.T) {
	sim.Run(t, sim.Options{}, func(t *testing.T, c *sim.Cluster) {
		n, damaged := c.Nodes[0], c.Nodes[1]
		batch(t, n, client.OpPut, 0, 100, []byte("v"))
		time.Sleep(soon)
		damaged.Damage(bucket, keyOf(7))
		damaged.SlowDisk(3 * time.Second)
		var tasks []string
		run, err := n.Client.Repair(t.Context(), true, func(run status.RepairRun) { tasks = append(tasks, run.Task) })
		require.NoError(t, err)
		require.Contains(t, tasks[1:], status.TaskComparing)
		require.NoError(t, c.EqualReplicas())
		for i, node := range run.Nodes {
			require.Equal(t, status.Repaired{Name: c.Nodes[i].Config.Name, Damaged: int64(i % 2), Mended: int64(i % 2), Bytes: node.Bytes}, node)
		}

		damaged.Stop()
		run, err = n.Client.Repair(t.Context(), false, nil)
		require.NoError(t, err)
		require.Contains(t, run.Nodes[0].Error, "compare with "+damaged.Config.Name)
		require.Contains(t, run.Nodes[1].Error, "cannot be reached")
	})
}
