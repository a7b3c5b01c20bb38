package schema

import (
	"slices"

	"dynring/api/cql/fault"
	"dynring/api/cql/syntax"
	"dynring/api/cql/types"
)

func (e *editor) applyToType() error {
	name := e.Name.Name
	switch exists := e.stored.Types[name] != nil; {
	case exists && e.Operation == syntax.Create:
		return e.unlessLenient(fault.Invalidf("type %s.%s already exists", e.Name.Keyspace, name))
	case !exists && e.Operation != syntax.Create:
		return e.unlessLenient(noType(e.Name.Keyspace, name))
	case e.Operation == syntax.Drop:
		if user := e.user(); user != "" {
			return fault.Invalidf("type %s cannot be dropped while %s uses it", name, user)
		}
		delete(e.stored.Types, name)
	case len(e.Columns) > maxTypeParts:
		return fault.Invalidf("a type can have at most %d fields", maxTypeParts)
	}
	for _, field := range e.Columns {
		if err := e.alterField(field); err != nil {
			return err
		}
	}
	e.saveKeyspace()
	// The change may have made a cycle, or made another type or a column too large.
	_, err := loadKeyspace(e.edit.Schema(), e.Name.Keyspace, e.Known)
	return err
}

func (e *editor) isTarget(t *types.Type) bool {
	return t.Kind == types.KindUDT && t.Name == e.Name.Name
}

// user names a type or a table that uses the type, if any does.
func (e *editor) user() string {
	for _, t := range e.keyspace.Types {
		if !e.isTarget(t) && t.Has(e.isTarget) {
			return "type " + t.Name
		}
	}
	for _, t := range e.keyspace.Tables {
		if e.usedIn(t.Columns) {
			return "table " + t.Name
		}
	}
	return ""
}

func (e *editor) usedIn(columns []*Column) bool {
	return slices.ContainsFunc(columns, func(c *Column) bool { return c.Type.Has(e.isTarget) })
}

func (e *editor) alterField(field syntax.Column) error {
	fields := e.stored.Types[e.Name.Name]
	index := func(name string) int {
		return slices.IndexFunc(fields, func(f storedField) bool { return f.Name == name })
	}
	switch i, adding := index(field.Name), e.Operation != syntax.AlterRename; {
	case e.LenientColumns && adding == (i >= 0):
		return nil
	case adding && i >= 0:
		return fault.Invalidf("type %s already has a field %s", e.Name.Name, field.Name)
	case adding:
		return e.addField(field)
	case i < 0:
		return fault.Invalidf("type %s has no field %s", e.Name.Name, field.Name)
	case field.NewName != field.Name && index(field.NewName) >= 0:
		return fault.Invalidf("type %s already has a field %s", e.Name.Name, field.NewName)
	default:
		fields[i].Name = field.NewName
		return nil
	}
}

func (e *editor) addField(field syntax.Column) error {
	t, err := e.keyspace.Resolve(field.Type)
	if err != nil {
		return err
	}
	if t.Kind == types.KindUDT && !t.Frozen {
		return fault.Invalidf("%s must be frozen inside another type: write frozen<%s>", t, t)
	}
	for _, table := range e.keyspace.Tables {
		switch {
		case e.usedIn(table.PartitionKey):
			return fault.Invalidf("type %s cannot grow, as that would change the partition keys of table %s", e.Name.Name, table.Name)
		case !t.Ordered() && e.usedIn(table.Clustering):
			return fault.Invalidf("durations have no order, and type %s is part of the PRIMARY KEY of table %s", e.Name.Name, table.Name)
		}
	}
	e.stored.Types[e.Name.Name] = append(e.stored.Types[e.Name.Name], storedField{field.Name, t.String()})
	return nil
}
