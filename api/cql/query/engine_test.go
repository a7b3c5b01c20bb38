package query_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"dynring/api/cql/fault"
	"dynring/api/cql/query"
	"dynring/api/cql/schema"
	"dynring/api/cql/types"
	"dynring/table"
)

func spellSpecs(specs []query.ColumnSpec) string {
	var texts []string
	for _, s := range specs {
		texts = append(texts, s.Name+" "+s.Type.String())
	}
	return strings.Join(texts, "; ")
}

func TestPreparedMetadata(t *testing.T) {
	s := newSession(t, "CREATE TABLE t (a int, b text, c int, d int, m map<int, text>, l list<int>, PRIMARY KEY ((a, b), c, d))")
	for _, c := range []struct {
		text, binds, columns string
		key                  []uint16
	}{
		{"INSERT INTO t (d, c, b, a) VALUES (?, :place, ?, ?) USING TTL ? AND TIMESTAMP ?",
			"d int; place int; b text; a int; [ttl] int; [timestamp] bigint", "", []uint16{3, 2}},
		{"UPDATE t SET m[?] = ?, l[?] = ?, m = m - ? WHERE a = 1 AND b = ? AND (c, d) = ?",
			"key(m) int; value(m) text; idx(l) int; value(l) int; m set<int>; b text; (c,d) frozen<tuple<int, int>>", "", nil},
		{"SELECT c AS place, count(*), max(d), ttl(m[1]), token(a, b) FROM t WHERE a = ? AND b IN ? AND (c, d) > (?, ?) LIMIT ?",
			"a int; in(b) list<text>; c int; d int; [limit] int",
			"place int; count bigint; system.max(d) int; ttl(m[1]) int; system.token(a, b) bigint", nil},
		{"SELECT a FROM t WHERE token(a, b) > token(?, ?) AND token(a, b) <= ?",
			"arg0(system.token) int; arg1(system.token) text; partition key token bigint", "a int", nil},
	} {
		statement := s.prepare(c.text)
		require.Equal(t, c.binds, spellSpecs(statement.Binds))
		require.Equal(t, c.columns, spellSpecs(statement.Columns))
		require.Equal(t, c.key, statement.PartitionKey)
		require.False(t, statement.Qualified)
	}
	require.True(t, s.prepare("SELECT * FROM ks.t").Qualified)
}

func TestValuesBindByName(t *testing.T) {
	s := newSession(t, "CREATE TABLE t (k int PRIMARY KEY, v int, w int)")
	o := options(types.IntValue(7), types.IntValue(1))
	o.Names, o.Timestamp = []string{"n", "k"}, 0
	_, err := s.run("UPDATE t SET v = :n, w = :n WHERE k = ?", o)
	require.NoError(t, err)
	require.Equal(t, []string{"1 | 7 | 7 | 0"}, s.must("SELECT k, v, w, writetime(v) FROM t"))
	_, err = s.run("UPDATE t SET v = :m WHERE k = ?", o)
	requireFault(t, err, fault.Invalid, "marker m")
}

func TestStatementsFollowTheSchema(t *testing.T) {
	s := newSession(t, "CREATE TABLE t (k int PRIMARY KEY, v int)", "INSERT INTO t (k, v) VALUES (1, 2)")
	all, one := s.prepare("SELECT * FROM t"), s.prepare("SELECT v FROM t WHERE k = ?")

	s.must("ALTER TABLE t ADD a text")
	result, err := s.Execute(t.Context(), all, options())
	require.NoError(t, err)
	require.True(t, result.ColumnsChanged)
	require.Equal(t, []string{"1 | null | 2"}, spellRows(result))
	require.True(t, s.Stale(all))
	require.False(t, s.Stale(one))

	s.must("DROP TABLE t")
	_, err = s.Execute(t.Context(), one, options(types.IntValue(1)))
	requireFault(t, err, fault.Invalid, "does not exist")
	s.must("CREATE TABLE t (k text PRIMARY KEY, v int)")
	_, err = s.Execute(t.Context(), one, options(types.IntValue(1)))
	requireFault(t, err, fault.Unprepared, "prepare it again")
}

