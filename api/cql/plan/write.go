package plan

import (
	"cmp"
	"math"
	"slices"

	"dynring/api/cql/expr"
	"dynring/api/cql/fault"
	"dynring/api/cql/layout"
	"dynring/api/cql/schema"
	"dynring/api/cql/syntax"
	"dynring/api/cql/types"
	"dynring/record"
	"dynring/table"
)

// NoTimestamp stands for a timestamp that was not given.
const NoTimestamp int64 = math.MinInt64

// Write is an INSERT, UPDATE or DELETE.
type Write struct {
	Table *schema.Table

	verb           syntax.Verb
	where          *Where
	edits          []edit
	onlyStatics    bool
	lossyKey       bool
	timestamp, ttl *expr.Term
}

func (p *planner) planWrite(source *syntax.Write) (*Write, error) {
	c, err := p.writable(source.Table)
	if err != nil {
		return nil, err
	}
	w := &Write{Table: c.Table, verb: source.Verb, lossyKey: hasLossyKey(c.Table), edits: make([]edit, 0, len(source.Edits))}
	relations, named := source.Where, make([]bool, len(c.Table.Columns))
	for _, written := range source.Edits {
		column, err := c.Table.Lookup(written.Column)
		switch {
		case err != nil:
			return nil, err
		case w.verb == syntax.Insert && named[column.Index]:
			return nil, fault.Invalidf("the INSERT names %s twice", column.Name)
		case w.verb == syntax.Insert && column.IsKey():
			relations = append(relations, syntax.Relation{Columns: []string{column.Name}, Op: syntax.Equal, Value: written.Value})
		case column.IsKey():
			return nil, fault.Invalidf("%s is part of the PRIMARY KEY, so %s can name it only after WHERE", column.Name, w.verb)
		default:
			e, err := planEdit(c, column, written)
			if err != nil {
				return nil, err
			}
			w.edits = append(w.edits, e)
		}
		named[column.Index] = true
	}
	if w.where, err = planWhere(c, relations); err != nil {
		return nil, err
	}
	if w.timestamp, err = optional(c, source.Using.Timestamp, "[timestamp]", types.Bigint); err != nil {
		return nil, err
	}
	if w.ttl, err = optional(c, source.Using.TTL, "[ttl]", types.Int); err != nil {
		return nil, err
	}
	w.onlyStatics = len(w.edits) > 0 && !slices.ContainsFunc(w.edits, func(e edit) bool { return e.column.Kind != schema.Static }) &&
		(w.verb != syntax.Insert || !w.where.restricted[schema.Clustering])
	p.PartitionKey = keyMarkers(w.Table, w.where)
	return w, w.checkWhere()
}

func (w *Write) deletesRows() bool { return w.verb == syntax.Delete && len(w.edits) == 0 }

func (w *Write) checkWhere() error {
	switch where := w.where; {
	case len(where.token) > 0:
		return fault.Invalidf("%s cannot be restricted by token()", w.verb)
	case !where.NamesPartitions():
		return fault.Invalidf("%s needs a value for all of the partition key, and has none for %s", w.verb, where.unrestricted(w.Table.PartitionKey))
	case w.onlyStatics && where.restricted[schema.Clustering]:
		return fault.Invalidf("this %s changes only static columns, so it cannot restrict clustering columns", w.verb)
	case !w.onlyStatics && !w.deletesRows() && !where.namesRows():
		return fault.Invalidf("this %s needs a value for each clustering column, and has none for %s", w.verb, where.unrestricted(w.Table.Clustering))
	case len(where.filters) > 0:
		return fault.Invalidf("%s cannot be restricted by %s: only by the PRIMARY KEY, with no column skipped", w.verb, where.filters[0].subject())
	}
	return nil
}

