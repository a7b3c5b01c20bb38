package test

import (
	"fmt"
	"math/rand/v2"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"dynring/api/wire"
	"dynring/client"
	"dynring/node"
	"dynring/status"
	"dynring/test/sim"
	"dynring/test/workload"
	"dynring/transport/memnet"
)

const movedKeys = 200

func writeMovedKeys(t *testing.T, n *sim.Node) {
	t.Helper()
	for i := range movedKeys {
		_, err := n.Client.Put(t.Context(), "moved", fmt.Sprint(i), []byte(fmt.Sprint("value ", i)), client.WriteOptions{W: "all"})
		require.NoError(t, err)
	}
}

func requireMovedKeys(t *testing.T, n *sim.Node, level string) {
	t.Helper()
	for i := range movedKeys {
		object, err := n.Client.Get(t.Context(), "moved", fmt.Sprint(i), client.ReadOptions{R: level})
		require.NoError(t, err, "key %d through %s", i, n)
		require.Equal(t, fmt.Sprint("value ", i), string(object.Values[0].Data))
	}
}

func waitForStatus(t *testing.T, c *sim.Cluster, n *sim.Node, ok func(status.Cluster) bool) (s status.Cluster) {
	t.Helper()
	c.Eventually(func() (err error) {
		if s, err = n.Client.Status(t.Context()); err == nil && !ok(s) {
			err = fmt.Errorf("%s reports %+v", n, s)
		}
		return err
	})
	return s
}

func isMoving(s status.Cluster) bool { return s.Move != nil }

// addStalled adds a node that can store nothing yet, so that its move cannot end.
func addStalled(c *sim.Cluster) *sim.Node {
	n := c.NewNode()
	n.FillDisk(true)
	n.Start()
	return n
}

func TestEmptyNewcomersNeverAnswerNotFound(t *testing.T) {
	sim.Run(t, sim.Options{}, func(t *testing.T, c *sim.Cluster) {
		writeMovedKeys(t, c.Nodes[0])
		var newcomers []*sim.Node
		for range 3 {
			n := c.NewNode()
			n.SlowDisk(300 * time.Millisecond)
			n.Start()
			newcomers = append(newcomers, n)
		}
		waitForStatus(t, c, c.Nodes[0], isMoving)
		c.Eventually(func() error { _, err := newcomers[0].Client.Ring(t.Context()); return err })
		var readers sync.WaitGroup
		for i := range movedKeys {
			readers.Go(func() {
				through := []*sim.Node{c.Nodes[0], newcomers[0]}[i%2]
				for range 10 {
					if _, err := through.Client.Get(t.Context(), "moved", fmt.Sprint(i), client.ReadOptions{R: []string{"one", "quorum"}[i/2%2]}); err != nil {
						t.Errorf("key %d: %v", i, err)
					}
					time.Sleep(200 * time.Millisecond)
				}
			})
		}
		readers.Wait()
		c.WaitSettled()
		requireMovedKeys(t, newcomers[2], "one")
	})
}

func TestWritesRoutedByAnOldMapReachTheNewOwners(t *testing.T) {
	sim.Run(t, sim.Options{Configure: func(c *node.Config) { c.HintLimit = 0 }}, func(t *testing.T, c *sim.Cluster) {
		// Its writes are on their way for longer than a move takes.
		late := c.Nodes[2]
		for _, n := range c.Except(late) {
			c.SetRoute(late, n, memnet.Route{Delay: 400 * time.Millisecond})
		}
		var writers sync.WaitGroup
		for i := range movedKeys {
			writers.Go(func() {
				time.Sleep(time.Duration(i) * 50 * time.Millisecond)
				if _, err := late.Client.Put(t.Context(), "moved", fmt.Sprint(i), []byte("v"), client.WriteOptions{}); err != nil {
					t.Errorf("key %d: %v", i, err)
				}
			})
		}
		time.Sleep(time.Second)
		c.WaitReady(c.Add())
		writers.Wait()
		for i := range movedKeys {
			owners, _ := c.Owners("moved", fmt.Sprint(i))
			copies := 0
			for _, n := range owners {
				copies += min(1, len(n.Stored("moved", fmt.Sprint(i))))
			}
			require.GreaterOrEqual(t, copies, 2, "key %d", i)
		}
	})
}

