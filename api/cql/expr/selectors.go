package expr

import (
	"bytes"
	"slices"

	"dynring/api/cql/fault"
	"dynring/api/cql/layout"
	"dynring/api/cql/schema"
	"dynring/api/cql/syntax"
	"dynring/api/cql/types"
	"dynring/record"
	"dynring/table"
)

// Column returns the term for a column of the row at hand.
func (c *Compiler) Column(column *schema.Column) *Term {
	c.Columns = append(c.Columns, column)
	return &Term{Type: column.Type, eval: func(env *Env) ([]byte, error) { return env.Row.Value(column), nil }}
}

func (c *Compiler) field(e *syntax.FieldOf) (*Term, error) {
	whole, err := c.Term(e.Expr, "", nil)
	if err != nil {
		return nil, err
	}
	i, err := FieldIndex(whole.Type, e.Field)
	if err != nil {
		return nil, err
	}
	return derive(whole.Type.Elems[i], []*Term{whole}, func(v [][]byte) ([]byte, error) {
		if parts := whole.Type.Split(v[0]); i < len(parts) {
			return parts[i], nil
		}
		return nil, nil
	})
}

func (c *Compiler) element(e *syntax.ElementOf) (*Term, error) {
	whole, err := c.Term(e.Expr, "", nil)
	if err != nil {
		return nil, err
	}
	t := whole.Type
	if t.Kind != types.KindMap && t.Kind != types.KindSet {
		return nil, fault.Invalidf("%.100s is of type %s, and only of a map or a set can one element be selected", e.Expr, t)
	}
	key, err := c.Term(e.Key, partName(t.Kind, e.Expr.String(), 0), t.Elems[0])
	if err != nil {
		return nil, err
	}
	return derive(t.Elems[len(t.Elems)-1], []*Term{whole, key}, func(v [][]byte) ([]byte, error) {
		if v[1] == nil {
			return nil, fault.Invalidf("the key in %.100s cannot be null", e)
		}
		return Element(t, v[0], v[1]), nil
	})
}

// Element returns what a map holds under a key, or a set's element that equals it, or nil.
func Element(t *types.Type, collection, key []byte) []byte {
	for entry := range slices.Chunk(t.Split(collection), len(t.Elems)) {
		if t.Elems[0].Compare(entry[0], key) == 0 {
			return entry[len(entry)-1]
		}
	}
	return nil
}

// cellFunction compiles writetime, maxwritetime or ttl. Of a multi-cell column, the first
// and the last give a list, with an item for each part.
func (c *Compiler) cellFunction(e *syntax.Call) (*Term, error) {
	if len(e.Args) != 1 {
		return nil, fault.Errorf(fault.Syntax, "%s takes one column", e.Name.Name)
	}
	column, fieldsOf, several, err := c.cells(e.Args[0])
	if err != nil {
		return nil, err
	}
	t, read := types.Bigint, func(_ *Env, f table.Field) []byte { return types.BigintValue(f.Timestamp) }
	if e.Name.Name == "ttl" {
		t, read = types.Int, secondsLeft
	}
	if several && e.Name.Name != "maxwritetime" {
		list := types.ListOf(t).Freeze()
		return &Term{Type: list, eval: func(env *Env) ([]byte, error) {
			return listOfCells(column, env.Row.Fields(column), func(f table.Field) []byte { return read(env, f) }), nil
		}}, nil
	}
	return &Term{Type: t, eval: func(env *Env) ([]byte, error) {
		fields, err := fieldsOf(env)
		if len(fields) == 0 {
			return nil, err
		}
		newest := fields[0]
		for _, f := range fields[1:] {
			if f.Timestamp > newest.Timestamp {
				newest = f
			}
		}
		return read(env, newest), nil
	}}, nil
}

func listOfCells(c *schema.Column, fields []table.Field, read func(table.Field) []byte) []byte {
	if len(fields) == 0 {
		return nil
	}
	items := make([][]byte, len(c.Type.Fields))
	for _, f := range fields {
		if c.Type.Kind != types.KindUDT {
			items = append(items, read(f))
		} else if i := layout.FieldIndex(c, f); i >= 0 {
			items[i] = read(f)
		}
	}
	return types.ListValue(items...)
}

func secondsLeft(env *Env, f table.Field) []byte {
	if f.Expires == record.Never {
		return nil
	}
	return types.IntValue(int32(max(f.Expires.Wall().Unix()-env.Now().Unix(), 1)))
}

// cells compiles c, c.field or c[key] to a way of finding the stored fields behind it.
func (c *Compiler) cells(e syntax.Expr) (column *schema.Column, fieldsOf func(*Env) ([]table.Field, error), several bool, err error) {
	base := e
	switch e := e.(type) {
	case *syntax.FieldOf:
		base = e.Expr
	case *syntax.ElementOf:
		base = e.Expr
	}
	ref, ok := base.(*syntax.ColumnRef)
	if !ok {
		return nil, nil, false, fault.Invalidf("%.100s is not a column, so it has no write time or TTL", e)
	}
	value, err := c.Term(e, "", nil)
	if err != nil {
		return nil, nil, false, err
	}
	if column = c.Table.Column(ref.Name); column.IsKey() {
		return nil, nil, false, fault.Invalidf("%s is part of the PRIMARY KEY, so it has no write time or TTL", column.Name)
	}
	if base == e {
		return column, func(env *Env) ([]table.Field, error) { return env.Row.Fields(column), nil }, column.Type.MultiCell(), nil
	}
	partName, err := c.storedName(column, e)
	return column, func(env *Env) ([]table.Field, error) {
		part, err := value.Eval(env)
		if part == nil {
			return nil, err
		}
		fields := env.Row.Fields(column)
		if !column.Type.MultiCell() {
			return fields, nil
		}
		name, err := partName.Eval(env)
		return slices.DeleteFunc(slices.Clone(fields), func(f table.Field) bool { return !bytes.Equal(f.Name, name) }), err
	}, false, err
}

// storedName compiles c.field or c[key], which has been checked, to the name of its stored field.
func (c *Compiler) storedName(column *schema.Column, e syntax.Expr) (*Term, error) {
	if field, ok := e.(*syntax.FieldOf); ok {
		return constant(types.Blob, layout.FieldName(column, slices.Index(column.Type.Fields, field.Field))), nil
	}
	key, err := c.Term(e.(*syntax.ElementOf).Key, partName(column.Type.Kind, column.Name, 0), column.Type.Elems[0])
	if err != nil {
		return nil, err
	}
	return derive(types.Blob, []*Term{key}, func(v [][]byte) ([]byte, error) { return layout.ElementName(column, v[0]), nil })
}
