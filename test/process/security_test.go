package process

import (
	"net"
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"dynring/client"
	"dynring/test/harness"
)

func TestANodeOffLoopbackRefusesToStartUnprotected(t *testing.T) {
	t.Parallel()
	c := harness.New(t, harness.Options{Nodes: 1})
	c.Join = nil
	n := c.Nodes[0]
	// The test holds every port, so a node that tried to bind would fail with another message.
	for name := range n.Ports {
		held, err := net.Listen("tcp", net.JoinHostPort(n.IP.String(), "0"))
		require.NoError(t, err)
		defer held.Close()
		n.Ports[name] = held.Addr().(*net.TCPAddr).Port
	}
	needs := map[string]string{
		"--advertise":           "DYNRING_ADVERTISE=" + n.IP.String(),
		"--secret-file":         "DYNRING_SECRET=" + strings.Repeat("s3cret", 8),
		"--admin-password-file": "DYNRING_ADMIN_PASSWORD=a long enough password",
		"--plaintext":           "DYNRING_PLAINTEXT=true",
	}
	n.Flags = []string{"--listen=0.0.0.0", "--new-cluster"}
	for missing := range needs {
		n.Env = nil
		for flag, variable := range needs {
			if flag != missing {
				n.Env = append(n.Env, variable)
			}
		}
		require.Contains(t, requireRefusal(t, n), missing)
		require.NoDirExists(t, n.DataDir)
	}
}

func TestASecuredClusterAdmitsOnlyThoseWithCredentials(t *testing.T) {
	t.Parallel()
	c := harness.Start(t, harness.Options{Patient: true, Secure: true, Flags: []string{"--log-level=debug"}})
	n, credentials := c.Nodes[0], c.Credentials
	require.NoError(t, n.Ctl("put", "test", "key", "value", "--w", "all").Err())
	require.Equal(t, "value", expect(t, http.StatusOK, c.Nodes[1], http.MethodGet, "key", ""))

	read := func(config client.Config) error {
		config.Addrs = []string{n.Addr("http")}
		db, err := client.New(config)
		require.NoError(t, err)
		defer db.Close()
		_, err = db.Get(t.Context(), "test", "key", client.ReadOptions{})
		return err
	}
	require.NoError(t, read(client.Config{CA: credentials.CA, Password: credentials.Password}))
	require.ErrorIs(t, read(client.Config{CA: credentials.CA}), client.ErrUnauthorized)
	require.ErrorIs(t, read(client.Config{CA: credentials.CA, Password: "a guess"}), client.ErrUnauthorized)
	require.Error(t, read(client.Config{Password: credentials.Password}), "served without TLS")

	// Even a member's own disk is no way in without the secret.
	member := c.Nodes[2]
	require.NoError(t, member.Stop())
	require.NoError(t, n.AwaitUp(member, false))
	member.Flags = []string{"--secret-file="}
	require.NoError(t, member.Launch())
	require.NoError(t, harness.Await(func() error { _, err := member.Status(); return err }))
	expect(t, http.StatusServiceUnavailable, member, http.MethodGet, "key", "")
	expect(t, http.StatusServiceUnavailable, n, http.MethodGet, "key?r=all", "")

	for _, n := range c.Nodes {
		require.NotContains(t, n.Log(), credentials.Secret)
		require.NotContains(t, n.Log(), credentials.Password)
	}
}
