package syntax

import (
	"strings"

	"dynring/api/cql/fault"
)

// expr reads an expression.
func (p *parser) expr() Expr {
	return p.chain("+-", func() Expr { return p.chain("*/%", p.unary) })
}

// chain reads operands joined by operators of one precedence.
func (p *parser) chain(operators string, operand func() Expr) Expr {
	depth, left := p.depth, operand()
	for p.token.kind == symbolToken && len(p.token.text) == 1 && strings.Contains(operators, p.token.text) {
		op := p.token.text[0]
		p.next()
		p.descend()
		left = &Arithmetic{op, left, operand()}
	}
	p.depth = depth
	return left
}

func (p *parser) unary() Expr {
	defer func(depth int) { p.depth = depth }(p.depth)
	p.descend()
	if constant := p.constant(); constant != nil {
		return constant
	}
	if p.accept("-") {
		return &Arithmetic{Op: '-', Right: p.unary()}
	}
	e := p.primary()
	for p.columns {
		switch {
		case p.accept("."):
			e = &FieldOf{e, p.name()}
		case p.accept("["):
			e = &ElementOf{e, p.subscript()}
		default:
			return e
		}
		p.descend()
	}
	return e
}

// subscript reads what follows the bracket in c[key].
func (p *parser) subscript() (key Expr) {
	if !p.is("..") {
		key = p.expr()
	}
	if p.is("..") {
		p.unsupported("slices of collections")
	}
	p.expect("]")
	return key
}

var wordConstants = map[string]Literal{
	"true": {Boolean, "true"}, "false": {Boolean, "false"}, "null": {Null, "NULL"},
	"nan": {Float, "NaN"}, "infinity": {Float, "Infinity"},
}

// constant reads a constant if one comes next.
func (p *parser) constant() *Literal {
	t, negative := p.token, p.is("-")
	if negative {
		t = p.peek()
	}
	c := Literal{t.literal, t.text}
	if t.kind == wordToken {
		c = wordConstants[t.text]
	}
	if c.Kind == "" || negative && c.Kind != Integer && c.Kind != Float && c.Kind != Duration {
		return nil
	}
	if negative {
		c.Text = "-" + c.Text
		p.next()
	}
	p.next()
	return &Literal{c.Kind, c.Text}
}

// marker reads a bind marker if one comes next, and otherwise returns nil.
func (p *parser) marker() Expr {
	var name string
	if p.accept(":") {
		name = p.name()
	} else if !p.accept("?") {
		return nil
	}
	if p.markers++; p.markers > MaxMarkers {
		p.stop(fault.Invalidf("the statement has more than %d bind markers; send it in parts", MaxMarkers))
	}
	return &Marker{p.markers - 1, name}
}

// integer reads a whole number or a marker, as after LIMIT or TTL.
func (p *parser) integer() Expr {
	if marker := p.marker(); marker != nil {
		return marker
	}
	start := p.token
	c := p.constant()
	if c == nil || c.Kind != Integer {
		p.token = start
		p.expected("a whole number")
		p.stop(p.err)
	}
	return c
}

func (p *parser) primary() Expr {
	if marker := p.marker(); marker != nil {
		return marker
	}
	switch {
	case p.accept("["):
		return &List{until(p, "]", p.expr)}
	case p.accept("{"):
		return p.braces()
	case p.accept("("):
		if t := p.hint(); t != nil {
			return &Hint{t, p.unary()}
		}
		elems := separated(p, ",", p.expr)
		p.expect(")")
		return &Tuple{elems}
	case p.accept("token"):
		return p.call(Name{Name: "token"})
	case p.startsCall():
		return p.call(p.qualifiedName())
	case p.columns:
		return &ColumnRef{p.name()}
	case p.token.kind == quotedToken:
		p.expected("a value (strings take single quotes)")
	default:
		p.expected("a value")
	}
	return nil
}

func (p *parser) startsCall() bool {
	if !p.token.isName() {
		return false
	}
	after := p.peek()
	if after.is(".") {
		after = scan(p.source, scan(p.source, after.end).end)
	}
	return after.is("(")
}

// hint reads "type)" if that comes next and a value follows it.
func (p *parser) hint() *Type {
	if !p.token.isName() && !p.is("set") {
		return nil
	}
	if after := p.peek(); !after.is(")") && !after.is("<") && !after.is(".") {
		return nil
	}
	trial := *p
	t := trial.typ()
	trial.expect(")")
	next := trial.token
	// In a selector, (a) - 1 and (a)[1] are about a column, unless a is a built-in type.
	certain := !p.columns || len(t.Args) > 0 || scalarTypes[t.Name.Name]
	startsValue := next.kind == literalToken || next.isName() || next.is("{") || next.is("(") || next.is("?") || next.is(":") ||
		next.kind == wordToken && wordConstants[next.text].Kind != "" || certain && (next.is("[") || next.is("-"))
	if trial.err != nil || !startsValue || next.is("as") {
		return nil
	}
	*p = trial
	return t
}

// braces reads a set, a map or a user's type, after the opening brace.
func (p *parser) braces() Expr {
	if p.accept("}") {
		return &Set{}
	}
	if p.token.isName() && p.peek().is(":") {
		r := &Record{}
		r.Elems = until(p, "}", func() Expr {
			r.Fields = append(r.Fields, p.name())
			p.expect(":")
			return p.expr()
		})
		return r
	}
	elems := []Expr{p.expr()}
	isMap := p.is(":")
	for {
		if isMap {
			p.expect(":")
			elems = append(elems, p.expr())
		}
		if !p.accept(",") {
			break
		}
		elems = append(elems, p.expr())
	}
	p.expect("}")
	if isMap {
		return &Map{elems}
	}
	return &Set{elems}
}

func (p *parser) call(name Name) Expr {
	p.expect("(")
	switch {
	case p.columns && name == Name{Name: "count"} && (p.is("*") || p.token.literal == Integer && p.peek().is(")")):
		p.next()
		p.expect(")")
		return &CountRows{}
	case name == Name{Name: "cast"}:
		c := &Cast{Expr: p.expr()}
		p.expect("as")
		c.Type = p.typ()
		p.expect(")")
		return c
	}
	return &Call{name, until(p, ")", p.expr)}
}

// typeArity is the number of arguments of each generic type; a tuple takes any.
var typeArity = map[string]int{"list": 1, "set": 1, "frozen": 1, "map": 2, "tuple": -1}

func (p *parser) typ() *Type {
	defer func(depth int) { p.depth = depth }(p.depth)
	p.descend()
	t := &Type{Quoted: p.token.kind == quotedToken}
	arity := typeArity[p.token.text]
	switch {
	case p.token.literal == String:
		p.unsupported("custom types")
	case p.is("vector") && p.peek().is("<"):
		p.unsupported("vectors")
	case p.token.kind == wordToken && arity != 0 && p.peek().is("<"):
		t.Name.Name = p.token.text
		p.expect(t.Name.Name, "<")
		t.Args = []*Type{p.typ()}
		for len(t.Args) < arity || arity < 0 && p.is(",") {
			p.expect(",")
			t.Args = append(t.Args, p.typ())
		}
		p.expect(">")
	default:
		t.Name = p.qualifiedName()
	}
	return t
}
