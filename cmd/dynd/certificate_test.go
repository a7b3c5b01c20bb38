package main

import (
	"bytes"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"dynring/cmd/dynctl/setup"
)

func TestACertificateIsReplacedOnlyByAMatchingPair(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		written, err := setup.Write(setup.Options{Dir: t.TempDir(), Hosts: []setup.Host{{Name: "old"}, {Name: "new"}}, ConfigDir: "/", DataDir: "/"})
		require.NoError(t, err)
		at := func(node int, name string) string { return filepath.Join(written.Nodes[node].Folder, name) }
		var log bytes.Buffer
		files := &certificateFiles{certPath: at(0, "cert.pem"), keyPath: at(0, "key.pem"), log: slog.New(slog.NewTextHandler(&log, nil))}
		files.current, err = files.load()
		require.NoError(t, err)
		served := func() string {
			time.Sleep(rereadAfter)
			certificate, err := files.get(nil)
			require.NoError(t, err)
			return certificate.Leaf.DNSNames[0]
		}

		require.NoError(t, os.Rename(at(1, "cert.pem"), files.certPath))
		require.Equal(t, "old old", served()+" "+served())
		require.Equal(t, 1, strings.Count(log.String(), "keeping the certificate"))
		require.NoError(t, os.Rename(at(1, "key.pem"), files.keyPath))
		require.Equal(t, "new", served())
	})
}
