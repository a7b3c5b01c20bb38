package query

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"slices"

	"dynring/api/cql/layout"
	"dynring/api/cql/schema"
	"dynring/api/cql/syntax"
	"dynring/quorum"
	"dynring/record"
	"dynring/ring"
	"dynring/table"
)

// BuiltinKeyspace is a keyspace of virtual tables.
type BuiltinKeyspace struct {
	Name        string
	Replication map[string]string
	Tables      []VirtualTable
}

// VirtualTable is a table that this node makes up for each SELECT.
type VirtualTable struct {
	Definition string // a CREATE TABLE, with no static column
	// Rows returns all rows in any order, as values by column. If it is nil, there are none.
	Rows func(ctx context.Context, s *schema.Schema) ([]map[string][]byte, error)
}

func (e *Engine) addBuiltin(b BuiltinKeyspace) error {
	var definitions []*syntax.Definition
	for _, t := range b.Tables {
		statement, _, err := syntax.Parse(t.Definition)
		if err != nil {
			return fmt.Errorf("define a table of %s: %w", b.Name, err)
		}
		definitions = append(definitions, statement.(*syntax.Definition))
	}
	k, err := schema.NewBuiltin(b.Name, b.Replication, definitions)
	if err != nil {
		return fmt.Errorf("define the tables of %s: %w", b.Name, err)
	}
	for i, d := range definitions {
		e.virtual[k.Table(d.Name.Name)] = b.Tables[i]
	}
	e.builtin = append(e.builtin, k)
	return nil
}

// virtualRows is a virtual table's rows as they would be stored, so that SELECT need know no difference.
type virtualRows []virtualRow

type virtualRow struct {
	token ring.Token
	key   []byte
	table.Cell
}

func (e *Engine) virtualSource(ctx context.Context, t *schema.Table, o *Options) (virtualRows, error) {
	s, err := e.visibleSchema(o)
	if err != nil || e.virtual[t].Rows == nil {
		return nil, err
	}
	made, err := e.virtual[t].Rows(ctx, s)
	if err != nil {
		return nil, err
	}
	rows := make(virtualRows, len(made))
	for i, values := range made {
		if rows[i], err = newVirtualRow(t, values); err != nil {
			return nil, err
		}
	}
	return rows, nil
}

func newVirtualRow(t *schema.Table, values map[string][]byte) (virtualRow, error) {
	row := virtualRow{Cell: table.Cell{Family: schema.RowFamily}}
	put := func(name, value []byte) {
		row.Fields = append(row.Fields, table.Field{Name: name, Value: value, Expires: record.Never})
	}
	put(layout.Marker, nil)
	var key [][]byte
	for _, c := range t.Columns {
		switch value := values[c.Name]; {
		case c.IsKey():
			key = append(key, value)
		case c.Type.MultiCell():
			layout.Parts(c, c.Type.Split(value), layout.ListPlace{}, put)
		case value != nil:
			put(layout.Name(c), value)
		}
	}
	slices.SortFunc(row.Fields, func(a, b table.Field) int { return bytes.Compare(a.Name, b.Name) })
	var err error
	row.key, err = layout.PartitionKey(key[:len(t.PartitionKey)])
	row.token, row.Qualifier = ring.Hash(row.key), layout.Qualifier(t, key[len(t.PartitionKey):])
	return row, err
}

func (rows virtualRows) Get(_ context.Context, _ *table.Table, key []byte, _ string, qualifier []byte, _ quorum.Level) ([]table.Field, error) {
	for _, row := range rows {
		if bytes.Equal(row.key, key) && bytes.Equal(row.Qualifier, qualifier) {
			return row.Fields, nil
		}
	}
	return nil, nil
}

// Read returns all that a query selects, as one page.
func (rows virtualRows) Read(_ context.Context, q table.Query) (page table.Page, _ error) {
	compare := func(a, b virtualRow) int {
		if q.ReverseColumns {
			a.Qualifier, b.Qualifier = b.Qualifier, a.Qualifier
		}
		return cmp.Or(cmp.Compare(a.token, b.token), bytes.Compare(a.key, b.key), bytes.Compare(a.Qualifier, b.Qualifier))
	}
	passed := func(row virtualRow) bool {
		last := virtualRow{ring.Hash(q.After.Row), q.After.Row, table.Cell{Qualifier: q.After.Qualifier}}
		return compare(row, last) <= 0 || q.After.Family == "" && bytes.Equal(row.key, last.key)
	}
	for _, row := range slices.SortedFunc(slices.Values(rows), compare) {
		holds := func(c table.Columns) bool {
			return bytes.Compare(c.Start, row.Qualifier) <= 0 && bytes.Compare(row.Qualifier, c.End) < 0
		}
		switch {
		case q.Row != nil && !bytes.Equal(q.Row, row.key):
		case q.Tokens != nil && (row.token < q.Tokens.First || row.token > q.Tokens.Last):
		case q.After != nil && passed(row):
		case slices.ContainsFunc(q.Columns, holds):
			page.Rows = append(page.Rows, table.Row{Key: row.key, Cells: []table.Cell{row.Cell}})
		}
	}
	return page, nil
}
