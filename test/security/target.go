// Package security tests logins and rights on real nodes, over all three protocols. Its
// tables list every operation, and fail when the server has one that they lack.
package security

import (
	"crypto/tls"
	"encoding/binary"
	"encoding/json"
	"io"
	"log"
	"net"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/go-zookeeper/zk"
	"github.com/stretchr/testify/require"

	"dynring/api/cql/cqltest"
	"dynring/api/cql/frame"
	"dynring/coordination/jute"
	"dynring/coordination/tree"
	"dynring/test/harness"
)

// Target is one node of a secured cluster.
type Target struct {
	Addr          func(port string) string // "http", "cql", "zookeeper", "peer" or "gossip"
	TLS           *tls.Config
	AdminPassword string
}

func (target Target) dial(t *testing.T, port string) net.Conn {
	conn, err := tls.Dial("tcp", target.Addr(port), target.TLS)
	require.NoError(t, err)
	t.Cleanup(func() { _ = conn.Close() })
	return patientConn{conn}
}

// patientConn bounds the wait for each reply, and not the connection's life, which may be a whole test's.
type patientConn struct{ net.Conn }

func (c patientConn) Write(request []byte) (int, error) {
	if err := c.SetDeadline(time.Now().Add(harness.Patience)); err != nil {
		return 0, err
	}
	return c.Conn.Write(request)
}

type httpClient struct {
	http.Client
	t                   *testing.T
	url, user, password string
}

// overHTTP gives no login if user is empty.
func (target Target) overHTTP(t *testing.T, user, password string) *httpClient {
	c := &httpClient{http.Client{Transport: &http.Transport{TLSClientConfig: target.TLS.Clone()}}, t, "https://" + target.Addr("http"), user, password}
	t.Cleanup(c.CloseIdleConnections)
	return c
}

// send takes "METHOD PATH" or "METHOD PATH BODY".
func (c *httpClient) send(line string, headers ...string) (status int, body string, err error) {
	method, rest, _ := strings.Cut(line, " ")
	path, content, _ := strings.Cut(rest, " ")
	request, err := http.NewRequestWithContext(c.t.Context(), method, c.url+path, strings.NewReader(content))
	if err != nil {
		return 0, "", err
	}
	if c.user != "" {
		request.SetBasicAuth(c.user, c.password)
	}
	for i := 0; i < len(headers); i += 2 {
		request.Header.Set(headers[i], headers[i+1])
	}
	response, err := c.Do(request)
	if err != nil {
		return 0, "", err
	}
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	return response.StatusCode, string(text), err
}

func (c *httpClient) do(line string) (status int, body string) {
	c.t.Helper()
	status, body, err := c.send(line)
	require.NoError(c.t, err, line)
	return status, body
}

func (c *httpClient) ok(line string) string {
	c.t.Helper()
	status, body := c.do(line)
	require.Less(c.t, status, 300, "%s: %s", line, body)
	return body
}

// routes returns each "METHOD PATTERN" of the API's description. Another test keeps that equal to the router.
func (c *httpClient) routes() (routes []string) {
	var document struct{ Paths map[string]map[string]any }
	require.NoError(c.t, json.Unmarshal([]byte(c.ok("GET /v1/openapi.json")), &document))
	for path, methods := range document.Paths {
		for method := range methods {
			routes = append(routes, strings.ToUpper(method)+" "+path)
		}
	}
	return routes
}

type cqlClient struct {
	*cqltest.Conn
	t *testing.T
}

// overCQL stops short of the login if user is empty.
func (target Target) overCQL(t *testing.T, user, password string) cqlClient {
	c := cqlClient{cqltest.New(target.dial(t, "cql")), t}
	reply, err := c.Startup()
	require.NoError(t, err)
	require.Equal(t, frame.OpAuthenticate, reply.Op)
	if user != "" {
		require.NoError(t, c.logIn(user, password).Err())
	}
	return c
}

func (c cqlClient) logIn(user, password string) cqltest.Reply {
	return c.call(frame.OpAuthResponse, frame.AppendBytes(nil, []byte("\x00"+user+"\x00"+password)))
}

func (c cqlClient) call(op frame.Opcode, body []byte) cqltest.Reply {
	c.t.Helper()
	reply, err := c.Call(op, body)
	require.NoError(c.t, err)
	return reply
}

var atQuorum = cqltest.Parameters{Consistency: cqltest.Quorum}

func (c cqlClient) query(text string) cqltest.Reply {
	c.t.Helper()
	return c.call(frame.OpQuery, cqltest.Query(text, atQuorum))
}

// ok returns the values of the result, a space after each.
func (c cqlClient) ok(text string) string {
	c.t.Helper()
	reply := c.query(text)
	require.NoError(c.t, reply.Err(), text)
	var values strings.Builder
	for _, row := range reply.Rows {
		for _, value := range row {
			values.WriteString(string(value) + " ")
		}
	}
	return values.String()
}

// ZooKeeper returns a real client that has logged in.
func (target Target) ZooKeeper(t *testing.T, user, password string) *zk.Conn {
	conn, _, err := zk.Connect([]string{target.Addr("zookeeper")}, harness.Patience, zk.WithLogger(log.New(io.Discard, "", 0)),
		zk.WithDialer(func(network, _ string, _ time.Duration) (net.Conn, error) {
			// The client allows a second, and then fails the requests that wait.
			return tls.DialWithDialer(&net.Dialer{Timeout: harness.Patience}, network, target.Addr("zookeeper"), target.TLS)
		}))
	require.NoError(t, err)
	t.Cleanup(conn.Close)
	require.NoError(t, conn.AddAuth("digest", []byte(user+":"+password)))
	return conn
}

// zkClient can send every op code, which no one real client does.
type zkClient struct {
	net.Conn
	t *testing.T
}

const (
	zkAuth     = 100
	zkEventXid = -1
)

// overZooKeeper gives no login if user is empty.
func (target Target) overZooKeeper(t *testing.T, user, password string) zkClient {
	c := zkClient{target.dial(t, "zookeeper"), t}
	c.write(0, int64(0), int(harness.Patience.Milliseconds()), int64(0), "") // It sends no pings.
	c.read()
	if user != "" {
		code, _ := c.call(zkAuth, 0, "digest", user+":"+password)
		require.Equal(t, tree.OK, code)
	}
	return c
}

func (c zkClient) write(fields ...any) {
	var b []byte
	for _, field := range fields {
		switch v := field.(type) {
		case int:
			b = jute.AppendCount(b, v)
		case int64:
			b = jute.AppendLong(b, v)
		case bool:
			b = jute.AppendBool(b, v)
		default:
			b = jute.AppendString(b, v.(string))
		}
	}
	_, err := c.Write(jute.AppendBuffer(nil, b))
	require.NoError(c.t, err)
}

func (c zkClient) read() jute.Reader {
	var size int32
	require.NoError(c.t, binary.Read(c, binary.BigEndian, &size))
	body := make([]byte, size)
	_, err := io.ReadFull(c, body)
	require.NoError(c.t, err)
	return jute.NewReader(body)
}

// call sends an op code and its fields, and passes over events.
func (c zkClient) call(request ...any) (tree.Code, jute.Reader) {
	c.write(append([]any{1}, request...)...)
	for {
		if reply := c.read(); reply.Int() != zkEventXid {
			reply.Long()
			code := tree.Code(reply.Int())
			return code, reply
		}
	}
}
