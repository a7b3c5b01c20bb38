package rest

import (
	"encoding/json"
	"fmt"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"dynring/api/cql/schema"
	"dynring/api/cql/syntax"
	"dynring/api/wire"
	"dynring/client"
	"dynring/table"
	"dynring/table/tabletest"
	"dynring/test/harness"
)

const pagesDefinition = `{"families": {"contents": {"max_versions": 3}, "anchor": {}}}`

// testTable is a table of its own on real nodes, which take its requests in turn.
type testTable struct {
	*testing.T
	*harness.Cluster
	name string
	turn int
}

func TestTablesOnRealNodes(t *testing.T) {
	c := harness.Start(t, harness.Options{Patient: true})
	for name, test := range map[string]func(*testTable){
		"definitions": changeDefinition, "versions": keepVersions, "expiry": expireCells, "deletes": deleteColumns,
		"changes": changeAsOne, "scans": scanInPages, "bytes": carryAnyBytes, "refusals": refuseWholeChanges,
	} {
		t.Run(name, func(t *testing.T) {
			pages := &testTable{T: t, Cluster: c, name: name}
			pages.ask(201, "PUT", "", pagesDefinition)
			test(pages)
		})
	}
}

func (t *testTable) ask(status int, method, path, body string) harness.Reply {
	t.Helper()
	t.turn++
	reply := ask(t.T, t.Nodes[t.turn%len(t.Nodes)], status, method, "/v1/tables/"+t.name+path, body)
	// A change of the schema waits only two seconds for the other nodes, and a busy machine may hold one up for longer.
	if method != "GET" && status < 300 && !strings.HasPrefix(path, "/rows") {
		require.NoError(t, t.AwaitSettled())
	}
	return reply
}

// scan returns the cells of all pages as "row column=value".
func (t *testTable) scan(query string) (cells []string, pages int) {
	t.Helper()
	for cursor := ""; pages == 0 || cursor != ""; pages++ {
		var page wire.RowPage
		require.NoError(t, wire.Unmarshal([]byte(t.ask(200, "GET", "/rows?"+query+"&cursor="+url.QueryEscape(cursor), "").Body), &page))
		for _, row := range page.Rows {
			for _, cell := range row.Cells {
				cells = append(cells, fmt.Sprintf("%s %s=%s", wire.Bytes(row.RowKey), wire.Bytes(cell.Column), wire.Bytes(cell.Value)))
			}
		}
		cursor = page.Cursor
	}
	return cells, pages
}

func (t *testTable) requireCells(query string, want ...string) {
	t.Helper()
	cells, _ := t.scan(query)
	require.Equal(t, want, cells, query)
}

