package table_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"dynring/quorum"
	"dynring/table"
	"dynring/table/tabletest"
)

func (f *fixture) agrees(model *tabletest.Model, q table.Query) {
	want := model.Read(q)
	var got []string
	for {
		page, err := f.Read(f.t.Context(), q)
		require.NoError(f.t, err)
		lines := tabletest.Lines(page.Rows)
		require.True(f.t, q.RowLimit == 0 || len(page.Rows) <= q.RowLimit)
		require.True(f.t, q.CellLimit == 0 || len(lines) <= q.CellLimit)
		got = append(got, lines...)
		if q.After, err = q.ParseCursor(q.Cursor(page.Next)); q.After == nil || len(got) > len(want) {
			require.NoError(f.t, err)
			break
		}
	}
	require.Equal(f.t, want, got, "%+v", q)
}

func TestReadsAgreeWithAPlainModel(t *testing.T) {
	for seed := range uint64(6) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			f := newFixture(t, seed%2 == 0, tabletest.Families...)
			random := tabletest.Random{Rand: rand.New(rand.NewPCG(seed, 0)), Table: f.table, Spread: 1 << (2 * seed)}
			model := &tabletest.Model{Table: f.table}
			for step := range 500 {
				c := random.Change()
				model.Apply(c)
				require.NoError(t, f.Write(t.Context(), quorum.Default, c))
				if step%3 == 0 {
					f.agrees(model, random.Query())
				}
				if step%100 == 50 {
					require.NoError(t, f.Reclaim(t.Context()))
				}

				op := c.Ops[0]
				fields, err := f.Get(t.Context(), f.table, c.Row, op.Family, op.Qualifier, quorum.Default)
				require.NoError(t, err)
				got := []table.Row{{Key: c.Row, Cells: []table.Cell{{Family: op.Family, Qualifier: op.Qualifier, Fields: fields}}}}
				want := model.Read(table.Query{Row: c.Row, Columns: []table.Columns{table.Column(op.Family, op.Qualifier)}})
				require.Equal(t, want, tabletest.Lines(got[:min(1, len(fields))]))
			}
		})
	}
}

func TestAValueFromBeforeAFamilyKeptVersionsTakesItsPlaceAmongThem(t *testing.T) {
	for _, old := range []int64{5, 20, 25, 45} {
		f := newFixture(t, true, table.Family{Name: "f"})
		model := &tabletest.Model{}
		write := func(value string, timestamp int64) {
			for _, row := range []string{"a", "b"} {
				ops := []table.Op{set("f", "p", value, timestamp), set("f", "q", value, timestamp)}
				f.write(row, ops...)
				model.Apply(table.Change{Row: []byte(row), Ops: ops})
			}
		}
		write("old", old)
		f.edit(func(e *table.Edit) error {
			return e.Alter(table.Definition{Name: "t", Ordered: true, Families: []table.Family{{Name: "f", MaxVersions: 4}}})
		})
		model.Table = f.table
		for timestamp := range slices.Values([]int64{10, 20, 30, 40}) {
			write("new", timestamp)
		}
		for range 2 {
			for limit := range 6 {
				f.agrees(model, table.Query{Table: f.table, Versions: 9, CellLimit: limit})
				f.agrees(model, table.Query{Table: f.table, Versions: limit, Row: []byte("a"), Columns: []table.Columns{table.Column("f", []byte("q"))}})
			}
			require.NoError(t, f.Reclaim(t.Context()))
		}
	}
}
