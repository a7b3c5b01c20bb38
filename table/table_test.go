package table_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"dynring/codec"
	"dynring/quorum"
	"dynring/record"
	"dynring/table"
)

func TestABadChangeIsRefusedByNameAndNoPartApplied(t *testing.T) {
	f := newFixture(t, true, table.Family{Name: "f"}, table.Family{Name: "v", MaxVersions: 2})
	good := set("f", "q", "v", table.Now)
	var many []table.Op
	for i := range table.MaxOps {
		many = append(many, set("f", fmt.Sprint(i, strings.Repeat("q", 100)), "", 1))
	}
	for words, c := range map[string]struct {
		row  string
		ops  []table.Op
		kind error
	}{
		`no family "g": use one of f, v`: {"r", []table.Op{good, set("g", "q", "v", 1)}, quorum.ErrInvalid},
		"row key is empty":               {"", []table.Op{good}, quorum.ErrInvalid},
		"64001 bytes":                    {"r", []table.Op{good, set("f", strings.Repeat("q", table.MaxKeySize), "v", 1)}, quorum.ErrInvalid},
		`starts at "b", after its end`:   {"r", []table.Op{good, {Kind: table.DeleteRange, Family: "f", Qualifier: []byte("b"), End: []byte("a")}}, quorum.ErrInvalid},
		"named fields":                   {"r", []table.Op{good, {Family: "v", Field: []byte("x")}}, quorum.ErrInvalid},
		"16777217 bytes":                 {"r", []table.Op{good, {Family: "f", Value: make([]byte, table.MaxValueSize+1)}}, table.ErrTooLarge},
		"at most 10000 steps":            {"r", append(many, good), table.ErrTooLarge},
		"send it in parts":               {"r", many, quorum.ErrInvalid},
	} {
		changes := []table.Change{{Table: f.table, Row: []byte("other"), Ops: []table.Op{good}}, {Table: f.table, Row: []byte(c.row), Ops: c.ops}}
		require.ErrorIs(t, f.Check(changes...), c.kind, words)
		err := f.Write(t.Context(), quorum.Default, changes...)
		require.ErrorIs(t, err, c.kind, words)
		require.ErrorContains(t, err, words)
	}
	require.Empty(t, f.read(table.Query{}))
}

func TestABadQueryIsRefusedByName(t *testing.T) {
	ordered, hashed := newFixture(t, true, table.Family{Name: "f", MaxVersions: 2}), newFixture(t, false, table.Family{Name: "f"})
	a, b := []byte("a"), []byte("b")
	for words, q := range map[string]table.Query{
		`no family "g"`:    {Table: ordered.table, Columns: []table.Columns{{Family: "g"}}},
		"is after end":     {Table: ordered.table, Start: b, End: a, Reverse: true},
		"after its end":    {Table: ordered.table, Columns: []table.Columns{{Family: "f", Start: b, End: a}}},
		"limit must be":    {Table: ordered.table, RowLimit: table.MaxRows + 1},
		"not both":         {Table: ordered.table, Row: a, Prefix: a},
		"64001 bytes":      {Table: ordered.table, Prefix: make([]byte, table.MaxKeySize+1)},
		"keeps versions":   {Table: ordered.table, Row: a, ReverseColumns: true},
		"have no tokens":   {Table: ordered.table, Tokens: &table.Tokens{}},
		"is hashed":        {Table: hashed.table, Prefix: a},
		"row key is empty": {Table: hashed.table, Row: []byte{}},
		"quorum of 4":      {Table: hashed.table, Level: 4},
	} {
		_, err := map[bool]*fixture{true: ordered, false: hashed}[q.Table.Ordered].Read(t.Context(), q)
		require.ErrorIs(t, err, quorum.ErrInvalid, words)
		require.ErrorContains(t, err, words)
	}
}

func TestTheLongestKeysAndTheLargestValueComeBack(t *testing.T) {
	f := newFixture(t, false, table.Family{Name: "f", MaxVersions: 2})
	row, qualifier := string(make([]byte, table.MaxKeySize/2)), strings.Repeat("\xff", table.MaxKeySize/2)
	value := strings.Repeat("v", table.MaxValueSize)
	f.write(row, set("f", qualifier, "older", 1), set("f", qualifier, value, 2))
	got := f.read(table.Query{Row: []byte(row), Columns: []table.Columns{table.Column("f", []byte(qualifier))}, Versions: 2})
	require.Len(t, got, 2)
	require.True(t, got[0] == row+"/f:"+qualifier+"/="+value && strings.HasSuffix(got[1], "=older"))
}

