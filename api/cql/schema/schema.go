// Package schema holds CQL's keyspaces, tables and types, and applies CREATE, ALTER and DROP
// to them. They are kept in the cluster map: a keyspace and its types as an entry of the
// catalog, and a table as the hashed table "keyspace.table". All values here are immutable.
package schema

import (
	"cmp"
	"slices"

	"dynring/api/cql/fault"
	"dynring/api/cql/syntax"
	"dynring/api/cql/types"
	"dynring/table"
)

// The families of a CQL table. That of the statics sorts first, so it is read before the rows.
const (
	StaticFamily = "_"
	RowFamily    = "r"
)

// Schema is all keyspaces at one moment.
type Schema struct {
	Version   [16]byte
	keyspaces []*Keyspace
}

// Keyspace is a keyspace, with its tables and types by name.
type Keyspace struct {
	Name          string
	Replication   map[string]string
	DurableWrites bool
	Builtin       bool
	Tables        []*Table
	Types         []*types.Type

	entry []byte // that it was read from
}

// Table is a table.
type Table struct {
	Keyspace, Name           string
	ID                       [16]byte
	Columns                  []*Column // in the order of SELECT *
	PartitionKey, Clustering []*Column
	Dropped                  []DroppedColumn
	Options                  Options
	Truncations              int          // so that a batch from before the last one is not replayed
	Stored                   *table.Table // nil in a built-in keyspace

	byName   map[string]*Column
	byNumber []*Column
}

// ColumnKind is a column's part in its table.
type ColumnKind uint8

// The kinds of column.
const (
	PartitionKey ColumnKind = iota
	Clustering
	Static
	Regular
)

func (k ColumnKind) String() string {
	return [...]string{"partition_key", "clustering", "static", "regular"}[k]
}

// Column is a column.
type Column struct {
	Name       string
	Type       *types.Type
	Kind       ColumnKind
	Position   int // in its key, or -1
	Descending bool
	Index      int // in Table.Columns

	// Number stands for the column in stored rows. It is never used again in the same table.
	Number int
	// Predecessor is the dropped column of the same name, if any.
	Predecessor *DroppedColumn
}

// FirstNumber is the least Number of a column. Those below are left for a row's own use.
const FirstNumber = 2

// DroppedColumn is what is remembered of a column after ALTER TABLE ... DROP.
type DroppedColumn struct {
	Name   string `json:"name"`
	Type   string `json:"type"`
	Static bool   `json:"static"`
	Time   int64  `json:"time"` // in microseconds
}

// IsKey reports whether the column is part of the primary key.
func (c *Column) IsKey() bool { return c.Kind <= Clustering }

func find[T any](sorted []*T, name string, nameOf func(*T) string) *T {
	if i, ok := slices.BinarySearchFunc(sorted, name, func(t *T, name string) int { return cmp.Compare(nameOf(t), name) }); ok {
		return sorted[i]
	}
	return nil
}

// Keyspaces returns all keyspaces by name.
func (s *Schema) Keyspaces() []*Keyspace { return s.keyspaces }

// Keyspace returns a keyspace, or nil.
func (s *Schema) Keyspace(name string) *Keyspace {
	return find(s.keyspaces, name, func(k *Keyspace) string { return k.Name })
}

// Table returns a table, or nil.
func (k *Keyspace) Table(name string) *Table {
	return find(k.Tables, name, func(t *Table) string { return t.Name })
}

// Type returns a user's type, or nil.
func (k *Keyspace) Type(name string) *types.Type {
	return find(k.Types, name, func(t *types.Type) string { return t.Name })
}

// Column returns a column, or nil.
func (t *Table) Column(name string) *Column { return t.byName[name] }

// Numbered returns the column that has a Number, or nil.
func (t *Table) Numbered(number uint64) *Column {
	if number < uint64(len(t.byNumber)) {
		return t.byNumber[number]
	}
	return nil
}

// HasStatics reports whether any column is static.
func (t *Table) HasStatics() bool {
	next := len(t.PartitionKey) + len(t.Clustering)
	return next < len(t.Columns) && t.Columns[next].Kind == Static
}

// Lookup is Column with an error for users.
func (t *Table) Lookup(name string) (*Column, error) {
	if c := t.byName[name]; c != nil {
		return c, nil
	}
	return nil, fault.Invalidf("Undefined column name %s in table %s.%s", syntax.QuoteName(name), t.Keyspace, t.Name)
}

// Lookup finds a table, or says what is missing.
func (s *Schema) Lookup(name syntax.Name) (*Table, error) {
	k := s.Keyspace(name.Keyspace)
	if k == nil {
		return nil, NoKeyspace(name.Keyspace)
	}
	if t := k.Table(name.Name); t != nil {
		return t, nil
	}
	return nil, noTable(name)
}

// NoKeyspace is the error for a keyspace that does not exist, or was not named.
func NoKeyspace(name string) error {
	if name == "" {
		return fault.Invalidf("no keyspace is given: write keyspace.name, or USE a keyspace first")
	}
	return fault.Invalidf("keyspace %s does not exist", name)
}

func noTable(name syntax.Name) error {
	return fault.Invalidf("table %s does not exist in keyspace %s", name.Name, name.Keyspace)
}

// ReadOnly is the error for a change to a built-in keyspace.
func ReadOnly(keyspace string) error {
	return fault.Errorf(fault.Unauthorized, "keyspace %s is built in, and can only be read", keyspace)
}
