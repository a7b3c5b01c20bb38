package main

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"dynring/client"
)

func connect(t *testing.T) *client.Client {
	c, err := client.New(client.Config{Addrs: shared.Addrs("http")})
	require.NoError(t, err)
	t.Cleanup(c.Close)
	return c
}

// contents gives each key's values with their types.
func contents(t *testing.T, bucket string) map[string]string {
	c, found := connect(t), map[string]string{}
	for key, err := range c.Keys(t.Context(), bucket, client.ListOptions{}) {
		require.NoError(t, err)
		object, err := c.Get(t.Context(), bucket, key, client.ReadOptions{})
		require.NoError(t, err)
		for _, v := range object.Values {
			found[key] += v.ContentType + ":" + string(v.Data) + "|"
		}
	}
	return found
}

func TestFilesCarryAnyBytesTypesAndExpiry(t *testing.T) {
	c, bucket := connect(t), newBucket()
	values := []string{"", "=SUM(A1)", "'=x", "a\r\nb", "\xf8\x00", " ", `"quoted", too`, strings.Repeat("large\x00", 20_000)}
	for i, key := range append([]string{"@key", " "}, awkwardKeys...) {
		options := client.WriteOptions{ContentType: fmt.Sprintf("text/x-%d; a=b", i)}
		_, err := c.Put(t.Context(), bucket, key, []byte(values[i%len(values)]), options)
		require.NoError(t, err)
	}
	ctl(t, "put", bucket, "expiring", "v", "--ttl", "7d")
	original, err := c.Get(t.Context(), bucket, "expiring", client.ReadOptions{})
	require.NoError(t, err)

	for _, name := range []string{"out.jsonl", "out.CSV"} {
		path, copied := filepath.Join(t.TempDir(), name), newBucket()
		require.Contains(t, ctl(t, "export", bucket, path), "exported 18 keys")
		require.Contains(t, ctl(t, "import", copied, path, "--json"), `"keys":18`)
		require.Equal(t, contents(t, bucket), contents(t, copied))
		imported, err := c.Get(t.Context(), copied, "expiring", client.ReadOptions{})
		require.NoError(t, err)
		require.WithinDuration(t, original.Values[0].Expires, imported.Values[0].Expires, time.Minute)

		require.Contains(t, ctlExits(t, exitFailed, "export", bucket, path).Stderr, "--overwrite")
		ctl(t, "export", bucket, path, "--overwrite")
	}
}

func TestManyKeysSpanBatchesAndPages(t *testing.T) {
	var lines []string
	for i := range 1100 {
		lines = append(lines, fmt.Sprintf(`{"key":"k%d","value":"v%[1]d"}`, i))
	}
	bucket, out := newBucket(), filepath.Join(t.TempDir(), "out.jsonl")
	ctl(t, "import", bucket, tempFile(t, "in.jsonl", strings.Join(lines, "\n")))
	ctl(t, "export", bucket, out)
	text, err := os.ReadFile(out)
	require.NoError(t, err)
	require.Equal(t, slices.Sorted(slices.Values(lines)), slices.Sorted(strings.FieldsSeq(string(text))))
}

func TestLargeValuesRoundTrip(t *testing.T) {
	in, out, bucket := t.TempDir(), t.TempDir(), newBucket()
	value := func(i int) []byte { return bytes.Repeat([]byte{0xff, byte(i)}, 300_000) }
	const count = 30 // more than are asked for before their size is known
	for i := range count {
		require.NoError(t, os.WriteFile(filepath.Join(in, fmt.Sprint(i)), value(i), 0o600))
	}
	ctl(t, "import", bucket, in)
	ctl(t, "export", bucket, out)
	for i := range count {
		data, err := os.ReadFile(filepath.Join(out, fmt.Sprint(i)))
		require.NoError(t, err)
		require.True(t, bytes.Equal(value(i), data), "file %d differs", i)
	}
}

func TestOnlyJSONLinesHoldSiblings(t *testing.T) {
	const line = `{"key":"cart","siblings":[{"value":"milk"},{"value":"eggs","content_type":"text/plain"}]}` + "\n"
	bucket, dir := newBucket(), t.TempDir()
	ctl(t, "put", bucket, "cart", "replaced by the import")
	for range 2 {
		ctl(t, "import", bucket, tempFile(t, "in.jsonl", line))
	}
	require.Equal(t, map[string]string{"cart": ":milk|text/plain:eggs|"}, contents(t, bucket))
	ctl(t, "export", bucket, filepath.Join(dir, "out.jsonl"))
	text, err := os.ReadFile(filepath.Join(dir, "out.jsonl"))
	require.NoError(t, err)
	require.Equal(t, line, string(text))

	for _, name := range []string{"out.csv", "folder"} {
		require.Contains(t, ctlExits(t, exitFailed, "export", bucket, filepath.Join(dir, name)).Stderr, `key "cart": it has siblings`)
	}
	require.NoFileExists(t, filepath.Join(dir, "out.csv"))
}