func TestAChangeDeletesBeforeItSets(t *testing.T) {
	f := newFixture(t, true, table.Family{Name: "f"})
	for i := range 100 {
		f.write("r", set("f", fmt.Sprint(i), "v", table.Now), table.Op{Kind: table.DeleteRow, Timestamp: table.Now})
		require.Equal(t, []string{fmt.Sprintf("r/f:%d/=v", i)}, f.read(table.Query{}))
	}
}

func TestAClientsTimestampDoesNotDragTheClock(t *testing.T) {
	f := newFixture(t, true, table.Family{Name: "f"})
	tomorrow := time.Now().Add(24 * time.Hour).UnixMicro()
	f.write("r", set("f", "q", "v", tomorrow))
	require.Len(t, f.read(table.Query{}), 1)
	now, err := f.Timestamp()
	require.NoError(t, err)
	require.Less(t, now, tomorrow)
}

func TestEachFieldExpiresByItself(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newFixture(t, true, table.Family{Name: "f", TTL: time.Minute})
		field := func(name string, expires record.Time) table.Op {
			return table.Op{Family: "f", Field: []byte(name), Expires: expires}
		}
		f.write("r", field("default", 0), field("never", record.Never), field("soon", record.TimeOf(time.Now().Add(time.Second))))
		require.Len(t, f.read(table.Query{}), 3)
		time.Sleep(time.Second)
		require.Equal(t, []string{"r/f:/default=", "r/f:/never="}, f.read(table.Query{}))
		time.Sleep(time.Minute)
		require.Equal(t, []string{"r/f:/never="}, f.read(table.Query{}))
	})
}

func TestAPositionMadeByHandResumesAfterItsCell(t *testing.T) {
	f := newFixture(t, true, table.Family{Name: "a"}, table.Family{Name: "b"})
	for _, row := range []string{"r", "s"} {
		f.write(row, set("a", "", "", 1), set("b", "", "", 1), set("b", "1", "", 1), set("b", "2", "", 1))
	}
	r := []byte("r")
	require.Equal(t, []string{"r/b:1/=", "s/a:/=", "s/b:/=", "s/b:1/="}, f.read(table.Query{PerFamily: 2, After: &table.Position{Row: r, Family: "b", Taken: 1}}))
	require.Equal(t, []string{"s/a:/=", "s/b:/="}, f.read(table.Query{PerFamily: 1, After: &table.Position{Row: r}}))
	require.Equal(t, []string{"r/b:1/=", "r/b:/="}, f.read(table.Query{Row: r, ReverseColumns: true, After: &table.Position{Row: r, Family: "b", Qualifier: []byte("2")}}))
}

func TestAPageThatEndsTheResultHasNoCursor(t *testing.T) {
	f := newFixture(t, true, table.Family{Name: "f"})
	for _, row := range []string{"a", "b", "c"} {
		f.write(row, set("f", "1", "", 1), set("f", "2", "", 1))
	}
	for limit, more := range map[int]bool{2: true, 3: false} {
		page, err := f.Read(t.Context(), table.Query{Table: f.table, RowLimit: limit})
		require.NoError(t, err)
		require.Len(t, page.Rows, limit)
		require.Equal(t, more, page.Next != nil)
	}
}

func TestACursorIsGoodOnlyForItsOwnKindOfQuery(t *testing.T) {
	f := newFixture(t, true, table.Family{Name: "f"})
	q := table.Query{Table: f.table}
	cursor := q.Cursor(&table.Position{Row: []byte("r")})
	for _, other := range []table.Query{{Table: f.table, Reverse: true}, {Table: f.table, Row: []byte("r")}, {Table: &table.Table{ID: f.table.ID + 1}}} {
		_, err := other.ParseCursor(cursor)
		require.ErrorIs(t, err, quorum.ErrInvalid)
	}
	for i := range cursor {
		_, err := q.ParseCursor(cursor[:i] + string(cursor[i]^1) + cursor[i+1:])
		require.ErrorContains(t, err, "cursor is damaged")
	}
}

