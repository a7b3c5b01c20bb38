package process

import (
	"fmt"
	"net"
	"net/http"
	"strings"
	"testing"

	"github.com/go-zookeeper/zk"
	"github.com/stretchr/testify/require"

	"dynring/api/cql/cqltest"
	"dynring/api/cql/fault"
	"dynring/api/cql/frame"
	"dynring/test/harness"
)

// These tests go just past the limits in the docs that no package's own tests reach.

// series joins count items, each formatted with its number.
func series(count int, format, separator string) string {
	items := make([]string, count)
	for i := range items {
		items[i] = fmt.Sprintf(format, i)
	}
	return strings.Join(items, separator)
}

func long(size int) string { return strings.Repeat("x", size) }

func request(t *testing.T, n *harness.Node, line, body string, headers ...string) harness.Reply {
	t.Helper()
	method, path, _ := strings.Cut(line, " ")
	reply, err := n.Request(method, path, body, headers...)
	require.NoError(t, err, "%.100s", line)
	return reply
}

func TestInputPastALimitIsRefusedAndChangesNothing(t *testing.T) {
	t.Parallel()
	n := harness.Start(t, harness.Options{Patient: true, Nodes: 1}).Nodes[0]
	t.Run("HTTP", func(t *testing.T) { pastHTTPLimits(t, n) })
	t.Run("CQL", func(t *testing.T) { pastCQLLimits(t, n) })
	t.Run("a full tree", func(t *testing.T) { pastTheTreesLimit(t, n) })
}

func pastHTTPLimits(t *testing.T, n *harness.Node) {
	require.Equal(t, http.StatusCreated, request(t, n, "PUT /v1/tables/t", `{"families": {"f": {}}}`).Status)
	everything := func() (bodies []string) {
		for _, path := range []string{"/v1/kv", "/v1/buckets/b", "/v1/tables", "/v1/tables/t/rows", "/v1/locks"} {
			bodies = append(bodies, request(t, n, "GET "+path, "").Body)
		}
		return bodies
	}
	before := everything()
	for _, tc := range []struct {
		line, body string
		headers    []string
		status     int
		cause      string
	}{
		{"PUT /v1/kv/b/k", "v", []string{"Content-Type", long(1025)}, 400, "1024"},
		{"PUT /v1/kv/b/k", "v", []string{"Cookie", long(1<<20 + 8<<10)}, 431, "Too Large"},
		{"GET /v1/kv/b?limit=10001", "", nil, 400, "10000"},
		{"POST /v1/batch/b", long(32<<20 + 1), nil, 413, "33554432"},
		{"PUT /v1/buckets/b", `{"n": 16}`, nil, 400, "15"},
		{"PUT /v1/tables/" + long(129), `{"families": {"f": {}}}`, nil, 400, "128"},
		{"PUT /v1/tables/u", `{"families": {"` + long(129) + `": {}}}`, nil, 400, "128"},
		{"PUT /v1/tables/u", `{"families": {` + series(65, `"f%d": {}`, ",") + `}}`, nil, 400, "64"},
		{"PATCH /v1/tables/t", `{"families": {` + series(64, `"f%d": {}`, ",") + `}}`, nil, 400, "64"},
		{"PATCH /v1/tables/t", `{"families": {"f": {"max_versions": 1000001}}}`, nil, 400, "1000000"},
		{"PUT /v1/tables/t/rows/r/f:q", long(16<<20 + 1), nil, 413, "16777216"},
		{"POST /v1/tables/t/rows", long(32<<20 + 1), nil, 413, "33554432"},
		{"POST /v1/locks/l?owner=" + long(256), "", nil, 400, "255"},
	} {
		reply := request(t, n, tc.line, tc.body, tc.headers...)
		require.Equal(t, tc.status, reply.Status, "%.60s: %s", tc.line, reply.Body)
		require.Contains(t, reply.Body, tc.cause, "%.60s", tc.line)
	}
	require.Equal(t, before, everything())
}