func changeDefinition(t *testTable) {
	require.JSONEq(t, `{"name": "definitions", "ordered": true, "n": 3, "grace": "1h0m0s", "families": {
		"anchor": {"max_versions": 1, "ttl": "none"}, "contents": {"max_versions": 3, "ttl": "none"}}}`, t.ask(200, "PUT", "", pagesDefinition).Body)
	require.Contains(t, t.ask(409, "PUT", "", `{"families": {"anchor": {}}}`).Body, wire.CodeTableExists)
	require.Contains(t, ask(t.T, t.Nodes[1], 200, "GET", "/v1/tables", "").Body, `"name":"definitions"`)
	require.Contains(t, ask(t.T, t.Nodes[2], 200, "GET", "/v1/status", "").Body, `{"name":"definitions","kind":"ordered","n":3}`)
	var list wire.TabletList
	require.NoError(t, json.Unmarshal([]byte(t.ask(200, "GET", "/tablets", "").Body), &list))
	require.Len(t, list.Tablets, 1)
	require.ElementsMatch(t, []string{"n1", "n2", "n3"}, list.Tablets[0].Nodes)

	t.ask(204, "POST", "/rows/r", `{"set": [{"column": "anchor:a", "value": "1"}, {"column": "contents:", "value": "2"}]}`)
	for body, cause := range map[string]string{
		`{"drop_families": ["anchors"]}`:                               "anchors",
		`{"drop_families": ["anchor", "contents"]}`:                    "1 to 64 families",
		`{"drop_families": ["anchor"], "families": {"anchor": {}}}`:    "both",
		`{"drop_families": ["anchor"], "families": {"a:b": {}}}`:       "cannot name a family",
		`{"families": {"contents": {"max_versions": 0}}}`:              "max_versions",
		`{"families": {"contents": {"ttl": "30"}}}`:                    "unit",
		`{"families": {"contents": {"versions": 2}}, "ordered": true}`: "unknown field",
		`{"n": 0}`: "at least 1",
	} {
		require.Contains(t, t.ask(400, "PATCH", "", body).Body, cause)
	}
	t.requireCells("", "r anchor:a=1", "r contents:=2")
	require.Contains(t, t.ask(200, "PATCH", "", `{"families": {"contents": {"ttl": "1d"}, "meta": {}}, "drop_families": ["anchor"]}`).Body,
		`"families":{"contents":{"max_versions":3,"ttl":"24h0m0s"},"meta":{"max_versions":1,"ttl":"none"}}`)
	t.requireCells("", "r contents:=2")

	t.ask(204, "POST", "/truncate", "")
	t.requireCells("")
	t.ask(204, "DELETE", "", "")
	for _, path := range []string{"", "/rows", "/rows/r", "/rows/r/contents:", "/tablets"} {
		require.Contains(t, t.ask(404, "GET", path, "").Body, wire.CodeNoTable)
	}
}

func keepVersions(t *testTable) {
	for _, time := range []string{"20", "40", "10", "30"} {
		t.ask(204, "PUT", "/rows/r/contents:?timestamp="+time, "v"+time)
	}
	newest := t.ask(200, "GET", "/rows/r/contents:", "")
	require.Equal(t, []string{"v40", "40"}, []string{newest.Body, newest.Header.Get(wire.HeaderTimestamp)})
	require.Equal(t, "v30", t.ask(200, "GET", "/rows/r/contents:?at=39", "").Body)
	t.ask(404, "GET", "/rows/r/contents:?at=19", "")
	require.JSONEq(t, `{"row": "r", "cells": [{"column": "contents:", "timestamp": 30, "value": "v30"}, {"column": "contents:", "timestamp": 20, "value": "v20"}]}`,
		t.ask(200, "GET", "/rows/r?versions=2&at=1970-01-01T00:00:00.00003Z", "").Body)
	t.requireCells("versions=all&since=30", "r contents:=v40", "r contents:=v30")

	t.ask(204, "DELETE", "/rows/r/contents:?timestamp=30", "")
	t.ask(204, "PUT", "/rows/r/contents:?timestamp=25", "late")
	t.requireCells("versions=all", "r contents:=v40")

	written := t.ask(204, "PUT", "/rows/r/contents:", "").Header.Get(wire.HeaderTimestamp)
	require.Equal(t, written, t.ask(200, "GET", "/rows/r/contents:", "").Header.Get(wire.HeaderTimestamp))
}

func expireCells(t *testTable) {
	t.ask(200, "PATCH", "", `{"families": {"anchor": {"ttl": "10d"}}}`)
	t.ask(204, "PUT", "/rows/r/anchor:family", "")
	t.ask(204, "PUT", "/rows/r/anchor:own?ttl=20d&timestamp=1", "")
	t.ask(204, "POST", "/rows/r", `{"set": [{"column": "anchor:never", "value": "", "ttl": "none"},
		{"column": "anchor:fixed", "value": "", "expires": "2100-01-01T00:00:00.000001Z"}, {"column": "anchor:past", "value": "", "expires": "1960-01-01T00:00:00Z"}]}`)
	for column, days := range map[string]int{"family": 10, "own": 20} {
		expires, err := time.Parse(time.RFC3339, t.ask(200, "GET", "/rows/r/anchor:"+column, "").Header.Get(wire.HeaderExpires))
		require.NoError(t, err)
		require.WithinDuration(t, time.Now().AddDate(0, 0, days), expires, 2*time.Hour)
	}
	require.Empty(t, t.ask(200, "GET", "/rows/r/anchor:never", "").Header.Get(wire.HeaderExpires))
	require.Contains(t, t.ask(200, "GET", "/rows/r?column=anchor:fixed", "").Body, `"expires":"2100-01-01T00:00:00.000001Z"`)
	t.ask(404, "GET", "/rows/r/anchor:past", "")
}

