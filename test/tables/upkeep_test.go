package tables

import (
	"fmt"
	"maps"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"dynring/table"
	"dynring/test/sim"
)

func TestHintsOrElseRepairBringWhatANodeMissed(t *testing.T) {
	for hints, metric := range map[bool]string{true: "dynring_hints_delivered_total", false: "dynring_records_mended_total"} {
		inBothLayouts(t, options(3, hints), plain, func(t *testing.T, c *sim.Cluster) {
			a, away := c.Nodes[0], c.Nodes[2]
			changeRows(t, a, 0, 50, set("q", halfKiB))
			away.Stop()
			changeRows(t, a, 25, 100, set("q", "newer"))
			changeRows(t, a, 0, 10, remove(table.DeleteRow, "", ""))
			away.Start()
			awaitInPlace(c, -1)
			require.Positive(t, a.Metric(metric)+away.Metric(metric))
			requireCount(t, c, 90)
		})
	}
}

func TestDeletedCellsStayDeletedAndLeaveNoTrace(t *testing.T) {
	inBothLayouts(t, options(3, false), table.Family{Name: family, MaxVersions: 2}, func(t *testing.T, c *sim.Cluster) {
		a, away := c.Nodes[0], c.Nodes[2]
		for _, qualifier := range []string{"a", "a", "b", "c"} {
			changeRows(t, a, 0, 4, set(qualifier, "v"))
		}
		awaitInPlace(c, 16)
		away.Stop()
		write(t, a, numbered(0), remove(table.DeleteRow, "", ""))
		write(t, a, numbered(1), remove(table.DeleteFamily, "", ""))
		write(t, a, numbered(2), remove(table.DeleteRange, "a", "c"))
		write(t, a, numbered(3), remove(table.DeleteColumn, "a", ""), remove(table.DeleteColumn, "b", ""))
		time.Sleep(2 * time.Minute)
		require.Zero(t, a.Map().Horizon, "nothing is purged while a replica lacks the deletes")

		away.Start()
		awaitInPlace(c, 2)
		for _, n := range c.Nodes {
			requireCells(t, n, "00002:c=v", "00003:c=v")
		}
	})
}

func TestAWriteThatArrivesAfterItsDeleteNeverShows(t *testing.T) {
	sim.Run(t, sim.Options{}, func(t *testing.T, c *sim.Cluster) {
		a := c.Nodes[0]
		create(t, a, table.Definition{Name: name, Families: []table.Family{plain}, Grace: 90 * time.Second})
		deletion, late, newer := remove(table.DeleteRow, "", ""), set("late", "v"), set("newer", "v")
		deletion.Timestamp, late.Timestamp, newer.Timestamp = -5, -5, -4
		write(t, a, "r", deletion)
		time.Sleep(time.Minute)
		write(t, a, "r", late, newer)
		awaitSlowly(c, func() error {
			requireCells(t, a, "r:newer=v")
			return inPlace(c, 1)
		})
	})
}

func TestSurplusVersionsAndExpiredCellsAreReclaimed(t *testing.T) {
	inBothLayouts(t, options(3, true), table.Family{Name: family, MaxVersions: 2, TTL: 2 * time.Minute}, func(t *testing.T, c *sim.Cluster) {
		for i := range 9 {
			write(t, c.Nodes[i%3], "r", set("q", fmt.Sprint(i)))
		}
		written := time.Now()
		requireCells(t, c.Nodes[0], "r:q=8", "r:q=7")
		awaitInPlace(c, 2)
		time.Sleep(time.Until(written.Add(119 * time.Second)))
		requireCells(t, c.Nodes[0], "r:q=8", "r:q=7")
		time.Sleep(2 * time.Second)
		requireCells(t, c.Nodes[0])
		awaitInPlace(c, 0)
	})
}

func TestADroppedFamilyIsReclaimedAndComesBackEmpty(t *testing.T) {
	inBothLayouts(t, options(3, true), plain, func(t *testing.T, c *sim.Cluster) {
		a := c.Nodes[0]
		changeRows(t, a, 0, 20, set("q", "v"))
		for _, f := range []table.Family{{Name: "other"}, plain} {
			d := open(t, a).Definition
			d.Families = []table.Family{f}
			edit(t, a, func(e *table.Edit) error { return e.Alter(d) })
		}
		requireCount(t, c, 0)
		awaitInPlace(c, 0)
	})
}

