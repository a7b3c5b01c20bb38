package schema

import (
	"maps"
	"reflect"
	"slices"

	"dynring/api/cql/syntax"
)

// The kinds of Change.
const (
	Created = "CREATED"
	Updated = "UPDATED"
	Dropped = "DROPPED"
)

// Change is one difference between schemas, in the words of the protocol's events.
type Change struct {
	Kind, Target   string
	Keyspace, Name string
}

// Diff lists what has changed: things are dropped before what they use, and created after it.
func Diff(before, after *Schema) (changes []Change) {
	for _, old := range before.keyspaces {
		if after.Keyspace(old.Name) == nil {
			changes = append(changes, diffContent(old, &Keyspace{Name: old.Name})...)
			changes = append(changes, Change{Dropped, string(syntax.TargetKeyspace), old.Name, ""})
		}
	}
	for _, k := range after.keyspaces {
		old := before.Keyspace(k.Name)
		if old == nil {
			old = &Keyspace{}
			changes = append(changes, Change{Created, string(syntax.TargetKeyspace), k.Name, ""})
		} else if old.DurableWrites != k.DurableWrites || !maps.Equal(old.Replication, k.Replication) {
			changes = append(changes, Change{Updated, string(syntax.TargetKeyspace), k.Name, ""})
		}
		changes = append(changes, diffContent(old, k)...)
	}
	return changes
}

func diffContent(before, after *Keyspace) (changes []Change) {
	add := func(kind string, target syntax.Target, name string) {
		changes = append(changes, Change{kind, string(target), after.Name, name})
	}
	for _, old := range before.Tables {
		if t := after.Table(old.Name); t == nil || t.ID != old.ID {
			add(Dropped, syntax.TargetTable, old.Name)
		}
	}
	for _, old := range before.Types {
		if after.Type(old.Name) == nil {
			add(Dropped, syntax.TargetType, old.Name)
		}
	}
	for _, t := range after.Types {
		if old := before.Type(t.Name); old == nil {
			add(Created, syntax.TargetType, t.Name)
		} else if !old.Same(t) {
			add(Updated, syntax.TargetType, t.Name)
		}
	}
	for _, t := range after.Tables {
		if old := before.Table(t.Name); old == nil || old.ID != t.ID {
			add(Created, syntax.TargetTable, t.Name)
		} else if old != t && (!reflect.DeepEqual(old.Options, t.Options) || !slices.EqualFunc(old.Columns, t.Columns, sameColumn)) {
			add(Updated, syntax.TargetTable, t.Name)
		}
	}
	return changes
}

func sameColumn(a, b *Column) bool {
	return a.Name == b.Name && a.Number == b.Number && a.Type.Same(b.Type)
}
