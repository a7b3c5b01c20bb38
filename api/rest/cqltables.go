package rest

import (
	"fmt"
	"net/http"
	"strings"

	"dynring/api/cql/schema"
	"dynring/api/wire"
	"dynring/table"
)

// isCQL reports whether a table's keys and cells are in CQL's encoding.
func isCQL(d table.Definition) bool { return len(d.Schema) > 0 || d.Name == schema.BatchLog }

// notCQL passes on a table that was looked up, unless raw bytes would corrupt or misrepresent it.
func notCQL(t *table.Table, err error) (*table.Table, error) {
	if err == nil && isCQL(t.Definition) {
		return nil, refuseCQL(t.Name)
	}
	return t, err
}

func refuseCQL(name string) error {
	return &httpError{http.StatusConflict, wire.CodeCQLTable,
		fmt.Sprintf("%q is a CQL table, whose cells have types and an encoding of their own; read and change it with CQL", name)}
}

// cqlColumns gives none for a table that CQL does not show.
func cqlColumns(from *table.Schema, t *table.Table) (columns []wire.CQLColumn, err error) {
	if len(t.Schema) == 0 {
		return nil, nil
	}
	loaded, err := schema.Load(from, nil, nil)
	if err != nil {
		return nil, err
	}
	keyspaceName, name, _ := strings.Cut(t.Name, ".")
	if keyspace := loaded.Keyspace(keyspaceName); keyspace != nil {
		for _, c := range keyspace.Table(name).Columns {
			columns = append(columns, wire.CQLColumn{Name: c.Name, Type: c.Type.String(), Kind: c.Kind.String()})
		}
	}
	return columns, nil
}
