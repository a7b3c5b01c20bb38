package syntax

import "strings"

// Expr is a pointer to one of the expression types. String spells it as Cassandra does in the
// name of a result's column.
type Expr interface{ String() string }

// LiteralKind is the form of a constant. Its type depends on where it is used.
type LiteralKind string

// The forms of constants.
const (
	String   LiteralKind = "STRING"
	Integer  LiteralKind = "INTEGER"
	Float    LiteralKind = "FLOAT"
	Boolean  LiteralKind = "BOOLEAN"
	UUID     LiteralKind = "UUID"
	Hex      LiteralKind = "HEX"
	Duration LiteralKind = "DURATION"
	Null     LiteralKind = "NULL"
)

// The expressions. ColumnRef, FieldOf, ElementOf and CountRows occur only in selectors.
type (
	// Literal is a constant. The Text of a string is without its quotes.
	Literal struct {
		Kind LiteralKind
		Text string
	}
	// Marker is ? or :name. Index counts the statement's markers from 0.
	Marker struct {
		Index int
		Name  string
	}
	// List is [a, b].
	List struct{ Elems []Expr }
	// Set is {a, b}, or {}, which may be a map too.
	Set struct{ Elems []Expr }
	// Map is {k: v}. Keys and values alternate in Elems.
	Map struct{ Elems []Expr }
	// Tuple is (a, b). With one element it may be mere parentheses.
	Tuple struct{ Elems []Expr }
	// Record is {field: v}, a value of a user's type.
	Record struct {
		Fields []string
		Elems  []Expr
	}
	// Hint is (type) v.
	Hint struct {
		Type *Type
		Expr Expr
	}
	// Call is f(a, b).
	Call struct {
		Name Name
		Args []Expr
	}
	// Arithmetic is a + b and the like, or -b, with a nil Left.
	Arithmetic struct {
		Op          byte
		Left, Right Expr
	}
	// ColumnRef is the name of a column.
	ColumnRef struct{ Name string }
	// FieldOf is v.field.
	FieldOf struct {
		Expr  Expr
		Field string
	}
	// ElementOf is v[key].
	ElementOf struct{ Expr, Key Expr }
	// Cast is CAST(v AS type).
	Cast struct {
		Expr Expr
		Type *Type
	}
	// CountRows is count(*).
	CountRows struct{}
)

func (e *Literal) String() string {
	if e.Kind == String {
		return QuoteString(e.Text)
	}
	return e.Text
}

func (e *Marker) String() string    { return "?" }
func (e *List) String() string      { return "[" + join(e.Elems) + "]" }
func (e *Set) String() string       { return "{" + join(e.Elems) + "}" }
func (e *Tuple) String() string     { return "(" + join(e.Elems) + ")" }
func (e *Hint) String() string      { return "(" + e.Type.String() + ")" + e.Expr.String() }
func (e *ColumnRef) String() string { return e.Name }
func (e *FieldOf) String() string   { return e.Expr.String() + "." + e.Field }
func (e *ElementOf) String() string { return e.Expr.String() + "[" + e.Key.String() + "]" }
func (e *Cast) String() string      { return "cast(" + e.Expr.String() + " as " + e.Type.String() + ")" }
func (e *CountRows) String() string { return "count" }

func (e *Map) String() string {
	var entries []string
	for i := 0; i < len(e.Elems); i += 2 {
		entries = append(entries, e.Elems[i].String()+": "+e.Elems[i+1].String())
	}
	return "{" + strings.Join(entries, ", ") + "}"
}

func (e *Record) String() string {
	var entries []string
	for i, field := range e.Fields {
		entries = append(entries, field+": "+e.Elems[i].String())
	}
	return "{" + strings.Join(entries, ", ") + "}"
}

// ReadsCell reports whether the call is to one of the functions that look at how a column was written.
func (e *Call) ReadsCell() bool {
	return e.Name.Keyspace == "" && (e.Name.Name == "writetime" || e.Name.Name == "maxwritetime" || e.Name.Name == "ttl")
}

func (e *Call) String() string {
	if e.ReadsCell() {
		return e.Name.Name + "(" + join(e.Args) + ")"
	}
	return "system." + e.Name.Name + "(" + join(e.Args) + ")"
}

func (e *Arithmetic) String() string {
	if e.Left == nil {
		return "-" + e.Right.String()
	}
	return e.Left.String() + " " + string(e.Op) + " " + e.Right.String()
}

func (t *Type) String() string {
	if len(t.Args) == 0 {
		return t.Name.Name
	}
	return t.Name.Name + "<" + join(t.Args) + ">"
}

func join[E Expr](elems []E) string {
	texts := make([]string, len(elems))
	for i, e := range elems {
		texts[i] = e.String()
	}
	return strings.Join(texts, ", ")
}
