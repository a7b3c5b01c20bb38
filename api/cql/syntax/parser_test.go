package syntax_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"dynring/api/cql/fault"
	"dynring/api/cql/syntax"
)

func parse[S syntax.Statement](t *testing.T, text string) S {
	s, _, err := syntax.Parse(text)
	require.NoError(t, err, text)
	return s.(S)
}

func TestSelectorsAreSpelledAsTheirColumnsAreNamed(t *testing.T) {
	for written, want := range map[string]string{
		`Key`:                     "key",
		`"Ke""y"`:                 `Ke"y`,
		`json`:                    "json",
		`COUNT(1)`:                "count",
		`WriteTime(u.F)`:          "writetime(u.f)",
		`system.toDate(now())`:    "system.todate(system.now())",
		`m['it''s']`:              "m['it''s']",
		`m[$$a'b$$]`:              "m['a''b']",
		`CAST(v AS Text)`:         "cast(v as text)",
		`(map<int,text>){1:'a'}`:  "(map<int, text>){1: 'a'}",
		`(a) - 1`:                 "(a) - 1",
		`(int) - 1`:               "(int)-1",
		`-a*(b+2.e-3)`:            "-a * (b + 2.e-3)",
		`/* x */ a -- y` + "\n":   "a",
		`f(0xAB, 1h30m, P1DT2H)`:  "system.f(0xAB, 1h30m, P1DT2H)",
		`f(-infinity, {x: null})`: "system.f(-Infinity, {x: NULL})",
	} {
		s := parse[*syntax.Select](t, "SELECT "+written+" FROM t;")
		require.Equal(t, want, s.Selectors[0].Expr.String())
	}
}

func TestConstantsAreToldApart(t *testing.T) {
	for text, kind := range map[string]syntax.LiteralKind{
		"12": syntax.Integer, "-12": syntax.Integer, "1e3": syntax.Float, "NaN": syntax.Float, "TRUE": syntax.Boolean, "0x": syntax.Hex,
		"12345678-1234-1234-1234-123456789abc": syntax.UUID, "e2345678-1234-1234-1234-123456789abc": syntax.UUID,
		"1mo": syntax.Duration, "-5µs": syntax.Duration, "P0001-02-03T04:05:06": syntax.Duration, "''": syntax.String,
	} {
		w := parse[*syntax.Write](t, "INSERT INTO t (k) VALUES ("+text+")")
		require.Equal(t, kind, w.Edits[0].Value.(*syntax.Literal).Kind, text)
	}
}

func TestDescribe(t *testing.T) {
	for text, want := range map[string]syntax.Describe{
		"DESC FULL SCHEMA WITH INTERNALS": {What: syntax.DescribeSchema, Full: true, Internals: true},
		"describe only keyspace":          {What: syntax.DescribeKeyspace, Only: true},
		`DESCRIBE KEYSPACE "K"`:           {What: syntax.DescribeKeyspace, Keyspace: "K"},
		"DESCRIBE TABLE k.t":              {What: syntax.DescribeTable, Keyspace: "k", Name: "t"},
		"DESCRIBE types.t":                {Keyspace: "types", Name: "t"},
		"DESCRIBE x":                      {Name: "x"},
	} {
		require.Equal(t, want, *parse[*syntax.Describe](t, text), text)
	}
}

func TestErrorsGiveLineAndColumn(t *testing.T) {
	for text, want := range map[string]string{
		"":                                       "line 1:0 expected a statement",
		"SELECT a\n  FORM t":                     `line 2:2 expected 'FROM', but found "FORM"`,
		"SELECT 'é' FROM t WHERE":                "line 1:23 expected a name, but the statement ends",
		"SELECT * FROM t WHERE k = 'open":        "line 1:26 this ' is never closed",
		"SELECT * FROM t /* open":                "line 1:16 this comment has no closing */",
		"SELECT * FROM t LIMIT 1.5":              "line 1:22 expected a whole number",
		"SELECT * FROM t; SELECT * FROM t":       "line 1:17 expected the end",
		"CREATE TABLE t (order int PRIMARY KEY)": "line 1:16 expected a name, but ORDER is a reserved word",
		`INSERT INTO t (k) VALUES ("a")`:         "line 1:26 expected a value (strings take single quotes)",
		"UPDATE t SET a = b + 1 WHERE k = 1":     "line 1:17 expected a, as a column",
		"UPDATE t SET a = 1, a = 2 WHERE k = 1":  "column a is set twice",
		"SELECT \xff FROM t":                     "not valid UTF-8",
	} {
		_, _, err := syntax.Parse(text)
		require.ErrorContains(t, err, want)
		require.Equal(t, fault.Syntax, err.(*fault.Error).Code) //nolint:errorlint // it is never wrapped
	}
}

func TestLimits(t *testing.T) {
	const deep = 100_000
	for text, want := range map[string]string{
		"SELECT " + strings.Repeat("(", deep):                                "nested more than 64 deep",
		"SELECT " + strings.Repeat("- ", deep):                               "nested more than 64 deep",
		"SELECT a" + strings.Repeat(" + a", deep):                            "nested more than 64 deep",
		"SELECT a" + strings.Repeat(".a", deep):                              "nested more than 64 deep",
		"SELECT * FROM t WHERE " + strings.Repeat("(", deep):                 "nested more than 64 deep",
		"UPDATE t SET a = " + strings.Repeat("{[", deep):                     "nested more than 64 deep",
		"CREATE TYPE t (a " + strings.Repeat("list<", deep):                  "nested more than 64 deep",
		"SELECT " + strings.Repeat("a", syntax.MaxNameSize+1):                "at most 1024 bytes",
		"SELECT * FROM t WHERE k IN (" + strings.Repeat("?,", 65536):         "65535 bind markers",
		"SELECT * FROM t" + strings.Repeat(";", syntax.MaxTokens):            "words and symbols",
		"SELECT * FROM t WHERE k = 0x" + strings.Repeat("0", syntax.MaxSize): "the limit is 16777216",
	} {
		_, _, err := syntax.Parse(text)
		require.ErrorContains(t, err, want)
	}
}

func FuzzParse(f *testing.F) {
	f.Add("SELECT DISTINCT a.b[1], (int)-1 AS c FROM k.t WHERE (a, b) IN ((1, ?), (2, :x)) AND token(a) > 0 GROUP BY a ORDER BY b DESC LIMIT 1")
	f.Add("BEGIN BATCH UPDATE t USING TTL 1 SET l = [1] + l, m[0x] = {a: (1, 'b')} WHERE k = 1h; DELETE u.f FROM t WHERE k = 1.5 APPLY BATCH")
	f.Add(`CREATE TABLE IF NOT EXISTS t ("K" frozen<map<int, k.u>>, s int STATIC, PRIMARY KEY ((a), b)) WITH CLUSTERING ORDER BY (b ASC) AND x = {'y': 1}`)
	f.Fuzz(func(t *testing.T, text string) {
		s, _, err := syntax.Parse(text)
		if err != nil {
			require.IsType(t, &fault.Error{}, err)
			return
		}
		require.NotNil(t, s)
		if text != "" && len(text) <= syntax.MaxNameSize {
			require.Equal(t, text, parse[*syntax.Use](t, "USE "+syntax.QuoteName(text)).Keyspace)
		}
	})
}
