package rest

import (
	"maps"
	"net/http"
	"slices"
	"time"

	"dynring/api/wire"
	"dynring/auth"
	"dynring/status"
	"dynring/table"
)

const maxDefinitionSize = 64 << 10

type tableAPI struct{ store *table.Store }

func tableRoutes(store *table.Store) []route {
	const pattern = "/v1/tables/{table}"
	a := tableAPI{store}
	return []route{
		{method: http.MethodGet, pattern: "/v1/tables", needs: anyLogin, serve: a.list},
		{method: http.MethodGet, pattern: pattern, needs: onSomeFamily(auth.Read), serve: a.describe},
		{method: http.MethodPut, pattern: pattern, body: true, needs: onFirstArg(auth.Admin, auth.Table), serve: a.create},
		{method: http.MethodPatch, pattern: pattern, body: true, needs: onFirstArg(auth.Admin, auth.Table), serve: a.alter},
		{method: http.MethodDelete, pattern: pattern, needs: onFirstArg(auth.Admin, auth.Table), serve: a.removing((*table.Edit).Drop)},
		{method: http.MethodPost, pattern: pattern + "/truncate", needs: onFirstArg(auth.Admin, auth.Table), serve: a.removing((*table.Edit).Truncate)},
		{method: http.MethodGet, pattern: pattern + "/tablets", needs: onFirstArg(auth.Read, auth.Table), serve: a.tablets},
		{method: http.MethodGet, pattern: pattern + "/timestamp", needs: onSomeFamily(auth.Write), serve: a.timestamp},
	}
}

// tableOf returns the table whose rows a request is for.
func (a tableAPI) tableOf(c *call) (*table.Table, error) { return notCQL(a.store.Table(c.args[0])) }

func (a tableAPI) list(c *call) error {
	schema, err := a.store.Schema()
	if err != nil {
		return err
	}
	list := wire.TableList{Tables: []wire.Table{}}
	for _, t := range schema.Tables() {
		if c.login.CanSome(auth.Read, auth.Table(t.Name)) {
			list.Tables = append(list.Tables, describeTable(t))
		}
	}
	return c.replyJSON(http.StatusOK, list)
}

// tablesAtAGlance gives none while the cluster forms.
func tablesAtAGlance(store *table.Store) (tables []status.Table) {
	if store == nil {
		return nil
	}
	if schema, err := store.Schema(); err == nil {
		for _, t := range schema.Tables() {
			tables = append(tables, status.Table{Name: t.Name, Kind: describeTable(t).Kind(), N: t.N})
		}
	}
	return tables
}

func (a tableAPI) describe(c *call) error {
	schema, err := a.store.Schema()
	if err != nil {
		return err
	}
	t, err := schema.Table(c.args[0])
	if err != nil {
		return err
	}
	description := describeTable(t)
	if description.Columns, err = cqlColumns(schema, t); err != nil {
		return err
	}
	return c.replyJSON(http.StatusOK, description)
}

func describeTable(t *table.Table) wire.Table {
	settings := wire.TableSettings{N: &t.N, Grace: new(t.Grace.String()), Families: map[string]wire.Family{}}
	for _, f := range t.Families {
		ttl := wire.NoExpiry
		if f.TTL > 0 {
			ttl = f.TTL
		}
		settings.Families[f.Name] = wire.Family{MaxVersions: &f.MaxVersions, TTL: new(wire.FormatTTL(ttl))}
	}
	return wire.Table{Name: t.Name, CQL: isCQL(t.Definition), TableDefinition: wire.TableDefinition{Ordered: &t.Ordered, TableSettings: settings}}
}

func (a tableAPI) create(c *call) error {
	var body wire.TableDefinition
	if err := c.readJSON(maxDefinitionSize, &body); err != nil {
		return err
	}
	definition, err := withSettings(table.Definition{Name: c.args[0], Ordered: body.Ordered == nil || *body.Ordered}, body.TableSettings)
	if err != nil {
		return err
	}
	return a.define(c, func(e *table.Edit) (int, error) {
		existing, err := e.Schema().Table(definition.Name)
		if err == nil && isCQL(existing.Definition) || isCQL(definition) {
			return 0, refuseCQL(definition.Name)
		}
		created, err := e.Create(definition)
		if created {
			return http.StatusCreated, err
		}
		return http.StatusOK, err
	})
}

