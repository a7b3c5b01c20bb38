package security

import (
	"crypto/tls"
	"io"
	"net"
	"net/http"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/hashicorp/memberlist"
	"github.com/stretchr/testify/require"

	"dynring/api/cql/cqltest"
	"dynring/api/cql/fault"
	"dynring/api/cql/frame"
	"dynring/coordination/tree"
	"dynring/test/harness"
)

const createKeyspace = "CREATE KEYSPACE x WITH replication = {'class': 'SimpleStrategy', 'replication_factor': 1}"

// RequireClosedToStrangers tries each of a node's five ports without credentials.
func RequireClosedToStrangers(t *testing.T, target Target) {
	admin, adminCQL := target.overHTTP(t, "admin", target.AdminPassword), target.overCQL(t, "admin", target.AdminPassword)
	adminZK := target.ZooKeeper(t, "admin", target.AdminPassword)
	contents := func() []any {
		znodes, _, err := adminZK.Children("/")
		require.NoError(t, err)
		all := []any{znodes, adminCQL.ok("DESCRIBE KEYSPACES")}
		for _, list := range []string{"kv", "kv/x", "buckets/x", "tables", "users", "config", "locks"} {
			all = append(all, admin.ok("GET /v1/"+list))
		}
		return all
	}
	before := contents()
	strangerOnHTTP(t, target, admin.routes())
	strangerOnCQL(t, target)
	strangerOnZooKeeper(t, target)
	strangerBetweenNodes(t, target)
	require.Equal(t, before, contents())
}

var wildcard = regexp.MustCompile(`\{\w+\}`)

func strangerOnHTTP(t *testing.T, target Target, routes []string) {
	stranger := target.overHTTP(t, "", "")
	for _, route := range append(routes, "GET /", "GET /debug/vars", "TRACE /v1/kv") {
		status, body := stranger.do(wildcard.ReplaceAllString(route, "x"))
		if route == "GET /healthz" || route == "GET /readyz" {
			require.JSONEq(t, `{"ok": true}`, body)
		} else {
			require.Equal(t, http.StatusUnauthorized, status, route)
		}
	}
	status, _ := target.overHTTP(t, "admin", "a guess").do("PUT /v1/kv/x/x x")
	require.Equal(t, http.StatusUnauthorized, status)
	require.Contains(t, exchange(t, dialPlain(t, target, "http"), "GET /healthz HTTP/1.0\r\n\r\n"), "400 Bad Request")
}

func strangerOnCQL(t *testing.T, target Target) {
	for op, body := range map[frame.Opcode][]byte{
		frame.OpQuery:    cqltest.Query(createKeyspace, atQuorum),
		frame.OpPrepare:  cqltest.Prepare("SELECT * FROM system.peers"),
		frame.OpExecute:  cqltest.Execute("0123456789abcdef", atQuorum),
		frame.OpBatch:    cqltest.Batch(atQuorum),
		frame.OpRegister: frame.AppendStrings(nil, "SCHEMA_CHANGE"),
	} {
		require.Equal(t, fault.Protocol, target.overCQL(t, "", "").call(op, body).Code)
		require.Equal(t, fault.Protocol, cqlClient{cqltest.New(target.dial(t, "cql")), t}.call(op, body).Code)
	}
	require.Equal(t, fault.BadCredentials, target.overCQL(t, "", "").logIn("admin", "a guess").Code)
	_, err := cqltest.New(dialPlain(t, target, "cql")).Startup()
	require.Error(t, err, "served without TLS")
}

func strangerOnZooKeeper(t *testing.T, target Target) {
	stranger := target.overZooKeeper(t, "", "")
	for op := 1; op <= 127; op++ {
		if code, _ := stranger.call(op, "/x", "", 1, 31, "world", "anyone", 0); op == zkAuth {
			stranger = target.overZooKeeper(t, "", "")
		} else if op != zkPing {
			require.Equal(t, tree.NoAuth, code, "op code %d", op)
		}
	}
	code, _ := stranger.call(zkAuth, 0, "digest", "admin:a guess")
	require.Equal(t, tree.AuthFailed, code)
	for word := range strings.FieldsSeq("srvr stat cons mntr envi conf wchs dump wchc wchp dirs") {
		require.Regexp(t, `^(.... is not answered.*\n)?$`, exchange(t, target.dial(t, "zookeeper"), word))
	}
	require.NotContains(t, exchange(t, dialPlain(t, target, "zookeeper"), "ruok\n"), "imok")
}

const zkPing = 11

func strangerBetweenNodes(t *testing.T, target Target) {
	// A node answers a hello that it can read with its own, even to refuse it.
	hello := "DYNR\x01" + strings.Repeat("\x00", 25)
	require.NotContains(t, exchange(t, dialPlain(t, target, "peer"), hello), "DYNR")
	require.Empty(t, exchange(t, tls.Client(dialPlain(t, target, "peer"), &tls.Config{InsecureSkipVerify: true}), hello))

	config := memberlist.DefaultLocalConfig()
	config.Name, config.Label, config.BindAddr, config.BindPort, config.LogOutput = "stranger", "dynring", "127.0.0.1", 0, io.Discard
	list, err := memberlist.Create(config)
	require.NoError(t, err)
	at, err := net.ResolveTCPAddr("tcp", target.Addr("gossip"))
	require.NoError(t, err)
	_, err = list.Join([]string{at.String()})
	require.Error(t, err)
	require.Equal(t, 1, list.NumMembers())
	require.NoError(t, list.Shutdown())
}

func dialPlain(t *testing.T, target Target, port string) net.Conn {
	conn, err := net.Dial("tcp", target.Addr(port))
	require.NoError(t, err)
	require.NoError(t, conn.SetDeadline(time.Now().Add(harness.Patience)))
	t.Cleanup(func() { _ = conn.Close() })
	return conn
}

// exchange returns all that comes back until the node hangs up, which it may do rudely.
func exchange(t *testing.T, conn net.Conn, request string) string {
	_, err := io.WriteString(conn, request)
	require.NoError(t, err)
	answer, _ := io.ReadAll(conn)
	return string(answer)
}
