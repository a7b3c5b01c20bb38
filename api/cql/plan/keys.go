package plan

import (
	"bytes"
	"math"
	"slices"

	"dynring/api/cql/expr"
	"dynring/api/cql/fault"
	"dynring/api/cql/layout"
	"dynring/api/cql/schema"
	"dynring/api/cql/syntax"
	"dynring/api/cql/types"
	"dynring/ring"
	"dynring/table"
)

// Several IN relations multiply, so a short statement can name a great many keys.
const (
	MaxKeys     = 100_000
	maxKeyBytes = 64 << 20
)

var errTooManyKeys = fault.Invalidf("the IN relations name more than %d keys, or %d bytes of them; send the statement in parts", MaxKeys, maxKeyBytes)

// CheckKeys refuses a statement that names so many rows, or ranges of them, in each of so many partitions.
func CheckKeys(partitions, rows int) error {
	if partitions*rows > MaxKeys {
		return errTooManyKeys
	}
	return nil
}

func (r *relation) subject() string {
	if len(r.columns) == 0 {
		return "token()"
	}
	return names(r.columns, ", ")
}

// appendValues appends what the relation compares with: for each alternative, a value for each column.
func (r *relation) appendValues(values [][]byte, env *expr.Env) ([][]byte, error) {
	start := len(values)
	for _, term := range r.terms {
		value, err := term.Eval(env)
		if err != nil {
			return nil, err
		}
		if r.list && value != nil {
			values = append(values, term.Type.Split(value)...)
		} else {
			values = append(values, value)
		}
	}
	if r.tuple != nil {
		tuples := slices.Clone(values[start:])
		values = values[:start]
		for _, tuple := range tuples {
			parts := r.tuple.Split(tuple)
			if len(parts) != len(r.columns) {
				return nil, fault.Invalidf("(%s) is compared with %d values", r.subject(), len(parts))
			}
			values = append(values, parts...)
		}
	}
	if slices.ContainsFunc(values[start:], func(v []byte) bool { return v == nil }) {
		return nil, fault.Invalidf("the value for %s cannot be null", r.subject())
	}
	return values, nil
}

// alternatives returns those of an IN, in the order of their types and without repeats.
func (r *relation) alternatives(env *expr.Env) ([][][]byte, error) {
	values, err := r.appendValues(nil, env)
	compare := func(a, b [][]byte) (order int) {
		for i := 0; order == 0 && i < len(a); i++ {
			order = r.columns[i].Type.Compare(a[i], b[i])
		}
		return order
	}
	sorted := slices.SortedStableFunc(slices.Chunk(values, len(r.columns)), compare)
	return slices.CompactFunc(sorted, func(a, b [][]byte) bool { return compare(a, b) == 0 }), err
}

// noColumns is the one way to pick values for no columns.
var noColumns = [][][]byte{nil}

// combinations returns every way to pick a value for each column of some = and IN relations.
func combinations(relations []*relation, env *expr.Env) (_ [][][]byte, err error) {
	if len(relations) > 0 && !slices.ContainsFunc(relations, (*relation).isIn) {
		only := new(struct { // the usual case, in one allocation
			all    [1][][]byte
			values [3][]byte
		})
		values := only.values[:0]
		for _, r := range relations {
			if values, err = r.appendValues(values, env); err != nil {
				return nil, err
			}
		}
		only.all[0] = values
		return only.all[:], nil
	}
	all := noColumns
	for _, r := range relations {
		alternatives, err := r.alternatives(env)
		if err != nil {
			return nil, err
		}
		var longer [][][]byte
		size := 0
		for _, start := range all {
			for _, alternative := range alternatives {
				combination := slices.Concat(start, alternative)
				if size += sizeOf(combination); size > maxKeyBytes || len(longer) == MaxKeys {
					return nil, errTooManyKeys
				}
				longer = append(longer, combination)
			}
		}
		if all = longer; len(all) == 0 {
			break
		}
	}
	return all, nil
}

func sizeOf(values [][]byte) (size int) {
	const overhead = 24
	for _, v := range values {
		size += len(v) + overhead
	}
	return size
}