func TestAnyNodeMayCrashAtAnyPointOfAMove(t *testing.T) {
	forSeeds(t, func(t *testing.T, seed uint64) {
		sim.Run(t, sim.Options{Nodes: 5, Seed: seed}, func(t *testing.T, c *sim.Cluster) {
			random := rand.New(rand.NewPCG(seed, 0))
			stayers := c.Nodes[:5]
			writeMovedKeys(t, stayers[0])
			registers := &workload.Registers{Bucket: "registers"}
			var load sync.WaitGroup
			load.Go(func() {
				workload.Run(t.Context(), registers, 4, 12*time.Second, seed, func(r *rand.Rand) *client.Client { return stayers[r.IntN(5)].Client })
			})
			crashOne := func() {
				time.Sleep(time.Duration(random.IntN(400)) * time.Millisecond)
				running := c.Running()
				victim := running[random.IntN(len(running))]
				victim.Crash()
				time.Sleep(time.Duration(random.IntN(2000)) * time.Millisecond)
				victim.Start()
			}
			newcomers := []*sim.Node{c.Add(), c.Add()}
			crashOne()
			c.WaitSettled()
			for _, n := range newcomers {
				require.NoError(t, stayers[0].Client.RemoveNode(t.Context(), n.Config.Name, "", false))
			}
			crashOne()
			waitForStatus(t, c, stayers[0], func(s status.Cluster) bool { return s.Settled && len(s.Nodes) == 5 })
			load.Wait()
			require.NoError(t, registers.Check(t.Context(), stayers[1].Client))
			requireMovedKeys(t, stayers[2], "quorum")
		})
	})
}

func TestNewcomerThatDiesHoldsUpNoWrites(t *testing.T) {
	sim.Run(t, sim.Options{Nodes: 1}, func(t *testing.T, c *sim.Cluster) {
		writeMovedKeys(t, c.Nodes[0])
		newcomer := addStalled(c)
		waitForStatus(t, c, c.Nodes[0], isMoving)
		newcomer.Crash()
		waitForStatus(t, c, c.Nodes[0], func(s status.Cluster) bool { return s.Move == nil && len(s.Nodes) == 2 })
		writeMovedKeys(t, c.Nodes[0])

		newcomer.FillDisk(false)
		newcomer.Start()
		c.WaitSettled()
		requireMovedKeys(t, newcomer, "one")
	})
}

func TestJoinsAndRemovalsCanBeCalledOff(t *testing.T) {
	sim.Run(t, sim.Options{Nodes: 4}, func(t *testing.T, c *sim.Cluster) {
		api := c.Nodes[0].Client
		writeMovedKeys(t, c.Nodes[0])
		before, err := api.Ring(t.Context())
		require.NoError(t, err)
		stale, err := api.PlanRemoval(t.Context(), c.Nodes[3].Config.Name)
		require.NoError(t, err)

		newcomer := addStalled(c)
		waitForStatus(t, c, c.Nodes[0], isMoving)
		require.ErrorIs(t, api.RemoveNode(t.Context(), c.Nodes[3].Config.Name, stale.Plan, false), client.ErrConflict)
		require.NoError(t, api.CancelMove(t.Context(), newcomer.Config.Name))
		require.ErrorContains(t, newcomer.WaitExit(), "was removed")

		c.Nodes[1].SlowDisk(time.Second)
		require.NoError(t, api.RemoveNode(t.Context(), c.Nodes[3].Config.Name, "", false))
		require.NoError(t, api.CancelMove(t.Context(), c.Nodes[3].Config.Name))
		c.Nodes[1].SlowDisk(0)
		c.WaitSettled()
		after, err := api.Ring(t.Context())
		require.NoError(t, err)
		require.Equal(t, before.Ranges, after.Ranges)
		requireMovedKeys(t, c.Nodes[3], "one")
		require.ErrorIs(t, api.CancelMove(t.Context(), c.Nodes[3].Config.Name), client.ErrConflict)
		require.ErrorIs(t, api.CancelMove(t.Context(), "nobody"), client.ErrNotFound)
	})
}

func TestReplacedNodesOldDiskNeverReturns(t *testing.T) {
	sim.Run(t, sim.Options{}, func(t *testing.T, c *sim.Cluster) {
		writeMovedKeys(t, c.Nodes[0])
		ghost := c.Nodes[0]
		ghost.Stop()
		heir := c.NewNode()
		heir.Config.Name = ghost.Config.Name
		heir.Start()
		c.Nodes[1].Stop()
		c.Nodes[1].Start()
		c.WaitSettled()
		requireMovedKeys(t, heir, "one")

		time.Sleep(time.Hour)
		ghost.Start()
		require.ErrorContains(t, ghost.WaitExit(), "was removed")
		c.Add()
		c.WaitSettled()
	})
}