func (a tableAPI) alter(c *call) error {
	var body wire.TableChange
	if err := c.readJSON(maxDefinitionSize, &body); err != nil {
		return err
	}
	return a.define(c, func(e *table.Edit) (int, error) {
		t, err := notCQL(e.Schema().Table(c.args[0]))
		if err != nil {
			return 0, err
		}
		for _, name := range body.DropFamilies {
			if _, err := t.Family(name); err != nil {
				return 0, err
			}
			if _, kept := body.Families[name]; kept {
				return 0, invalid("the family %q is both to be set and to be dropped; to empty it, drop it first and add it again", name)
			}
		}
		definition, err := withSettings(t.Definition, body.TableSettings)
		if err != nil {
			return 0, err
		}
		definition.Families = slices.DeleteFunc(definition.Families, func(f table.Family) bool { return slices.Contains(body.DropFamilies, f.Name) })
		return http.StatusOK, e.Alter(definition)
	})
}

// define makes an edit, and replies with the status that it gives and the table that it leaves.
func (a tableAPI) define(c *call, edit func(*table.Edit) (int, error)) error {
	var code int
	var t *table.Table
	err := a.store.ChangeSchema(c.r.Context(), func(e *table.Edit) (err error) {
		if code, err = edit(e); err == nil {
			t, err = e.Schema().Table(c.args[0])
		}
		return err
	})
	if err != nil {
		return err
	}
	return c.replyJSON(code, describeTable(t))
}

// withSettings returns d with the settings that are given. It refuses the zeros that
// package table would take for defaults.
func withSettings(d table.Definition, s wire.TableSettings) (_ table.Definition, err error) {
	if s.N != nil {
		if d.N = *s.N; d.N < 1 {
			return d, invalid("n must be at least 1")
		}
	}
	if s.Grace != nil {
		if d.Grace, err = wire.ParseDuration(*s.Grace); err != nil {
			return d, invalid("grace: %.300v", err)
		}
		d.Grace = max(d.Grace, time.Nanosecond)
	}
	d.Families = slices.Clone(d.Families)
	for _, name := range slices.Sorted(maps.Keys(s.Families)) {
		at := slices.IndexFunc(d.Families, func(f table.Family) bool { return f.Name == name })
		if at < 0 {
			at, d.Families = len(d.Families), append(d.Families, table.Family{Name: name})
		}
		if err := applyFamily(&d.Families[at], s.Families[name]); err != nil {
			return d, err
		}
	}
	return d, nil
}

func applyFamily(f *table.Family, given wire.Family) error {
	if given.MaxVersions != nil {
		if f.MaxVersions = *given.MaxVersions; f.MaxVersions < 1 {
			return invalid("max_versions of family %.140q must be from 1 to %d", f.Name, table.MaxVersions)
		}
	}
	if given.TTL != nil {
		ttl, err := wire.ParseTTL(*given.TTL)
		if err != nil {
			return invalid("ttl of family %.140q: %.300v", f.Name, err)
		}
		f.TTL = max(ttl, 0)
	}
	return nil
}

// removing serves a request that takes away all of a table's rows.
func (a tableAPI) removing(remove func(e *table.Edit, name string) error) func(*call) error {
	return func(c *call) error {
		err := a.store.ChangeSchema(c.r.Context(), func(e *table.Edit) error {
			if _, err := notCQL(e.Schema().Table(c.args[0])); err != nil {
				return err
			}
			return remove(e, c.args[0])
		})
		if err == nil {
			c.w.WriteHeader(http.StatusNoContent)
		}
		return err
	}
}

func (a tableAPI) tablets(c *call) error {
	tablets, err := a.store.Tablets(c.r.Context(), c.args[0])
	if err != nil {
		return err
	}
	list := wire.TabletList{Tablets: make([]wire.Tablet, len(tablets))}
	for i, t := range tablets {
		list.Tablets[i] = wire.Tablet{Start: wire.Start(wire.Encode(t.Start)), End: wire.End(wire.Encode(t.End)), Bytes: t.Bytes, Nodes: t.Nodes}
	}
	return c.replyJSON(http.StatusOK, list)
}

func (a tableAPI) timestamp(c *call) error {
	if _, err := a.tableOf(c); err != nil {
		return err
	}
	now, err := a.store.Timestamp()
	if err != nil {
		return err
	}
	return c.replyJSON(http.StatusOK, wire.Timestamp{Timestamp: now})
}
