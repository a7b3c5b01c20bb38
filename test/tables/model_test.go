package tables

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"dynring/quorum"
	"dynring/table"
	"dynring/table/tabletest"
	"dynring/test/sim"
)

var (
	seeds     = flag.Uint64("seeds", 3, "how many seeded runs the simulation makes")
	firstSeed = flag.Uint64("first-seed", 1, "the seed of the first")
)

// ballast is a family that the model leaves out. It grows and shrinks, so that tablets
// split, move and merge between the pages of a scan.
const ballast = "ballast"

// driver is one client that goes to any node, and tries again until it is served.
type driver struct {
	t      *testing.T
	c      *sim.Cluster
	random tabletest.Random
	model  tabletest.Model
	// loading says whether ballast is added or deleted.
	loading bool
	layouts map[int]bool // the numbers of tablets that there have been
	moved   bool
}

func (d *driver) insist(request func(*table.Store) error) {
	d.c.Eventually(func() error {
		n := d.c.Nodes[d.random.IntN(len(d.c.Nodes))]
		process := n.Process()
		if process == nil {
			return fmt.Errorf("%s does not serve", n)
		}
		tablets := spaceOf(d.c.Nodes[1]).Tablets
		d.layouts[len(tablets)] = true
		d.moved = d.moved || len(tablets) > 0 && tablets[0].Point != tablets[len(tablets)-1].Point
		err := request(process.Tables())
		require.NotErrorIs(d.t, err, quorum.ErrInvalid)
		return err
	})
}

func (d *driver) write(c table.Change) {
	d.insist(func(s *table.Store) error { return s.Write(d.t.Context(), quorum.Default, c) })
}

func (d *driver) shiftBallast() {
	c := d.random.Change()
	c.Ops = []table.Op{{Family: ballast, Value: []byte(halfKiB + halfKiB), Timestamp: d.random.Clock}}
	if !d.loading {
		c.Ops[0].Kind = table.DeleteFamily
	}
	d.write(c)
}

func (d *driver) compare(q table.Query) {
	want := d.model.Read(q)
	var got []string
	for cursor, first := "", true; first || cursor != ""; first = false {
		d.insist(func(s *table.Store) (err error) {
			q.After, err = q.ParseCursor(cursor)
			require.NoError(d.t, err)
			page, err := s.Read(d.t.Context(), q)
			if err == nil {
				got, cursor = append(got, tabletest.Lines(page.Rows)...), q.Cursor(page.Next)
			}
			return err
		})
		if d.random.IntN(4) == 0 {
			d.shiftBallast()
			time.Sleep(100 * time.Millisecond)
		}
	}
	got = slices.DeleteFunc(got, func(line string) bool { return strings.Contains(line, ballast) })
	require.Equal(d.t, strings.Join(want, "\n"), strings.Join(got, "\n"), "%+v", q)
}

// during sends traffic until event has ended.
func (d *driver) during(event func()) {
	var events sync.WaitGroup
	defer events.Wait()
	ended := make(chan struct{})
	events.Go(func() { defer close(ended); event() })
	for {
		for range 4 {
			c := d.random.Change()
			d.write(c)
			d.model.Apply(c)
			d.shiftBallast()
		}
		d.compare(d.random.Query())
		select {
		case <-ended:
			return
		case <-time.After(500 * time.Millisecond):
		}
	}
}

func TestTablesAgreeWithAPlainModelUnderFaultsSplitsAndMoves(t *testing.T) {
	for seed := *firstSeed; seed < *firstSeed+*seeds; seed++ {
		t.Run(fmt.Sprint("seed=", seed), func(t *testing.T) {
			t.Parallel()
			t.Logf("again: go test ./test/tables -run '%s' -first-seed %d -seeds 1", t.Name(), seed)
			o := options(4, seed%4 == 0)
			o.Seed, o.Latency = seed, time.Millisecond
			sim.Run(t, o, func(t *testing.T, c *sim.Cluster) { simulate(t, c, seed) })
		})
	}
}

func simulate(t *testing.T, c *sim.Cluster, seed uint64) {
	d := driver{t: t, c: c, random: tabletest.Random{Rand: rand.New(rand.NewPCG(seed, 0))}, loading: true, layouts: map[int]bool{}}
	definition := table.Definition{Name: name, Ordered: seed%3 != 0, Families: append([]table.Family{{Name: ballast}}, tabletest.Families...)}
	// A write that is older than a purged delete may show, so a run has either the one or the other.
	if seed%2 == 0 {
		d.random.Spread = 300
	} else {
		definition.Grace = 1
	}
	d.random.Table = create(t, c.Nodes[0], definition)
	d.model.Table = d.random.Table

	d.during(func() { c.Torment(20*time.Second, sim.Few(rand.New(rand.NewPCG(seed, 1)), sim.Faults)) })
	c.Add()
	d.during(c.WaitSettled)
	d.loading = false
	require.NoError(t, c.Nodes[1].Client.RemoveNode(t.Context(), c.Nodes[0].Config.Name, "", true))
	d.during(func() { time.Sleep(15 * time.Second) })
	require.NoError(t, c.Nodes[0].WaitExit())
	for range 3 {
		time.Sleep(15 * time.Second)
		d.during(func() {})
	}

	awaitInPlace(c, -1)
	d.compare(table.Query{Table: d.model.Table, Versions: 9, Level: 1})
	if definition.Ordered {
		require.Greater(t, len(d.layouts), 3, "tablets have split")
		require.True(t, d.moved, "tablets have moved")
	}
	require.Positive(t, c.Nodes[1].Map().Horizon, "tombstones have been purged")
}