func TestDiskOlderThanAPurgeRebuildsAndRevivesNothing(t *testing.T) {
	sim.Run(t, sim.Options{}, func(t *testing.T, c *sim.Cluster) {
		n := c.Nodes[2]
		writeMovedKeys(t, n)
		_, err := n.Client.Put(t.Context(), "b", "gone", []byte("v"), client.WriteOptions{W: "all"})
		require.NoError(t, err)
		old := n.Backup()
		_, err = n.Client.Delete(t.Context(), "b", "gone", client.WriteOptions{W: "all"})
		require.NoError(t, err)
		c.Eventually(func() error {
			if c.Nodes[0].Stored("b", "gone") != nil || c.Nodes[1].Stored("b", "gone") != nil {
				return fmt.Errorf("the tombstone is still there")
			}
			return nil
		})

		n.Restore(old)
		n.Relocate()
		n.Start()
		c.WaitSettled()
		time.Sleep(5 * time.Minute)
		requireMovedKeys(t, n, "one")
		for _, each := range c.Nodes {
			require.Nil(t, each.Stored("b", "gone"), each.String())
		}
	})
}

func TestWipedVoterCannotHelpToForgetACommit(t *testing.T) {
	sim.Run(t, sim.Options{}, func(t *testing.T, c *sim.Cluster) {
		a, b, late := c.Nodes[0], c.Nodes[1], c.Nodes[2]
		late.Crash()
		c.Eventually(func() error {
			_, err := a.Client.SetConfig(t.Context(), "x", []byte("1"), client.Conditions{})
			return err
		})
		a.Crash()
		b.Wipe()
		b.Start()
		late.Start()
		time.Sleep(time.Minute)
		_, err := late.Client.GetConfig(t.Context(), "x")
		require.ErrorIs(t, err, client.ErrUnavailable)

		a.Start()
		c.WaitSettled()
		entry, err := b.Client.GetConfig(t.Context(), "x")
		require.NoError(t, err)
		require.Equal(t, "1", string(entry.Value))
	})
}

func votersOf(s status.Cluster) (names []string, zones map[string]bool) {
	zones = map[string]bool{}
	for _, n := range s.Nodes {
		if n.Role != "observer" {
			names, zones[n.Zone] = append(names, n.Name), true
		}
	}
	return names, zones
}

func TestVotersFollowMembershipAndSpreadOverZones(t *testing.T) {
	sim.Run(t, sim.Options{Nodes: 1}, func(t *testing.T, c *sim.Cluster) {
		voters := func() ([]string, map[string]bool) {
			c.WaitSettled()
			return votersOf(waitForStatus(t, c, c.Running()[0], func(status.Cluster) bool { return true }))
		}
		for i, zone := range []string{"rack1", "rack1", "b", "c"} {
			n := c.NewNode()
			n.Config.Zone = zone
			n.Start()
			names, zones := voters()
			require.Len(t, names, []int{1, 3, 3, 3}[i])
			require.Len(t, zones, []int{1, 1, 2, 3}[i])
		}
		for size := 4; size > 0; size-- {
			names, _ := voters()
			leaver := c.Named(names[0])
			require.NoError(t, leaver.Client.RemoveNode(t.Context(), names[0], "", true))
			require.NoError(t, leaver.WaitExit())
			names, _ = voters()
			require.Len(t, names, []int{0, 1, 1, 3, 3}[size])
		}
		last := c.Running()[0]
		require.ErrorIs(t, last.Client.RemoveNode(t.Context(), last.Config.Name, "", true), client.ErrConflict)
	})
}

