package query_test

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"dynring/api/cql/fault"
	"dynring/api/cql/query"
	"dynring/codec"
)

const wideTable = "CREATE TABLE t (k int, c int, s int STATIC, v int, PRIMARY KEY (k, c))"

func (s *session) page(text string, size int, state []byte) (query.Result, error) {
	return s.run(text, &query.Options{Consistency: query.One, PageSize: size, PagingState: state})
}

func TestPagingGoesOnAfterItsRowIsDeleted(t *testing.T) {
	s := newSession(t, wideTable, "UPDATE t SET s = 9, v = 0 WHERE k = 1 AND c IN (1, 2, 3, 4, 5)")
	const text = "SELECT c, s FROM t WHERE k = 1 LIMIT 3"
	first, err := s.page(text, 2, nil)
	require.NoError(t, err)
	s.must("DELETE FROM t WHERE k = 1 AND c <= 3")
	second, err := s.page(text, 2, first.PagingState)
	require.NoError(t, err)
	require.Equal(t, []string{"4 | 9"}, spellRows(second))
	require.Nil(t, second.PagingState)
}

func TestAForeignPagingStateIsRefused(t *testing.T) {
	s := newSession(t, wideTable, "CREATE TABLE other (k int PRIMARY KEY)", "UPDATE t SET v = 0 WHERE k = 1 AND c IN (1, 2)")
	first, err := s.page("SELECT * FROM t WHERE k = 1", 1, nil)
	require.NoError(t, err)
	for _, text := range []string{"SELECT * FROM other", "SELECT * FROM t WHERE k = 2", "SELECT * FROM t WHERE k = 1 ORDER BY c DESC"} {
		_, err := s.page(text, 1, first.PagingState)
		requireFault(t, err, fault.Invalid, "paging state")
	}
	_, err = s.page("SELECT * FROM t WHERE k = 1", 1, first.PagingState[1:])
	requireFault(t, err, fault.Invalid, "paging state")
}

// The engine's pages end at other places than the client's, here many times over.
func TestLargePartitionsReadAlikeInPagesOfAnySize(t *testing.T) {
	s := newSession(t, wideTable,
		"UPDATE t SET v = 0 WHERE k IN (1, 2, 3) AND c IN ("+numbers(700)+")",
		"UPDATE t SET v = 1 WHERE k IN (1, 3) AND c IN (300, 699)",
		"UPDATE t SET s = 7 WHERE k IN ("+numbers(20)+")",
		"DELETE FROM t WHERE k = 2 AND c < 698")
	for text, count := range map[string]int{
		"SELECT * FROM t":                                                   1402 + 17,
		"SELECT * FROM t PER PARTITION LIMIT 300":                           602 + 17,
		"SELECT * FROM t WHERE k IN (" + numbers(30) + ") LIMIT 1410":       1410,
		"SELECT * FROM t WHERE k = 1 ORDER BY c DESC":                       700,
		"SELECT * FROM t WHERE v = 1 ALLOW FILTERING":                       4,
		"SELECT * FROM t WHERE v = 0 PER PARTITION LIMIT 1 ALLOW FILTERING": 3,
		"SELECT k, s, count(*) FROM t GROUP BY k":                           20,
		"SELECT DISTINCT k, s FROM t":                                       20,
	} {
		want := s.must(text)
		require.Len(t, want, count, text)
		for _, size := range []int{max(count/7, 1), 256, 700} {
			rows, err := s.pages(text, query.Options{Consistency: query.One, PageSize: size})
			require.NoError(t, err)
			require.Equal(t, want, rows, "%s in pages of %d", text, size)
		}
	}
}

func TestAPageIsBoundedInBytes(t *testing.T) {
	s := newSession(t, "CREATE TABLE t (k int PRIMARY KEY, v blob)")
	s.must("UPDATE t SET v = ? WHERE k IN (1, 2, 3)", make([]byte, 1<<20))
	columns := strings.Repeat("v, ", 8)
	result, err := s.page("SELECT "+columns+"k FROM t", 100, nil)
	require.NoError(t, err)
	require.Equal(t, 2, result.RowCount)
	require.NotNil(t, result.PagingState)
	_, err = s.page("SELECT "+strings.Repeat(columns, 6)+"k FROM t", 0, nil)
	requireFault(t, err, fault.Invalid, "read it in pages")
}

// The checksum is no secret, so the state's content must do no harm either.
func FuzzPagingState(f *testing.F) {
	s := newSession(f, wideTable, "UPDATE t SET s = 1, v = 0 WHERE k IN (1, 2) AND c IN (1, 2, 3)")
	current, err := s.Schema()
	require.NoError(f, err)
	scope := fmt.Appendf(nil, "cql%s\x00", current.Keyspace("ks").Table("t").ID[:])
	first, err := s.page("SELECT * FROM t", 1, nil)
	require.NoError(f, err)
	payload, err := codec.OpenToken(scope, string(first.PagingState))
	require.NoError(f, err)
	f.Add(payload)
	f.Add([]byte("\x04\x00\x00\x00\x01\x01_\x00\xff\xff\xff\xff\xff\xff\xff\xff\xff\x01\x00"))
	f.Fuzz(func(t *testing.T, payload []byte) {
		s := &session{Engine: s.Engine, t: t}
		for _, text := range []string{"SELECT * FROM t LIMIT 2", "SELECT * FROM t WHERE k IN (1, 2) PER PARTITION LIMIT 1", "SELECT count(*) FROM t GROUP BY k LIMIT 2"} {
			result, err := s.page(text, 5, []byte(codec.Token(scope, payload)))
			if err != nil {
				requireFault(t, err, fault.Invalid, "paging state")
			}
			require.LessOrEqual(t, result.RowCount, 2)
		}
	})
}

// Whatever the text, it runs or gets an error that blames it.
func FuzzStatement(f *testing.F) {
	var setup []string
	for _, name := range []string{"collections", "functions", "reads"} {
		script, err := os.ReadFile("testdata/" + name + ".txt")
		require.NoError(f, err)
		for line := range strings.Lines(strings.ReplaceAll(string(script), " t ", " "+name+" ")) {
			if strings.HasPrefix(line, "CREATE T") {
				setup = append(setup, line)
			} else if line[0] >= 'A' {
				f.Add(line)
			}
		}
	}
	engine := newSession(f)
	for _, text := range setup {
		_, _ = engine.run(text, options()) // some are there to be refused
	}
	f.Fuzz(func(t *testing.T, text string) {
		statement, err := engine.Prepare(nil, "ks", text)
		if err == nil {
			o := options(make([][]byte, len(statement.Binds))...)
			for _, bind := range statement.Binds {
				require.NotNil(t, bind.Type)
			}
			_, err = engine.Execute(t.Context(), statement, o)
		}
		if err != nil {
			var f *fault.Error
			require.ErrorAs(t, err, &f)
			require.NotEqual(t, fault.Server, f.Code, f.Message)
		}
	})
}
