package schema

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"

	"dynring/api/cql/fault"
	"dynring/api/cql/syntax"
	"dynring/table"
)

// Keyspaces and tables are stored as the JSON of the types below. A table's version covers
// the layout of its rows too.
const (
	storedVersion  = 1
	keyspacePrefix = "cql/keyspace/"
)

type storedKeyspace struct {
	Version       int                      `json:"version"`
	Replication   map[string]string        `json:"replication"`
	DurableWrites bool                     `json:"durable_writes"`
	Types         map[string][]storedField `json:"types"`
}

type storedField struct {
	Name string `json:"name"`
	Type string `json:"type"`
}

type storedTable struct {
	Version     int             `json:"version"`
	ID          [16]byte        `json:"id"`
	Columns     []storedColumn  `json:"columns"` // those of a key in its order
	Dropped     []DroppedColumn `json:"dropped"`
	Options     Options         `json:"options"`
	NextNumber  int             `json:"next_number"`
	Truncations int             `json:"truncations"`
}

type storedColumn struct {
	storedField
	Kind       ColumnKind `json:"kind"`
	Descending bool       `json:"descending,omitempty"`
	Number     int        `json:"number"`
}

func encode(v any) []byte {
	b, err := json.Marshal(v)
	if err != nil {
		panic(err) // only NaN could cause that, and options refuse it
	}
	return b
}

func decode[T any](what string, b []byte) (*T, error) {
	var head struct{ Version int }
	err := json.Unmarshal(b, &head)
	if err == nil && head.Version != storedVersion {
		err = fmt.Errorf("it has format version %d, and this dynd knows only %d; upgrade it", head.Version, storedVersion)
	}
	v := new(T)
	if err = cmp.Or(err, json.Unmarshal(b, v)); err != nil {
		return nil, fault.Errorf(fault.Server, "read the definition of %s: %v", what, err)
	}
	return v, nil
}

// Load reads the schema. Tables that were made over HTTP are no part of it. What has not
// changed is taken from an earlier schema, which may be nil.
func Load(from *table.Schema, builtin []*Keyspace, earlier *Schema) (*Schema, error) {
	s := &Schema{Version: from.Version, keyspaces: slices.Clone(builtin)}
	for _, entry := range from.Entries(keyspacePrefix) {
		k, err := loadKeyspace(from, strings.TrimPrefix(entry, keyspacePrefix), earlier)
		if err != nil {
			return nil, err
		}
		s.keyspaces = append(s.keyspaces, k)
	}
	slices.SortFunc(s.keyspaces, func(a, b *Keyspace) int { return cmp.Compare(a.Name, b.Name) })
	return s, nil
}

func loadKeyspace(from *table.Schema, name string, earlier *Schema) (*Keyspace, error) {
	entry := from.Entry(keyspacePrefix + name)
	stored, err := decode[storedKeyspace]("keyspace "+name, entry)
	if err != nil {
		return nil, err
	}
	k := &Keyspace{Name: name, Replication: stored.Replication, DurableWrites: stored.DurableWrites, entry: entry}
	// A table's columns hold the keyspace's types, so it is the same only while those are.
	was := &Keyspace{}
	if earlier != nil && earlier.Keyspace(name) != nil && bytes.Equal(earlier.Keyspace(name).entry, entry) {
		was = earlier.Keyspace(name)
		k.Types = was.Types
	} else if k.Types, err = loadTypes(name, stored.Types); err != nil {
		return nil, err
	}
	prefix := name + "."
	for _, raw := range from.Tables() {
		if short, ok := strings.CutPrefix(raw.Name, prefix); ok && len(raw.Schema) > 0 {
			if t := was.Table(short); t != nil && t.Stored == raw {
				k.Tables = append(k.Tables, t)
				continue
			}
			stored, err := decode[storedTable]("table "+raw.Name, raw.Schema)
			if err != nil {
				return nil, err
			}
			t, err := stored.load(k, short)
			if err != nil {
				return nil, err
			}
			t.Stored, k.Tables = raw, append(k.Tables, t)
		}
	}
	return k, nil
}

func (s *storedTable) load(k *Keyspace, name string) (*Table, error) {
	t := &Table{
		Keyspace: k.Name, Name: name, ID: s.ID, Dropped: s.Dropped, Options: s.Options, Truncations: s.Truncations,
		byName: map[string]*Column{}, byNumber: make([]*Column, s.NextNumber),
	}
	for _, stored := range s.Columns {
		c := &Column{Name: stored.Name, Kind: stored.Kind, Position: -1, Descending: stored.Descending, Number: stored.Number}
		var err error
		if c.Type, err = k.resolver().parse(stored.Type); err != nil {
			return nil, err
		}
		switch c.Kind {
		case PartitionKey:
			c.Position, t.PartitionKey = len(t.PartitionKey), append(t.PartitionKey, c)
		case Clustering:
			c.Position, t.Clustering = len(t.Clustering), append(t.Clustering, c)
		default:
			c.Predecessor = s.dropped(c.Name)
		}
		t.Columns, t.byName[c.Name], t.byNumber[c.Number] = append(t.Columns, c), c, c
	}
	slices.SortFunc(t.Columns, func(a, b *Column) int {
		return cmp.Or(cmp.Compare(a.Kind, b.Kind), cmp.Compare(a.Position, b.Position), slices.CompareFunc([]byte(a.Name), []byte(b.Name), asJavaBytes))
	})
	for i, c := range t.Columns {
		c.Index = i
	}
	return t, nil
}

func asJavaBytes(a, b byte) int { return cmp.Compare(int8(a), int8(b)) }

func (s *storedTable) dropped(name string) *DroppedColumn {
	if i := slices.IndexFunc(s.Dropped, func(d DroppedColumn) bool { return d.Name == name }); i >= 0 {
		return &s.Dropped[i]
	}
	return nil
}

func (s *storedTable) column(name string) int {
	return slices.IndexFunc(s.Columns, func(c storedColumn) bool { return c.Name == name })
}

func (s *storedTable) definition(k *Keyspace, name string) table.Definition {
	return table.Definition{
		Name:     k.Name + "." + name,
		N:        replicas(k.Replication),
		Families: []table.Family{{Name: StaticFamily}, {Name: RowFamily}},
		Grace:    max(time.Duration(s.Options.GCGraceSeconds)*time.Second, 1),
		Schema:   encode(s),
	}
}

// NewBuiltin returns a keyspace that is not stored. Its tables are given as CREATE TABLE statements.
func NewBuiltin(name string, replication map[string]string, definitions []*syntax.Definition) (*Keyspace, error) {
	k := &Keyspace{Name: name, Replication: replication, DurableWrites: true, Builtin: true}
	for _, d := range definitions {
		stored, err := newTable(k, d, builtinID(name, d.Name.Name))
		if err != nil {
			return nil, err
		}
		t, err := stored.load(k, d.Name.Name)
		if err != nil {
			return nil, err
		}
		k.Tables = append(k.Tables, t)
	}
	slices.SortFunc(k.Tables, func(a, b *Table) int { return cmp.Compare(a.Name, b.Name) })
	return k, nil
}
