package syntax

// Statement is a pointer to one of the statement types of this package.
type Statement interface{ statement() }

type isStatement struct{}

func (isStatement) statement() {}

// Name names a table or a type. Keyspace is empty if it was left out.
type Name struct{ Keyspace, Name string }

// Select is a SELECT.
type Select struct {
	isStatement
	Table                    Name
	Distinct                 bool
	Selectors                []Selector // none: *
	Where                    []Relation
	GroupBy                  []string
	OrderBy                  []Ordering
	PerPartitionLimit, Limit Expr
	AllowFiltering           bool
}

// Selector is one column of a result.
type Selector struct {
	Expr  Expr
	Alias string
}

// Ordering is a column and a direction.
type Ordering struct {
	Column     string
	Descending bool
}

// Operator is how a relation compares.
type Operator string

// The operators of relations.
const (
	Equal          Operator = "="
	Less           Operator = "<"
	LessOrEqual    Operator = "<="
	Greater        Operator = ">"
	GreaterOrEqual Operator = ">="
	In             Operator = "IN"
	Contains       Operator = "CONTAINS"
	ContainsKey    Operator = "CONTAINS KEY"
)

// Relation is one condition of a WHERE clause.
type Relation struct {
	Columns []string
	Tuple   bool // (a, b) > ...
	Token   bool // token(a, b) > ...
	Key     Expr // m[key] = ...
	Op      Operator
	Value   Expr   // for IN, the marker that stands for the whole list, if any
	Values  []Expr // IN (...)
}

// Using holds the options of a write. Either may be nil.
type Using struct{ Timestamp, TTL Expr }

// Verb tells the three kinds of Write apart.
type Verb string

// The verbs.
const (
	Insert Verb = "INSERT"
	Update Verb = "UPDATE"
	Delete Verb = "DELETE"
)

// Write is an INSERT, UPDATE or DELETE. An INSERT's edits include its key, and it has no WHERE.
type Write struct {
	isStatement
	Verb  Verb
	Table Name
	Edits []Edit
	Where []Relation
	Using Using
}

// Action is what an Edit does to its target.
type Action uint8

// The actions.
const (
	Assign   Action = iota // c = v
	Add                    // c = c + v
	Prepend                // c = v + c
	Subtract               // c = c - v
	Erase                  // DELETE c
)

// Edit changes a column, or with Key or Field, one part of it.
type Edit struct {
	Column string
	Key    Expr
	Field  string
	Action Action
	Value  Expr
}

// Batch is BEGIN BATCH ... APPLY BATCH.
type Batch struct {
	isStatement
	Unlogged bool
	Using    Using
	Writes   []*Write
}

// Use is a USE.
type Use struct {
	isStatement
	Keyspace string
}

// Truncate is a TRUNCATE.
type Truncate struct {
	isStatement
	Table Name
}

// Target is the kind of thing that a Definition is about, spelled as in the protocol's events.
type Target string

// The targets.
const (
	TargetKeyspace Target = "KEYSPACE"
	TargetTable    Target = "TABLE"
	TargetType     Target = "TYPE"
)

// Operation is what a Definition does.
type Operation uint8

// The operations. Those from AlterWith on are the forms of ALTER.
const (
	Create Operation = iota
	Drop
	AlterWith
	AlterAdd
	AlterDrop
	AlterRename
)

// Definition is a CREATE, ALTER or DROP. For a keyspace, Name has only its Keyspace.
type Definition struct {
	isStatement
	Operation Operation
	Target    Target
	Name      Name
	Lenient   bool // IF EXISTS, or for CREATE, IF NOT EXISTS

	Columns        []Column // or the fields of a type. To drop, only their names; to rename, NewName too
	LenientColumns bool     // the same, after ADD, DROP or RENAME
	PrimaryKeys    []PrimaryKey
	Order          []Ordering
	Properties     []Property
	DropTime       Expr
}

// Column defines a column of a table or a field of a type.
type Column struct {
	Name, NewName string
	Type          *Type
	Static        bool
}

// PrimaryKey is a PRIMARY KEY clause.
type PrimaryKey struct{ Partition, Clustering []string }

// Property is name = value or, if Map is not nil, name = {...}.
type Property struct {
	Name, Value string
	Map         map[string]string
}

// Type is a type as written: int, map<K, V>, frozen<T>, or the name of a user's type.
type Type struct {
	Name
	Quoted bool // so not a built-in type, whatever its name
	Args   []*Type
}

// DescribeKind is what a DESCRIBE asks for.
type DescribeKind uint8

// The kinds of DESCRIBE. DescribeAny is a bare name.
const (
	DescribeAny DescribeKind = iota
	DescribeCluster
	DescribeSchema
	DescribeKeyspaces
	DescribeKeyspace
	DescribeTables
	DescribeTable
	DescribeTypes
	DescribeType
	DescribeFunctions
	DescribeFunction
	DescribeAggregates
	DescribeAggregate
	DescribeIndex
	DescribeView
)

// Describe is a DESCRIBE.
type Describe struct {
	isStatement
	What                  DescribeKind
	Keyspace, Name        string
	Full, Only, Internals bool
}
