package datafile

import (
	"bytes"
	"errors"
	"io"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/unicode"
)

var testColumns = Columns{Required: []string{"key", "value"}, Optional: []string{"content_type"}}

func readRows(text string, columns Columns) (rows []Row, err error) {
	err = ReadCSV(strings.NewReader(text), columns, func(_ int, row Row) error {
		rows = append(rows, maps.Clone(row))
		return nil
	})
	return rows, err
}

func inUTF16(t *testing.T, text string) string {
	encoded, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(text)
	require.NoError(t, err)
	return encoded
}

func TestCSVAsPeopleSaveIt(t *testing.T) {
	const clean = "key,value\nzoë,\"1,5; \"\"a\"\"\nb\"\n007,'=x\n"
	want := []Row{{"key": "zoë", "value": "1,5; \"a\"\nb", "content_type": ""}, {"key": "007", "value": "'=x", "content_type": ""}}
	separatedBy := func(s string) string {
		return strings.NewReplacer("y,", "y"+s, "ë,", "ë"+s, "7,", "7"+s).Replace(clean)
	}
	header := func(line string) string { return strings.Replace(clean, "key,value", line, 1) }
	for name, text := range map[string]string{
		"clean":             clean,
		"byte order mark":   "\ufeff" + clean,
		"UTF-16":            inUTF16(t, clean),
		"CRLF":              strings.ReplaceAll(clean, "\n", "\r\n"),
		"CR":                strings.ReplaceAll(clean, "\n", "\r"),
		"no final newline":  strings.TrimSuffix(clean, "\n"),
		"semicolons":        "sep=;\n" + separatedBy(";"),
		"tabs":              separatedBy("\t"),
		"padded":            separatedBy(", "),
		"title":             "Our \"keys\", by value\n\n,\n" + clean,
		"empty rows":        header("key,value\n\n , ") + ",,\n",
		"other spellings":   header(`"KEY",Value ,Content-Type`),
		"an unnamed column": header("key,value,"),
	} {
		rows, err := readRows(text, testColumns)
		require.NoError(t, err, name)
		require.Equal(t, want, rows, name)
	}
}

func TestABadCSVRowIsNamedByItsLine(t *testing.T) {
	const start = "Title\nkey,value\na,\"1\n2\"\n"
	for text, want := range map[string]string{
		start + "b,1,5\n":                    `line 5: cell 3, "5", is under no column's name`,
		start + "Total\n":                    "line 5: the row ends before the column value",
		start + "b,\"open\nc,3\n":            "line 5: extraneous or missing \"",
		start + "b,caf\xe9\n":                "line 5: the text is not UTF-8",
		start + "key,value\n":                "line 5: the header is repeated",
		"key,value,notes\n":                  `line 1: the column "notes" would be lost`,
		"key,value,Key\n":                    "line 1: two columns are named key",
		"key,value,value_base64\na,b,Yg==\n": "line 2: both value and value_base64",
		"key,value_base64\na,!\n":            "line 2: value_base64: illegal base64",
		"a,1\nb,2\n":                         "no line names the columns key and value",
		"":                                   "no line names the columns",
		"PK\x03\x04\x00\x00":                 "not UTF-8 text",
	} {
		_, err := readRows(text, testColumns)
		require.ErrorContains(t, err, want)
	}
	rows, err := readRows("notes,key,value\nx,a,b\n", Columns{Required: testColumns.Required, IgnoreOthers: true})
	require.NoError(t, err)
	require.Equal(t, []Row{{"key": "a", "value": "b"}}, rows)
}

type endless byte

func (e endless) Read(p []byte) (int, error) {
	return copy(p, bytes.Repeat([]byte{byte(e)}, len(p))), nil
}

func TestAnEndlessCSVRowIsRefused(t *testing.T) {
	err := ReadCSV(io.MultiReader(strings.NewReader("key,value\na,"), endless('x')), testColumns, nil)
	require.ErrorContains(t, err, "line 2: the row is longer")
}

func TestWrittenCSVHoldsNoFormulaAndReadsBackTheSame(t *testing.T) {
	pieces := []string{"=", "+", "-", "@", "'", `"`, ",", ";", " ", "\t", "\r", "\n", "\x00", "\xf8", "\ufeff", "a", "é", "key"}
	random := rand.New(rand.NewPCG(1, 2))
	text := func(least int) (s string) {
		for range least + random.IntN(5) {
			s += pieces[random.IntN(len(pieces))]
		}
		return s
	}
	var file bytes.Buffer
	w, err := NewCSVWriter(&file, testColumns)
	require.NoError(t, err)
	var want []Row
	for range 5000 {
		want = append(want, Row{"key": text(1), "value": text(0), "content_type": text(0)})
		require.NoError(t, w.Write(want[len(want)-1]))
	}
	require.NoError(t, w.Flush())

	got, err := readRows(file.String(), testColumns)
	require.NoError(t, err)
	require.Equal(t, want, got)

	// Split at commas, quotes count; split at anything else, they do not start a cell and so do not.
	outsideQuotes := regexp.MustCompile(`"([^"]|"")*"`).ReplaceAllStringFunc(file.String(), func(cell string) string {
		return strings.ReplaceAll(cell, ",", "x")
	})
	require.Empty(t, regexp.MustCompile(`[,;\t\n] *"? *[=+\-@]`).FindAllString(outsideQuotes, 3))
}

func TestOrdinaryTextStaysReadableInCSV(t *testing.T) {
	var file bytes.Buffer
	w, err := NewCSVWriter(&file, testColumns, "content_type")
	require.NoError(t, err)
	require.NoError(t, w.Write(Row{"key": "@zoë", "value": "-1.5", "content_type": "text/plain; charset=utf-8"}))
	require.NoError(t, w.Flush())
	require.Equal(t, "key,value,content_type,key_base64,value_base64\n'@zoë,-1.5,text/plain; charset=utf-8,,\n", file.String())
}

func TestJSONLinesAsPeopleSaveThem(t *testing.T) {
	read := func(text string) (keys string, err error) {
		err = ReadJSONLines(strings.NewReader(text), func(_ int, r struct{ Key string }) error {
			keys += r.Key
			return nil
		})
		return keys, err
	}
	const a, b = `{"key":"é"}`, `{"Key":"b"}`
	for _, text := range []string{a + "\n" + b, "\ufeff" + a + "\r\n\r\n\ufeff" + b + " \r\n", a + "\r" + b, inUTF16(t, a+"\n"+b)} {
		keys, err := read(text)
		require.NoError(t, err)
		require.Equal(t, "éb", keys)
	}
	for line, want := range map[string]string{`{"key":"cut`: "not one whole JSON object", `{"kee":1}`: `unknown field "kee"`, `{"key":1}`: "must be a string"} {
		_, err := read(a + "\n\n" + line)
		require.ErrorContains(t, err, "line 3: ")
		require.ErrorContains(t, err, want)
	}
}

func TestAFailedWriteLeavesTheOldFile(t *testing.T) {
	path := filepath.Join(t.TempDir(), "out.csv")
	require.NoError(t, os.WriteFile(path, []byte("old"), 0o600))
	failure := errors.New("the cluster went away")
	require.ErrorIs(t, WriteWhole(path, func(w io.Writer) error {
		_, _ = w.Write(make([]byte, 1<<20))
		return failure
	}), failure)
	text, err := os.ReadFile(path)
	require.NoError(t, err)
	require.Equal(t, "old", string(text))
	entries, err := os.ReadDir(filepath.Dir(path))
	require.NoError(t, err)
	require.Len(t, entries, 1)
}
