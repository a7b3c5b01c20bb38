package schema

import (
	"crypto/md5"
	"errors"
	"regexp"
	"slices"
	"strconv"

	"dynring/api/cql/fault"
	"dynring/api/cql/syntax"
	"dynring/api/cql/types"
	"dynring/table"
)

// MaxColumns bounds the columns of a table.
const MaxColumns = 4096

var tableName = regexp.MustCompile(`^\w+$`)

func (e *editor) applyToTable() error {
	t := e.keyspace.Table(e.Name.Name)
	switch {
	case e.Operation == syntax.Create && t == nil:
		return e.createTable()
	case e.Operation == syntax.Create:
		return e.exists("table " + t.Stored.Name)
	case t == nil:
		return e.unlessLenient(noTable(e.Name))
	case e.Operation == syntax.Drop:
		return e.edit.Drop(t.Stored.Name)
	}
	stored, err := decode[storedTable]("table "+t.Stored.Name, t.Stored.Schema)
	if err != nil {
		return err
	}
	if err := stored.Options.set(e.Properties); err != nil {
		return err
	}
	for _, c := range e.Columns {
		if err := e.alterColumn(t, stored, c); err != nil {
			return err
		}
	}
	return e.edit.Alter(stored.definition(e.keyspace, t.Name))
}

func (e *editor) createTable() error {
	if room := table.MaxNameSize - len(e.Name.Keyspace) - 1; len(e.Name.Name) > room || !tableName.MatchString(e.Name.Name) {
		return badOption("%q cannot name a table: use 1 to %d letters, digits and '_'", e.Name.Name, room)
	}
	stored, err := newTable(e.keyspace, e.Definition, e.NewID)
	if err != nil {
		return err
	}
	if i := slices.IndexFunc(e.keyspace.Tables, func(t *Table) bool { return t.ID == stored.ID }); i >= 0 {
		return e.exists("a table with this id")
	}
	d := stored.definition(e.keyspace, e.Name.Name)
	if _, err = e.edit.Create(d); errors.Is(err, table.ErrExists) {
		return fault.Invalidf("the name %s is taken by a table that was made over HTTP; choose another, or drop that one with dynctl", d.Name)
	}
	return err
}

// builtinID is the name-based UUID that Cassandra gives a system table.
func builtinID(keyspace, name string) [16]byte {
	id := md5.Sum([]byte(keyspace + name))
	id[6], id[8] = id[6]&0x0F|0x30, id[8]&0x3F|0x80
	return id
}

func newTable(k *Keyspace, d *syntax.Definition, id [16]byte) (*storedTable, error) {
	s := &storedTable{Version: storedVersion, ID: id, Options: defaultOptions(), NextNumber: FirstNumber}
	properties := d.Properties
	if i := slices.IndexFunc(properties, func(p syntax.Property) bool { return p.Name == "id" }); i >= 0 {
		given, err := types.UUID.Parse(&syntax.Literal{Kind: syntax.UUID, Text: properties[i].Value})
		if err != nil || len(given) == 0 {
			return nil, badOption("the id of a table is a UUID")
		}
		s.ID, properties = [16]byte(given), slices.Delete(slices.Clone(properties), i, i+1)
	}
	if err := s.Options.set(properties); err != nil {
		return nil, err
	}
	if s.Options.Compaction["class"] == compactionPackage+"LeveledCompactionStrategy" &&
		!slices.ContainsFunc(properties, func(p syntax.Property) bool { return p.Name == "bloom_filter_fp_chance" }) {
		s.Options.BloomFilterFPChance = 0.1
	}
	if len(d.PrimaryKeys) != 1 {
		return nil, fault.Invalidf("a table needs exactly one PRIMARY KEY, and %s has %d", d.Name.Name, len(d.PrimaryKeys))
	}
	key := d.PrimaryKeys[0]
	for _, c := range d.Columns {
		if _, err := s.add(k, c, len(key.Clustering) > 0); err != nil {
			return nil, err
		}
	}
	for i, name := range slices.Concat(key.Partition, key.Clustering) {
		kind := PartitionKey
		if i >= len(key.Partition) {
			kind = Clustering
		}
		if err := s.makeKey(k, name, kind); err != nil {
			return nil, err
		}
	}
	for i, o := range d.Order {
		if i >= len(key.Clustering) || o.Column != key.Clustering[i] {
			return nil, fault.Invalidf("CLUSTERING ORDER BY must name the clustering columns in their order, %v, and %s is out of place", key.Clustering, o.Column)
		}
		s.Columns[s.column(o.Column)].Descending = o.Descending
	}
	return s, nil
}

