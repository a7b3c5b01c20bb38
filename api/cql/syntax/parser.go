// Package syntax turns the text of a CQL statement into a tree, by recursive descent.
// It knows nothing of the schema. The dialect is that of Cassandra 5.0; what dynring
// lacks of it is recognised, and refused by name.
package syntax

import (
	"fmt"
	"strings"
	"unicode/utf8"

	"dynring/api/cql/fault"
)

// The limits of one statement.
const (
	MaxSize     = 16 << 20
	MaxTokens   = 1_000_000
	MaxDepth    = 64    // of brackets, operators and types
	MaxMarkers  = 65535 // the protocol counts values in 16 bits
	MaxNameSize = 1024
)

// parser keeps its first error and from then on sees only the end of the input,
// so that the rules need not check after every step.
type parser struct {
	source  string
	token   token // the next one
	tokens  int
	depth   int
	markers int
	columns bool // whether an expression may name columns
	err     error
}

// Parse reads one statement, and counts its bind markers. Errors are of type *fault.Error.
func Parse(text string) (s Statement, markers int, err error) {
	if len(text) > MaxSize {
		return nil, 0, fault.Invalidf("the statement has %d bytes, and the limit is %d; bind large values, or send it in parts", len(text), MaxSize)
	}
	if !utf8.ValidString(text) {
		return nil, 0, fault.Errorf(fault.Syntax, "the statement is not valid UTF-8")
	}
	p := &parser{source: text}
	p.next()
	s = p.statement()
	for p.is(";") {
		p.next()
	}
	if err := p.finish(); err != nil {
		return nil, 0, err
	}
	return s, p.markers, nil
}

// ParseType reads a type.
func ParseType(text string) (*Type, error) {
	p := &parser{source: text}
	p.next()
	t := p.typ()
	return t, p.finish()
}

func (p *parser) finish() error {
	if p.token.kind != endToken {
		p.expected("the end of the statement")
	}
	return p.err
}

func (p *parser) statement() Statement {
	switch {
	case p.accept("select"):
		return p.selectStatement()
	case p.is("insert"), p.is("update"), p.is("delete"):
		return p.write()
	case p.accept("begin"):
		return p.batch()
	case p.accept("use"):
		return &Use{Keyspace: p.name()}
	case p.accept("truncate"):
		_ = p.accept("table") || p.accept("columnfamily")
		return &Truncate{Table: p.qualifiedName()}
	case p.accept("create"):
		return p.create()
	case p.accept("alter"):
		return p.alter()
	case p.accept("drop"):
		return p.definition(Drop)
	case p.accept("describe"), p.accept("desc"):
		return p.describe()
	case p.is("grant"), p.is("revoke"), p.is("list"):
		p.unsupported(rolesFeature)
	default:
		p.expected("a statement, such as SELECT, INSERT or CREATE")
	}
	return nil
}

func (p *parser) next() {
	if p.err != nil {
		return
	}
	p.token = scan(p.source, p.token.end)
	if p.tokens++; p.tokens > MaxTokens {
		p.stop(fault.Invalidf("the statement has more than %d words and symbols; send it in parts", MaxTokens))
	} else if p.token.kind == badToken {
		p.fail("%s", p.token.text)
	}
}

// peek returns the token after the next.
func (p *parser) peek() token { return scan(p.source, p.token.end) }

func (t token) is(text string) bool {
	return t.text == text && (t.kind == wordToken || t.kind == symbolToken)
}

func (t token) isName() bool {
	return t.kind == quotedToken || t.kind == wordToken && !reserved[t.text]
}

// is reports whether a keyword, given in lower case, or a symbol comes next.
func (p *parser) is(text string) bool { return p.token.is(text) }

// accept takes a phrase if its first word comes next. The rest must then follow.
func (p *parser) accept(first string, rest ...string) bool {
	if !p.is(first) {
		return false
	}
	p.next()
	p.expect(rest...)
	return true
}

func (p *parser) expect(phrase ...string) {
	for _, text := range phrase {
		if !p.is(text) {
			p.expected("'" + strings.ToUpper(text) + "'")
		}
		p.next()
	}
}

