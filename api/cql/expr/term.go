// Package expr checks CQL's expressions against the types that they must have, and compiles
// them to terms that are cheap to evaluate. What is constant is evaluated once.
package expr

import (
	"fmt"
	"slices"
	"time"

	"dynring/api/cql/fault"
	"dynring/api/cql/layout"
	"dynring/api/cql/schema"
	"dynring/api/cql/syntax"
	"dynring/api/cql/types"
)

// Value is what a client binds to a marker.
type Value struct {
	Bytes []byte // nil is null
	Unset bool
}

// World supplies what differs from one execution to the next.
type World interface {
	Now() time.Time
	// Timestamp is in microseconds, and later at each call. It fails if the clock is known to be wrong.
	Timestamp() (int64, error)
	Random() uint64
}

// Env is what terms are evaluated in.
type Env struct {
	World
	Values     []Value
	Row        *layout.Row // for selectors
	Aggregated [][]byte    // for selectors, beside Compiler.Aggregates
}

// Spec describes a bind marker, or a column of a result.
type Spec struct {
	Keyspace, Table, Name string
	Type                  *types.Type
}

// Term is a compiled expression.
type Term struct {
	Type     *types.Type
	Marker   *syntax.Marker // if the term is nothing but that
	eval     func(*Env) ([]byte, error)
	constant bool
}

// Unset reports whether the term is a marker that the client has left unset.
func (t *Term) Unset(env *Env) bool { return t.Marker != nil && env.Values[t.Marker.Index].Unset }

// Eval returns the term's value. An unset marker is an error.
func (t *Term) Eval(env *Env) ([]byte, error) { return t.eval(env) }

func constant(t *types.Type, value []byte) *Term {
	return &Term{Type: t, constant: true, eval: func(*Env) ([]byte, error) { return value, nil }}
}

// derive returns the term whose value is a pure function of those of others.
func derive(t *types.Type, args []*Term, f func(values [][]byte) ([]byte, error)) (*Term, error) {
	term := &Term{Type: t, eval: func(env *Env) ([]byte, error) {
		values, size := make([][]byte, len(args)), 0
		for i, arg := range args {
			var err error
			if values[i], err = arg.eval(env); err != nil {
				return nil, err
			}
			if size += len(values[i]); size > maxValueSize {
				return nil, fault.Invalidf("the values in an expression can have at most %d bytes together", maxValueSize)
			}
		}
		value, err := f(values)
		if err != nil {
			return nil, fault.Invalidf("%v", err)
		}
		return value, nil
	}}
	if slices.ContainsFunc(args, func(arg *Term) bool { return !arg.constant }) {
		return term, nil
	}
	value, err := term.eval(nil)
	return constant(t, value), err
}

// maxValueSize stops an expression that names a large column many times.
const maxValueSize = 64 << 20

// Compiler compiles the expressions of one statement, and notes what they need.
type Compiler struct {
	Keyspace   *schema.Keyspace
	Table      *schema.Table
	Binds      []Spec           // one for each marker of the statement; filled in as they are met
	Columns    []*schema.Column // that selectors read
	Aggregates []Aggregate
}

// Term compiles an expression. name is what messages and bind markers call its place.
// If want is nil, the expression must have a type of its own.
func (c *Compiler) Term(e syntax.Expr, name string, want *types.Type) (*Term, error) {
	if tuple, ok := e.(*syntax.Tuple); ok && len(tuple.Elems) == 1 && (want == nil || want.Kind != types.KindTuple) {
		return c.Term(tuple.Elems[0], name, want)
	}
	if want == nil && !typed(e) {
		return nil, fault.Invalidf("the type of %.100s is not known; name it, as in (int)1", e)
	}
	switch e := e.(type) {
	case *syntax.Literal:
		value, err := want.Parse(e)
		if err != nil {
			return nil, fault.Invalidf("%.100s is no value for %s: %v", e, name, err)
		}
		return constant(want, value), nil
	case *syntax.Marker:
		return c.marker(e, name, want), nil
	case *syntax.List:
		return c.compound(types.KindList, e.Elems, name, want)
	case *syntax.Set:
		if len(e.Elems) == 0 && want.Kind == types.KindMap {
			return c.compound(types.KindMap, nil, name, want)
		}
		return c.compound(types.KindSet, e.Elems, name, want)
	case *syntax.Map:
		return c.compound(types.KindMap, e.Elems, name, want)
	case *syntax.Tuple:
		return c.compound(types.KindTuple, e.Elems, name, want)
	case *syntax.Record:
		return c.record(e, name, want)
	}
	t, err := c.selfTyped(e, name, want)
	if err != nil || want == nil || want.Same(t.Type) {
		return t, err
	}
	if !want.Accepts(t.Type) {
		return nil, fault.Invalidf("%.100s is of type %s, and %s takes %s", e, t.Type, name, want)
	}
	return derive(want, []*Term{t}, func(v [][]byte) ([]byte, error) { return want.Check(v[0]) })
}

// typed reports whether an expression has a type wherever it stands.
func typed(e syntax.Expr) bool {
	switch e := e.(type) {
	case *syntax.Literal, *syntax.Marker, *syntax.Record:
		return false
	case *syntax.List:
		return slices.ContainsFunc(e.Elems, typed)
	case *syntax.Set:
		return slices.ContainsFunc(e.Elems, typed)
	case *syntax.Map:
		return slices.ContainsFunc(e.Elems, typed)
	case *syntax.Tuple:
		return slices.ContainsFunc(e.Elems, typed)
	}
	return true
}