func pastCQLLimits(t *testing.T, n *harness.Node) {
	socket, err := net.Dial("tcp", n.Addr("cql"))
	require.NoError(t, err)
	defer socket.Close()
	conn := cqltest.New(socket)
	_, err = conn.Startup()
	require.NoError(t, err)
	run := func(text string, sizes ...int) cqltest.Reply {
		p := cqltest.Parameters{Consistency: cqltest.One}
		for _, size := range sizes {
			p.Values = append(p.Values, cqltest.Value{Bytes: []byte(long(size))})
		}
		reply, err := conn.Call(frame.OpQuery, cqltest.Query(text, p))
		require.NoError(t, err)
		return reply
	}
	keyspace := func(name string, factor int) string {
		return fmt.Sprintf("CREATE KEYSPACE %s WITH replication = {'class': 'SimpleStrategy', 'replication_factor': %d}", name, factor)
	}
	const insert = "INSERT INTO ks.t (k, c, v) VALUES ('k', 'c', ?)"
	require.NoError(t, run(keyspace("ks", 1)).Err())
	require.NoError(t, run("CREATE TABLE ks.t (k text, c text, v blob, n varint, s set<int>, PRIMARY KEY (k, c))").Err())
	require.NoError(t, run(insert, 1000).Err())
	tooManyKeys := "k IN (" + series(11, "'%d'", ",") + ") AND c IN (" + series(9091, "'%d'", ",") + ")"
	everything := func() []any { return []any{run("DESCRIBE SCHEMA").Rows, run("SELECT * FROM ks.t").Rows} }
	before := everything()
	for _, tc := range []struct {
		text  string
		sizes []int // of the bound values
		cause string
	}{
		{keyspace(long(49), 1), nil, "48"},
		{keyspace("other", 16), nil, "15"},
		{"CREATE TABLE ks." + long(126) + " (k int PRIMARY KEY)", nil, "125"},
		{"CREATE TABLE ks.u (k int PRIMARY KEY, " + series(4096, "c%d int", ",") + ")", nil, "4096"},
		{"CREATE TYPE ks.u (" + series(4097, "f%d int", ",") + ")", nil, "4096"},
		{"CREATE TYPE ks.u (f " + strings.Repeat("tuple<", 32) + "int" + strings.Repeat(">", 32) + ")", nil, "32 levels"},
		{"INSERT INTO ks.t (k, c) VALUES (?, 'c')", []int{64_001}, "64000"},
		{"INSERT INTO ks.t (k, c) VALUES (?, ?)", []int{32_000, 32_001}, "64000"},
		{insert, []int{16<<20 + 1}, "16777216"},
		{"INSERT INTO ks.t (k, c, n) VALUES ('k', 'c', ?)", []int{64<<10 + 1}, "65536"},
		{"INSERT INTO ks.t (k, c, s) VALUES ('k', 'c', {" + series(10_001, "%d", ",") + "})", nil, "10000"},
		{"BEGIN BATCH " + insert + "; " + strings.Replace(insert, "'k'", "'j'", 1) + " APPLY BATCH", []int{8 << 20, 8 << 20}, "UNLOGGED"},
		{"UPDATE ks.t SET v = ? WHERE c = 'c' AND k IN (" + series(65, "'%d'", ",") + ")", []int{1 << 20}, "67108864"},
		{"DELETE FROM ks.t WHERE " + tooManyKeys, nil, "100000"},
		{"SELECT * FROM ks.t WHERE " + tooManyKeys, nil, "100000"},
		{"UPDATE ks.t SET v = 0x WHERE " + tooManyKeys, nil, "100000"},
	} {
		reply := run(tc.text, tc.sizes...)
		require.Contains(t, []fault.Code{fault.Invalid, fault.Config}, reply.Code, "%.60s: %.300s", tc.text, reply.Message)
		require.Contains(t, reply.Message, tc.cause, "%.60s", tc.text)
	}
	require.Equal(t, before, everything())
}

func pastTheTreesLimit(t *testing.T, n *harness.Node) {
	conn, err := n.ZooKeeper()
	require.NoError(t, err)
	defer conn.Close()
	value, open := long(1_000_000), zk.WorldACL(zk.PermAll)
	const room = 32 << 20 // half of the harness's --memory
	created := 0
	for ; err == nil; created++ {
		_, err = conn.Create(fmt.Sprint("/", created), []byte(value), 0, open)
		require.LessOrEqual(t, created*len(value), room)
	}
	require.ErrorContains(t, err, "-125", "quota exceeded")
	require.Equal(t, room/len(value)+1, created)
	_, err = conn.Multi(&zk.DeleteRequest{Path: "/0", Version: -1}, &zk.CreateRequest{Path: "/large", Data: []byte(value), Acl: open})
	require.NoError(t, err, "what takes no more room is allowed")

	refusal := request(t, n, "PUT /v1/config/entry", value)
	require.Equal(t, http.StatusRequestEntityTooLarge, refusal.Status)
	require.Contains(t, refusal.Body, "--memory")
	require.Equal(t, http.StatusNotFound, request(t, n, "GET /v1/config/entry", "").Status)
	require.Equal(t, http.StatusOK, request(t, n, "POST /v1/locks/l", "").Status, "locks go on")
	require.NoError(t, conn.Delete("/1", -1))
	require.Equal(t, http.StatusNoContent, request(t, n, "PUT /v1/config/entry", value).Status)
}
