package query_test

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"dynring/api/cql/fault"
	"dynring/api/cql/query"
	"dynring/api/cql/schema"
	"dynring/api/cql/syntax"
	"dynring/api/cql/types"
	"dynring/table"
	"dynring/table/tabletest"
)

// session is an engine on one node in memory, with the keyspace ks in use.
type session struct {
	*query.Engine
	t      testing.TB
	tables *table.Store
}

var planets = query.BuiltinKeyspace{Name: "sky", Tables: []query.VirtualTable{{
	Definition: "CREATE TABLE planets (star text, place int, name text, moons set<text>, PRIMARY KEY (star, place))",
	Rows: func(context.Context, *schema.Schema) ([]map[string][]byte, error) {
		planet := func(star string, place int32, name string, moons ...string) map[string][]byte {
			return map[string][]byte{"star": []byte(star), "place": types.IntValue(place), "name": []byte(name), "moons": types.TextSetValue(moons)}
		}
		return []map[string][]byte{planet("sun", 4, "mars", "phobos", "deimos"), planet("proxima", 1, "b"), planet("sun", 2, "venus")}, nil
	},
}}}

func listKeyspaces(_ context.Context, s *schema.Schema, _ string, _ *syntax.Describe) (*query.Result, error) {
	r := &query.Result{Columns: []query.ColumnSpec{{Name: "name", Type: types.Text}}}
	for _, k := range s.Keyspaces() {
		r.AppendRow([]byte(k.Name))
	}
	return r, nil
}

func newSession(t testing.TB, setup ...string) *session {
	s := &session{t: t, tables: tabletest.New(t)}
	var err error
	s.Engine, err = query.New(query.Config{
		Tables: s.tables, Datacenter: "datacenter1", Members: func() int { return 1 }, Builtin: []query.BuiltinKeyspace{planets},
		Describe: listKeyspaces, Now: time.Now, Random: rand.Uint64, Log: slog.New(slog.DiscardHandler),
	})
	require.NoError(t, err)
	t.Cleanup(s.Close)
	s.must("CREATE KEYSPACE ks WITH replication = {'class': 'SimpleStrategy', 'replication_factor': 1}")
	for _, text := range setup {
		s.must(text)
	}
	return s
}

func options(values ...[]byte) *query.Options {
	o := &query.Options{Consistency: query.Quorum, Timestamp: query.NoTimestamp}
	for _, v := range values {
		o.Values = append(o.Values, query.Value{Bytes: v})
	}
	return o
}

func (s *session) prepare(text string) *query.Statement {
	statement, err := s.Prepare(nil, "ks", text)
	require.NoError(s.t, err, text)
	return statement
}

func (s *session) run(text string, o *query.Options) (query.Result, error) {
	statement, err := s.Prepare(nil, "ks", text)
	if err != nil {
		return query.Result{}, err
	}
	return s.Execute(s.t.Context(), statement, o)
}

// must runs a statement, and returns its rows.
func (s *session) must(text string, values ...[]byte) []string {
	result, err := s.run(text, options(values...))
	require.NoError(s.t, err, text)
	return spellRows(result)
}

// pages returns the rows of all pages.
func (s *session) pages(text string, o query.Options) (rows []string, err error) {
	for {
		result, err := s.run(text, &o)
		if err != nil {
			return nil, err
		}
		if o.PageSize > 0 {
			require.LessOrEqual(s.t, result.RowCount, o.PageSize, text)
		}
		if rows, o.PagingState = append(rows, spellRows(result)...), result.PagingState; o.PagingState == nil {
			return rows, nil
		}
	}
}

func requireFault(t testing.TB, err error, code fault.Code, message string) {
	t.Helper()
	f, ok := errors.AsType[*fault.Error](err)
	require.True(t, ok, "want a fault with %q, got %v", message, err)
	require.Equal(t, code, f.Code, f.Message)
	require.Contains(t, f.Message, message)
}

func spellRows(r query.Result) (rows []string) {
	for rest := r.Rows; len(rows) < r.RowCount; {
		values := make([]string, len(r.Columns))
		for i, c := range r.Columns {
			var value []byte
			value, rest, _ = types.CutSized(rest)
			values[i] = spell(c.Type, value)
		}
		rows = append(rows, strings.Join(values, " | "))
	}
	return rows
}

func spell(t *types.Type, value []byte) string {
	switch {
	case value == nil:
		return "null"
	case t == types.Text, t == types.Ascii:
		return "'" + string(value) + "'"
	case len(value) == 0:
		return "empty"
	case t == types.Float, t == types.Double:
		return fmt.Sprint(types.Float64(value))
	case t == types.Decimal:
		return types.Dec(value).String()
	case t == types.Int, t == types.Bigint, t == types.Smallint, t == types.Tinyint, t == types.Varint, t == types.Timestamp:
		return types.BigInt(value).String()
	case len(t.Elems) == 0:
		return fmt.Sprintf("0x%x", value)
	}
	var parts []string
	for i, part := range t.Split(value) {
		parts = append(parts, spell(t.Elem(i), part))
	}
	return "[" + strings.Join(parts, " ") + "]"
}