// add adds a column that is no part of the key.
func (s *storedTable) add(k *Keyspace, c syntax.Column, clustered bool) (*types.Type, error) {
	t, err := k.Resolve(c.Type)
	switch {
	case err != nil:
		return nil, err
	case s.column(c.Name) >= 0:
		return nil, fault.Invalidf("the table already has a column %s", c.Name)
	case len(s.Columns) >= MaxColumns:
		return nil, fault.Invalidf("a table can have at most %d columns", MaxColumns)
	case c.Static && !clustered:
		return nil, fault.Invalidf("%s cannot be static, as the table has no clustering column", c.Name)
	case t.MultiCell() && slices.ContainsFunc(t.Elems, (*types.Type).MultiCell):
		return nil, fault.Invalidf("%s holds a collection that is not frozen, so %s must be frozen<%s>", t, c.Name, t)
	}
	column := storedColumn{storedField: storedField{c.Name, t.String()}, Kind: Regular, Number: s.NextNumber}
	if c.Static {
		column.Kind = Static
	}
	s.Columns, s.NextNumber = append(s.Columns, column), s.NextNumber+1
	return t, nil
}

// makeKey makes a column the next of its key.
func (s *storedTable) makeKey(k *Keyspace, name string, kind ColumnKind) error {
	i := s.column(name)
	if i < 0 {
		return fault.Invalidf("the PRIMARY KEY names %s, which is not a column", name)
	}
	c := s.Columns[i]
	switch t, err := k.resolver().parse(c.Type); {
	case err != nil:
		return err
	case c.Kind == Static:
		return fault.Invalidf("the static column %s cannot be part of the PRIMARY KEY", name)
	case c.Kind != Regular:
		return fault.Invalidf("the PRIMARY KEY names %s twice", name)
	case t.MultiCell():
		return fault.Invalidf("%s is part of the PRIMARY KEY, so it must be frozen<%s>", name, t)
	case !t.Ordered():
		return fault.Invalidf("durations have no order, so %s cannot be part of the PRIMARY KEY", name)
	}
	c.Kind = kind
	s.Columns = append(slices.Delete(s.Columns, i, i+1), c)
	return nil
}

func (e *editor) alterColumn(t *Table, s *storedTable, c syntax.Column) error {
	i := s.column(c.Name)
	switch adding := e.Operation == syntax.AlterAdd; {
	case e.LenientColumns && adding == (i >= 0):
		return nil
	case adding:
		return e.addColumn(t, s, c)
	case i < 0:
		return fault.Invalidf("table %s has no column %s", t.Stored.Name, c.Name)
	case e.Operation == syntax.AlterDrop:
		return e.dropColumn(t.Column(c.Name), s, i)
	case s.Columns[i].Kind > Clustering:
		return fault.Invalidf("%s cannot be renamed: only columns of the PRIMARY KEY can", c.Name)
	case s.column(c.NewName) >= 0:
		return fault.Invalidf("the table already has a column %s", c.NewName)
	}
	s.Columns[i].Name = c.NewName
	return nil
}

func (e *editor) addColumn(t *Table, s *storedTable, c syntax.Column) error {
	typ, err := s.add(e.keyspace, c, len(t.Clustering) > 0)
	if err != nil {
		return err
	}
	before := s.dropped(c.Name)
	if before == nil {
		return nil
	}
	widened := typ == types.Blob && before.Type == "text" || (typ == types.Blob || typ == types.Text) && before.Type == "ascii"
	if before.Static != c.Static || before.Type != typ.String() && !widened {
		return fault.Invalidf("a column %s of type %s was dropped, and can come back only as it was; choose another name", c.Name, before.Type)
	}
	return nil
}

func (e *editor) dropColumn(c *Column, s *storedTable, i int) (err error) {
	switch {
	case c.IsKey():
		return fault.Invalidf("%s cannot be dropped, as it is part of the PRIMARY KEY", c.Name)
	case c.Type.Kind == types.KindUDT && !c.Type.Frozen:
		return fault.Invalidf("%s cannot be dropped, as its user-defined type is not frozen", c.Name)
	}
	dropped := DroppedColumn{c.Name, withoutNames(c.Type).String(), c.Kind == Static, e.Now}
	if e.DropTime != nil {
		if dropped.Time, err = strconv.ParseInt(e.DropTime.String(), 10, 64); err != nil {
			return fault.Invalidf("the TIMESTAMP of a DROP must be a bigint constant")
		}
	}
	s.Dropped = append(slices.DeleteFunc(s.Dropped, func(d DroppedColumn) bool { return d.Name == c.Name }), dropped)
	s.Columns = slices.Delete(s.Columns, i, i+1)
	return nil
}

// withoutNames replaces a user's types by tuples, which outlive DROP TYPE.
func withoutNames(t *types.Type) *types.Type {
	if len(t.Elems) == 0 {
		return t
	}
	plain := &types.Type{Kind: t.Kind, Frozen: t.Frozen}
	if t.Kind == types.KindUDT {
		plain.Kind = types.KindTuple
	}
	for _, elem := range t.Elems {
		plain.Elems = append(plain.Elems, withoutNames(elem))
	}
	return plain
}
