// Package tables tests column family tables on whole clusters.
package tables

import (
	"fmt"
	"maps"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"dynring/node"
	"dynring/quorum"
	"dynring/record"
	"dynring/table"
	"dynring/test/sim"
	"dynring/topology"
)

// The tests keep to one table, and mostly to one family.
const name, family = "t", "f"

// options lays out a cluster whose tablets split early. Without hints, all that a node
// misses is left to repair.
func options(nodes int, hints bool) sim.Options {
	return sim.Options{Nodes: nodes, Configure: func(c *node.Config) {
		if c.TabletSize = 16 << 10; !hints {
			c.HintLimit = 0
		}
	}}
}

// inBothLayouts runs a test with an ordered table and with a hashed one. Their deletes
// may be purged at once.
func inBothLayouts(t *testing.T, o sim.Options, f table.Family, test func(*testing.T, *sim.Cluster)) {
	for _, ordered := range []bool{true, false} {
		t.Run(fmt.Sprint("ordered=", ordered), func(t *testing.T) {
			sim.Run(t, o, func(t *testing.T, c *sim.Cluster) {
				create(t, c.Nodes[0], table.Definition{Name: name, Ordered: ordered, Families: []table.Family{f}, Grace: 1})
				test(t, c)
			})
		})
	}
}

var plain = table.Family{Name: family}

func tables(n *sim.Node) *table.Store { return n.Process().Tables() }

func edit(t *testing.T, n *sim.Node, edit func(*table.Edit) error) {
	t.Helper()
	require.NoError(t, tables(n).ChangeSchema(t.Context(), edit))
}

func tryCreate(t *testing.T, n *sim.Node, d table.Definition) error {
	return tables(n).ChangeSchema(t.Context(), func(e *table.Edit) error { _, err := e.Create(d); return err })
}

func create(t *testing.T, n *sim.Node, d table.Definition) *table.Table {
	t.Helper()
	require.NoError(t, tryCreate(t, n, d))
	return open(t, n)
}

func open(t *testing.T, n *sim.Node) *table.Table {
	t.Helper()
	found, err := tables(n).Table(name)
	require.NoError(t, err)
	return found
}

func spaceOf(n *sim.Node) topology.Space {
	return n.Map().Space(record.NewSpace(record.KindTable, name))
}

func set(qualifier, value string) table.Op {
	return table.Op{Family: family, Qualifier: []byte(qualifier), Value: []byte(value), Timestamp: table.Now}
}

func remove(kind table.Kind, qualifier, end string) table.Op {
	return table.Op{Kind: kind, Family: family, Qualifier: []byte(qualifier), End: []byte(end), Timestamp: table.Now}
}

func tryWrite(t *testing.T, n *sim.Node, row string, ops ...table.Op) error {
	return tables(n).Write(t.Context(), quorum.Default, table.Change{Table: open(t, n), Row: []byte(row), Ops: ops, Indivisible: true})
}

func write(t *testing.T, n *sim.Node, row string, ops ...table.Op) {
	t.Helper()
	require.NoError(t, tryWrite(t, n, row, ops...))
}

func numbered(i int) string { return fmt.Sprintf("%05d", i) }

// changeRows applies op to the numbered rows in [from, to).
func changeRows(t *testing.T, n *sim.Node, from, to int, op table.Op) {
	t.Helper()
	var changes []table.Change
	for i := from; i < to; i++ {
		changes = append(changes, table.Change{Table: open(t, n), Row: []byte(numbered(i)), Ops: []table.Op{op}})
	}
	require.NoError(t, tables(n).Write(t.Context(), quorum.Default, changes...))
}

var halfKiB = strings.Repeat("v", 512)

// read follows a query to its end. It returns each cell as "row:qualifier=value", and the pages.
func read(t *testing.T, n *sim.Node, q table.Query) (cells []string, pages []table.Page) {
	t.Helper()
	for q.Table = open(t, n); len(pages) == 0 || q.After != nil; {
		page, err := tables(n).Read(t.Context(), q)
		require.NoError(t, err)
		for _, row := range page.Rows {
			for _, cell := range row.Cells {
				cells = append(cells, fmt.Sprintf("%s:%s=%.20s", row.Key, cell.Qualifier, cell.Fields[0].Value))
			}
		}
		q.After, pages = page.Next, append(pages, page)
	}
	return cells, pages
}

func requireCells(t *testing.T, n *sim.Node, want ...string) {
	t.Helper()
	cells, _ := read(t, n, table.Query{Versions: 100})
	require.ElementsMatch(t, want, cells, "through %s", n)
}

// requireCount reads through every node from its nearest replica alone.
func requireCount(t *testing.T, c *sim.Cluster, want int) {
	t.Helper()
	for _, n := range c.Running() {
		cells, _ := read(t, n, table.Query{Level: 1, Versions: 100})
		require.Equal(t, want, len(cells), "through %s", n)
	}
}

// inPlace returns nil if the replicas are equal, and if there are as many records as wanted,
// unless that is negative.
func inPlace(c *sim.Cluster, want int) error {
	if err := c.EqualReplicas(); err != nil {
		return err
	}
	distinct := map[string][]byte{}
	for _, n := range c.Running() {
		maps.Copy(distinct, n.Records())
	}
	if want >= 0 && len(distinct) != want {
		return fmt.Errorf("there are %d records, not %d", len(distinct), want)
	}
	return nil
}

func awaitInPlace(c *sim.Cluster, want int) { awaitSlowly(c, func() error { return inPlace(c, want) }) }

// awaitSlowly is Eventually for a check that is costly.
func awaitSlowly(c *sim.Cluster, check func() error) {
	c.Eventually(func() (err error) {
		if err = check(); err != nil {
			time.Sleep(2 * time.Second)
		}
		return err
	})
}
