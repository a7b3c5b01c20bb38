package test

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"dynring/client"
	"dynring/test/sim"
	"dynring/transport/memnet"
)

func TestWriteForwardedToAnOwnerThatFreezesGetsOneVersion(t *testing.T) {
	for _, withContext := range []bool{true, false} {
		sim.Run(t, sim.Options{Nodes: 4, Latency: 10 * time.Millisecond}, func(t *testing.T, c *sim.Cluster) {
			owners, others := c.Owners(bucket, key)
			o := client.WriteOptions{}
			if withContext {
				o.Context = requireValues(t, others[0], key)
			}
			// The owners freeze once they have answered the coordinator's question, and before
			// the write that follows gets to one of them.
			for _, n := range owners {
				c.SetRoute(others[0], n, memnet.Route{Delay: time.Second / 4})
				time.AfterFunc(time.Second*2/5, n.Freeze)
			}
			require.ErrorIs(t, tryPut(t, others[0], key, "once", o), client.ErrUnknownOutcome)
			c.Heal()
			for _, n := range owners {
				n.Thaw()
			}
			c.WaitSettled()
			get(t, others[0], key, client.ReadOptions{R: "all"})
			for _, n := range owners {
				require.Equal(t, 1, strings.Count(string(n.Stored(bucket, key)), "once"), "a read would show equal versions as one")
			}
		})
	}
}

func TestForwardedWriteThatArrivesLateDoesNotUndoALaterOne(t *testing.T) {
	sim.Run(t, sim.Options{Nodes: 4}, func(t *testing.T, c *sim.Cluster) {
		owners, others := c.Owners(bucket, key)
		for _, n := range owners {
			c.SetRoute(others[0], n, memnet.Route{Delay: 100 * time.Millisecond})
			time.AfterFunc(150*time.Millisecond, func() { c.SetRoute(others[0], n, memnet.Route{Cut: true}) })
		}
		require.ErrorIs(t, tryPut(t, others[0], key, "late", client.WriteOptions{}), client.ErrUnknownOutcome)
		requireValues(t, owners[0], key)
		overwrite(t, owners[0], key, "later")
		c.Heal()
		c.WaitSettled()
		requireValues(t, others[0], key, "later")
	})
}

func TestStrictQuorumsCountOnlyOwners(t *testing.T) {
	// Just after the cut nothing shows it but silence; later, gossip has noticed.
	for _, since := range []time.Duration{0, time.Minute} {
		sim.Run(t, sim.Options{Nodes: 5}, func(t *testing.T, c *sim.Cluster) {
			owners, others := c.Owners(bucket, key)
			c.Isolate(owners[0], owners[1])
			time.Sleep(since)
			overwrite(t, owners[0], key, "acknowledged")
			for _, n := range append(others, owners[2]) {
				require.ErrorIs(t, tryGet(t, n, key, client.ReadOptions{}), client.ErrUnavailable)
				require.ErrorIs(t, tryPut(t, n, key, "refused", client.WriteOptions{}), client.ErrUnavailable)
			}
			values, object := get(t, others[0], key, sloppyRead)
			require.Empty(t, values)
			require.True(t, object.Degraded)

			owners[2].Crash()
			require.ErrorIs(t, tryGet(t, others[0], key, sloppyRead), client.ErrUnavailable, "an empty stand-in knows nothing")
			owners[2].Start()
			c.Heal()
			c.WaitSettled()
			requireValues(t, others[0], key, "acknowledged")
		})
	}
}

