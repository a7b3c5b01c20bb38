package test

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"dynring/api/wire"
	"dynring/client"
	"dynring/status"
	"dynring/table"
	"dynring/test/sim"
)

// whyNotStop returns the reasons against stopping a node.
func whyNotStop(t *testing.T, asked, n *sim.Node) string {
	t.Helper()
	verdict, err := asked.Client.CanStop(t.Context(), n.Config.Name)
	require.NoError(t, err)
	require.Equal(t, len(verdict.Reasons) == 0, verdict.Safe)
	return strings.Join(verdict.Reasons, "\n")
}

func TestOnlyOneOfThreeCanStop(t *testing.T) {
	sim.Run(t, sim.Options{}, func(t *testing.T, c *sim.Cluster) {
		a, b, down := c.Nodes[0], c.Nodes[1], c.Nodes[2]
		for _, n := range c.Nodes {
			require.Empty(t, whyNotStop(t, a, n))
		}
		_, err := a.Client.CanStop(t.Context(), "nobody")
		require.ErrorIs(t, err, client.ErrNotFound)

		down.Stop()
		reasons := whyNotStop(t, a, b)
		require.Contains(t, reasons, "buckets with default settings are left with 1 of the 2 replicas that they need, as n2 would be stopped and n3 is down")
		require.Contains(t, reasons, "1 of the 2 voters")

		// The first yes after a restart must hold, for data and for coordination.
		down.Start()
		for whyNotStop(t, a, b) != "" {
			time.Sleep(time.Millisecond)
		}
		b.Stop()
		overwrite(t, a, "k", "v")
		requireValues(t, down, "k", "v")
		_, err = a.Client.ConfigureBucket(t.Context(), "other", wire.BucketSettings{})
		require.NoError(t, err)
	})
}

func TestCanStopGoesByEachBucketsAndTablesQuorums(t *testing.T) {
	sim.Run(t, sim.Options{}, func(t *testing.T, c *sim.Cluster) {
		a := c.Nodes[0]
		for name, settings := range map[string]wire.BucketSettings{
			"reads":  {R: new(wire.Level("all"))},
			"writes": {W: new(wire.Level("3"))},
			"pair":   {N: new(2)},
			"lax":    {N: new(2), R: new(wire.Level("1")), W: new(wire.Level("1"))},
		} {
			_, err := a.Client.ConfigureBucket(t.Context(), name, settings)
			require.NoError(t, err)
		}
		require.NoError(t, a.Process().Tables().ChangeSchema(t.Context(), func(e *table.Edit) error {
			_, err := e.Create(table.Definition{Name: "single", Ordered: true, N: 1, Families: []table.Family{{Name: "f"}}})
			return err
		}))
		c.WaitSettled()
		holders := 0
		for _, n := range c.Nodes {
			reasons := whyNotStop(t, a, n)
			require.Contains(t, reasons, `bucket "reads" and bucket "writes" are left with 2 of the 3`)
			require.Contains(t, reasons, `bucket "pair" are left with 1 of the 2`)
			require.NotRegexp(t, "lax|default|voters", reasons)
			holders += strings.Count(reasons, "table single are left with 0 of the 1")
		}
		require.Equal(t, 1, holders, "its one tablet is on one node")
	})
}

func TestNoOtherOwnerCanStopWhileOneIsRebuilt(t *testing.T) {
	sim.Run(t, sim.Options{}, func(t *testing.T, c *sim.Cluster) {
		a, b, wiped := c.Nodes[0], c.Nodes[1], c.Nodes[2]
		writeMovedKeys(t, a)
		wiped.Stop()
		wiped.Wipe()
		wiped.Start()
		refusals := 0
		for reasons := whyNotStop(t, a, b); reasons != ""; reasons = whyNotStop(t, a, b) {
			refusals += strings.Count(reasons, "n3 has lost its data")
			time.Sleep(time.Millisecond)
		}
		require.Positive(t, refusals)
		b.Stop()
		requireMovedKeys(t, wiped, "quorum")
	})
}

func TestCanStopCountsOnNoNodeThatIsFullOrCutOff(t *testing.T) {
	sim.Run(t, sim.Options{}, func(t *testing.T, c *sim.Cluster) {
		a, b, other := c.Nodes[0], c.Nodes[1], c.Nodes[2]
		other.FillDisk(true)
		require.Contains(t, whyNotStop(t, a, b), "n3 has a full disk")
		other.FillDisk(false)

		c.Isolate(a)
		waitForStatus(t, c, a, func(s status.Cluster) bool { return !s.Nodes[1].Up && !s.Nodes[2].Up })
		require.NotEmpty(t, whyNotStop(t, a, b))
	})
}