func TestSchemaChangesAreWholeAndAnnounced(t *testing.T) {
	f := newFixture(t, true, table.Family{Name: "f"})
	first, err := f.AwaitSchema(t.Context(), nil)
	require.NoError(t, err)
	other := table.Definition{Name: "ks.other", Families: []table.Family{{Name: "b"}, {Name: "a"}}, Schema: []byte("mine")}
	declare := func(e *table.Edit) error {
		e.SetEntry("keyspace/ks", []byte("x"))
		_, err := e.Create(other)
		return err
	}
	refusal := errors.New("refused")
	require.ErrorIs(t, f.ChangeSchema(t.Context(), func(e *table.Edit) error { return errors.Join(declare(e), refusal) }), refusal)
	f.edit(func(e *table.Edit) error { return e.Truncate("t") })
	same, err := f.Schema()
	require.NoError(t, err)
	require.Equal(t, first.Version, same.Version)

	announced := make(chan *table.Schema)
	go func() { next, _ := f.AwaitSchema(t.Context(), first); announced <- next }()
	f.edit(declare)
	next := <-announced
	require.Equal(t, []string{"keyspace/ks"}, next.Entries("keyspace/"))
	require.Equal(t, table.Definition{
		Name: "ks.other", N: 3, Families: []table.Family{{Name: "a", MaxVersions: 1}, {Name: "b", MaxVersions: 1}}, Grace: table.DefaultGrace, Schema: []byte("mine"),
	}, next.Tables()[0].Definition)
	f.edit(declare)
	same, _ = f.Schema()
	require.Equal(t, next.Epoch(), same.Epoch(), "what exists just so is not declared again")

	old := f.table
	f.edit(func(e *table.Edit) error {
		err := e.Drop("t")
		_, again := e.Create(old.Definition)
		return errors.Join(err, again)
	})
	require.ErrorIs(t, f.Write(t.Context(), quorum.Default, table.Change{Table: old, Row: []byte("r")}), table.ErrNoTable)
}

func TestABadDefinitionIsRefusedByName(t *testing.T) {
	f := newFixture(t, true, table.Family{Name: "f"})
	one := []table.Family{{Name: "f"}}
	for words, d := range map[string]table.Definition{
		`"a/b" cannot name a table`:  {Name: "a/b", Families: one},
		`".." cannot name a table`:   {Name: "..", Families: one},
		`"a:b" cannot name a family`: {Name: "u", Families: []table.Family{{Name: "a:b"}}},
		"would have 0":               {Name: "u"},
		"declared twice":             {Name: "u", Families: append(one, one...)},
		"max_versions":               {Name: "u", Families: []table.Family{{Name: "f", MaxVersions: -1}}},
		"ttl":                        {Name: "u", Families: []table.Family{{Name: "f", TTL: -1}}},
		"n must be":                  {Name: "u", Families: one, N: 16},
		"another definition":         {Name: "t", Families: one},
	} {
		require.ErrorContains(t, f.ChangeSchema(t.Context(), func(e *table.Edit) error { _, err := e.Create(d); return err }), words)
	}
	err := f.ChangeSchema(t.Context(), func(e *table.Edit) error { return e.Alter(table.Definition{Name: "t", Families: one}) })
	require.ErrorContains(t, err, "between ordered and hashed")
}

// FuzzCursor gives its payloads a good checksum, as a client that knows the format could.
func FuzzCursor(f *testing.F) {
	x := newFixture(f, true, table.Family{Name: "f", MaxVersions: 3}, table.Family{Name: "g"})
	for i := range int64(3) {
		x.write("r", set("f", "q", "v", i), set("g", "q", "v", i))
	}
	q := table.Query{Table: x.table, Versions: 3, CellLimit: 1}
	for len(x.read(q)) > 1 {
		page, err := x.Read(f.Context(), q)
		require.NoError(f, err)
		q.After = page.Next
		payload, err := codec.OpenToken(q.CursorScope(), q.Cursor(q.After))
		require.NoError(f, err)
		f.Add(payload)
	}
	f.Fuzz(func(t *testing.T, payload []byte) {
		q := q
		_, _ = q.ParseCursor(string(payload))
		var err error
		if q.After, err = q.ParseCursor(codec.Token(q.CursorScope(), payload)); err != nil {
			require.ErrorIs(t, err, quorum.ErrInvalid)
			return
		}
		for pages := 0; q.After != nil; pages++ {
			page, err := x.Read(t.Context(), q)
			require.NoError(t, err)
			require.Less(t, pages, 5)
			q.After = page.Next
		}
	})
}
