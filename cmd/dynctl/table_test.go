package main

import (
	"crypto/rand"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// newTable takes families, and flags of table create.
func newTable(t *testing.T, families ...string) string {
	name := rand.Text()
	ctl(t, append([]string{"table", "create", name}, families...)...)
	return name
}

// cellsOf returns what a command prints as "row column=value", without the timestamps.
func cellsOf(t *testing.T, args ...string) (cells []string) {
	t.Helper()
	for line := range strings.Lines(ctl(t, append([]string{"table"}, args...)...)) {
		parts := strings.Split(strings.TrimSuffix(line, "\n"), "\t")
		cells = append(cells, parts[0]+" "+parts[1]+"="+parts[3])
	}
	return cells
}

func TestTableDefinitions(t *testing.T) {
	name := newTable(t, "contents,max_versions=3", "anchor,ttl=1d")
	require.Contains(t, ctlExits(t, 0, "table", "create", name, "anchor,ttl=24h", "contents,max_versions=3").Stderr, "exists already")
	require.Contains(t, ctlExits(t, exitFailed, "table", "create", name, "other").Stderr, "another definition")
	require.Regexp(t, name+` +ordered +3 +anchor,ttl=24h0m0s contents,max_versions=3\n`, ctl(t, "table", "list"))
	require.Regexp(t, `meta +1 +none\n`, ctl(t, "table", "alter", name, "meta"))
	require.Regexp(t, `contents +3 +none\n`, ctl(t, "table", "describe", name))
	require.Regexp(t, `"" +"" +0 B +n\d n\d n\d\n`, ctl(t, "table", "tablets", name))
	require.Regexp(t, `TABLE +KIND +COPIES\n`, ctl(t, "status"))
	require.Regexp(t, `kind +hashed\nn +2\n`, ctl(t, "table", "describe", newTable(t, "f", "--hashed", "--n", "2")))

	for command, message := range map[string]string{
		"create T":                   "usage",
		"create T a,b":               "spaces between families",
		"create T a a":               "twice",
		"create T a:":                "cannot name a family",
		"alter T":                    "no change",
		"alter T --drop-family nope": "no family",
		"put T r contents":           "no colon",
		"put T r nope: v":            `no family "nope"`,
		"get T r --at noon":          "not a timestamp",
		"scan T --versions 0":        "above 0",
		"delete T r --column-end x":  "need a family",
	} {
		require.Contains(t, ctlExits(t, exitMisuse, strings.Fields("table "+strings.Replace(command, "T", name, 1))...).Stderr, message)
	}
}

func TestTablesAskBeforeTheyLoseCells(t *testing.T) {
	for command, loss := range map[string]string{
		"truncate": "all rows", "drop": "all its rows", "alter --drop-family a": "every cell of the family a", "alter a,max_versions=1": "newest 1",
	} {
		name := newTable(t, "a,max_versions=2", "b")
		ctl(t, "table", "put", name, "r", "a:", "old", "--timestamp", "1")
		ctl(t, "table", "put", name, "r", "a:", "new", "--timestamp", "2")
		words := strings.Fields(command)
		args := append([]string{"table", words[0], name}, words[1:]...)
		require.Contains(t, ctlExits(t, exitFailed, args...).Stderr, loss)
		require.Equal(t, "old", ctl(t, "table", "get", name, "r", "a:", "--at", "1"))
		require.NoError(t, invoke(t, viaNode(1), "yes\n", args...).Err())
		ctlExits(t, exitNotFound, "table", "get", name, "r", "--at", "1")
	}
}

func TestTableCells(t *testing.T) {
	name := newTable(t, "a", "c,max_versions=3")
	require.NoError(t, invoke(t, viaNode(1), "\xff\n", "table", "put", name, "r1", "c:", "--timestamp", "2030-01-31T12:00:00Z").Err())
	require.JSONEq(t, `{"timestamp": 7}`, ctl(t, "table", "put", name, "r1", "c:", "old", "--timestamp", "7", "--json"))
	for _, cell := range []string{"r1 a:x", "r1 a:y", "r2 a:x", "r2 a:y", "s a:x"} {
		ctl(t, strings.Fields("table put "+name+" "+cell+" v")...)
	}
	require.Equal(t, "\xff\n", ctl(t, "table", "get", name, "r1", "c:"))
	require.Equal(t, "r1\tc:\t2030-01-31T12:00:00.000000Z\t\"\\xff\\n\"\nr1\tc:\t7\told\n", ctl(t, "table", "get", name, "r1", "c", "--versions", "all"))
	require.JSONEq(t, `{"row": "r1", "column": "c:", "timestamp": 7, "value": "old"}`, ctl(t, "table", "get", name, "r1", "c:", "--at", "8", "--json"))
	require.Equal(t, []string{"s a:x=v", "r2 a:x=v", "r2 a:y=v"}, cellsOf(t, "scan", name, "--reverse", "--limit", "2"))
	require.Equal(t, []string{"r1 a:y=v", "r2 a:y=v"}, cellsOf(t, "scan", name, "--prefix", "r", "--column", "a", "--column-start", "y"))

	ctl(t, "table", "delete", name, "r1", "a", "--column-end", "y")
	ctl(t, "table", "delete", name, "r2")
	ctl(t, "table", "delete", name, "s", "a:x")
	require.Equal(t, []string{"r1 a:y=v"}, cellsOf(t, "scan", name, "--column", "a"))
	ctlExits(t, exitNotFound, "table", "get", name, "r2")
	require.Contains(t, ctlExits(t, exitNotFound, "table", "scan", "missing").Stderr, "no table")
}