func deleteColumns(t *testTable) {
	for _, column := range []string{"anchor:a", "anchor:b", "anchor:c", "anchor:d", "anchor:e", "anchor:f", "contents:"} {
		t.ask(204, "PUT", "/rows/r/"+column, "")
	}
	for _, query := range []string{"column=", "column=anchor&column_end=", "column=anchor:a&column_end=c", "column=anchor&column=other"} {
		t.ask(400, "DELETE", "/rows/r?"+query, "")
	}
	t.ask(400, "DELETE", "/rows/r/anchor", "")
	t.ask(204, "DELETE", "/rows/r?column=anchor&column_start=b&column_end=d", "")
	t.ask(204, "POST", "/rows/r", `{"delete": [{"column": "anchor", "start": "f"}, {"column": "anchor:a"}]}`)
	t.requireCells("", "r anchor:d=", "r anchor:e=", "r contents:=")
	t.ask(204, "DELETE", "/rows/r?column=anchor", "")
	t.requireCells("", "r contents:=")
	t.ask(204, "DELETE", "/rows/r", "")
	require.Contains(t, t.ask(404, "GET", "/rows/r", "").Body, wire.CodeNotFound)
}

func changeAsOne(t *testTable) {
	t.ask(204, "POST", "/rows?timestamp=1", `{"rows": [
		{"row": "a", "set": [{"column": "anchor:old", "value": "1"}]},
		{"row": "b", "set": [{"column": "anchor:old", "value": "1"}]},
		{"row": "c", "set": [{"column": "anchor:old", "value": "1"}, {"column": "contents:", "value": "1", "timestamp": 100}]}]}`)
	t.ask(204, "POST", "/rows/a", `{"delete": [{"column": "anchor"}], "set": [{"column": "anchor:new", "value": "2"}]}`)
	t.ask(204, "POST", "/rows/b?timestamp=2", `{"delete_row": true, "set": [{"column": "anchor:new", "value": "2"}]}`)
	// The first delete goes back to before the set, and the second has no reason to.
	t.ask(204, "POST", "/rows/c", `{"delete": [{"column": "anchor"}, {"column": "contents:"}], "set": [{"column": "anchor:new", "value": "2", "timestamp": 5}]}`)
	t.requireCells("", "a anchor:new=2", "b anchor:new=2", "c anchor:new=2")
}

func scanInPages(t *testTable) {
	for _, row := range []string{"com.a", "com.b", "org.a"} {
		t.ask(204, "POST", "/rows/"+row, `{"set": [{"column": "anchor:x", "value": "1"}, {"column": "anchor:y", "value": "2"}, {"column": "contents:", "value": "3"}]}`)
	}
	t.requireCells("prefix=com.&column=contents", "com.a contents:=3", "com.b contents:=3")
	t.requireCells("start=com.a&end=org.a&reverse=true&column=contents&column=anchor:y", "com.b anchor:y=2", "com.b contents:=3", "com.a anchor:y=2", "com.a contents:=3")
	t.requireCells("start=org&column_start=x&column_end=y", "org.a anchor:x=1")
	all, _ := t.scan("")
	for query, least := range map[string]int{"limit=1": 3, "cells=2": 5} {
		cells, pages := t.scan(query)
		require.Equal(t, all, cells)
		require.GreaterOrEqual(t, pages, least)
	}

	var page wire.RowPage
	require.NoError(t, json.Unmarshal([]byte(t.ask(200, "GET", "/rows?limit=1", "").Body), &page))
	for _, target := range []string{"/rows?cursor=" + page.Cursor[1:], "/rows?reverse=1&cursor=" + page.Cursor, "/rows/com.a?cursor=" + page.Cursor} {
		require.Contains(t, t.ask(400, "GET", target, "").Body, "cursor")
	}
}

