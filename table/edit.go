package table

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"

	"dynring/codec"
	"dynring/quorum"
	"dynring/record"
	"dynring/ring"
	"dynring/topology"
)

var errUnchanged = errors.New("nothing to change")

// ChangeSchema applies all of edit or none, and returns once the nodes in reach have the
// result. edit may run several times, so it must have no other effects.
func (s *Store) ChangeSchema(ctx context.Context, edit func(*Edit) error) error {
	return s.changeMap(ctx, func(m *topology.Map) (changed bool, err error) {
		e := &Edit{m: m}
		if e.schema, err = newSchema(m, s.schema.Load()); err == nil {
			err = edit(e)
		}
		return e.changed, err
	})
}

func (s *Store) changeMap(ctx context.Context, edit func(*topology.Map) (changed bool, err error)) error {
	_, err := s.cfg.Cluster.Change(ctx, func(m *topology.Map) error {
		changed, err := edit(m)
		if err == nil && !changed {
			return errUnchanged
		}
		return err
	})
	if errors.Is(err, errUnchanged) {
		return nil
	}
	return err
}

// Edit is a change of the schema in the making.
type Edit struct {
	m       *topology.Map
	schema  *Schema
	stale   bool // the schema is behind the map
	changed bool
}

// Schema returns the schema as edited so far. It is good until the next step of the edit.
func (e *Edit) Schema() *Schema {
	if e.stale {
		e.stale = false
		var err error
		if e.schema, err = newSchema(e.m, e.schema); err != nil {
			panic(fmt.Sprintf("an edit wrote a schema that cannot be read: %v", err))
		}
	}
	return e.schema
}

func (e *Edit) touch() { e.stale, e.changed = true, true }

var validName = regexp.MustCompile(`^[A-Za-z0-9_][A-Za-z0-9_.-]*$`)

func checkName(what, name string) error {
	if len(name) > MaxNameSize || !validName.MatchString(name) {
		return invalid("%.140q cannot name a %s: use 1 to %d letters, digits, '_' and, after the first, '-' or '.'", name, what, MaxNameSize)
	}
	return nil
}

func (f Family) check() error {
	switch {
	case f.MaxVersions < 1 || f.MaxVersions > MaxVersions:
		return invalid("max_versions of family %.140q must be from 1 to %d", f.Name, MaxVersions)
	case f.TTL < 0 || f.TTL > MaxTTL:
		return invalid("ttl of family %.140q must be positive, and at most 100 years", f.Name)
	}
	return checkName("family", f.Name)
}

// completed checks a definition, and fills in its defaults.
func (d Definition) completed(n int) (Definition, error) {
	d.N, d.Grace = cmp.Or(d.N, n), cmp.Or(d.Grace, DefaultGrace)
	switch {
	case d.N < 1 || d.N > topology.MaxN:
		return d, invalid("n must be from 1 to %d", topology.MaxN)
	case d.Grace < 0 || d.Grace > MaxTTL:
		return d, invalid("the grace of deletes must be positive, and at most 100 years")
	case len(d.Families) < 1 || len(d.Families) > MaxFamilies:
		return d, invalid("a table has 1 to %d families, and this one would have %d", MaxFamilies, len(d.Families))
	}
	d.Families = slices.SortedFunc(slices.Values(d.Families), func(a, b Family) int { return cmp.Compare(a.Name, b.Name) })
	for i := range d.Families {
		f := &d.Families[i]
		if f.MaxVersions = cmp.Or(f.MaxVersions, 1); i > 0 && f.Name == d.Families[i-1].Name {
			return d, invalid("family %.140q is declared twice", f.Name)
		}
		if err := f.check(); err != nil {
			return d, err
		}
	}
	return d, checkName("table", d.Name)
}

func (d Definition) equal(o Definition) bool {
	return d.Ordered == o.Ordered && d.N == o.N && d.Grace == o.Grace && slices.Equal(d.Families, o.Families) && bytes.Equal(d.Schema, o.Schema)
}

// Create declares a table. It does nothing if the table exists just so.
func (e *Edit) Create(d Definition) (created bool, err error) {
	if d, err = d.completed(e.m.N); err != nil {
		return false, err
	}
	switch t := e.Schema().byName[d.Name]; {
	case t != nil && t.equal(d):
		return false, nil
	case t != nil:
		return false, quorum.Errorf(ErrExists, "table %q exists with another definition; alter it, or drop it first", d.Name)
	case len(e.Schema().tables) >= MaxTables:
		return false, invalid("a cluster has at most %d tables; drop one first", MaxTables)
	}
	e.define(d, &Table{ID: uint64(e.m.LastShelf) + 1}, emptySpace(d))
	return true, nil
}

// Alter replaces a table's definition. A family that is left out is dropped, and records
// move to suit a new N in the background.
func (e *Edit) Alter(d Definition) error {
	t, err := e.Schema().Table(d.Name)
	if err != nil {
		return err
	}
	if d, err = d.completed(t.N); err != nil || t.equal(d) {
		return err
	}
	if d.Ordered != t.Ordered {
		return invalid("table %q cannot change between ordered and hashed; export it, and import it into a new table", d.Name)
	}
	space := e.m.Spaces[t.space]
	if space.NextN = d.N; d.N == space.N {
		space.NextN = 0
	}
	e.define(d, t, space)
	return nil
}

// Truncate empties a table by giving it new shelves, which no hint or replica that was
// away can refill.
func (e *Edit) Truncate(name string) error {
	t, err := e.Schema().Table(name)
	if err == nil {
		e.define(t.Definition, &Table{ID: t.ID}, emptySpace(t.Definition))
	}
	return err
}

// Drop removes a table at once. The space comes back in the background.
func (e *Edit) Drop(name string) error {
	t, err := e.Schema().Table(name)
	if err == nil {
		delete(e.m.Spaces, t.space)
		e.touch()
	}
	return err
}

// SetEntry sets an entry of the catalog, or deletes it if value is empty.
func (e *Edit) SetEntry(name string, value []byte) {
	if bytes.Equal(e.m.Catalog[name], value) {
		return
	}
	if e.m.Catalog == nil {
		e.m.Catalog = map[string][]byte{}
	}
	if e.m.Catalog[name] = bytes.Clone(value); len(value) == 0 {
		delete(e.m.Catalog, name)
	}
	e.touch()
}

func emptySpace(d Definition) topology.Space {
	space := topology.Space{N: d.N}
	if d.Ordered {
		space.Tablets = []topology.Tablet{{Point: ring.Hash([]byte(d.Name))}}
	}
	return space
}

// define writes a table into the map. Families that it had before keep their shelves.
func (e *Edit) define(d Definition, before *Table, space topology.Space) {
	s := settings{Definition: d, ID: before.ID}
	space.Shelves = nil
	for _, declared := range d.Families {
		f, err := before.family(declared.Name)
		if err != nil {
			e.m.LastShelf++
			f = &family{shelf: e.m.LastShelf}
		}
		space.Shelves, s.Versioned = append(space.Shelves, f.shelf), append(s.Versioned, f.versioned || declared.MaxVersions > 1)
	}
	space.Settings = codec.Marshal(s)
	e.m.Spaces[record.NewSpace(record.KindTable, d.Name)] = space
	e.touch()
}
