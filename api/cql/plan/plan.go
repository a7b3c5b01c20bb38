// Package plan checks a parsed statement against the schema, and prepares all that does not
// depend on its bound values. Given those, a plan says which keys and ranges to read, or which
// changes to write. It does no I/O. Plans are immutable.
package plan

import (
	"cmp"
	"slices"

	"dynring/api/cql/expr"
	"dynring/api/cql/fault"
	"dynring/api/cql/schema"
	"dynring/api/cql/syntax"
	"dynring/api/cql/types"
)

// Plan is a statement that has been checked.
type Plan struct {
	// Action is a *Select, *Write, *Batch or *Truncate, or one that needs no plan: a *syntax.Use,
	// a *syntax.Describe, or a *syntax.Definition with its keyspace filled in.
	Action       any
	Binds        []expr.Spec
	PartitionKey []uint16    // the markers that give it, if markers give all of it
	Columns      []expr.Spec // of the result
	Qualified    bool        // whether it means the same whatever keyspace is in use
}

// Truncate is a TRUNCATE.
type Truncate struct{ Table *schema.Table }

// Batch is BEGIN BATCH ... APPLY BATCH.
type Batch struct {
	Logged    bool
	Timestamp *expr.Term // may be nil
	Writes    []*Write
}

type planner struct {
	Plan
	schema   *schema.Schema
	keyspace string
}

// New parses and checks a statement. keyspace is the one in use, if any.
func New(s *schema.Schema, keyspace, text string) (*Plan, error) {
	statement, markers, err := syntax.Parse(text)
	if err != nil {
		return nil, err
	}
	return Of(s, keyspace, statement, markers)
}

// Of checks a statement that has been parsed, and has that many bind markers.
func Of(s *schema.Schema, keyspace string, statement syntax.Statement, markers int) (_ *Plan, err error) {
	p := &planner{Plan{Action: statement, Binds: make([]expr.Spec, markers), Qualified: true}, s, keyspace}
	switch statement := statement.(type) {
	case *syntax.Select:
		p.Action, err = p.planSelect(statement)
	case *syntax.Write:
		p.Action, err = p.planWrite(statement)
	case *syntax.Batch:
		p.Action, err = p.planBatch(statement)
	case *syntax.Truncate:
		var c *expr.Compiler
		if c, err = p.writable(statement.Table); err == nil {
			p.Action = &Truncate{c.Table}
		}
	case *syntax.Definition:
		if statement.Name = p.qualify(statement.Name); markers > 0 {
			err = fault.Invalidf("CREATE, ALTER and DROP take no bind markers")
		}
	}
	if err != nil {
		return nil, err
	}
	return &p.Plan, nil
}

func (p *planner) qualify(name syntax.Name) syntax.Name {
	p.Qualified = p.Qualified && name.Keyspace != ""
	return syntax.Name{Keyspace: cmp.Or(name.Keyspace, p.keyspace), Name: name.Name}
}

// compiler returns a compiler for the expressions about a table.
func (p *planner) compiler(name syntax.Name) (*expr.Compiler, error) {
	t, err := p.schema.Lookup(p.qualify(name))
	if err != nil {
		return nil, err
	}
	return &expr.Compiler{Keyspace: p.schema.Keyspace(t.Keyspace), Table: t, Binds: p.Binds}, nil
}

func (p *planner) writable(name syntax.Name) (*expr.Compiler, error) {
	c, err := p.compiler(name)
	if err == nil && c.Keyspace.Builtin {
		return nil, schema.ReadOnly(c.Keyspace.Name)
	}
	return c, err
}

// optional compiles an expression that may have been left out.
func optional(c *expr.Compiler, e syntax.Expr, name string, t *types.Type) (*expr.Term, error) {
	if e == nil {
		return nil, nil
	}
	return c.Term(e, name, t)
}

// number evaluates a term that may be missing or unset. It may also be null, which is not given.
func number(t *expr.Term, env *expr.Env) (n int64, given, null bool, err error) {
	if t == nil || t.Unset(env) {
		return 0, false, false, nil
	}
	value, err := t.Eval(env)
	return types.Int64(value), len(value) > 0, len(value) == 0, err
}

func (p *planner) planBatch(s *syntax.Batch) (*Batch, error) {
	if s.Using.TTL != nil {
		return nil, fault.Invalidf("a BATCH takes no TTL; give one to each of its statements")
	}
	b := &Batch{Logged: !s.Unlogged}
	var clauses []*Where
	for _, statement := range s.Writes {
		if s.Using.Timestamp != nil && statement.Using.Timestamp != nil {
			return nil, fault.Invalidf("give a TIMESTAMP either to the BATCH or to its statements, not to both")
		}
		w, err := p.planWrite(statement)
		if err != nil {
			return nil, err
		}
		b.Writes, clauses = append(b.Writes, w), append(clauses, w.where)
	}
	p.PartitionKey = nil
	ofOneTable := len(b.Writes) > 0 && !slices.ContainsFunc(b.Writes, func(w *Write) bool { return w.Table != b.Writes[0].Table })
	if _, ownMarker := s.Using.Timestamp.(*syntax.Marker); ofOneTable && !ownMarker {
		p.PartitionKey = keyMarkers(b.Writes[0].Table, clauses...)
	}
	c := &expr.Compiler{Table: &schema.Table{Keyspace: "[batch]", Name: "[batch]"}, Binds: p.Binds}
	var err error
	b.Timestamp, err = optional(c, s.Using.Timestamp, "[timestamp]", types.Bigint)
	return b, err
}
