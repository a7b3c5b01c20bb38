package process

import (
	"fmt"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"dynring/api/wire"
	"dynring/client"
	"dynring/test/harness"
)

func TestTabletsSplitAndSpreadAndTheirRowsOutliveKills(t *testing.T) {
	const rows = 1500
	c := harness.Start(t, harness.Options{Patient: true, Nodes: 4, Flags: []string{"--tablet-size=64KiB"}})
	db, err := client.New(client.Config{Addrs: c.Addrs("http")})
	require.NoError(t, err)
	defer db.Close()
	require.NoError(t, harness.Await(func() error {
		_, err := db.CreateTable(t.Context(), "t", wire.TableDefinition{TableSettings: wire.TableSettings{Families: map[string]wire.Family{"f": {}}}})
		return err
	}))
	change := func(changes []client.Change, timestamp int64) {
		require.NoError(t, harness.Await(func() error {
			return db.ChangeRows(t.Context(), "t", changes, client.ChangeOptions{Timestamp: &timestamp})
		}))
	}
	var sets, deletes []client.Change
	var want []string
	for i := range rows {
		row := fmt.Sprintf("%04d", i)
		sets = append(sets, client.Change{Row: row, Set: []client.Set{{Column: "f:a", Value: make([]byte, 300)}, {Column: "f:b"}}})
		if i%3 == 0 {
			deletes = append(deletes, client.Change{Row: row, DeleteRow: true})
		} else {
			want = append(want, row+" f:a f:b")
		}
	}
	change(sets, 1)
	require.NoError(t, harness.Await(func() error {
		tablets, err := db.Tablets(t.Context(), "t")
		for _, n := range c.Nodes {
			if err == nil && !slices.ContainsFunc(tablets, func(tablet client.Tablet) bool { return slices.Contains(tablet.Nodes, n.Name) }) {
				err = fmt.Errorf("%s has none of %d tablets", n.Name, len(tablets))
			}
		}
		return err
	}))

	c.Nodes[0].Kill()
	change(deletes, 2)
	for _, n := range c.Nodes[1:] {
		n.Kill()
	}
	require.NoError(t, c.Start())
	require.NoError(t, c.AwaitSettled())

	for _, reverse := range []bool{false, true} {
		var got []string
		for row, err := range db.Scan(t.Context(), "t", client.ScanOptions{Reverse: reverse, Limit: 37}) {
			require.NoError(t, err)
			line := row.Key
			for _, cell := range row.Cells {
				line += " " + cell.Column
			}
			got = append(got, line)
		}
		require.Equal(t, want, got)
		slices.Reverse(want)
	}
}
