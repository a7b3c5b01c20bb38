package query

import (
	"cmp"
	"slices"

	"dynring/api/cql/fault"
	"dynring/api/cql/schema"
	"dynring/api/cql/syntax"
	"dynring/auth"
)

func tableScope(keyspace, table string) auth.Scope { return auth.Table(keyspace + "." + table) }

func keyspaceScope(keyspace string) auth.Scope { return auth.Table(keyspace + ".").AsPrefix() }

// needsOf returns the rights that a statement takes. It goes by the text alone, so that a
// refusal tells nothing of the schema. A kind of statement that it does not know is for admins.
func (e *Engine) needsOf(statement syntax.Statement, inUse string) (needs []auth.Grant) {
	on := func(right auth.Right, name syntax.Name) []auth.Grant {
		keyspace := cmp.Or(name.Keyspace, inUse)
		if keyspace == "" {
			return nil // It names no table, and is told so.
		}
		if right == auth.Read && slices.ContainsFunc(e.builtin, func(k *schema.Keyspace) bool { return k.Name == keyspace }) {
			return nil // Drivers need these, and their rows are filtered.
		}
		return []auth.Grant{{Right: right, On: tableScope(keyspace, name.Name)}}
	}
	switch s := statement.(type) {
	case *syntax.Use, *syntax.Describe:
		return nil
	case *syntax.Select:
		return on(auth.Read, s.Table)
	case *syntax.Write:
		return on(auth.Write, s.Table)
	case *syntax.Batch:
		for _, write := range s.Writes {
			needs = append(needs, on(auth.Write, write.Table)...)
		}
		return slices.Compact(needs)
	case *syntax.Truncate:
		return on(auth.Admin, s.Table)
	case *syntax.Definition:
		if s.Target == syntax.TargetTable {
			return on(auth.Admin, s.Name)
		}
		return []auth.Grant{{Right: auth.Admin, On: keyspaceScope(cmp.Or(s.Name.Keyspace, inUse))}}
	}
	return []auth.Grant{{Right: auth.Admin, On: auth.All()}}
}

// Authorize refuses a client who may not run the statement. Statements are shared, and rights
// change, so it comes before every Execute and Batch.
func (s *Statement) Authorize(login *auth.Login) error {
	for _, need := range s.needs {
		if err := login.Check(need.Right, need.On); err != nil {
			return fault.Errorf(fault.Unauthorized, "%v", err)
		}
	}
	return nil
}

// Sees reports whether a client may know of a table or, if that is "", of a keyspace and its types.
func Sees(login *auth.Login, keyspace, table string) bool {
	if table == "" {
		return login.CanSome(auth.Read, keyspaceScope(keyspace))
	}
	return login.Can(auth.Read, tableScope(keyspace, table))
}

// visibleSchema is the schema as a client may know it.
func (e *Engine) visibleSchema(o *Options) (*schema.Schema, error) {
	s, err := e.Schema()
	if err != nil || o.Login == nil {
		return s, err
	}
	return s.Only(func(keyspace, table string) bool { return Sees(o.Login, keyspace, table) }), nil
}
