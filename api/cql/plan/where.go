package plan

import (
	"slices"
	"strings"

	"dynring/api/cql/expr"
	"dynring/api/cql/fault"
	"dynring/api/cql/schema"
	"dynring/api/cql/syntax"
	"dynring/api/cql/types"
)

// relation is a checked condition of a WHERE clause.
type relation struct {
	columns []*schema.Column // none for token()
	op      syntax.Operator
	key     *expr.Term   // of m[key] = ...
	terms   []*expr.Term // the values to compare with
	list    bool         // whether the one term is a list of them: IN ?
	tuple   *types.Type  // of each value, in (a, b) > ...
}

func (r *relation) isLower() bool { return r.op == syntax.Greater || r.op == syntax.GreaterOrEqual }
func (r *relation) isUpper() bool { return r.op == syntax.Less || r.op == syntax.LessOrEqual }
func (r *relation) isSlice() bool { return r.isLower() || r.isUpper() }
func (r *relation) isIn() bool    { return r.op == syntax.In }

func (r *relation) includesBound() bool { return r.op != syntax.Greater && r.op != syntax.Less }

func (r *relation) looksInside() bool {
	return r.op == syntax.Contains || r.op == syntax.ContainsKey || r.key != nil
}

func (r *relation) isExact() bool { return !r.isSlice() && !r.looksInside() }

// goesWith reports whether two relations may be about the same column.
func (r *relation) goesWith(other *relation) bool {
	sameStart := len(r.columns) == 0 || r.columns[0] == other.columns[0]
	return r.looksInside() && other.looksInside() || r.isSlice() && other.isSlice() && r.isLower() != other.isLower() && sameStart
}

// Where is a WHERE clause, sorted into what narrows a read and what can only filter its rows.
type Where struct {
	table     *schema.Table
	partition []*relation // = or IN for each column of the partition key; or none
	token     []*relation
	prefix    []*relation // = or IN for the first clustering columns
	width     int         // how many those are
	slice     []*relation // the bounds of what follows them
	filters   []*relation

	byColumn   map[*schema.Column][]*relation // the first two about each
	restricted [schema.Regular + 1]bool       // by kind of column
}

func planWhere(c *expr.Compiler, written []syntax.Relation) (*Where, error) {
	w := &Where{table: c.Table, byColumn: map[*schema.Column][]*relation{}}
	var all []*relation
	for _, source := range written {
		r, err := planRelation(c, source)
		if err != nil {
			return nil, err
		}
		if source.Token {
			if slices.ContainsFunc(w.token, func(other *relation) bool { return !r.goesWith(other) }) {
				return nil, fault.Invalidf("token() can have one =, or one bound on each side")
			}
			w.token = append(w.token, r)
			continue
		}
		for _, column := range r.columns {
			before := w.byColumn[column]
			if slices.ContainsFunc(before, func(other *relation) bool { return !r.goesWith(other) }) {
				return nil, fault.Invalidf("%s is restricted more than once: it can have one = or IN, or one bound on each side, starting at the same column", column.Name)
			}
			w.byColumn[column], w.restricted[column.Kind] = append(before[:min(len(before), 1)], r), true
		}
		all = append(all, r)
	}
	w.sort(all)
	return w, nil
}

func (w *Where) sort(all []*relation) {
	slices.SortStableFunc(all, func(a, b *relation) int { return a.columns[0].Index - b.columns[0].Index })
	wholeKey := !slices.ContainsFunc(w.table.PartitionKey, func(c *schema.Column) bool {
		return len(w.byColumn[c]) == 0 || !w.byColumn[c][0].isExact()
	})
	for _, r := range all {
		first := r.columns[0]
		next := first.Kind == schema.Clustering && first.Position == w.width
		switch {
		case first.Kind == schema.PartitionKey && wholeKey:
			w.partition = append(w.partition, r)
		case next && r.isExact():
			w.prefix, w.width = append(w.prefix, r), w.width+len(r.columns)
		case next && r.isSlice():
			w.slice = append(w.slice, r)
		default:
			w.filters = append(w.filters, r)
		}
	}
}

// isFixed reports whether a column is restricted to one value.
func (w *Where) isFixed(c *schema.Column) bool {
	return len(w.byColumn[c]) > 0 && w.byColumn[c][0].isExact() && !w.byColumn[c][0].isIn()
}

// namesRows reports whether every clustering column has = or IN.
func (w *Where) namesRows() bool { return w.width == len(w.table.Clustering) }