// Timestamp evaluates a USING TIMESTAMP, which may be nil or unset.
func Timestamp(t *expr.Term, env *expr.Env, otherwise int64) (int64, error) {
	switch n, given, null, err := number(t, env); {
	case err != nil:
		return 0, err
	case null, n == NoTimestamp:
		return 0, fault.Invalidf("a TIMESTAMP can be neither null nor %d", NoTimestamp)
	case given:
		return n, nil
	default:
		return otherwise, nil
	}
}

// expiry is a whole second, as in Cassandra.
func (w *Write) expiry(env *expr.Env) (record.Time, error) {
	ttl, given, null, err := number(w.ttl, env)
	if !given && !null {
		ttl = int64(w.Table.Options.DefaultTTL)
	}
	if err != nil || ttl == 0 {
		return record.Never, err
	}
	if ttl < 0 || ttl > schema.MaxTTL {
		return 0, fault.Invalidf("a TTL must be from 0 to %d seconds (20 years), not %d", schema.MaxTTL, ttl)
	}
	_, err = env.Timestamp() // fails if the clock is wrong
	return record.Time((env.Now().Unix() + ttl) * 1e6), err
}

// AddTo adds the statement's changes to a mutation.
func (w *Write) AddTo(m *Mutation, env *expr.Env) (err error) {
	row := &m.row
	*row = rowWriter{Mutation: m, env: env, table: w.Table}
	if row.timestamp, err = Timestamp(w.timestamp, env, NoTimestamp); err != nil {
		return err
	}
	if row.timestamp == NoTimestamp {
		if row.timestamp, err = m.timestamp(env); err != nil {
			return err
		}
	}
	if row.expires, err = w.expiry(env); err != nil {
		return err
	}
	var one [1][]byte
	keys, err := w.where.AppendPartitions(one[:0], env)
	if err != nil {
		return err
	}
	if w.deletesRows() {
		return w.deleteRows(row, keys)
	}
	clusterings, err := combinations(w.where.prefix, env)
	if err != nil {
		return err
	}
	if err := CheckKeys(len(keys), len(clusterings)); err != nil {
		return err
	}
	for _, key := range keys {
		row.enter(key, len(w.edits)+1)
		for _, clustering := range clusterings {
			if err := w.writeRow(row, clustering); err != nil {
				return err
			}
		}
	}
	return nil
}

func (w *Write) writeRow(row *rowWriter, clustering [][]byte) error {
	qualifier := layout.Qualifier(w.Table, clustering)
	row.family, row.qualifier, row.firstOp = schema.RowFamily, qualifier, len(row.current.Ops)
	if w.verb == syntax.Insert && !w.onlyStatics {
		row.set(layout.Marker, nil)
	}
	if w.lossyKey && w.verb != syntax.Delete && !w.onlyStatics {
		if name, value := layout.Spelling(w.Table, clustering, qualifier, row.expires != record.Never); name != nil {
			row.set(name, value)
		}
	}
	for i := range w.edits {
		e := &w.edits[i]
		if row.family, row.qualifier = schema.RowFamily, qualifier; e.column.Kind == schema.Static {
			row.family, row.qualifier = schema.StaticFamily, nil
		}
		if err := cmp.Or(e.apply(row), row.checkSize()); err != nil {
			return err
		}
	}
	return row.checkSize()
}

func (w *Write) deleteRows(row *rowWriter, keys [][]byte) error {
	ranges, err := w.where.Ranges(row.env)
	if err = cmp.Or(err, CheckKeys(len(keys), len(ranges))); err != nil {
		return err
	}
	for _, key := range keys {
		row.enter(key, len(ranges))
		for _, r := range ranges {
			op := table.Op{Kind: table.DeleteRange, Family: r.Family, Qualifier: r.Start, End: r.End, Timestamp: row.timestamp}
			if w.where.namesRows() {
				op.Kind, op.End = table.DeleteColumn, nil
			} else if !w.where.restricted[schema.Clustering] {
				op.Kind, op.End = table.DeleteRow, nil
			}
			row.add(op)
		}
		if err := row.checkSize(); err != nil {
			return err
		}
	}
	return nil
}