func TestKeysCarryOnWithoutAMajorityOfVoters(t *testing.T) {
	sim.Run(t, sim.Options{Nodes: 7, Configure: func(c *node.Config) { c.Replicas = 5 }}, func(t *testing.T, c *sim.Cluster) {
		writeMovedKeys(t, c.Nodes[0])
		names, _ := votersOf(waitForStatus(t, c, c.Nodes[0], func(status.Cluster) bool { return true }))
		c.Named(names[0]).Crash()
		c.Named(names[1]).Crash()
		time.Sleep(time.Second)
		n := c.Running()[0]
		_, err := n.Client.ConfigureBucket(t.Context(), "moved", wire.BucketSettings{Sloppy: new(true)})
		require.ErrorIs(t, err, client.ErrUnavailable)
		_, err = n.Client.Put(t.Context(), "b", "k", []byte("v"), client.WriteOptions{})
		require.NoError(t, err)
		requireMovedKeys(t, n, "quorum")
	})
}

func TestDroppedBucketStaysEmptyAndTakesNewWrites(t *testing.T) {
	sim.Run(t, sim.Options{}, func(t *testing.T, c *sim.Cluster) {
		api, away := c.Nodes[0].Client, c.Nodes[2]
		writeMovedKeys(t, away)
		away.Stop()
		_, err := api.Put(t.Context(), "moved", "hinted", []byte("v"), client.WriteOptions{})
		require.NoError(t, err)
		c.Eventually(func() error { return api.DropBucket(t.Context(), "moved") })
		away.Start()
		c.Eventually(func() error {
			_, err := away.Client.Put(t.Context(), "moved", "new", []byte("v"), client.WriteOptions{})
			return err
		})
		c.WaitSettled()
		page, err := api.List(t.Context(), "moved", client.ListOptions{R: "all"})
		require.NoError(t, err)
		require.Equal(t, []string{"new"}, page.Keys)
	})
}

func TestBucketSettingsAreTheDefaultsOfItsRequests(t *testing.T) {
	sim.Run(t, sim.Options{}, func(t *testing.T, c *sim.Cluster) {
		_, err := c.Nodes[0].Client.ConfigureBucket(t.Context(), "b", wire.BucketSettings{TTL: new("1m"), W: new(wire.Level("all"))})
		require.NoError(t, err)
		api := c.Nodes[1].Client
		for key, ttl := range map[string]time.Duration{"default": 0, "kept": client.NoExpiry} {
			_, err = api.Put(t.Context(), "b", key, []byte("v"), client.WriteOptions{TTL: ttl})
			require.NoError(t, err)
		}
		time.Sleep(61 * time.Second)
		page, err := api.List(t.Context(), "b", client.ListOptions{})
		require.NoError(t, err)
		require.Equal(t, []string{"kept"}, page.Keys)

		_, err = api.ConfigureBucket(t.Context(), "carts", wire.BucketSettings{Sloppy: new(true)})
		require.NoError(t, err)
		c.Nodes[2].Stop()
		_, err = api.Put(t.Context(), "b", "k", nil, client.WriteOptions{})
		require.ErrorIs(t, err, client.ErrUnavailable)
		c.Nodes[0].Stop()
		written, err := api.Put(t.Context(), "carts", "k", nil, client.WriteOptions{})
		require.NoError(t, err)
		require.True(t, written.Degraded)
	})
}

func forSeeds(t *testing.T, test func(t *testing.T, seed uint64)) {
	t.Helper()
	for seed := *firstSeed; seed < *firstSeed+*seeds; seed++ {
		t.Run(fmt.Sprint("seed=", seed), func(t *testing.T) { test(t, seed) })
	}
}

func TestNodeWronglyRemovedAsDeadComesBackOnceThatIsCalledOff(t *testing.T) {
	sim.Run(t, sim.Options{Nodes: 5}, func(t *testing.T, c *sim.Cluster) {
		s, err := c.Nodes[0].Client.Status(t.Context())
		require.NoError(t, err)
		var observers []*sim.Node
		for _, n := range s.Nodes {
			if n.Role == "observer" {
				observers = append(observers, c.Named(n.Name))
			}
		}
		through, victim := observers[0], observers[1]
		fill(t, through, "k", 50)
		through.SlowDisk(time.Minute) // holds the move up
		c.SetRoute(victim, through, memnet.Route{Cut: true})
		require.NoError(t, through.Client.RemoveNode(t.Context(), victim.String(), "", false))
		require.ErrorContains(t, victim.WaitExit(), "removed")

		require.NoError(t, through.Client.CancelMove(t.Context(), victim.String()))
		through.SlowDisk(0)
		c.Heal()
		victim.Start()
		time.Sleep(time.Minute)
		require.NotNil(t, victim.Process())
		c.WaitSettled()
	})
}
