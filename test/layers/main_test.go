package main

import (
	"path"
	"testing"
	"testing/fstest"

	"github.com/stretchr/testify/require"
)

func TestCheck(t *testing.T) {
	importing := func(folder string) string { return `package p; import "dynring/` + folder + `"` }
	yardstick := path.Join("..", "shared", "yardstick")
	for _, c := range []struct{ file, text, problem string }{
		{"kv/a.go", importing("quorum"), ""},
		{"ring/a.go", importing("codec"), ""},
		{"storage/memory/a.go", importing("storage"), ""},
		{"coordination/lock/a.go", importing("coordination"), ""},
		{"quorum/a_test.go", importing("node"), ""},
		{"bench/a.go", importing("test/harness"), ""},
		{"bench/README.md", yardstick, ""},
		{"quorum/a.go", importing("kv"), "imports kv, which is above it"},
		{"codec/a.go", importing("ring"), "imports ring"},
		{"coordination/zab/a.go", importing("coordination"), "imports coordination"},
		{"cmd/dynd/a.go", importing("test/harness"), "imports test/harness"},
		{"util/a.go", "package util", "belongs to no layer"},
		{"docs/a.md", yardstick, "only bench/ may"},
	} {
		problems, err := check(fstest.MapFS{c.file: {Data: []byte(c.text)}})
		require.NoError(t, err)
		if c.problem == "" {
			require.Empty(t, problems)
			continue
		}
		require.Len(t, problems, 1, c.file)
		require.Contains(t, problems[0], c.problem)
	}
}
