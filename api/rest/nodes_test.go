package rest

import (
	"bufio"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"dynring/api/wire"
	"dynring/test/harness"
)

func TestRealNodes(t *testing.T) {
	c := harness.Start(t, harness.Options{Patient: true})
	t.Run("keep awkward keys apart", func(t *testing.T) { keepAwkwardKeysApart(t, c) })
	t.Run("refuse bad input and change nothing", func(t *testing.T) { refuseBadInput(t, c.Nodes[0]) })
}

func ask(t *testing.T, n *harness.Node, status int, method, path, body string, headers ...string) harness.Reply {
	t.Helper()
	reply, err := n.Request(method, path, body, headers...)
	require.NoError(t, err)
	require.Equal(t, status, reply.Status, "%s %.80s: %s", method, path, reply.Body)
	return reply
}

func keepAwkwardKeysApart(t *testing.T, c *harness.Cluster) {
	// Each key is written with every byte escaped, and read as people would type it.
	typed := map[string]string{
		"a/b": "a/b", "a//b": "a//b", "/a/": "/a/", "..": "..", "%41": "%2541", "A": "A", "a+b": "a+b", "a b": "a%20b",
		"a?b": "a%3Fb", "\u00e9": "\u00e9", "e\u0301": "e\u0301", "\xff": "%ff",
		strings.Repeat("k", wire.MaxKeySize): strings.Repeat("k", wire.MaxKeySize),
	}
	for key := range typed {
		var escaped strings.Builder
		for _, b := range []byte(key) {
			fmt.Fprintf(&escaped, "%%%02X", b)
		}
		ask(t, c.Nodes[len(key)%3], 204, "PUT", "/v1/kv/awkward/"+escaped.String(), key)
	}
	for _, n := range c.Nodes {
		for key, path := range typed {
			require.Equal(t, key, ask(t, n, 200, "GET", "/v1/kv/awkward/"+path, "").Body)
		}
	}
}

func refuseBadInput(t *testing.T, n *harness.Node) {
	const path = "/v1/kv/input/k"
	own := ask(t, n, 204, "PUT", path, "kept").Header.Get(wire.HeaderContext)
	for _, context := range []string{
		own[:len(own)-3], strings.ToLower(own), "not a context",
		ask(t, n, 404, "GET", "/v1/kv/input/other", "").Header.Get(wire.HeaderContext),
		ask(t, n, 404, "GET", "/v1/kv/other/k", "").Header.Get(wire.HeaderContext),
	} {
		for _, method := range []string{"PUT", "DELETE"} {
			require.Contains(t, ask(t, n, 400, method, path, "", wire.HeaderContext, context).Body, "context")
		}
	}
	for target, cause := range map[string]string{
		path + "?w=4": "quorum", path + "?w=-1": "quorum", path + "?w=two": "quorum", path + "?ttl=90000d": "100 years",
		path + strings.Repeat("k", wire.MaxKeySize): "key", "/v1/kv/" + strings.Repeat("b", 256) + "/k": "bucket",
	} {
		require.Contains(t, ask(t, n, 400, "PUT", target, "changed").Body, cause)
	}
	require.Contains(t, ask(t, n, 400, "GET", path+"?r=4", "").Body, "quorum")
	require.Contains(t, ask(t, n, 400, "GET", "/v1/kv/input?cursor=made-up", "").Body, "cursor")

	for _, tc := range []struct {
		request, cause string
		status         int
	}{
		{head("PUT", path, length(100)) + "half", "cut off after 4 bytes", 400},
		{head("PUT", path, length(1<<20)) + "half", "cut off after 4 bytes", 400},
		{head("PUT", path, "Transfer-Encoding: chunked") + "4\r\nhalf\r\n", "cut off after 4 bytes", 400},
		{head("PUT", path, "Transfer-Encoding: chunked") + "zz\r\n", "could not be read", 400},
		{head("PUT", path, length(1<<40), "Expect: 100-continue"), "limit", 413},
		{head("POST", "/v1/batch/input", length(100)) + `{"ops":[{"op":"delete","key":"k"}]}`, "cut off", 400},
		{head("PUT", path+"%zz"), "Bad Request", 400},
	} {
		status, body := sendAndHangUp(t, n, tc.request)
		require.Equal(t, tc.status, status, tc.request)
		require.Contains(t, body, tc.cause)
	}

	after := ask(t, n, 200, "GET", path+"?r=all", "")
	require.Equal(t, "kept", after.Body)
	require.JSONEq(t, `{"keys":[{"key":"k"}]}`, ask(t, n, 200, "GET", "/v1/kv/input", "").Body)
}

func sendAndHangUp(t *testing.T, n *harness.Node, request string) (int, string) {
	conn, err := net.Dial("tcp", n.Addr("http"))
	require.NoError(t, err)
	defer conn.Close()
	_, err = io.WriteString(conn, request)
	require.NoError(t, err)
	require.NoError(t, conn.(*net.TCPConn).CloseWrite())
	response, err := http.ReadResponse(bufio.NewReader(conn), nil)
	require.NoError(t, err)
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	require.NoError(t, err)
	return response.StatusCode, string(body)
}
