package tables

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"dynring/node"
	"dynring/quorum"
	"dynring/status"
	"dynring/table"
	"dynring/test/sim"
)

func TestNoHintOrRestartUndoesATruncateOrADrop(t *testing.T) {
	for what, empty := range map[string]func(*table.Edit) error{
		"truncate": func(e *table.Edit) error { return e.Truncate(name) },
		"drop and create": func(e *table.Edit) error {
			err := e.Drop(name)
			_, again := e.Create(table.Definition{Name: name, Families: []table.Family{plain}})
			return errors.Join(err, again)
		},
	} {
		t.Run(what, func(t *testing.T) {
			inBothLayouts(t, options(3, true), plain, func(t *testing.T, c *sim.Cluster) {
				a, away := c.Nodes[0], c.Nodes[2]
				write(t, a, "everywhere", set("q", "v"))
				away.Stop()
				write(t, a, "hinted", set("q", "v"))
				c.Eventually(func() error { return tables(a).ChangeSchema(t.Context(), empty) })
				away.Start()
				c.WaitSettled()
				requireCount(t, c, 0)
				for _, step := range []func(*sim.Node){(*sim.Node).Crash, (*sim.Node).Start} {
					for _, n := range c.Nodes {
						step(n)
					}
				}
				c.WaitSettled()
				requireCount(t, c, 0)
				awaitInPlace(c, 0)
			})
		})
	}
}

func TestAWriteThroughANodeThatMissedATruncateIsKept(t *testing.T) {
	inBothLayouts(t, options(3, true), plain, func(t *testing.T, c *sim.Cluster) {
		a, late := c.Nodes[0], c.Nodes[2]
		write(t, a, "old", set("q", "v"))
		c.Isolate(late)
		c.Eventually(func() error {
			return tables(a).ChangeSchema(t.Context(), func(e *table.Edit) error { return e.Truncate(name) })
		})
		c.Heal()
		c.Eventually(func() error { return tryWrite(t, late, "new", set("q", "v")) })
		requireCells(t, a, "new:q=v")
	})
}

func TestAQueueOfDeadCellsIsCrossedInBoundedPages(t *testing.T) {
	const length = 30000
	sim.Run(t, sim.Options{Configure: func(c *node.Config) { c.HintLimit = 0 }}, func(t *testing.T, c *sim.Cluster) {
		a, behind := c.Nodes[0], c.Nodes[2]
		create(t, a, table.Definition{Name: name, Families: []table.Family{plain}})
		each := func(from, to int, op func(qualifier string) table.Op) {
			var ops []table.Op
			for i := from; i < to; i++ {
				ops = append(ops, op(numbered(i)))
			}
			for part := range slices.Chunk(ops, 5000) {
				write(t, a, "queue", part...)
			}
		}
		each(0, length, func(q string) table.Op { return set(q, "job") })
		write(t, a, "queue", remove(table.DeleteRange, "", numbered(length-10000)))
		behind.Stop()
		each(length-10000, length-1, func(q string) table.Op { return remove(table.DeleteColumn, q, "") })
		behind.Start()
		c.WaitReady(behind)

		for _, n := range []*sim.Node{behind, a} {
			cells, pages := read(t, n, table.Query{Row: []byte("queue"), CellLimit: 1})
			require.Equal(t, []string{"queue:29999=job"}, cells)
			require.Empty(t, pages[0].Rows, "a page passes only so many dead cells")
			require.Len(t, pages, 2)
		}
	})
}

func TestAnUpdateThroughAWrongClockWinsOrIsRefused(t *testing.T) {
	sim.Run(t, options(5, true), func(t *testing.T, c *sim.Cluster) {
		a, b := c.Nodes[0], c.Nodes[1]
		create(t, a, table.Definition{Name: name, Families: []table.Family{plain}})
		for i, skew := range []time.Duration{-time.Hour, time.Hour, -time.Hour} {
			if b.SetClock(skew); i == 2 {
				b.Crash()
				b.Start()
				c.WaitReady(b)
			}
			write(t, a, "r", set("q", "first"))
			requireCells(t, b, "r:q=first")
			err := tryWrite(t, b, "r", set("q", "ignored"))
			require.ErrorIs(t, err, quorum.ErrUnavailable)
			require.ErrorContains(t, err, "clock")
			requireCells(t, a, "r:q=first")
		}

		timed := set("q", "with the client's time")
		timed.Timestamp = 1
		write(t, b, "other", timed)
		write(t, a, "other", remove(table.DeleteRow, "", ""))

		// Within the skew that is let pass, what a node has read is older than what it then writes.
		b.SetClock(-2 * time.Second)
		for i := range 20 {
			row := fmt.Sprint(i)
			write(t, a, row, set("q", "first"))
			read(t, b, table.Query{Row: []byte(row)})
			write(t, b, row, set("q", "second"))
			cells, _ := read(t, a, table.Query{Row: []byte(row)})
			require.Equal(t, []string{row + ":q=second"}, cells)
		}
	})
}