func TestABadFileChangesNothing(t *testing.T) {
	bucket := newBucket()
	for name, tc := range map[string][2]string{
		"twice.csv":   {"key,value\na,1\nb,2\na,3\n", `line 4: the key "a" is also on line 2`},
		"nokey.csv":   {"key,value\na,1\n,2\n", "line 3: the key is empty"},
		"date.csv":    {"key,value,expires\na,1,\nb,2,01/02/2030\n", `line 3: expires is "01/02/2030"`},
		"far.csv":     {"key,value,expires\na,1,\nb,2,9999-12-31 00:00:00+00\n", "line 3: expires is over 100 years"},
		"long.csv":    {"key,value\na,1\n" + strings.Repeat("k", 5000) + ",2\n", "line 3: the key has 5000 bytes"},
		"cut.jsonl":   {`{"key":"a","value":"1"}` + "\n" + `{"key":"b","val`, "line 2: "},
		"value.jsonl": {`{"key":"a","value":"1"}` + "\n" + `{"key":"b"}`, `line 2: "value" is missing`},
		"data.xlsx":   {"PK", "not a folder, a .jsonl file or a .csv file"},
	} {
		require.Contains(t, ctlExits(t, exitFailed, "import", bucket, tempFile(t, name, tc[0])).Stderr, tc[1])
	}
	require.Empty(t, contents(t, bucket))
}

func TestSupersededAndExpiredRecordsAreSkipped(t *testing.T) {
	bucket := newBucket()
	path := tempFile(t, "in.csv", "key,value,expires\na,1,\nold,2,2001-01-01T00:00:00+0100\na,3,\n")
	require.JSONEq(t, `{"keys":1,"bytes":1,"skipped":2}`, ctl(t, "import", bucket, path, "--keep-last", "--json"))
	require.Equal(t, "3", ctl(t, "get", bucket, "a"))
}

func TestAFolderIsImportedWithoutWhatLiesOutsideIt(t *testing.T) {
	in, out, bucket, secret := t.TempDir(), t.TempDir(), newBucket(), tempFile(t, "secret", "secret")
	files := map[string]string{"empty": "", "a/b/c d.txt": "deep", "caf\xe9/\xff": "\x00\xff", "large": strings.Repeat("x", 300_000)}
	for name, text := range files {
		require.NoError(t, os.MkdirAll(filepath.Dir(filepath.Join(in, name)), 0o700))
		require.NoError(t, os.WriteFile(filepath.Join(in, name), []byte(text), 0o600))
	}
	for link, target := range map[string]string{"inside": "a/b/c d.txt", "outside": secret, "folder": filepath.Dir(secret), "loop": "."} {
		require.NoError(t, os.Symlink(target, filepath.Join(in, link)))
	}
	files["inside"] = "deep"

	imported := ctlExits(t, 0, "import", bucket, in)
	require.Contains(t, imported.Stderr, `skipping "outside"`)
	require.Contains(t, imported.Stdout, "skipped 3")
	require.Contains(t, ctl(t, "export", bucket, out), "exported 5 keys")
	for name, want := range files {
		text, err := os.ReadFile(filepath.Join(out, name))
		require.NoError(t, err)
		require.Equal(t, want, string(text))
	}

	require.NoError(t, os.Truncate(filepath.Join(in, "large"), 17<<20))
	require.Contains(t, ctlExits(t, exitFailed, "import", newBucket(), in).Stderr, `"large": the value has 17825792 bytes`)
}

func TestNoKeyLeadsOutOfAnExportsFolder(t *testing.T) {
	bucket, parent, victim := newBucket(), t.TempDir(), tempFile(t, "victim", "untouched")
	out := filepath.Join(parent, "out")
	require.NoError(t, os.Mkdir(out, 0o700))
	require.NoError(t, os.Symlink(filepath.Dir(victim), filepath.Join(out, "door")))
	require.NoError(t, os.Symlink(victim, filepath.Join(out, "link")))
	unfit := []string{"../escaped", victim, "door/victim", "a//b", "a/../b", "dir/", ".", "nul\x00"}
	for _, key := range append([]string{"link", "fine"}, unfit...) {
		ctl(t, "put", bucket, key, "written")
	}

	require.Contains(t, ctlExits(t, exitFailed, "export", bucket, out).Stderr, "is not empty")
	stderr := ctlExits(t, exitFailed, "export", bucket, out, "--overwrite").Stderr
	for _, key := range unfit {
		require.Contains(t, stderr, fmt.Sprintf("key %q", key))
	}
	for path, want := range map[string]string{victim: "untouched", filepath.Join(out, "link"): "written", filepath.Join(out, "fine"): "written"} {
		text, err := os.ReadFile(path)
		require.NoError(t, err)
		require.Equal(t, want, string(text))
	}
	require.NoFileExists(t, filepath.Join(parent, "escaped"))
}