func TestDefinitionsReportWhatDiffFinds(t *testing.T) {
	s := newSession(t)
	for _, c := range [][2]string{
		{"CREATE TYPE p (x int)", "[{CREATED TYPE ks p}]"},
		{"CREATE TABLE t (k int PRIMARY KEY, v p)", "[{CREATED TABLE ks t}]"},
		{"CREATE TABLE IF NOT EXISTS t (k int PRIMARY KEY)", "[]"},
		{"ALTER TYPE p ADD y int", "[{UPDATED TYPE ks p} {UPDATED TABLE ks t}]"},
		{"ALTER TABLE t WITH comment = 'x'", "[{UPDATED TABLE ks t}]"},
		{"ALTER TABLE t WITH comment = 'x'", "[]"},
		{"TRUNCATE t", "[]"},
		{"ALTER KEYSPACE ks WITH durable_writes = false", "[{UPDATED KEYSPACE ks }]"},
		{"DROP KEYSPACE ks", "[{DROPPED TABLE ks t} {DROPPED TYPE ks p} {DROPPED KEYSPACE ks }]"},
	} {
		before, err := s.Schema()
		require.NoError(t, err)
		result, err := s.run(c[0], options())
		require.NoError(t, err)
		after, err := s.Schema()
		require.NoError(t, err)
		changes := schema.Diff(before, after)
		require.Equal(t, c[1], fmt.Sprint(changes), c[0])
		if len(changes) == 0 {
			require.Equal(t, query.Void, result.Kind, c[0])
		} else {
			require.Contains(t, changes, result.Change)
		}
	}
	stored, err := s.tables.Schema()
	require.NoError(t, err)
	require.Empty(t, stored.Tables(), "the batch log goes with the last table")
}

func TestTablesAreSharedWithHTTP(t *testing.T) {
	s := newSession(t, "CREATE TABLE t (k int, c text, v set<int>, PRIMARY KEY (k, c)) WITH gc_grace_seconds = 60")
	stored, err := s.tables.Table("ks.t")
	require.NoError(t, err)
	require.Equal(t, "1m0s", stored.Grace.String())
	require.NoError(t, s.tables.Write(t.Context(), 1, table.Change{Table: stored, Row: []byte("x"), Ops: []table.Op{
		{Family: schema.RowFamily, Qualifier: []byte("y"), Value: []byte("z")},
	}}))
	require.Empty(t, s.must("SELECT * FROM t"), "a cell that CQL did not write is no row")

	require.NoError(t, s.tables.ChangeSchema(t.Context(), func(e *table.Edit) error {
		_, err := e.Create(table.Definition{Name: "ks.plain", Families: []table.Family{{Name: "f"}}})
		return err
	}))
	_, err = s.run("CREATE TABLE plain (k int PRIMARY KEY)", options())
	requireFault(t, err, fault.Invalid, "made over HTTP")
	s.must("DROP KEYSPACE ks")
	_, err = s.tables.Table("ks.plain")
	require.NoError(t, err)
}

func TestAnUnknownFormatIsRefusedByName(t *testing.T) {
	s := newSession(t)
	require.NoError(t, s.tables.ChangeSchema(t.Context(), func(e *table.Edit) error {
		e.SetEntry("cql/keyspace/ks", []byte(`{"version": 2}`))
		return nil
	}))
	_, err := s.Schema()
	requireFault(t, err, fault.Server, "keyspace ks: it has format version 2")
}

