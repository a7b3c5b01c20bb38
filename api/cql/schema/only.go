package schema

import "slices"

// Only returns the built-in keyspaces, and those others and their tables that keep accepts.
// For a keyspace, table is "".
func (s *Schema) Only(keep func(keyspace, table string) bool) *Schema {
	part := &Schema{Version: s.Version}
	for _, k := range s.keyspaces {
		if !k.Builtin {
			if !keep(k.Name, "") {
				continue
			}
			k = new(*k)
			k.Tables = slices.DeleteFunc(slices.Clone(k.Tables), func(t *Table) bool { return !keep(t.Keyspace, t.Name) })
		}
		part.keyspaces = append(part.keyspaces, k)
	}
	return part
}
