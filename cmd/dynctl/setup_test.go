package main

import (
	"crypto/tls"
	"crypto/x509"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestSetupKeepsWhatAClusterRunsWith(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "cluster")
	read := func(name string) string {
		info, err := os.Stat(filepath.Join(dir, name))
		require.NoError(t, err)
		require.Zero(t, info.Mode()&0o077, "others can read %s", name)
		text, err := os.ReadFile(filepath.Join(dir, name))
		require.NoError(t, err)
		return string(text)
	}
	ctl(t, "setup", dir, "DB1=10.0.0.1", "fd00::2", "--zones", "a,1.10")
	require.Contains(t, read("nodes/fd00::2/dynd.yaml"), `zone: "1.10"`)
	secret, certificate, roots := read("secret"), read("nodes/db1/cert.pem"), x509.NewCertPool()
	require.True(t, roots.AppendCertsFromPEM([]byte(read("ca.pem"))))
	require.NoError(t, os.WriteFile(filepath.Join(dir, "nodes/db1/dynd.yaml"), []byte("edited"), 0o600))

	ctl(t, "setup", dir, "db3", "db1")
	require.Equal(t, secret, read("nodes/db3/secret"))
	require.Contains(t, read("nodes/db3/dynd.yaml"), "join:\n    - db1\n    - fd00::2\nlisten")
	require.Equal(t, "edited", read("nodes/db1/dynd.yaml"))
	require.NotEqual(t, certificate, read("nodes/db1/cert.pem"))
	renewed, err := tls.X509KeyPair([]byte(read("nodes/db1/cert.pem")), []byte(read("nodes/db1/key.pem")))
	require.NoError(t, err)
	for name, valid := range map[string]bool{"db1": true, "10.0.0.1": true, "db3": false} {
		_, err := renewed.Leaf.Verify(x509.VerifyOptions{Roots: roots, DNSName: name})
		require.Equal(t, valid, err == nil, name)
	}

	other := t.TempDir()
	ctl(t, "setup", other, "db3")
	require.NoError(t, os.Rename(filepath.Join(other, "nodes/db3/cert.pem"), filepath.Join(dir, "nodes/db3/cert.pem")))
	foreign := read("nodes/db3/cert.pem") + read("nodes/db3/key.pem")
	ctl(t, "setup", dir, "db3")
	require.Equal(t, foreign, read("nodes/db3/cert.pem")+read("nodes/db3/key.pem"))

	require.NoError(t, os.Remove(filepath.Join(dir, "secret")))
	ctlExits(t, exitFailed, "setup", dir, "db1")
	require.Equal(t, secret, read("nodes/db1/secret"))
}

func TestSetupWritesNothingForBadHosts(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "cluster")
	for _, args := range [][]string{{"a,b,c"}, {"a:7070"}, {"../a"}, {"a", "A"}, {"a="}, {"0.0.0.0"}, {"a", "b", "--zones=x"}, {"a", "--zones=x/y"}} {
		ctlExits(t, exitMisuse, append([]string{"setup", dir}, args...)...)
		require.NoDirExists(t, dir)
	}
}
