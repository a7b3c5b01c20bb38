package process

import (
	"crypto/sha256"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"dynring/client"
	"dynring/test/harness"
)

func TestANodeKilledDuringAnImportEndsUpWithEveryFile(t *testing.T) {
	goroot := harness.Run(harness.Command("go", "env", "GOROOT"))
	require.NoError(t, goroot.Err())
	source, err := filepath.EvalSymlinks(filepath.Join(strings.TrimSpace(goroot.Stdout), "src"))
	require.NoError(t, err)
	c := harness.Start(t, harness.Options{Patient: true, DefaultMemory: true})
	entry, other, victim := c.Nodes[0], c.Nodes[1], c.Nodes[2]

	importer, err := harness.StartProcess(entry.CtlCommand("import", "go", source), filepath.Join(t.TempDir(), "import.log"))
	require.NoError(t, err)
	defer importer.Kill()
	awaitKeys(t, victim, "go", 200)
	victim.Kill()
	require.True(t, importer.Running(), "the import ended before the kill: %s", importer.Log())
	status, err := importer.Wait()
	require.NoError(t, err)
	require.Zero(t, status, importer.Log())

	require.NoError(t, victim.Start())
	require.NoError(t, c.AwaitSettled())
	require.NoError(t, entry.Stop())
	require.NoError(t, other.Stop())
	exported := filepath.Join(t.TempDir(), "src")
	require.NoError(t, victim.Ctl("export", "go", exported, "--r", "1").Err())

	want, got := hashFiles(t, source), hashFiles(t, exported)
	require.Greater(t, len(want), 5000)
	for name, hash := range want {
		require.Equal(t, hash, got[name], name)
	}
	require.Equal(t, len(want), len(got))
}

func awaitKeys(t *testing.T, n *harness.Node, bucket string, count int) {
	t.Helper()
	db, err := n.Client()
	require.NoError(t, err)
	defer db.Close()
	require.NoError(t, harness.Await(func() error {
		missing := count
		for _, err := range db.Keys(t.Context(), bucket, client.ListOptions{Limit: count}) {
			if missing--; err != nil || missing == 0 {
				return err
			}
		}
		return errors.New("too few keys")
	}))
}

func hashFiles(t *testing.T, dir string) map[string][sha256.Size]byte {
	t.Helper()
	hashes, tree := map[string][sha256.Size]byte{}, os.DirFS(dir)
	require.NoError(t, fs.WalkDir(tree, ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || !entry.Type().IsRegular() {
			return err
		}
		data, err := fs.ReadFile(tree, name)
		hashes[name] = sha256.Sum256(data)
		return err
	}))
	return hashes
}
