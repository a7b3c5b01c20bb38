package main

import (
	"encoding/csv"
	"fmt"
	"math"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"dynring/api/wire"
	"dynring/client"
	"dynring/test/harness"
)

func TestATableExportImportsBackTheSame(t *testing.T) {
	families := []string{"v,max_versions=3", "e,ttl=30d"}
	original := newTable(t, families...)
	c, err := client.New(client.Config{Addrs: shared.Addrs("http"), Timeout: harness.Patience})
	require.NoError(t, err)
	defer c.Close()

	random := rand.New(rand.NewPCG(3, 4))
	pieces := []string{"=", "+", "-", "@", "'", `"`, ",", ";", ":", " ", "\t", "\r", "\n", "\x00", "\xf8", "\ufeff", "7", "é", "row"}
	text := func() (s string) {
		for range random.IntN(5) {
			s += pieces[random.IntN(len(pieces))]
		}
		return s
	}
	timestamps := []*int64{nil, new(int64(0)), new(int64(-5)), new(int64(1e15)), new(int64(math.MaxInt64)), new(int64(wire.MinTimestamp))}
	ttls := []time.Duration{0, client.NoExpiry, 1000 * time.Hour}
	changes := []client.Change{{Row: "large", Set: []client.Set{{Column: "v:", Value: make([]byte, 100<<10)}}}}
	for i := range 300 {
		change := client.Change{Row: fmt.Sprint(text(), "|", i)}
		for _, column := range []string{"v:" + text(), "e:" + text()} {
			for _, at := range random.Perm(len(timestamps))[:3] {
				change.Set = append(change.Set, client.Set{Column: column, Value: []byte(text()), Timestamp: timestamps[at], TTL: ttls[random.IntN(3)]})
			}
		}
		changes = append(changes, change)
	}
	require.NoError(t, c.ChangeRows(t.Context(), original, changes, client.ChangeOptions{}))
	everything := func(table string) []string {
		return strings.Split(ctl(t, "table", "scan", table, "--versions", "all", "--json"), "\n")
	}
	want := everything(original)
	require.Len(t, want, 1+300*4+1)

	dir := t.TempDir()
	for _, name := range []string{"cells.jsonl", "cells.csv"} {
		path, restored := filepath.Join(dir, name), newTable(t, families...)
		require.Contains(t, ctl(t, "table", "export", original, path), "exported 1,201 cells")
		require.Contains(t, ctlExits(t, exitFailed, "table", "export", original, path).Stderr, "--overwrite")
		ctl(t, "table", "import", restored, path)
		require.Equal(t, want, everything(restored), name)
	}

	file, err := os.Open(filepath.Join(dir, "cells.csv"))
	require.NoError(t, err)
	defer file.Close()
	rows, err := csv.NewReader(file).ReadAll()
	require.NoError(t, err)
	for _, row := range rows {
		for _, cell := range row {
			require.NotRegexp(t, `^\s*([=+@]|-.*[^0-9])`, cell[:min(len(cell), 100)])
		}
	}
}

func TestATableImportsFilesAsPeopleSaveThem(t *testing.T) {
	want := []string{"007 info:name=Zoë, Ann", "007 job:title=chef", "8 info:name=Bo"}
	for _, tc := range []struct{ file, text, flags string }{
		{"cells.csv", "row,column,value\n007,info:name,\"Zoë, Ann\"\n8,info:name,Bo\n007,job:title,chef\n", ""},
		{"CELLS.CSV", "\ufeffOur staff;;\r\n\r\nValue;ROW;Column\r\nZoë, Ann;007;name\r\n;;\r\nchef;007;Job:title\r\nBo;8;name", "--family info"},
		{"cells.jsonl", "\ufeff" + `{"Row": "007", "column": "info:name", "value": "Zo\u00eb, Ann", "timestamp": "2020-01-31 12:00:00+01:00"}` + "\r\n\r\n" +
			`{"row": "007", "column": "job:title", "value_base64": "Y2hlZg==", "expires": null}` + "\n" + `{"row": 8, "column": "info:name", "value": "Bo", "timestamp": 5.0, "note": 1}`, "--ignore-other-columns"},
		{"sheet.csv", "id,info:name,job:title\n007,\"Zoë, Ann\",chef\n8,Bo,\n", "--key id"},
		{"sheet.csv", "\ufeffID\r\n\r\nname;ID;job:title;\r\nZoë, Ann;007;chef;\r\n;;;\r\nBo;8\r\n;9;;\r\n", "--key id --family info"},
		{"sheet.csv", "ID\tNAME\tTitle\tNotes\n007\tZoë, Ann\tchef\tx\n8\tBo\t \ty\n", "--key id --columns info:name,job:title --ignore-other-columns"},
		{"sheet.csv", "id,info:name,job:title\n8,Al,cook\n007,\"Zoë, Ann\",chef\n8,Bo,\n", "--key id --keep-last"},
		{"sheet.jsonl", `{"id": "007", "name": "Zoë, Ann", "job:title": "chef"}` + "\n" + `{"name": "Bo", "ID": 8, "job:title": null}`, "--key id --family info"},
	} {
		name := newTable(t, "info", "job")
		ctl(t, append([]string{"table", "import", name, tempFile(t, tc.file, tc.text)}, strings.Fields(tc.flags)...)...)
		require.Equal(t, want, cellsOf(t, "scan", name), tc.text)
	}
}