func TestANodeWithAWrongClockDoesNotJudgeExpiry(t *testing.T) {
	inBothLayouts(t, options(3, true), table.Family{Name: family, TTL: time.Minute}, func(t *testing.T, c *sim.Cluster) {
		write(t, c.Nodes[0], "r", set("q", "v"))
		c.Nodes[1].SetClock(time.Hour)
		_, err := tables(c.Nodes[1]).Get(t.Context(), open(t, c.Nodes[1]), []byte("r"), family, []byte("q"), quorum.Default)
		require.ErrorIs(t, err, quorum.ErrUnavailable)
		time.Sleep(59 * time.Second)
		requireCells(t, c.Nodes[2], "r:q=v")
	})
}

func TestChangesAtOneTimestampAreNotMixed(t *testing.T) {
	inBothLayouts(t, options(3, false), plain, func(t *testing.T, c *sim.Cluster) {
		changes := [][]table.Op{{set("x", "1"), set("y", "2")}, {set("x", "2"), set("y", "1")}}
		for _, ops := range changes {
			ops[0].Timestamp, ops[1].Timestamp = 7, 7
		}
		for i, ops := range changes {
			away := c.Nodes[1+i]
			away.Stop()
			write(t, c.Nodes[0], "r", ops...)
			write(t, c.Nodes[0], "s", changes[1-i]...)
			away.Start()
			c.WaitReady(away)
		}
		awaitInPlace(c, 4)
		cells, _ := read(t, c.Nodes[2], table.Query{Level: 1})
		slices.Sort(cells)
		require.Contains(t, []string{"r:x=1 r:y=2 s:x=1 s:y=2", "r:x=2 r:y=1 s:x=2 s:y=1"}, strings.Join(cells, " "))
	})
}

func TestAMergedPageEndsWhereTheShortestReplyEnds(t *testing.T) {
	for _, reverse := range []bool{false, true} {
		sim.Run(t, options(3, false), func(t *testing.T, c *sim.Cluster) {
			a, b, third := c.Nodes[0], c.Nodes[1], c.Nodes[2]
			create(t, a, table.Definition{Name: name, Ordered: true, Families: []table.Family{plain}})
			third.Stop()
			var want []string
			// Each of the two is alone when it takes its rows, and they stay apart until the read.
			for _, turn := range []struct {
				to, away *sim.Node
				rows     string
			}{{a, b, "abcdehijkl"}, {b, a, "fgm"}} {
				turn.away.Stop()
				turn.to.Start()
				for _, row := range turn.rows {
					c := table.Change{Table: open(t, turn.to), Row: []byte{byte(row)}, Ops: []table.Op{set("q", "v")}}
					require.NoError(t, tables(turn.to).Write(t.Context(), 1, c))
					want = append(want, string(row)+":q=v")
				}
			}
			a.Start()
			c.Eventually(func() error {
				_, err := tables(b).Get(t.Context(), open(t, b), []byte("z"), family, nil, quorum.Default)
				return err
			})
			if slices.Sort(want); reverse {
				slices.Reverse(want)
			}
			cells, _ := read(t, b, table.Query{RowLimit: 1, Reverse: reverse})
			require.Equal(t, want, cells)
			require.Positive(t, b.Metric("dynring_read_repairs_total"))
			require.Equal(t, a.Records(), b.Records())
		})
	}
}

func awaitStatus(t *testing.T, c *sim.Cluster, what string, has func(status.Cluster) bool) {
	c.Eventually(func() error {
		s, err := c.Running()[0].Client.Status(t.Context())
		if err == nil && !has(s) {
			err = fmt.Errorf("status does not name %s: %+v", what, s)
		}
		return err
	})
}

func advises(words string) func(status.Cluster) bool {
	return func(s status.Cluster) bool { return strings.Contains(strings.Join(s.Advice, "\n"), words) }
}