// NamesPartitions reports whether the partitions are named, rather than found by a scan.
func (w *Where) NamesPartitions() bool { return len(w.partition) > 0 }

// AppendPartitions appends the row keys of the named partitions, in the order of their values.
func (w *Where) AppendPartitions(keys [][]byte, env *expr.Env) ([][]byte, error) {
	all, err := combinations(w.partition, env)
	if err != nil {
		return nil, err
	}
	tokens, err := w.Tokens(env)
	if err != nil {
		return nil, err
	}
	for _, values := range all {
		key, err := layout.PartitionKey(values)
		if err != nil {
			return nil, err
		}
		if len(w.token) == 0 || tokens.First <= ring.Hash(key) && ring.Hash(key) <= tokens.Last {
			keys = append(keys, key)
		}
	}
	return keys, nil
}

// Tokens returns the range that the token() relations leave.
func (w *Where) Tokens(env *expr.Env) (table.Tokens, error) {
	tokens := table.Tokens{First: math.MinInt64, Last: math.MaxInt64}
	for _, r := range w.token {
		values, err := r.appendValues(nil, env)
		if err != nil {
			return tokens, err
		}
		bound, step := ring.Token(types.Int64(values[0])), ring.Token(1)
		if r.includesBound() {
			step = 0
		}
		if r.op == syntax.Greater && bound == math.MaxInt64 {
			return table.Tokens{First: 1, Last: 0}, nil
		}
		if !r.isUpper() {
			tokens.First = bound + step
		}
		// No key has the least token. As an upper bound it is the end of the ring, where scans stop.
		if !r.isLower() && bound != math.MinInt64 {
			tokens.Last = bound - step
		}
	}
	return tokens, nil
}

var allQualifiers = []table.Columns{{End: layout.After(nil)}}

// Ranges returns the ranges of qualifiers that the clustering relations leave. They do not overlap.
func (w *Where) Ranges(env *expr.Env) ([]table.Columns, error) {
	prefixes, err := combinations(w.prefix, env)
	if err != nil {
		return nil, err
	}
	within := allQualifiers
	for _, r := range w.slice {
		bound, err := r.appendValues(nil, env)
		if err != nil {
			return nil, err
		}
		within = intersect(within, r.ranges(bound))
	}
	ranges, size := make([]table.Columns, 0, len(prefixes)), 0
	for _, values := range prefixes {
		prefix := layout.Qualifier(w.table, values)
		if w.namesRows() {
			ranges = append(ranges, table.Column(schema.RowFamily, prefix))
			continue
		}
		for _, r := range within {
			if size += 2*len(prefix) + len(r.Start) + len(r.End); size > maxKeyBytes || len(ranges) == MaxKeys {
				return nil, errTooManyKeys
			}
			ranges = append(ranges, table.Columns{Family: schema.RowFamily, Start: slices.Concat(prefix, r.Start), End: slices.Concat(prefix, r.End)})
		}
	}
	return ranges, nil
}

// ranges turns a bound into ranges of what follows the prefix. (a, b) > (1, 2) is a > 1, or
// a = 1 and b > 2, and each of those is on the side that its column's direction says.
func (r *relation) ranges(bound [][]byte) (ranges []table.Columns) {
	var equal []byte
	for i, c := range r.columns {
		at := layout.AppendClustering(slices.Clip(equal), c, bound[i])
		start, end := at, layout.After(at)
		if i == len(r.columns)-1 && r.includesBound() {
			start, end = end, start
		}
		if r.isLower() != c.Descending {
			ranges = append(ranges, table.Columns{Start: end, End: layout.After(equal)})
		} else {
			ranges = append(ranges, table.Columns{Start: equal, End: start})
		}
		equal = at
	}
	return ranges
}

func intersect(as, bs []table.Columns) (common []table.Columns) {
	for _, a := range as {
		for _, b := range bs {
			if bytes.Compare(a.Start, b.Start) > 0 {
				b.Start = a.Start
			}
			if bytes.Compare(a.End, b.End) < 0 {
				b.End = a.End
			}
			if bytes.Compare(b.Start, b.End) < 0 {
				common = append(common, b)
			}
		}
	}
	return common
}
