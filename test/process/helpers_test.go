package process

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"dynring/test/harness"
)

// expect sends a request for a key of the bucket "test", and returns the reply's body.
func expect(t *testing.T, status int, n *harness.Node, method, key, body string) string {
	t.Helper()
	reply, err := n.Request(method, "/v1/kv/test/"+key, body)
	require.NoError(t, err)
	require.Equal(t, status, reply.Status, "%s %s through %s: %s", method, key, n.Name, reply.Body)
	return reply.Body
}

const sampleSize = 30

// writeSample stores a few keys, with a query such as "?w=all".
func writeSample(t *testing.T, n *harness.Node, version, query string) {
	t.Helper()
	for i := range sampleSize {
		expect(t, http.StatusNoContent, n, http.MethodPut, fmt.Sprint("key", i, query), fmt.Sprint(version, i))
	}
}

func requireSample(t *testing.T, n *harness.Node, version, query string) {
	t.Helper()
	for i := range sampleSize {
		require.Equal(t, fmt.Sprint(version, i), expect(t, http.StatusOK, n, http.MethodGet, fmt.Sprint("key", i, query), ""))
	}
}

// identity is what must outlast any change of address: the cluster's id and each member's id and share.
func identity(t *testing.T, n *harness.Node) map[string]string {
	t.Helper()
	report, err := n.Status()
	require.NoError(t, err)
	identity := map[string]string{"cluster": report.ClusterID}
	for _, member := range report.Nodes {
		identity[member.Name] = fmt.Sprint(member.ID, " ", member.Ownership)
	}
	return identity
}

// requireRefusal starts a node that must exit with a failure, and returns its last line of output.
func requireRefusal(t *testing.T, n *harness.Node) string {
	t.Helper()
	require.NoError(t, n.Launch())
	status, err := n.Wait()
	require.NoError(t, err)
	require.Positive(t, status)
	log := n.Log()
	require.Contains(t, log, "dynd: ")
	return log[strings.LastIndex(log, "dynd: "):]
}

func awaitLog(t *testing.T, p *harness.Process, text string, times int) {
	t.Helper()
	require.NoError(t, harness.Await(func() error {
		if log := p.Log(); strings.Count(log, text) < times {
			return fmt.Errorf("want %q %d times in:\n%s", text, times, log)
		}
		return nil
	}))
}