func carryAnyBytes(t *testTable) {
	c, err := client.New(client.Config{Addrs: []string{t.Nodes[0].Addr("http")}, Timeout: harness.Patience})
	require.NoError(t, err)
	defer c.Close()
	long := strings.Repeat("\xff", wire.MaxCellKeySize/2)
	keys := []string{"\x00", "\x01\n\"\\", "%41", "..", "/a/", "a b+c?#", "a:b", "é", long}
	for _, key := range keys {
		_, err := c.PutCell(t.Context(), t.name, key, "anchor:"+key, []byte(key), client.PutCellOptions{})
		require.NoError(t, err)
		require.NoError(t, c.ChangeRow(t.Context(), t.name, client.Change{Row: key, Set: []client.Set{{Column: "contents:" + key, Value: []byte(key)}}}, client.ChangeOptions{}))
		cell, err := c.GetCell(t.Context(), t.name, key, "contents:"+key, client.CellOptions{})
		require.NoError(t, err)
		require.Equal(t, key, string(cell.Value))
		cells, err := c.ReadRow(t.Context(), t.name, key, client.RowOptions{Columns: []string{"anchor:" + key, "contents:" + key}, Cells: 1})
		require.NoError(t, err)
		require.Len(t, cells, 2)
	}
	var scanned []string
	for row, err := range c.Scan(t.Context(), t.name, client.ScanOptions{Limit: 2, End: long + "\x00"}) {
		require.NoError(t, err)
		require.Equal(t, []string{"anchor:" + row.Key, row.Key}, []string{row.Cells[0].Column, string(row.Cells[1].Value)})
		scanned = append(scanned, row.Key)
	}
	require.Equal(t, keys, scanned)

	zeros := make([]byte, wire.MaxBatchBytes/len(`\u0000`)+1)
	require.NoError(t, c.ChangeRow(t.Context(), t.name, client.Change{Row: "zeros", Set: []client.Set{{Column: "anchor:", Value: zeros}}}, client.ChangeOptions{}))
}