func TestSloppyWritesOnEverySideOfAPartitionAllSurvive(t *testing.T) {
	for _, since := range []time.Duration{0, time.Minute} {
		sim.Run(t, sim.Options{Nodes: 5}, func(t *testing.T, c *sim.Cluster) {
			owners, others := c.Owners(bucket, key)
			o := sloppyWrite
			o.Context = put(t, owners[0], key, "before", client.WriteOptions{W: "all"}).Context
			c.Isolate(owners[0], owners[1])
			c.Isolate(owners[2])
			time.Sleep(since)

			require.False(t, put(t, owners[0], key, "two owners", o).Degraded)
			require.True(t, put(t, owners[2], key, "one owner", o).Degraded)
			require.True(t, put(t, others[0], key, "no owner", o).Degraded)
			values, object := get(t, others[1], key, sloppyRead)
			require.Equal(t, []string{"no owner"}, values)
			require.True(t, object.Degraded)

			others[0].Wipe()
			c.Heal()
			time.Sleep(time.Minute)
			values, _ = get(t, owners[0], key, client.ReadOptions{R: "all"})
			require.ElementsMatch(t, []string{"two owners", "one owner", "no owner"}, values)
		})
	}
}

func TestReadMendsTheReplicasItMeetsAndNeverGoesBack(t *testing.T) {
	sim.Run(t, sim.Options{Configure: withoutHints}, func(t *testing.T, c *sim.Cluster) {
		lone, second, third := c.Nodes[0], c.Nodes[1], c.Nodes[2]
		old := put(t, lone, key, "old", client.WriteOptions{W: "all"})
		second.FailDisk(errors.New("broken"))
		third.FailDisk(errors.New("broken"))
		require.ErrorIs(t, tryPut(t, lone, key, "new", client.WriteOptions{Context: old.Context}), client.ErrUnknownOutcome)
		require.ErrorIs(t, tryGet(t, lone, key, client.ReadOptions{}), client.ErrUnavailable, "no quorum holds what it would show")

		second.FailDisk(nil)
		requireValues(t, lone, key, "new")
		require.NotZero(t, lone.Metric("dynring_read_repairs_total"))
		lone.Wipe()
		third.FailDisk(nil)
		requireValues(t, third, key, "new")
	})
}

func TestWeakQuorumsWorkWithOneNodeAndAllNeedsAll(t *testing.T) {
	sim.Run(t, sim.Options{}, func(t *testing.T, c *sim.Cluster) {
		n := c.Nodes[0]
		c.Nodes[1].Stop()
		err := tryPut(t, n, key, "refused", client.WriteOptions{W: "all"})
		require.ErrorIs(t, err, client.ErrUnavailable)
		require.ErrorContains(t, err, "n2: down")
		requireValues(t, n, key)

		c.Nodes[2].Stop()
		put(t, n, key, "alone", client.WriteOptions{W: "one"})
		values, _ := get(t, n, key, client.ReadOptions{R: "1"})
		require.Equal(t, []string{"alone"}, values)
	})
}

// slowest returns the longest that a request took, of many through each of the nodes.
func slowest(t *testing.T, nodes []*sim.Node, prefix string) (worst time.Duration) {
	timed := func(request func()) {
		start := time.Now()
		request()
		worst = max(worst, time.Since(start))
	}
	for i := range 200 {
		n, key, context := nodes[i%len(nodes)], fmt.Sprint(prefix, i), ""
		timed(func() { overwrite(t, n, key, "first") })
		timed(func() { context = requireValues(t, nodes[(i+1)%len(nodes)], key, "first") })
		timed(func() { put(t, n, key, "second", client.WriteOptions{Context: context}) })
	}
	return worst
}

func TestOneSlowOrDeadNodeDoesNotDragTheTail(t *testing.T) {
	for name, fault := range map[string]func(*sim.Node){
		"slow disk": func(n *sim.Node) { n.SlowDisk(500 * time.Millisecond) },
		"frozen":    (*sim.Node).Freeze,
		"crashed":   func(n *sim.Node) { n.Crash(); time.Sleep(10 * time.Millisecond) },
	} {
		for _, nodes := range []int{3, 5} {
			t.Run(fmt.Sprint(name, ",", nodes), func(t *testing.T) {
				sim.Run(t, sim.Options{Nodes: nodes, Latency: time.Millisecond}, func(t *testing.T, c *sim.Cluster) {
					healthy := slowest(t, c.Nodes[1:], "healthy")
					fault(c.Nodes[0])
					require.Less(t, slowest(t, c.Nodes[1:], "faulty"), 3*healthy)
				})
			})
		}
	}
}