func TestConsistencyLevelsOnOneNode(t *testing.T) {
	s := newSession(t, "ALTER KEYSPACE ks WITH replication = {'class': 'SimpleStrategy', 'replication_factor': 3}", "CREATE TABLE t (k int PRIMARY KEY)")
	const works, invalid = 0, -1
	for level, required := range map[query.Consistency][2]int{
		query.Any: {works, invalid}, query.One: {works, works}, query.LocalOne: {works, works}, query.Two: {2, 2}, query.Three: {3, 3},
		query.Quorum: {2, 2}, query.LocalQuorum: {2, 2}, query.EachQuorum: {2, 2}, query.All: {3, 3}, query.Serial: {invalid, 2},
	} {
		for i, text := range []string{"INSERT INTO t (k) VALUES (1)", "SELECT * FROM t"} {
			switch _, err := s.run(text, &query.Options{Consistency: level}); required[i] {
			case works:
				require.NoError(t, err)
			case invalid:
				requireFault(t, err, fault.Invalid, "consistency level")
			default:
				requireFault(t, err, fault.Unavailable, "replicas")
				f, _ := errors.AsType[*fault.Error](err)
				require.Equal(t, []int{int(level), required[i], 1}, []int{int(f.Consistency), f.Required, f.Have})
			}
		}
	}
}

func TestBatchOfPreparedStatements(t *testing.T) {
	s := newSession(t, "CREATE TABLE t (k int PRIMARY KEY, v int)")
	insert := s.prepare("INSERT INTO t (k, v) VALUES (?, 0)")
	entries := []query.BatchEntry{{insert, options(types.IntValue(1)).Values}, {insert, options(types.IntValue(2)).Values}}
	_, err := s.Batch(t.Context(), query.Logged, append(entries, query.BatchEntry{Statement: s.prepare("SELECT * FROM t")}), options())
	requireFault(t, err, fault.Invalid, "only INSERT")
	require.Empty(t, s.must("SELECT * FROM t"))

	_, err = s.Batch(t.Context(), query.Logged, entries, options())
	require.NoError(t, err)
	times := s.must("SELECT writetime(v) FROM t")
	require.Len(t, times, 2)
	require.Equal(t, times[0], times[1])
}

func numbers(n int) string {
	texts := make([]string, n)
	for i := range texts {
		texts[i] = fmt.Sprint(i)
	}
	return strings.Join(texts, ",")
}

func TestShortStatementsCannotAskForUnboundedWork(t *testing.T) {
	s := newSession(t, "CREATE TABLE t (a int, b int, c int, v blob, PRIMARY KEY ((a, b), c))", "CREATE TYPE t0 (a int, b int)")
	many, large := numbers(1000), make([]byte, 1<<20)
	_, err := s.run("SELECT * FROM t WHERE a IN ("+many+") AND b IN ("+many+")", options())
	requireFault(t, err, fault.Invalid, "more than 100000 keys")
	_, err = s.run("UPDATE t SET v = ? WHERE a = 1 AND b = 1 AND c IN ("+many+")", options(large))
	requireFault(t, err, fault.Invalid, "at once")
	_, err = s.run("SELECT * FROM t WHERE a IN (1, 2) AND b = 1 ORDER BY c DESC", &query.Options{Consistency: query.One, PageSize: 10})
	requireFault(t, err, fault.Invalid, "Cannot page")

	for i, err := 1, error(nil); err == nil; i++ {
		if _, err = s.run(fmt.Sprintf("CREATE TYPE t%d (a frozen<t%d>, b frozen<t%[2]d>)", i, i-1), options()); err != nil || i == 12 {
			requireFault(t, err, fault.Invalid, "at most 4096 parts")
		}
	}
}

func BenchmarkOneRow(b *testing.B) {
	s := newSession(b, "CREATE TABLE t (k text PRIMARY KEY, v blob)")
	key, value := []byte("user1234567890"), make([]byte, 1000)
	for _, c := range []struct {
		name, text string
		o          *query.Options
	}{
		{"insert", "INSERT INTO t (k, v) VALUES (?, ?)", options(key, value)},
		{"select", "SELECT v FROM t WHERE k = ?", options(key)},
	} {
		statement := s.prepare(c.text)
		b.Run(c.name, func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				if _, err := s.Execute(b.Context(), statement, c.o); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
