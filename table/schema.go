package table

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"dynring/codec"
	"dynring/quorum"
	"dynring/record"
	"dynring/topology"
)

// Family declares a group of columns that are stored together, and apart from all others.
type Family struct {
	Name string `msgpack:"name"`
	// MaxVersions is 1 if zero. A family that has ever kept several takes only the unnamed field.
	MaxVersions int `msgpack:"max_versions"`
	// TTL is fixed for each field as it is written. Zero is none.
	TTL time.Duration `msgpack:"ttl"`
}

// Definition declares a table.
type Definition struct {
	Name     string   `msgpack:"-"`
	Ordered  bool     `msgpack:"-"` // cut into tablets; otherwise placed by the hash of the row key
	N        int      `msgpack:"-"` // zero is the cluster's or, in Alter, what it was
	Families []Family `msgpack:"families"`
	// Grace is for how long a delete is sure to hide writes that arrive after it. Zero is DefaultGrace.
	Grace time.Duration `msgpack:"grace"`
	// Schema belongs to the front end that made the table.
	Schema []byte `msgpack:"schema,omitempty"`
}

// Table is a table as a cluster map defines it, with its families by name and defaults filled in.
// It is immutable, and as a rule later schemas share it until it changes.
type Table struct {
	Definition
	ID uint64 // kept by Alter and Truncate, and never used again

	space    record.Space
	families []family       // beside Families
	source   topology.Space // its tablets may be out of date
	digest   [sha256.Size]byte
}

// family is a Family and where it is stored.
type family struct {
	Family
	shelf     record.Shelf
	versioned bool // its writes go to a record for each version
}

// settings is what the cluster map holds of a table, beside its N, shelves and tablets.
type settings struct {
	Definition Definition `msgpack:"definition"`
	ID         uint64     `msgpack:"id"`
	Versioned  []bool     `msgpack:"versioned"` // beside the families
}

func decodeTable(name record.Space, space topology.Space) (*Table, error) {
	var s settings
	err := codec.Unmarshal(space.Settings, &s)
	if n := len(space.Shelves); err == nil && (n == 0 || n != len(s.Definition.Families) || n != len(s.Versioned)) {
		err = codec.ErrMalformed
	}
	if err != nil {
		return nil, fmt.Errorf("read the definition of table %q: %w", name.Name(), err)
	}
	t := &Table{Definition: s.Definition, ID: s.ID, space: name, source: space}
	t.Name, t.Ordered, t.N = name.Name(), space.Ordered(), cmp.Or(space.NextN, space.N)
	t.digest = sha256.Sum256(fmt.Appendf(nil, "%q %d %s", t.Name, t.N, space.Settings))
	for i, f := range t.Families {
		t.families = append(t.families, family{f, space.Shelves[i], s.Versioned[i]})
	}
	return t, nil
}

// Family returns a declared family.
func (t *Table) Family(name string) (Family, error) {
	f, err := t.family(name)
	if err != nil {
		return Family{}, err
	}
	return f.Family, nil
}

func (t *Table) family(name string) (*family, error) {
	for i := range t.families {
		if t.families[i].Name == name {
			return &t.families[i], nil
		}
	}
	var names []string
	for _, f := range t.families {
		names = append(names, f.Name)
	}
	return nil, invalid("table %q has no family %.140q: use one of %s, or alter the table", t.Name, name, strings.Join(names, ", "))
}

func (t *Table) familyOn(shelf record.Shelf) *family {
	for i := range t.families {
		if t.families[i].shelf == shelf {
			return &t.families[i]
		}
	}
	return nil
}

// Schema is all tables and catalog entries under one cluster map. It is immutable.
type Schema struct {
	// Version is a digest of the definitions and entries, so nodes that agree have the same.
	Version [16]byte

	m      *topology.Map
	tables []*Table
	byName map[string]*Table
}