// unrestricted lists those of the columns that lack = or IN.
func (w *Where) unrestricted(columns []*schema.Column) string {
	return names(slices.DeleteFunc(slices.Clone(columns), func(c *schema.Column) bool {
		return len(w.byColumn[c]) > 0 && w.byColumn[c][0].isExact()
	}), ", ")
}

func names(columns []*schema.Column, separator string) string {
	texts := make([]string, len(columns))
	for i, c := range columns {
		texts[i] = c.Name
	}
	return strings.Join(texts, separator)
}

// keyMarkers returns a marker for each column of the partition key, if all have one. Of
// several, as in an IN or a batch, it takes the last, which is the one that Cassandra names.
func keyMarkers(t *schema.Table, clauses ...*Where) (markers []uint16) {
	for _, c := range t.PartitionKey {
		last := -1
		for _, w := range clauses {
			for _, r := range w.byColumn[c] {
				for _, term := range r.terms {
					if term.Marker != nil && !r.list && !r.looksInside() {
						last = max(last, term.Marker.Index)
					}
				}
			}
		}
		if last < 0 {
			return nil
		}
		markers = append(markers, uint16(last))
	}
	return markers
}

func planRelation(c *expr.Compiler, source syntax.Relation) (_ *relation, err error) {
	r := &relation{op: source.Op, columns: make([]*schema.Column, len(source.Columns))}
	for i, name := range source.Columns {
		if r.columns[i], err = c.Table.Lookup(name); err != nil {
			return nil, err
		}
	}
	var name string
	var t *types.Type
	switch {
	case source.Token:
		if !slices.Equal(r.columns, c.Table.PartitionKey) {
			return nil, fault.Invalidf("token() takes the columns of the partition key, in order: %s", names(c.Table.PartitionKey, ", "))
		}
		name, t, r.columns = "partition key token", types.Bigint, nil
	case source.Tuple:
		name, t, err = r.tupleOperand()
	default:
		name, t, err = r.operand(c, source.Key)
	}
	if err != nil {
		return nil, err
	}
	values := source.Values
	if source.Value != nil {
		if values, r.list = []syntax.Expr{source.Value}, r.isIn(); r.list {
			name, t = "in("+names(r.columns, ",")+")", types.ListOf(t)
		}
	} else if len(values) == 1 {
		r.op = syntax.Equal
	}
	r.terms = make([]*expr.Term, len(values))
	for i, value := range values {
		if tuple, ok := value.(*syntax.Tuple); ok && source.Tuple {
			r.terms[i], err = c.Tuple(tuple, r.columns, t)
		} else {
			r.terms[i], err = c.Term(value, name, t)
		}
		if err != nil {
			return nil, err
		}
	}
	return r, nil
}

// tupleOperand returns the name and type of what (a, b) is compared with.
func (r *relation) tupleOperand() (string, *types.Type, error) {
	var elems []*types.Type
	for i, c := range r.columns {
		if c.Kind != schema.Clustering || c.Position != r.columns[0].Position+i {
			return "", nil, fault.Invalidf("a relation of several columns takes clustering columns that follow each other, and %s is out of place", c.Name)
		}
		elems = append(elems, c.Type)
	}
	r.tuple = types.TupleOf(elems...)
	return "(" + names(r.columns, ",") + ")", r.tuple, nil
}

// operand returns the name and type of what one column is compared with.
func (r *relation) operand(c *expr.Compiler, key syntax.Expr) (name string, t *types.Type, err error) {
	name, t = r.columns[0].Name, r.columns[0].Type
	switch {
	case key != nil && (t.Kind != types.KindMap || t.Frozen || r.op != syntax.Equal):
		err = fault.Invalidf("%s[key] can be compared only with =, and only in a map that is not frozen", name)
	case key != nil:
		r.key, err = c.Term(key, "key("+name+")", t.Elems[0])
		return "value(" + name + ")", t.Elems[1], err
	case r.op == syntax.ContainsKey && t.Kind == types.KindMap:
		return "key(" + name + ")", t.Elems[0], nil
	case r.op == syntax.Contains && t.IsCollection():
		return "value(" + name + ")", t.Elems[len(t.Elems)-1], nil
	case r.looksInside():
		err = fault.Invalidf("%s does not apply to %s, which is of type %s", r.op, name, t)
	case t.MultiCell():
		err = fault.Invalidf("%s is not frozen, so it cannot be compared with %s", name, r.op)
	case r.isSlice() && !t.Ordered():
		err = fault.Invalidf("durations have no order, so %s cannot be compared with %s", name, r.op)
	}
	return name, t, err
}
