package syntax

import (
	"fmt"

	"dynring/api/cql/fault"
)

const (
	conditionsFeature = "IF conditions (lightweight transactions)"
	jsonFeature       = "JSON"
)

func (p *parser) selectStatement() *Select {
	s := &Select{}
	if p.acceptModifier("json") {
		p.unsupported(jsonFeature)
	}
	s.Distinct = p.acceptModifier("distinct")
	if !p.accept("*") {
		p.columns = true
		s.Selectors = separated(p, ",", p.selector)
		p.columns = false
	}
	p.expect("from")
	s.Table = p.qualifiedName()
	if p.accept("where") {
		s.Where = separated(p, "and", p.relation)
	}
	if p.accept("group", "by") {
		s.GroupBy = separated(p, ",", p.group)
	}
	if p.accept("order", "by") {
		s.OrderBy = separated(p, ",", p.ordering)
	}
	if p.accept("per", "partition", "limit") {
		s.PerPartitionLimit = p.integer()
	}
	if p.accept("limit") {
		s.Limit = p.integer()
	}
	s.AllowFiltering = p.accept("allow", "filtering")
	return s
}

// acceptModifier takes a word after SELECT, unless it is the name of a column.
func (p *parser) acceptModifier(word string) bool {
	if !p.is(word) {
		return false
	}
	after := p.peek()
	return !after.is(",") && !after.is("from") && !after.is("as") && p.accept(word)
}

func (p *parser) selector() Selector {
	s := Selector{Expr: p.expr()}
	if p.accept("as") {
		s.Alias = p.name()
	}
	return s
}

func (p *parser) group() string {
	if p.startsCall() {
		p.unsupported("functions in GROUP BY")
	}
	return p.name()
}

func (p *parser) ordering() Ordering {
	o := Ordering{Column: p.name()}
	if p.is("ann") {
		p.unsupported("vectors")
	}
	o.Descending = !p.accept("asc") && p.accept("desc")
	return o
}

func (p *parser) relation() (r Relation) {
	switch {
	case p.accept("token"):
		r.Token, r.Columns = true, p.nameList()
		r.Op = p.comparison()
		r.Value = p.expr()
		return r
	case p.is("(") && !p.startsNameList():
		p.next()
		p.descend()
		r = p.relation()
		p.depth--
		p.expect(")")
		return r
	case p.is("("):
		r.Tuple, r.Columns = true, p.nameList()
	default:
		r.Columns = []string{p.name()}
		if p.accept("[") {
			r.Key = p.subscript()
		}
	}
	value, plain := p.expr, !r.Tuple && r.Key == nil
	if r.Tuple {
		value = p.tupleOrMarker
	}
	switch {
	case r.Key == nil && p.accept("in"):
		r.Op = In
		if r.Value = p.marker(); r.Value == nil {
			p.expect("(")
			r.Values = until(p, ")", value)
		}
		return r
	case plain && p.accept("contains"):
		if r.Op = Contains; p.accept("key") {
			r.Op = ContainsKey
		}
	case plain && p.is("like"):
		p.unsupported("LIKE, which needs secondary indexes")
	case plain && p.accept("is", "not", "null"):
		p.unsupported("IS NOT NULL, which is for materialized views")
	default:
		r.Op = p.comparison()
	}
	r.Value = value()
	return r
}

// startsNameList tells (a, b) > ... from a relation in parentheses.
func (p *parser) startsNameList() bool {
	first := p.peek()
	second := scan(p.source, first.end)
	return first.isName() && (second.is(",") || second.is(")"))
}

func (p *parser) tupleOrMarker() Expr {
	if marker := p.marker(); marker != nil {
		return marker
	}
	p.expect("(")
	elems := separated(p, ",", p.expr)
	p.expect(")")
	return &Tuple{elems}
}

func (p *parser) comparison() Operator {
	for _, op := range []Operator{Equal, Less, LessOrEqual, Greater, GreaterOrEqual} {
		if p.accept(string(op)) {
			return op
		}
	}
	if p.is("!=") {
		p.stop(fault.Invalidf("CQL has no != relation; use < and >, or IN"))
	}
	p.expected("an operator, such as = or IN")
	return ""
}

