package test

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"dynring/client"
	"dynring/test/sim"
)

func TestRestartedNodeIsUsedAtOnceWhateverItsClockSays(t *testing.T) {
	sim.Run(t, sim.Options{}, func(t *testing.T, c *sim.Cluster) {
		n := c.Nodes[2]
		for _, end := range []func(){n.Crash, n.Stop} {
			for _, skew := range []time.Duration{-time.Hour, 2 * 365 * 24 * time.Hour, 0} {
				end()
				n.SetClock(skew)
				start := time.Now()
				n.Start()
				c.WaitReady(n)
				require.Less(t, time.Since(start), 3*time.Second)
				for _, through := range c.Nodes {
					value := fmt.Sprint(skew, through)
					put(t, through, key, value, client.WriteOptions{W: "all"})
					requireValues(t, n, key, value)
				}
			}
		}
		// News that its earlier processes are dead must not be taken for its own death.
		for range 60 {
			time.Sleep(time.Second)
			put(t, c.Nodes[0], key, "still there", client.WriteOptions{W: "all"})
		}
	})
}

func TestClusterHealsSoonAfterALongPartition(t *testing.T) {
	sim.Run(t, sim.Options{Nodes: 5}, func(t *testing.T, c *sim.Cluster) {
		c.Isolate(c.Nodes[0], c.Nodes[1])
		time.Sleep(10 * time.Minute)
		c.Heal()
		start := time.Now()
		c.WaitSettled()
		require.Less(t, time.Since(start), 15*time.Second)
	})
}

func TestAcknowledgedWritesSurviveAPowerCutOfEveryNode(t *testing.T) {
	sim.Run(t, sim.Options{}, func(t *testing.T, c *sim.Cluster) {
		c.Nodes[0].SlowDisk(time.Second)
		keys := fill(t, c.Nodes[0], "k", 20)
		for _, n := range c.Nodes {
			n.Crash()
		}
		c.Nodes[0].SlowDisk(0)
		c.Nodes[0].Start()
		c.Nodes[2].Start()
		c.WaitReady(c.Running()...)
		for _, key := range keys {
			requireValues(t, c.Nodes[0], key, key)
		}
	})
}
