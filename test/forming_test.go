package test

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"dynring/client"
	"dynring/test/sim"
)

func clusterOf(t *testing.T, n *sim.Node) string {
	s, err := n.Client.Status(t.Context())
	require.NoError(t, err)
	return s.ClusterID
}

func TestNodesFormOneClusterInAnyOrderOfStart(t *testing.T) {
	for _, order := range [][]int{{0, 1, 2}, {0, 2, 1}, {1, 0, 2}, {1, 2, 0}, {2, 0, 1}, {2, 1, 0}} {
		for _, gap := range []time.Duration{0, 70 * time.Millisecond, 20 * time.Second} {
			t.Run(fmt.Sprint(order, gap), func(t *testing.T) {
				sim.Run(t, sim.Options{Unstarted: true, Names: order[0] == 1}, func(t *testing.T, c *sim.Cluster) {
					for _, i := range order {
						time.Sleep(gap)
						c.Nodes[i].Start()
					}
					start := time.Now()
					c.WaitSettled()
					require.Less(t, time.Since(start), 3*time.Second)
					require.EqualValues(t, 1, c.Nodes[0].Map().Epoch, "all three are founders")
				})
			})
		}
	}
}

func TestNoClusterIsFoundedUntilEverySeedHasAnswered(t *testing.T) {
	sim.Run(t, sim.Options{Unstarted: true}, func(t *testing.T, c *sim.Cluster) {
		c.Nodes[0].Start()
		c.Nodes[1].Start()
		time.Sleep(2 * time.Minute)
		for _, n := range c.Running() {
			require.ErrorContains(t, n.Client.Ready(t.Context()), c.Nodes[2].GossipAddress())
			require.ErrorIs(t, tryPut(t, n, key, "value", sloppyWrite), client.ErrUnavailable)
		}
		c.Nodes[2].Start()
		c.WaitSettled()
	})
}

func TestCrashesWhileFormingStillGiveOneCluster(t *testing.T) {
	for _, victims := range [][]int{{0}, {1}, {0, 1, 2}} {
		for after := time.Duration(0); after < 300*time.Millisecond; after = after*2 + time.Millisecond {
			t.Run(fmt.Sprint(victims, after), func(t *testing.T) {
				sim.Run(t, sim.Options{Unstarted: true, Latency: time.Millisecond}, func(t *testing.T, c *sim.Cluster) {
					for _, n := range c.Nodes {
						n.Start()
					}
					time.Sleep(after)
					for _, i := range victims {
						c.Nodes[i].Crash()
					}
					for _, n := range c.Nodes {
						n.Start()
					}
					c.WaitSettled()
				})
			})
		}
	}
}

func TestFoundersOfOneNameAreToldSo(t *testing.T) {
	sim.Run(t, sim.Options{Unstarted: true}, func(t *testing.T, c *sim.Cluster) {
		c.Nodes[2].Config.Name = c.Nodes[1].Config.Name
		for _, n := range c.Nodes {
			n.Start()
		}
		c.Eventually(func() error {
			if len(c.Running()) == len(c.Nodes) {
				return fmt.Errorf("%v all run", c.Nodes)
			}
			return nil
		})
		require.ErrorContains(t, c.Except(c.Running()...)[0].WaitExit(), `named "n2"`)

		c.Nodes[2].Stop()
		c.Nodes[2].Config.Name = "n3"
		for _, n := range c.Nodes {
			n.Start()
		}
		c.WaitSettled()
	})
}

func TestNewcomerCannotTakeALiveMembersName(t *testing.T) {
	sim.Run(t, sim.Options{}, func(t *testing.T, c *sim.Cluster) {
		epoch, namesake := c.Nodes[0].Map().Epoch, c.NewNode()
		namesake.Config.Name = "n2"
		namesake.Start()
		require.ErrorContains(t, namesake.WaitExit(), `named "n2" already`)
		c.WaitSettled()
		require.Equal(t, epoch, c.Nodes[0].Map().Epoch)
	})
}

func TestFreshNodesWithDifferentSeedsWaitAndSayWhy(t *testing.T) {
	sim.Run(t, sim.Options{Unstarted: true}, func(t *testing.T, c *sim.Cluster) {
		c.Nodes[1].Config.Join = c.Nodes[1].Config.Join[1:]
		for _, n := range c.Nodes {
			n.Start()
		}
		time.Sleep(time.Minute)
		for _, n := range c.Nodes {
			require.ErrorContains(t, n.Client.Ready(t.Context()), "another --join list")
		}
	})
}

func TestWipedFounderNeverFoundsASecondCluster(t *testing.T) {
	sim.Run(t, sim.Options{}, func(t *testing.T, c *sim.Cluster) {
		founder, id := c.Nodes[0], clusterOf(t, c.Nodes[0])
		keys := fill(t, founder, "k", 20)
		c.Isolate(founder)
		founder.Wipe()
		founder.Start()
		time.Sleep(2 * time.Minute)
		require.Empty(t, clusterOf(t, founder))
		require.ErrorIs(t, tryGet(t, founder, keys[0], client.ReadOptions{R: "one"}), client.ErrUnavailable)

		c.Heal()
		c.WaitSettled()
		require.Equal(t, id, clusterOf(t, founder))
		requireSameCopies(t, c, keys...)
	})
}