func TestAHugeRowIsReadRepairedAndMovedInPiecesAndNamed(t *testing.T) {
	const columns, size = 300, 64 << 10
	inBothLayouts(t, options(3, false), plain, func(t *testing.T, c *sim.Cluster) {
		a := c.Nodes[0]
		c.Nodes[2].Stop()
		changeRows(t, a, 0, 10, set("q", "small"))
		value := strings.Repeat("v", size)
		for i := range columns {
			write(t, a, "00004 huge", set(numbered(i), value))
		}
		c.Nodes[2].Start()
		c.WaitReady(c.Nodes[2])
		cells, pages := read(t, c.Nodes[2], table.Query{Reverse: true})
		require.Len(t, cells, columns+10)
		require.GreaterOrEqual(t, len(pages), columns*size/(4<<20))

		c.Add()
		c.WaitSettled()
		require.NoError(t, a.Client.RemoveNode(t.Context(), c.Nodes[1].Config.Name, "", true))
		require.NoError(t, c.Nodes[1].WaitExit())
		awaitInPlace(c, columns+10)
		awaitStatus(t, c, "the huge row", advises(`row "00004 huge" of table t has 196`))
		require.LessOrEqual(t, len(spaceOf(a).Tablets), 1, "a row is never split")
	})
}

func TestStatusNamesTheHotRow(t *testing.T) {
	sim.Run(t, sim.Options{}, func(t *testing.T, c *sim.Cluster) {
		a := c.Nodes[0]
		found := create(t, a, table.Definition{Name: name, Families: []table.Family{plain}})
		for i := range 12000 {
			row := "hot"
			if i%3 == 0 {
				row = numbered(i)
			}
			_, err := tables(a).Get(t.Context(), found, []byte(row), family, nil, 1)
			require.NoError(t, err)
		}
		awaitStatus(t, c, "the hot row", advises(`row "hot" of table t gets`))
		awaitStatus(t, c, "nothing", func(s status.Cluster) bool { return s.Nodes[0].HotRow == nil })
	})
}

func TestOneOfTwoRivalDefinitionsWinsEverywhere(t *testing.T) {
	sim.Run(t, sim.Options{}, func(t *testing.T, c *sim.Cluster) {
		c.Nodes[2].Stop()
		c.Eventually(func() error {
			return tables(c.Nodes[0]).ChangeSchema(t.Context(), func(*table.Edit) error { return nil })
		})
		var rivals sync.WaitGroup
		var results [2]error
		for i := range results {
			rivals.Go(func() {
				if results[i] = tryCreate(t, c.Nodes[i], table.Definition{Name: name, Ordered: i == 0, Families: []table.Family{plain}}); results[i] == nil {
					results[i] = tryWrite(t, c.Nodes[i], "r", set("q", "v"))
				}
			})
		}
		rivals.Wait()
		winner := slices.Index(results[:], nil)
		require.GreaterOrEqual(t, winner, 0)
		require.ErrorIs(t, results[1-winner], table.ErrExists)

		c.Nodes[2].Start()
		c.WaitSettled()
		for _, n := range c.Nodes {
			require.Equal(t, open(t, c.Nodes[winner]), open(t, n))
			require.Equal(t, winner == 0, open(t, n).Ordered)
			requireCells(t, n, "r:q=v")
		}
	})
}

func TestErrorsCountTheReplicas(t *testing.T) {
	sim.Run(t, sim.Options{}, func(t *testing.T, c *sim.Cluster) {
		a := c.Nodes[0]
		found := create(t, a, table.Definition{Name: name, Families: []table.Family{plain}})
		change := table.Change{Table: found, Row: []byte("r"), Ops: []table.Op{set("q", "v")}}
		requireShortfall := func(err, kind error, timedOut bool) {
			t.Helper()
			require.ErrorIs(t, err, kind)
			s, ok := errors.AsType[*quorum.ShortfallError](err)
			require.True(t, ok, "%v", err)
			require.Equal(t, []any{3, 2, timedOut}, []any{s.Needed, s.Have, s.TimedOut})
		}
		c.Nodes[2].SlowDisk(time.Minute)
		requireShortfall(tables(a).Write(t.Context(), quorum.All, change), quorum.ErrUnknownOutcome, true)
		c.Nodes[2].SlowDisk(0)
		c.Nodes[2].Crash()
		time.Sleep(time.Second)
		requireShortfall(tables(a).Write(t.Context(), quorum.All, change, change), quorum.ErrUnavailable, false)
		_, err := tables(a).Get(t.Context(), found, change.Row, family, nil, quorum.All)
		requireShortfall(err, quorum.ErrUnavailable, false)
	})
}
