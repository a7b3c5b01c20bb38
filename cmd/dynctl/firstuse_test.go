package main

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"dynring/test/harness"
)

func TestVersionAndCompletion(t *testing.T) {
	require.Regexp(t, `^dynctl version \S+ \(go.*\)\n$`, ctl(t, "--version"))
	require.Equal(t, ctl(t, "--version"), ctl(t, "version"))
	require.Contains(t, ctl(t, "completion", "zsh"), "#compdef dynctl")

	const noFiles, files = ":4\n", ":0\n"
	bucket := newBucket()
	ctl(t, "put", bucket, "k", "v")
	ctl(t, "put", bucket+"$(date)", "k", "v")
	require.Equal(t, bucket+"\n"+noFiles, ctl(t, "__complete", "get", bucket[:10]))
	require.Equal(t, noFiles, ctl(t, "__complete", "get", bucket, ""))
	require.Equal(t, files, ctl(t, "__complete", "export", bucket, ""))
	require.Contains(t, ctl(t, "__complete", "node", "remove", ""), shared.Nodes[2].Name+"\n")
	require.Equal(t, noFiles, ctl(t, "__complete", "get", "--addr", shared.Nodes[0].Addr("peer"), ""))
}

func TestAWrongWayOfConnectingNamesTheWayOut(t *testing.T) {
	secure := harness.Start(t, harness.Options{Nodes: 1, Secure: true})
	address, ca, stranger := secure.Nodes[0].Addr("http"), secure.Credentials.CAFile, t.TempDir()
	ctl(t, "setup", stranger, "db1")
	ctl(t, "ready", "--addr", address, "--ca", ca)

	for advice, args := range map[string][]string{
		"The node uses TLS":         {"--addr", address},
		"authority of this cluster": {"--addr", address, "--ca", filepath.Join(stranger, "ca.pem")},
		"does not use TLS":          {"--ca", ca},
	} {
		require.Contains(t, ctlExits(t, exitFailed, append(args, "ready", "--wait=1h")...).Stderr, advice)
	}
	require.Contains(t, ctlExits(t, exitFailed, "status", "--addr", shared.Nodes[0].Addr("cql")).Stderr, "HTTP port")
	require.NoError(t, secure.Nodes[0].Stop())
	require.Contains(t, ctlExits(t, exitFailed, "ready", "--wait=200ms", "--addr", address, "--ca", ca).Stderr, "Is a node running")
}

func TestSetupPutsNoSecretAmongOtherFiles(t *testing.T) {
	dir := filepath.Dir(tempFile(t, "cluster.go", "package cluster"))
	require.Contains(t, ctlExits(t, exitFailed, "setup", dir, "db1").Stderr, "new or empty folder")
	entries, err := os.ReadDir(dir)
	require.NoError(t, err)
	require.Len(t, entries, 1)
}
