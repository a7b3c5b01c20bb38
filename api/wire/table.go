package wire

import (
	"fmt"
	"math"
	"strconv"
	"time"
)

// HeaderTimestamp holds the time of a cell or a change, in microseconds.
const HeaderTimestamp = "X-Dynring-Timestamp"

// The codes of errors that only tables give.
const (
	CodeNoTable     = "no_table"
	CodeTableExists = "table_exists"
	CodeCQLTable    = "cql_table"
)

// The limits of tables that a client can check before it sends anything.
const (
	MaxCellKeySize = 64000 // of a row key and a qualifier together
	MaxTableSteps  = 10000 // sets and deletes in one request
)

// Family holds a column family's settings. What is left out is the default or, in a
// TableChange, stays as it is.
type Family struct {
	MaxVersions *int    `json:"max_versions,omitempty"`
	TTL         *string `json:"ttl,omitempty"` // a duration, or "none"
}

// TableSettings are the parts of a table's definition that can change.
type TableSettings struct {
	N *int `json:"n,omitempty"`
	// Grace is for how long a delete is sure to hide writes that arrive after it.
	Grace    *string           `json:"grace,omitempty"`
	Families map[string]Family `json:"families,omitempty"`
}

// TableDefinition is the body of a request that creates a table.
type TableDefinition struct {
	Ordered *bool `json:"ordered,omitempty"`
	TableSettings
}

// TableChange is the body of a request that alters a table. Families that it names are
// added or changed, and the others kept.
type TableChange struct {
	TableSettings
	DropFamilies []string `json:"drop_families,omitempty"`
}

// Table describes a table, with no setting left out.
type Table struct {
	Name string `json:"name"`
	CQL  bool   `json:"cql,omitempty"` // only CQL reads and changes it
	TableDefinition
	Columns []CQLColumn `json:"columns,omitempty"` // of a CQL table; not in lists
}

// CQLColumn is a column of a CQL table.
type CQLColumn struct {
	Name string `json:"name"`
	Type string `json:"type"`
	Kind string `json:"kind"` // partition_key, clustering, static or regular
}

// Kind is ordered, hashed or cql.
func (t Table) Kind() string {
	switch {
	case t.CQL:
		return "cql"
	case *t.Ordered:
		return "ordered"
	}
	return "hashed"
}

// TableList holds all tables, by name.
type TableList struct {
	Tables []Table `json:"tables"`
}

// Tablet holds the rows from Start up to End. An empty one is no bound.
type Tablet struct {
	Start
	End
	Bytes int64    `json:"bytes"`
	Nodes []string `json:"nodes"`
}

// TabletList holds a table's tablets in the order of their rows.
type TabletList struct {
	Tablets []Tablet `json:"tablets"`
}

// Timestamp is the server's time in microseconds.
type Timestamp struct {
	Timestamp int64 `json:"timestamp"`
}

// Cell is one version of a column.
type Cell struct {
	Column
	Timestamp int64 `json:"timestamp"`
	Value
	Expires time.Time `json:"expires,omitzero"`
}

// Row holds cells by column, newest first.
type Row struct {
	RowKey
	Cells []Cell `json:"cells"`
}

// CellPage is part of one row. Only the last page has no cursor.
type CellPage struct {
	Row
	Cursor string `json:"cursor,omitempty"`
}

// RowPage is part of a scan. Its last row may go on in the next page. Only the last page has no cursor.
type RowPage struct {
	Rows   []Row  `json:"rows"`
	Cursor string `json:"cursor,omitempty"`
}

// Set writes one cell. With neither TTL nor Expires it expires as its family says.
type Set struct {
	Column
	Value
	Timestamp *int64    `json:"timestamp,omitempty"`
	TTL       *string   `json:"ttl,omitempty"` // a duration, or "none"
	Expires   time.Time `json:"expires,omitzero"`
}

// Delete removes a column or, if Column has no colon, a family's qualifiers from Start up to End.
type Delete struct {
	Column
	Start
	End
	Timestamp *int64 `json:"timestamp,omitempty"`
}

// Change is what is done to one row as a unit, deletes before sets.
type Change struct {
	DeleteRow bool     `json:"delete_row,omitempty"`
	Delete    []Delete `json:"delete,omitempty"`
	Set       []Set    `json:"set,omitempty"`
}

// RowChange is a Change that names its row.
type RowChange struct {
	RowKey
	Change
}

// RowChanges is the body of a request that changes many rows.
type RowChanges struct {
	Rows []RowChange `json:"rows"`
}

// RowKey is embedded in a shape to give it "row" or "row_base64".
type RowKey struct {
	Text   *string `json:"row,omitempty"`
	Base64 []byte  `json:"row_base64,omitempty"`
}

// Column is embedded in a shape to give it "column" or "column_base64".
type Column struct {
	Text   *string `json:"column,omitempty"`
	Base64 []byte  `json:"column_base64,omitempty"`
}

// Start is embedded in a shape to give it "start" or "start_base64".
type Start struct {
	Text   *string `json:"start,omitempty"`
	Base64 []byte  `json:"start_base64,omitempty"`
}

// End is embedded in a shape to give it "end" or "end_base64".
type End struct {
	Text   *string `json:"end,omitempty"`
	Base64 []byte  `json:"end_base64,omitempty"`
}

// MinTimestamp is the earliest time that a client may give. A delete must fit in before it.
const MinTimestamp = math.MinInt64 + 2

// ParseTimestamp reads a whole number of microseconds, or a time in RFC 3339.
func ParseTimestamp(text string) (int64, error) {
	if micros, err := strconv.ParseInt(text, 10, 64); err == nil && micros >= MinTimestamp {
		return micros, nil
	}
	if t, err := time.Parse(time.RFC3339, text); err == nil {
		return t.UnixMicro(), nil
	}
	return 0, fmt.Errorf("%.60q is not a timestamp; give whole microseconds since 1970, or a time with its zone such as 2030-01-31T12:00:00Z", text)
}
