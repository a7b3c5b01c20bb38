package plan

import (
	"slices"

	"dynring/api/cql/expr"
	"dynring/api/cql/fault"
	"dynring/api/cql/layout"
	"dynring/api/cql/syntax"
	"dynring/api/cql/types"
)

// Filter is the relations that rows must be checked against, with their values.
type Filter []condition

type condition struct {
	*relation
	values [][]byte
	mapKey []byte
}

// Filter evaluates the relations that do not narrow the read.
func (w *Where) Filter(env *expr.Env) (filter Filter, err error) {
	for _, r := range w.filters {
		c := condition{relation: r}
		if c.values, err = r.appendValues(nil, env); err != nil {
			return nil, err
		}
		if r.isIn() {
			slices.SortFunc(c.values, r.columns[0].Type.Compare)
		}
		if r.key != nil {
			if c.mapKey, err = r.key.Eval(env); err != nil {
				return nil, err
			}
			if c.mapKey == nil {
				return nil, fault.Invalidf("the key in %s[key] cannot be null", r.subject())
			}
		}
		filter = append(filter, c)
	}
	return filter, nil
}

// Passes reports whether a row meets all the conditions. Null meets none.
func (f Filter) Passes(row *layout.Row) bool {
	for _, c := range f {
		for i, column := range c.columns {
			if value := row.Value(column); value == nil || !c.holds(column.Type, value, i) {
				return false
			}
		}
	}
	return true
}

func (c *condition) holds(t *types.Type, value []byte, i int) bool {
	switch {
	case c.isIn():
		_, found := slices.BinarySearchFunc(c.values, value, t.Compare)
		return found
	case c.key != nil:
		held := expr.Element(t, value, c.mapKey)
		return held != nil && t.Elems[1].Compare(held, c.values[0]) == 0
	case c.op == syntax.ContainsKey:
		return expr.Element(t, value, c.values[0]) != nil
	case c.op == syntax.Contains:
		last := len(t.Elems) - 1
		for entry := range slices.Chunk(t.Split(value), len(t.Elems)) {
			if t.Elems[last].Compare(entry[last], c.values[0]) == 0 {
				return true
			}
		}
		return false
	}
	order := t.Compare(value, c.values[i])
	return order == 0 && c.includesBound() || order > 0 && c.isLower() || order < 0 && c.isUpper()
}
