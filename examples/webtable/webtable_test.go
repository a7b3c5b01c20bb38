package main

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"dynring/test/harness"
)

func TestWebtable(t *testing.T) {
	c := harness.Start(t, harness.Options{Patient: true})
	webtable := func(args ...string) string {
		t.Helper()
		var out strings.Builder
		require.NoError(t, run(t.Context(), strings.Join(c.Addrs("http"), ","), args, &out))
		return out.String()
	}
	goroot, err := exec.Command("go", "env", "GOROOT").Output()
	require.NoError(t, err)
	docs := filepath.Join(strings.TrimSpace(string(goroot)), "doc")
	spec, err := os.ReadFile(filepath.Join(docs, "go_spec.html"))
	require.NoError(t, err)

	webtable("load", "https://go.dev/ref/", docs)
	require.Equal(t, "0 pages are new or changed\n", webtable("load", "https://go.dev/ref/", docs))
	require.Contains(t, webtable("show", "https://go.dev/ref/go_spec.html"), fmt.Sprintf("contents:\t%d bytes", len(spec)))
	require.Contains(t, webtable("show", "https://en.wikipedia.org/wiki/UTF-8"), "anchor:dev.go/ref/go_spec.html\t\"UTF-8\"")

	blog := t.TempDir()
	for version, target := range []string{"asm", "asm", "asm", "go_spec"} {
		text := fmt.Sprintf(`<title>Post %d</title><a href="//GO.dev/ref/%s.html#top">see <b>this</b></a>`, version, target)
		require.NoError(t, os.WriteFile(filepath.Join(blog, "index.html"), []byte(text), 0o600))
		webtable("load", "https://blog.go.dev", blog)
	}
	require.Equal(t, 3, strings.Count(webtable("show", "https://blog.go.dev"), "contents:"))
	require.Contains(t, webtable("show", "https://go.dev/ref/go_spec.html"), "anchor:dev.go.blog/\t\"see this\"")
	require.NotContains(t, webtable("show", "https://go.dev/ref/asm.html"), "anchor:dev.go.blog/")

	webtable("load", "https://gopher.dev", blog)
	webtable("load", "https://go-kit.dev", blog)
	listing := webtable("list", "go.dev")
	require.Regexp(t, `^dev.go.blog/\t0 links\t"Post 3"\n(dev.go/ref/.*\n)+$`, listing)
	require.Contains(t, listing, "dev.go/ref/go_spec.html\t3 links")
}