func (c *Compiler) selfTyped(e syntax.Expr, name string, want *types.Type) (*Term, error) {
	switch e := e.(type) {
	case *syntax.Hint:
		t, err := c.Keyspace.Resolve(e.Type)
		if err != nil {
			return nil, err
		}
		if _, isLiteral := e.Expr.(*syntax.Literal); isLiteral && want != nil && want.Accepts(t) {
			t = want // as in Cassandra, whose hints only choose among overloads
		}
		return c.Term(e.Expr, name, t)
	case *syntax.Call:
		return c.call(e)
	case *syntax.Arithmetic:
		return c.arithmetic(e, want)
	case *syntax.Cast:
		return c.cast(e)
	case *syntax.ColumnRef:
		column, err := c.Table.Lookup(e.Name)
		if err != nil {
			return nil, err
		}
		return c.Column(column), nil
	case *syntax.FieldOf:
		return c.field(e)
	case *syntax.ElementOf:
		return c.element(e)
	case *syntax.CountRows:
		return c.aggregate("count", constant(types.Boolean, types.BooleanValue(true)))
	}
	panic(fmt.Sprintf("unknown expression %T", e))
}

func (c *Compiler) marker(m *syntax.Marker, name string, t *types.Type) *Term {
	if m.Name != "" {
		name = m.Name
	}
	c.Binds[m.Index] = Spec{c.Table.Keyspace, c.Table.Name, name, t}
	return &Term{Type: t, Marker: m, eval: func(env *Env) ([]byte, error) {
		bound := &env.Values[m.Index]
		if bound.Unset {
			return nil, fault.Invalidf("the value for %s cannot be left unset", name)
		}
		value, err := t.Check(bound.Bytes)
		if err != nil {
			return nil, fault.Invalidf("the value bound to %s is wrong: %v", name, err)
		}
		return value, nil
	}}
}

// partName is what the i-th part of a value is called.
func partName(kind types.Kind, name string, i int) string {
	switch {
	case kind == types.KindTuple:
		return fmt.Sprintf("%s[%d]", name, i)
	case kind == types.KindMap && i%2 == 0:
		return "key(" + name + ")"
	default:
		return "value(" + name + ")"
	}
}

func (c *Compiler) compound(kind types.Kind, elems []syntax.Expr, name string, want *types.Type) (*Term, error) {
	parts := make([]*Term, len(elems))
	var err error
	if want == nil {
		if want, err = c.inferCompound(kind, elems, parts); err != nil {
			return nil, err
		}
	}
	if want.Kind != kind || kind == types.KindTuple && len(elems) > len(want.Elems) {
		return nil, fault.Invalidf("%s takes a value of type %s, which is not written like this", name, want)
	}
	for i, elem := range elems {
		if parts[i] == nil {
			if parts[i], err = c.Term(elem, partName(kind, name, i), want.Elem(i)); err != nil {
				return nil, err
			}
		}
	}
	return derive(want, parts, want.Build)
}

// inferCompound finds the type of [a, b] and the like in a selector. It fills in the parts that it compiles for that.
func (c *Compiler) inferCompound(kind types.Kind, elems []syntax.Expr, parts []*Term) (_ *types.Type, err error) {
	arity := map[types.Kind]int{types.KindList: 1, types.KindSet: 1, types.KindMap: 2, types.KindTuple: len(elems)}[kind]
	t := &types.Type{Kind: kind, Elems: make([]*types.Type, arity), Frozen: true}
	for i, elem := range elems {
		if t.Elem(i) == nil && typed(elem) {
			if parts[i], err = c.Term(elem, "", nil); err != nil {
				return nil, err
			}
			t.Elems[i%arity] = parts[i].Type.Freeze()
		}
	}
	if slices.Contains(t.Elems, nil) {
		return nil, fault.Invalidf("the type of a part of a collection or tuple is not known; name it, as in (int)1")
	}
	return t, nil
}

func (c *Compiler) record(e *syntax.Record, name string, want *types.Type) (_ *Term, err error) {
	if want.Kind != types.KindUDT {
		return nil, fault.Invalidf("%s takes a value of type %s, which has no fields", name, want)
	}
	parts := slices.Repeat([]*Term{constant(nil, nil)}, len(want.Elems))
	for i, field := range e.Fields {
		at, err := FieldIndex(want, field)
		if err != nil {
			return nil, err
		}
		if parts[at], err = c.Term(e.Elems[i], name+"."+field, want.Elems[at]); err != nil {
			return nil, err
		}
	}
	return derive(want, parts, want.Build)
}

// FieldIndex finds a field of a user's type.
func FieldIndex(t *types.Type, field string) (int, error) {
	if i := slices.Index(t.Fields, field); i >= 0 {
		return i, nil
	}
	return 0, fault.Invalidf("type %s has no field %s", t, field)
}

// Tuple compiles the (1, ?) in (a, b) > (1, ?), whose markers are named after the columns.
func (c *Compiler) Tuple(e *syntax.Tuple, columns []*schema.Column, t *types.Type) (_ *Term, err error) {
	if len(e.Elems) != len(columns) {
		return nil, fault.Invalidf("%d columns are compared with %d values in %.100s", len(columns), len(e.Elems), e)
	}
	parts := make([]*Term, len(columns))
	for i, column := range columns {
		if parts[i], err = c.Term(e.Elems[i], column.Name, column.Type); err != nil {
			return nil, err
		}
	}
	return derive(t, parts, t.Build)
}