func refuseWholeChanges(t *testTable) {
	const good = `{"column": "anchor:a", "value": "changed"}`
	long := strings.Repeat("k", wire.MaxCellKeySize)
	t.ask(204, "PUT", "/rows/r/anchor:a", "kept")
	for step, cause := range map[string]string{
		`{"column": "links:a", "value": ""}`:                                                  `no family \"links\"`,
		`{"column": "anchor:` + long + `", "value": ""}`:                                      "64001 bytes",
		`{"column": "anchor", "value": ""}`:                                                   "set[1]: the column",
		`{"column": "anchor:b"}`:                                                              `\"value\" is missing`,
		`{"column": "anchor:b", "value": 1}`:                                                  "must be a string",
		`{"column": "anchor:b", "value": "", "ttl": "0s"}`:                                    "at once",
		`{"column": "anchor:b", "value": "", "ttl": "40000d"}`:                                "100 years",
		`{"column": "anchor:b", "value": "", "timestamp": -9223372036854775808}`:              "timestamp",
		`{"column": "anchor:b", "value": "", "ttl": "1d", "expires": "2100-01-01T00:00:00Z"}`: "keep one",
	} {
		require.Contains(t, t.ask(400, "POST", "/rows/r", `{"delete_row": true, "set": [`+good+`,`+step+`]}`).Body, cause)
		require.Contains(t, t.ask(400, "POST", "/rows", `{"rows": [{"row": "r", "set": [`+good+`]}, {"row": "s", "set": [`+good+`,`+step+`]}]}`).Body, cause)
	}
	require.Contains(t, t.ask(400, "POST", "/rows", `{"rows": [{"row": "r", "set": [`+good+`]}, {"row": "r", "delete_row": true}]}`).Body, "also in rows[0]")
	require.Contains(t, t.ask(400, "POST", "/rows/r", `{}`).Body, "changes nothing")
	t.ask(413, "POST", "/rows/r", `{"set": [`+strings.Repeat(good+",", wire.MaxTableSteps)+good+`]}`)
	t.ask(413, "POST", "/rows", `{"rows": [`+strings.Repeat("{},", 100_000)+`{}]}`)
	for _, method := range []string{"GET", "PUT", "DELETE"} {
		require.Contains(t, t.ask(400, method, "/rows/r/links:a", "").Body, `no family \"links\"`)
		require.Contains(t, t.ask(400, method, "/rows/"+long+long+"/anchor:a", "").Body, "row key")
	}
	for query, cause := range map[string]string{
		"column=links": "links", "versions=0": "versions", "at=yesterday": "timestamp", "since=2&at=1": "later", "limit=10001": "limit", "start=b&end=a": "after end",
	} {
		require.Contains(t, t.ask(400, "GET", "/rows?"+query, "").Body, cause)
	}
	t.requireCells("r=all", "r anchor:a=kept")
}

func TestCQLTablesAreListedButNotTouched(t *testing.T) {
	store := tabletest.New(t)
	s := serve(t, Config{Tables: store})
	require.Equal(t, wire.CodeCQLTable, s.do("PUT", "/v1/tables/"+schema.BatchLog, `{"families": {"f": {}}}`).Code)
	for _, text := range []string{
		"CREATE KEYSPACE shop WITH replication = {'class': 'SimpleStrategy', 'replication_factor': 1}",
		"CREATE TABLE shop.orders (id int PRIMARY KEY, items list<text>)",
	} {
		statement, _, err := syntax.Parse(text)
		require.NoError(t, err)
		require.NoError(t, store.ChangeSchema(t.Context(), func(e *table.Edit) error {
			_, err := schema.Apply(e, statement.(*syntax.Definition), schema.Setting{})
			return err
		}))
	}
	require.Equal(t, wire.CodeCQLTable, s.do("DELETE", "/v1/tables/"+schema.BatchLog, "").Code)
	require.Contains(t, s.do("GET", "/v1/tables/shop.orders", "").body,
		`"columns":[{"name":"id","type":"int","kind":"partition_key"},{"name":"items","type":"list<text>","kind":"regular"}]`)
	for _, path := range []string{"/v1/tables", "/v1/tables/shop.orders"} {
		require.Contains(t, s.do("GET", path, "").body, `"name":"shop.orders","cql":true`)
	}
	const set = `"set": [{"column": "f:", "value": ""}]`
	for _, r := range [][3]string{
		{"PUT", "", `{"families": {"f": {}}}`}, {"PATCH", "", `{"families": {"g": {}}}`}, {"DELETE", ""}, {"POST", "/truncate"},
		{"PUT", "/rows/r/f:"}, {"DELETE", "/rows/r/f:"}, {"DELETE", "/rows/r"}, {"GET", "/rows/r/f:"}, {"GET", "/rows/r"}, {"GET", "/rows"},
		{"POST", "/rows/r", "{" + set + "}"}, {"POST", "/rows", `{"rows": [{"row": "r", ` + set + "}]}"},
	} {
		reply := s.do(r[0], "/v1/tables/shop.orders"+r[1], r[2])
		require.Equal(t, wire.CodeCQLTable, reply.Code, r)
		require.Contains(t, reply.Message, `"shop.orders" is a CQL table`)
	}
}