func (p *parser) write() *Write {
	w := &Write{}
	switch {
	case p.accept("insert", "into"):
		p.insert(w)
	case p.accept("update"):
		w.Verb, w.Table = Update, p.qualifiedName()
		w.Using = p.using()
		p.expect("set")
		w.Edits = p.assignments()
	case p.accept("delete"):
		w.Verb = Delete
		if !p.is("from") {
			w.Edits = separated(p, ",", func() Edit { return p.target(Erase) })
		}
		p.expect("from")
		w.Table = p.qualifiedName()
		if p.accept("using", "timestamp") {
			w.Using.Timestamp = p.integer()
		}
	default:
		p.expected("INSERT, UPDATE, DELETE or APPLY BATCH")
	}
	if w.Verb != Insert {
		p.expect("where")
		w.Where = separated(p, "and", p.relation)
	}
	if p.is("if") {
		p.unsupported(conditionsFeature)
	}
	return w
}

func (p *parser) insert(w *Write) {
	w.Verb, w.Table = Insert, p.qualifiedName()
	if p.is("json") {
		p.unsupported(jsonFeature)
	}
	columns := p.nameList()
	p.expect("values", "(")
	values := separated(p, ",", p.expr)
	p.expect(")")
	w.Using = p.using()
	if len(columns) != len(values) {
		p.stop(fault.Invalidf("the INSERT names %d columns but has %d values", len(columns), len(values)))
		return
	}
	w.Edits = make([]Edit, len(columns))
	for i, column := range columns {
		w.Edits[i] = Edit{Column: column, Value: values[i]}
	}
}

func (p *parser) using() (u Using) {
	for more := p.accept("using"); more; more = p.accept("and") {
		switch {
		case p.accept("timestamp"):
			u.Timestamp = p.integer()
		case p.accept("ttl"):
			u.TTL = p.integer()
		default:
			p.expected("TIMESTAMP or TTL")
		}
	}
	return u
}

// target reads c, c[key] or c.field.
func (p *parser) target(action Action) Edit {
	e := Edit{Column: p.name(), Action: action}
	if p.accept("[") {
		e.Key = p.subscript()
	} else if p.accept(".") {
		e.Field = p.name()
	}
	return e
}

// Whole reports whether the edit is about all of its column.
func (e Edit) Whole() bool { return e.Key == nil && e.Field == "" }

func (p *parser) assignments() []Edit {
	replaced := map[string]bool{}
	return separated(p, ",", func() Edit {
		e := p.assignment()
		replaces := e.Whole() && e.Action == Assign
		if before, seen := replaced[e.Column]; seen && (before || replaces) {
			p.fail("column %s is set twice", e.Column)
		}
		replaced[e.Column] = replaces
		return e
	})
}

func (p *parser) assignment() Edit {
	e := p.target(Assign)
	if !e.Whole() {
		p.expect("=")
		e.Value = p.expr()
		return e
	}
	switch {
	case p.accept("+="):
		e.Action = Add
	case p.accept("-="):
		e.Action = Subtract
	default:
		p.expect("=")
		if after := p.peek(); p.token.isName() && (after.is("+") || after.is("-")) {
			p.sameColumn(e.Column)
			if e.Action = Add; p.is("-") {
				e.Action = Subtract
			}
			p.next()
		} else if e.Value = p.prepended(); e.Value != nil {
			e.Action = Prepend
			p.sameColumn(e.Column)
			return e
		}
	}
	e.Value = p.expr()
	return e
}

// prepended reads "value +" if that comes next and a column follows it.
func (p *parser) prepended() Expr {
	trial := *p
	value := trial.unary()
	if !trial.accept("+") || !trial.token.isName() || trial.startsCall() {
		return nil
	}
	*p = trial
	return value
}

func (p *parser) sameColumn(column string) {
	if p.token.text != column {
		p.expected(fmt.Sprintf("%s, as a column can be changed only in terms of itself", QuoteName(column)))
	}
	p.next()
}

func (p *parser) batch() *Batch {
	if p.is("counter") {
		p.unsupported("counters")
	}
	b := &Batch{Unlogged: p.accept("unlogged")}
	p.expect("batch")
	b.Using = p.using()
	for p.err == nil && !p.accept("apply", "batch") {
		b.Writes = append(b.Writes, p.write())
		p.accept(";")
	}
	return b
}
