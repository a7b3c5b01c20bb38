package table_test

import (
	"context"
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"

	"dynring/quorum"
	"dynring/table"
	"dynring/table/tabletest"
)

// fixture is one table in a cluster of one.
type fixture struct {
	*table.Store
	t     testing.TB
	table *table.Table
}

func newFixture(t testing.TB, ordered bool, families ...table.Family) *fixture {
	f := &fixture{Store: tabletest.New(t), t: t}
	f.edit(func(e *table.Edit) error {
		_, err := e.Create(table.Definition{Name: "t", Ordered: ordered, Families: families})
		return err
	})
	return f
}

func (f *fixture) edit(edit func(*table.Edit) error) {
	require.NoError(f.t, f.ChangeSchema(context.Background(), edit))
	f.table, _ = f.Table("t")
}

func (f *fixture) try(row string, ops ...table.Op) error {
	return f.Write(context.Background(), quorum.Default, table.Change{Table: f.table, Row: []byte(row), Ops: ops})
}

func (f *fixture) write(row string, ops ...table.Op) { require.NoError(f.t, f.try(row, ops...)) }

func set(family, qualifier, value string, timestamp int64) table.Op {
	return table.Op{Family: family, Qualifier: []byte(qualifier), Value: []byte(value), Timestamp: timestamp}
}

// read follows a query to its end, and returns each field as "row/family:qualifier/name=value".
func (f *fixture) read(q table.Query) (fields []string) {
	for q.Table = f.table; ; {
		page, err := f.Read(context.Background(), q)
		require.NoError(f.t, err)
		for _, row := range page.Rows {
			for _, cell := range row.Cells {
				for _, field := range cell.Fields {
					fields = append(fields, fmt.Sprintf("%s/%s:%s/%s=%s", row.Key, cell.Family, cell.Qualifier, field.Name, field.Value))
				}
			}
		}
		q.After, err = q.ParseCursor(q.Cursor(page.Next))
		require.NoError(f.t, err)
		if q.After == nil {
			return fields
		}
	}
}