// newSchema takes the tables that have not changed from an earlier schema, which may be nil.
func newSchema(m *topology.Map, earlier *Schema) (*Schema, error) {
	s := &Schema{m: m, byName: make(map[string]*Table, len(m.Spaces))}
	for name, space := range m.Spaces {
		if name.Kind() != record.KindTable {
			continue
		}
		t := earlier.unchanged(name, space)
		if t == nil {
			var err error
			if t, err = decodeTable(name, space); err != nil {
				return nil, err
			}
		}
		s.tables, s.byName[t.Name] = append(s.tables, t), t
	}
	slices.SortFunc(s.tables, func(a, b *Table) int { return cmp.Compare(a.Name, b.Name) })
	digest := sha256.New()
	for _, t := range s.tables {
		digest.Write(t.digest[:])
	}
	for _, name := range s.Entries("") {
		fmt.Fprintf(digest, "%q %x\n", name, s.Entry(name))
	}
	copy(s.Version[:], digest.Sum(nil))
	return s, nil
}

// unchanged returns the schema's table if a space would decode to just that, or else nil.
func (s *Schema) unchanged(name record.Space, space topology.Space) *Table {
	if s == nil {
		return nil
	}
	t := s.byName[name.Name()]
	if t == nil || t.N != cmp.Or(space.NextN, space.N) || t.Ordered != space.Ordered() ||
		!slices.Equal(t.source.Shelves, space.Shelves) || !bytes.Equal(t.source.Settings, space.Settings) {
		return nil
	}
	return t
}

// Table finds a table by name.
func (s *Schema) Table(name string) (*Table, error) {
	if t, ok := s.byName[name]; ok {
		return t, nil
	}
	return nil, quorum.Errorf(ErrNoTable, "there is no table %.140q; create it first", name)
}

// Tables returns all tables, by name.
func (s *Schema) Tables() []*Table { return slices.Clone(s.tables) }

// Entry returns an entry of the catalog, or nil.
func (s *Schema) Entry(name string) []byte { return s.m.Catalog[name] }

// Entries returns the catalog's names that start with prefix, sorted.
func (s *Schema) Entries(prefix string) []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(s.m.Catalog)), func(name string) bool { return !strings.HasPrefix(name, prefix) })
}

// Schema returns the schema as this node knows it.
func (s *Store) Schema() (*Schema, error) {
	m, err := s.cfg.Engine.Map()
	if err != nil {
		return nil, err
	}
	return s.schemaOf(m)
}

func (s *Store) schemaOf(m *topology.Map) (*Schema, error) {
	if schema := s.schema.Load(); schema != nil && schema.m == m {
		return schema, nil
	}
	s.loading.Lock()
	defer s.loading.Unlock()
	earlier := s.schema.Load()
	if earlier != nil && earlier.m == m {
		return earlier, nil
	}
	schema, err := newSchema(m, earlier)
	if err == nil {
		s.schema.Store(schema)
	}
	return schema, err
}

// Table finds a table by name.
func (s *Store) Table(name string) (*Table, error) {
	schema, err := s.Schema()
	if err != nil {
		return nil, err
	}
	return schema.Table(name)
}

// latest returns what has become of a table.
func (s *Store) latest(t *Table) (*Table, error) {
	now, err := s.Table(t.Name)
	if err == nil && now.ID != t.ID {
		return nil, quorum.Errorf(ErrNoTable, "table %q was dropped and created anew meanwhile; try again", t.Name)
	}
	return now, err
}

// AwaitSchema returns the schema once its version differs from that of known, which may be nil.
func (s *Store) AwaitSchema(ctx context.Context, known *Schema) (*Schema, error) {
	for {
		m, replaced := s.cfg.Maps.Watch()
		if m != nil {
			if schema, err := s.schemaOf(m); err != nil || known == nil || schema.Version != known.Version {
				return schema, err
			}
		}
		if err := awaitMap(ctx, replaced); err != nil {
			return nil, err
		}
	}
}