func TestRowsFollowJoinsRemovalsAndANewN(t *testing.T) {
	inBothLayouts(t, options(3, true), plain, func(t *testing.T, c *sim.Cluster) {
		const rows = 200
		a := c.Nodes[0]
		changeRows(t, a, 0, rows, set("q", halfKiB))
		c.Add()
		c.Add()
		c.WaitSettled()
		awaitInPlace(c, rows)
		require.NoError(t, a.Client.RemoveNode(t.Context(), c.Nodes[1].Config.Name, "", true))
		require.NoError(t, c.Nodes[1].WaitExit())
		for _, n := range []int{4, 2} {
			d := open(t, a).Definition
			d.N = n
			edit(t, a, func(e *table.Edit) error { return e.Alter(d) })
			c.WaitSettled()
			awaitInPlace(c, rows)
			require.Equal(t, n, spaceOf(a).N)
			requireCount(t, c, rows)
		}
	})
}

// awaitTablets waits until the tablets are within their size, and no node has two more than another.
func awaitTablets(t *testing.T, c *sim.Cluster, least, most int) {
	n := c.Running()[0]
	awaitSlowly(c, func() error {
		tablets, err := tables(n).Tablets(t.Context(), name)
		require.NoError(t, err)
		counts := map[string]int{}
		for _, member := range c.Running() {
			counts[member.Config.Name] = 0
		}
		for _, tablet := range tablets {
			if tablet.Bytes > n.Config.TabletSize {
				return fmt.Errorf("a tablet has %d bytes", tablet.Bytes)
			}
			for _, owner := range tablet.Nodes {
				counts[owner]++
			}
		}
		loads := slices.Sorted(maps.Values(counts))
		if len(tablets) < least || len(tablets) > most || loads[len(loads)-1]-loads[0] > 1 || n.Map().Moving() {
			return fmt.Errorf("%d tablets lie so: %v", len(tablets), counts)
		}
		return nil
	})
}

func TestTabletsSplitSpreadAndMerge(t *testing.T) {
	sim.Run(t, options(5, true), func(t *testing.T, c *sim.Cluster) {
		const rows = 600 // twenty times what a tablet may hold
		a := c.Nodes[0]
		create(t, a, table.Definition{Name: name, Ordered: true, Families: []table.Family{plain}, Grace: 1})
		awaitTablets(t, c, 1, 1)
		changeRows(t, a, 0, rows, set("q", halfKiB))
		awaitTablets(t, c, 20, 45)
		c.Add()
		c.WaitSettled()
		awaitTablets(t, c, 20, 45)
		awaitInPlace(c, rows)
		epoch := a.Map().Epoch
		time.Sleep(20 * time.Second)
		require.Equal(t, epoch, a.Map().Epoch, "tablets come to rest")

		changeRows(t, a, 3, rows, remove(table.DeleteRow, "", ""))
		awaitTablets(t, c, 1, 1)
		requireCount(t, c, 3)
	})
}

func TestATabletMoveThatWaitsForADeadNodeIsCalledOff(t *testing.T) {
	sim.Run(t, options(5, true), func(t *testing.T, c *sim.Cluster) {
		a := c.Nodes[0]
		create(t, a, table.Definition{Name: name, Ordered: true, Families: []table.Family{plain}})
		tablets, err := tables(a).Tablets(t.Context(), name)
		require.NoError(t, err)
		a = c.Named(tablets[0].Nodes[0])
		victim := c.Except(a, c.Named(tablets[0].Nodes[1]), c.Named(tablets[0].Nodes[2]))[0]
		victim.SlowDisk(time.Minute)
		changeRows(t, a, 0, 300, set("q", halfKiB))
		moving := func(want bool) func() error {
			return func() error {
				if a.Map().Moving() != want {
					return fmt.Errorf("moving is not %v", want)
				}
				return nil
			}
		}
		c.Eventually(moving(true))
		victim.Crash()
		c.Eventually(moving(false))
		victim.SlowDisk(0)
		victim.Start()
		awaitTablets(t, c, 10, 25)
		requireCount(t, c, 300)
	})
}

func TestARowsDeleteHoldsForReadsOfOneCellAcrossRestarts(t *testing.T) {
	sim.Run(t, sim.Options{Nodes: 1}, func(t *testing.T, c *sim.Cluster) {
		n := c.Nodes[0]
		found := create(t, n, table.Definition{Name: name, Families: []table.Family{plain}})
		time.Sleep(time.Second)
		write(t, n, "r", remove(table.DeleteRow, "", ""))
		for i := range int64(3) {
			late := set("q", "v")
			late.Timestamp = i
			write(t, n, "r", late)
			fields, err := tables(n).Get(t.Context(), found, []byte("r"), family, []byte("q"), 1)
			require.NoError(t, err)
			require.Empty(t, fields)
			n.Crash()
			n.Start()
			c.WaitReady(n)
			time.Sleep(time.Duration(i) * time.Second)
		}
	})
}