func TestATableImportSaysWhatItTakesAFileToMean(t *testing.T) {
	name := newTable(t, "f")
	out := ctlExits(t, 0, "table", "import", name, tempFile(t, "a.jsonl", `{"id": 1, "n": 1.50, "tags": ["a"]}`+"\n"+`{"id": 2}`), "--key", "id")
	require.Contains(t, out.Stderr, `the columns are "f:n" "f:tags"`)
	require.Contains(t, out.Stderr, "skipped 1 line with a row key but no value")
	require.Equal(t, []string{"1 f:n=1.50", `1 f:tags=["a"]`}, cellsOf(t, "scan", name))

	out = ctlExits(t, 0, "table", "import", name, tempFile(t, "a.csv", "row,column,value,timestamp,expires\nr,F:,a,1700000000,\nr,f:,b,2,\ns,f:,c,,2001-01-01T00:00:00Z\n t,f:,1,,\nTotal,f:,1,,\n"))
	for _, note := range []string{
		`taking "F" for the family f`, "1 older version will not be kept", "line 2: the timestamp seems to count seconds",
		"1 line that had already expired", "line 5: the row key starts or ends with a space", "line 6: this seems to be a line of totals",
	} {
		require.Contains(t, out.Stderr, note)
	}
}

func TestABadTableRecordIsNamedAndNothingIsImported(t *testing.T) {
	const cells, sheet, line = "row,column,value,timestamp\nr,a:x,good,\n", "id,a:x,b:y\n1,good,\n", `{"row": "r", "column": "a:x", "value": "good"}` + "\n"
	name := newTable(t, "a", "b")
	for _, tc := range []struct{ file, text, flags, want string }{
		{".csv", cells + "r,c:x,v,\n", "", `line 3: the column "c:x": table ` + name + ` has no family "c"`},
		{".csv", cells + "r,x,v,\n", "", `line 3: the column "x" names no family`},
		{".csv", cells + ",a:x,v,\n", "", "line 3: the row key is empty"},
		{".csv", cells + strings.Repeat("k", wire.MaxCellKeySize) + ",a:x,v,\n", "", "line 3: the row key and the column's qualifier have 64001 bytes"},
		{".csv", cells + "s,a:x,v,1.79889E+15\n", "", "line 3: the timestamp 1.79889E+15 has been rounded"},
		{".csv", cells + "s,a:x,v,01/02/2024\n", "", `line 3: timestamp is "01/02/2024"`},
		{".csv", cells + "\nr,a:x,again,\n", "", "line 4: it sets the same row and column as line 2"},
		{".csv", sheet, "", "--key"},
		{".csv", sheet, "--key email", `no line names the column "email"`},
		{".csv", sheet, "--key id --family c", `no family "c"`},
		{".csv", sheet, "--key id --columns a:x", `the column "b:y" would be lost`},
		{".csv", sheet, "--key id --columns a:x,b:y,b:z", `nothing for "b:z"`},
		{".csv", sheet + "1,again,\n", "--key id", "line 3: its id is also that of line 2"},
		{".csv", sheet + "2,1,5,x\n", "--key id", "line 3: cell 4"},
		{".csv", sheet + "2;v;w\n", "--key id", "line 3: \"2;v;w\" is the row's only cell"},
		{".csv", "id,x,a:x\n1,v,w\n", "--key id --family a", `would be the column "a:x"`},
		{".jsonl", line + `{"row": "s", "column": "a:x"}`, "", `line 2: "value" is missing`},
		{".jsonl", line + `{"row": "s", "column": "a:x", "value": "v"`, "", "line 2:"},
		{".jsonl", `{"id": 1, "a:x": 2}`, "", "--key"},
		{".jsonl", `{"id": 1, "a:x": 2, "a:x": 3}`, "--key id", "line 1: both"},
		{".jsonl", line, "--key id", `line 1: there is no field "id"`},
		{".xlsx", "PK", "", "not a .csv or .jsonl file"},
	} {
		args := append([]string{"table", "import", name, tempFile(t, "bad"+tc.file, tc.text)}, strings.Fields(tc.flags)...)
		require.Contains(t, ctlExits(t, exitFailed, args...).Stderr, tc.want)
	}
	require.Empty(t, cellsOf(t, "scan", name))
}

func TestATableImportThatRepeatsABatchMakesNoSecondVersion(t *testing.T) {
	var posts atomic.Int32
	proxy := httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: shared.Nodes[0].Addr("http")})
	losesFirstReplies := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Method == http.MethodPost && posts.Add(1) <= 2 {
			proxy.ServeHTTP(httptest.NewRecorder(), r)
			panic(http.ErrAbortHandler)
		}
		proxy.ServeHTTP(w, r)
	}))
	defer losesFirstReplies.Close()

	name := newTable(t, "f,max_versions=3")
	var file strings.Builder
	file.WriteString("id,a,b\n")
	for i := range 1100 {
		fmt.Fprintf(&file, "%d,x,y\n", i)
	}
	out := ctlExits(t, 0, "--addr", losesFirstReplies.URL, "table", "import", name, tempFile(t, "a.csv", file.String()), "--key", "id", "--retry-for", "3m")
	require.Contains(t, out.Stderr, "trying again")
	require.Len(t, cellsOf(t, "scan", name, "--versions", "all"), 2200)
}
