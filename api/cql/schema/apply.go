package schema

import (
	"regexp"
	"slices"

	"dynring/api/cql/fault"
	"dynring/api/cql/syntax"
	"dynring/table"
)

// BatchLog names the table that holds logged batches until they are applied. It has only a
// RowFamily, and exists while any CQL table does, so that no batch has to wait for its creation.
const BatchLog = "system.batches"

var keyspaceName = regexp.MustCompile(`^\w{1,48}$`)

// Setting is what a definition's effect depends on, beside the schema.
type Setting struct {
	Builtin    []*Keyspace
	Known      *Schema // a recent one, if any, which spares reading each table again
	Datacenter string
	Now        int64    // in microseconds
	NewID      [16]byte // for a table, if one is created
}

// editor applies one definition.
type editor struct {
	Setting
	*syntax.Definition
	edit     *table.Edit
	keyspace *Keyspace // as it was before
	stored   *storedKeyspace
}

// Apply carries out a definition whose name has its keyspace. The change is zero if there was nothing to do.
func Apply(edit *table.Edit, d *syntax.Definition, setting Setting) (Change, error) {
	e := &editor{Setting: setting, Definition: d, edit: edit}
	before := edit.Schema().Version
	if err := e.apply(); err != nil {
		return Change{}, err
	}
	if err := keepBatchLog(edit); err != nil || edit.Schema().Version == before {
		return Change{}, err
	}
	change := Change{Kind: Updated, Target: string(d.Target), Keyspace: d.Name.Keyspace, Name: d.Name.Name}
	switch d.Operation {
	case syntax.Create:
		change.Kind = Created
	case syntax.Drop:
		change.Kind = Dropped
	}
	return change, nil
}

func (e *editor) apply() (err error) {
	name := e.Name.Keyspace
	if name == "system" || slices.ContainsFunc(e.Builtin, func(k *Keyspace) bool { return k.Name == name }) {
		return ReadOnly(name)
	}
	entry := e.edit.Schema().Entry(keyspacePrefix + name)
	switch {
	case e.Operation == syntax.Create && e.Target == syntax.TargetKeyspace:
		return e.createKeyspace(entry != nil)
	case entry == nil && e.Operation != syntax.Create && name != "":
		return e.unlessLenient(NoKeyspace(name))
	case entry == nil:
		return NoKeyspace(name)
	}
	if e.stored, err = decode[storedKeyspace]("keyspace "+name, entry); err != nil {
		return err
	}
	if e.keyspace, err = loadKeyspace(e.edit.Schema(), name, e.Known); err != nil {
		return err
	}
	switch {
	case e.Target == syntax.TargetTable:
		return e.applyToTable()
	case e.Target == syntax.TargetType:
		return e.applyToType()
	case e.Operation == syntax.Drop:
		return e.dropKeyspace()
	default:
		return e.alterKeyspace()
	}
}

// unlessLenient drops the error that IF EXISTS or IF NOT EXISTS is about.
func (e *editor) unlessLenient(err error) error {
	if e.Lenient {
		return nil
	}
	return err
}

func (e *editor) exists(what string) error {
	return e.unlessLenient(&fault.Error{Code: fault.AlreadyExists, Message: what + " already exists", Keyspace: e.Name.Keyspace, Table: e.Name.Name})
}

func (e *editor) saveKeyspace() { e.edit.SetEntry(keyspacePrefix+e.Name.Keyspace, encode(e.stored)) }

func (e *editor) createKeyspace(exists bool) error {
	if !keyspaceName.MatchString(e.Name.Keyspace) {
		return fault.Invalidf("%q cannot name a keyspace: use 1 to 48 letters, digits and '_'", e.Name.Keyspace)
	}
	e.stored = &storedKeyspace{Version: storedVersion, DurableWrites: true, Types: map[string][]storedField{}}
	switch err := e.stored.set(e.Properties, e.Datacenter); {
	case err != nil:
		return err
	case e.stored.Replication == nil:
		return fault.Invalidf("a keyspace needs replication = {'class': 'NetworkTopologyStrategy', 'replication_factor': 3}, or the like")
	case exists:
		return e.exists("keyspace " + e.Name.Keyspace)
	}
	e.saveKeyspace()
	return nil
}

func (e *editor) alterKeyspace() error {
	if err := e.stored.set(e.Properties, e.Datacenter); err != nil {
		return err
	}
	for _, t := range e.keyspace.Tables {
		d := t.Stored.Definition
		d.N = replicas(e.stored.Replication)
		if err := e.edit.Alter(d); err != nil {
			return err
		}
	}
	e.saveKeyspace()
	return nil
}

func (e *editor) dropKeyspace() error {
	for _, t := range e.keyspace.Tables {
		if err := e.edit.Drop(t.Stored.Name); err != nil {
			return err
		}
	}
	e.edit.SetEntry(keyspacePrefix+e.Name.Keyspace, nil)
	return nil
}

func keepBatchLog(edit *table.Edit) error {
	needed := slices.ContainsFunc(edit.Schema().Tables(), func(t *table.Table) bool { return len(t.Schema) > 0 && t.Name != BatchLog })
	_, missing := edit.Schema().Table(BatchLog)
	switch {
	case needed && missing != nil:
		// An entry is written once, before its delete, so its tombstone need not wait for late writes.
		// Any Schema at all keeps the HTTP API out.
		_, err := edit.Create(table.Definition{Name: BatchLog, Families: []table.Family{{Name: RowFamily}}, Grace: 1, Schema: []byte("batch log")})
		return err
	case !needed && missing == nil:
		return edit.Drop(BatchLog)
	}
	return nil
}

// Truncate empties a table.
func Truncate(edit *table.Edit, t *Table) error {
	raw, err := edit.Schema().Table(t.Stored.Name)
	if err != nil {
		return err
	}
	stored, err := decode[storedTable]("table "+raw.Name, raw.Schema)
	if err != nil {
		return err
	}
	stored.Truncations++
	d := raw.Definition
	d.Schema = encode(stored)
	if err := edit.Alter(d); err != nil {
		return err
	}
	return edit.Truncate(d.Name)
}