func (p *parser) stop(err error) {
	if p.err == nil {
		p.err = err
	}
	p.token = token{start: len(p.source), end: len(p.source)}
}

// fail reports a syntax error at the next token. As in Cassandra, lines count from 1 and columns from 0.
func (p *parser) fail(format string, args ...any) {
	if p.err != nil {
		return
	}
	before := p.source[:p.token.start]
	line := strings.Count(before, "\n") + 1
	column := utf8.RuneCountInString(before[strings.LastIndexByte(before, '\n')+1:])
	p.stop(fault.Errorf(fault.Syntax, "line %d:%d %s", line, column, fmt.Sprintf(format, args...)))
}

func (p *parser) expected(what string) {
	if p.token.kind == endToken {
		p.fail("expected %s, but the statement ends", what)
	} else {
		p.fail("expected %s, but found %.40q", what, p.source[p.token.start:p.token.end])
	}
}

func (p *parser) unsupported(feature string) { p.stop(fault.Unsupported(feature)) }

// descend counts one level of the tree. The caller puts p.depth back.
func (p *parser) descend() {
	if p.depth++; p.depth > MaxDepth {
		p.fail("this is nested more than %d deep", MaxDepth)
	}
}

func (p *parser) name() string {
	name := p.token.text
	switch {
	case p.token.kind == wordToken && reserved[name]:
		p.fail("expected a name, but %s is a reserved word; as a name it needs double quotes", strings.ToUpper(name))
	case !p.token.isName():
		p.expected("a name")
	case len(name) > MaxNameSize:
		p.fail("a name can have at most %d bytes", MaxNameSize)
	}
	p.next()
	return name
}

func (p *parser) qualifiedName() Name {
	first := p.name()
	if p.accept(".") {
		return Name{first, p.name()}
	}
	return Name{Name: first}
}

// separated reads one or more items.
func separated[T any](p *parser, separator string, item func() T) []T {
	items := []T{item()}
	for p.accept(separator) {
		items = append(items, item())
	}
	return items
}

// until reads any number of items between commas, and then the closing bracket.
func until[T any](p *parser, closing string, item func() T) (items []T) {
	if !p.is(closing) {
		items = separated(p, ",", item)
	}
	p.expect(closing)
	return items
}

// nameList reads (a, b).
func (p *parser) nameList() []string {
	p.expect("(")
	names := separated(p, ",", p.name)
	p.expect(")")
	return names
}

var describeKinds = map[string]DescribeKind{
	"cluster": DescribeCluster, "schema": DescribeSchema, "keyspaces": DescribeKeyspaces, "keyspace": DescribeKeyspace,
	"tables": DescribeTables, "columnfamilies": DescribeTables, "table": DescribeTable, "columnfamily": DescribeTable,
	"types": DescribeTypes, "type": DescribeType, "functions": DescribeFunctions, "function": DescribeFunction,
	"aggregates": DescribeAggregates, "aggregate": DescribeAggregate, "index": DescribeIndex,
}

func (p *parser) describe() *Describe {
	d := &Describe{}
	switch {
	case p.accept("full", "schema"):
		d.What, d.Full = DescribeSchema, true
	case p.accept("only", "keyspace"):
		d.What, d.Only = DescribeKeyspace, true
	case p.accept("materialized", "view"):
		d.What = DescribeView
	case p.token.kind == wordToken && describeKinds[p.token.text] != DescribeAny && !p.peek().is("."):
		d.What = describeKinds[p.token.text]
		p.next()
	}
	switch d.What {
	case DescribeCluster, DescribeSchema, DescribeKeyspaces, DescribeTables, DescribeTypes, DescribeFunctions, DescribeAggregates:
	case DescribeKeyspace:
		if p.token.isName() {
			d.Keyspace = p.name()
		}
	default:
		name := p.qualifiedName()
		d.Keyspace, d.Name = name.Keyspace, name.Name
	}
	d.Internals = p.accept("with", "internals")
	return d
}
