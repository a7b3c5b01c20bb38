package query

import (
	"dynring/api/cql/expr"
	"dynring/api/cql/plan"
	"dynring/api/cql/schema"
	"dynring/api/cql/types"
	"dynring/auth"
)

// MaxResultSize is in bytes.
const MaxResultSize = 128 << 20

// NoTimestamp is Options.Timestamp when the client gave none. Zero is a time like any other.
const NoTimestamp = plan.NoTimestamp

type (
	// ColumnSpec describes a bind marker, or a column of a result.
	ColumnSpec = expr.Spec
	// Value is what a client binds to a marker.
	Value = expr.Value
)

// Options are what a client sends beside a statement. They are neither kept nor changed.
type Options struct {
	Consistency Consistency
	Values      []Value
	Names       []string // of the values, or nil if they are in the order of the markers
	PageSize    int      // not positive: all rows at once
	PagingState []byte
	Timestamp   int64  // for writes without USING TIMESTAMP, or NoTimestamp
	Keyspace    string // the one in use, for DESCRIBE
	// Login, if set, narrows DESCRIBE and the built-in tables to what that client may know.
	Login *auth.Login
	// Cover, if set, is told the size that a result or a write has reached, and may refuse it the memory.
	Cover func(size int) error
}

// BatchKind is the protocol's type of a batch.
type BatchKind uint8

// The kinds of batch.
const (
	Logged BatchKind = iota
	Unlogged
	Counter
)

// BatchEntry is one statement of a batch.
type BatchEntry struct {
	Statement *Statement
	Values    []Value
}

// ResultKind is the protocol's kind of a result.
type ResultKind int32

// The kinds of result.
const (
	Void         ResultKind = 1
	Rows         ResultKind = 2
	SetKeyspace  ResultKind = 3
	SchemaChange ResultKind = 5
)

// Result is what a statement gives. Kind says which fields count.
type Result struct {
	Kind ResultKind

	Columns        []ColumnSpec
	ColumnsChanged bool // they are not those that the statement was prepared with
	RowCount       int
	Rows           []byte // as on the wire: each value of each row behind its length
	PagingState    []byte // nil at the end

	Keyspace string
	Change   schema.Change
	Warnings []string
}

// AppendRow adds a row.
func (r *Result) AppendRow(values ...[]byte) {
	for _, value := range values {
		r.Rows = types.AppendSized(r.Rows, value)
	}
	r.RowCount++
}
