package security

import (
	"errors"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/go-zookeeper/zk"
	"github.com/stretchr/testify/require"

	"dynring/api/cql/frame"
	"dynring/coordination/tree"
	"dynring/test/harness"
)

// scene is a cluster of three, where admin uses the first node and ann the second.
type scene struct {
	*harness.Cluster
	first, second Target
	admin, ann    *httpClient
	adminCQL      cqlClient
}

func newScene(t *testing.T, c *harness.Cluster) scene {
	require.NoError(t, c.AwaitSettled()) // A change of the map does not wait long for a node that stalls.
	s := scene{Cluster: c, first: targetOf(c, c.Nodes[0]), second: targetOf(c, c.Nodes[1])}
	s.admin, s.ann = s.first.overHTTP(t, "admin", s.first.AdminPassword), s.second.overHTTP(t, "ann", annsPassword)
	s.adminCQL = s.first.overCQL(t, "admin", s.first.AdminPassword)
	return s
}

func (s scene) ctl(t *testing.T, args string) string {
	out := s.Nodes[0].Ctl(strings.Fields(args + " --timeout=3m")...) // Under the race detector a password takes seconds to hash.
	require.NoError(t, out.Err())
	return out.Stdout
}

// The parts share a cluster, and each builds on those before it.
func TestUsersOfASecuredCluster(t *testing.T) {
	t.Parallel()
	c, _ := start(t, 3)
	scene{Cluster: c}.ctl(t, "user grant ann write bucket:carts table:pages:links table:shop.orders config:app lock:jobs znode:/app")
	part := func(name string, run func(scene, *testing.T)) {
		require.True(t, t.Run(name, func(t *testing.T) { run(newScene(t, c), t) }))
	}
	part("strangers get nothing", func(s scene, t *testing.T) { RequireClosedToStrangers(t, s.second) })
	part("listings and scans leave out what is hidden", scene.hiddenThingsAreLeftOut)
	part("a refused batch changes nothing", scene.aRefusedBatchChangesNothing)
	part("no password or hash of one is shown or logged", scene.noPasswordOrHashIsShownOrLogged)
	part("a revocation ends waits", scene.aRevocationEndsWaits)
	part("a new password closes connections", scene.aNewPasswordClosesConnections)
	part("logins need no quorum, and outlast a restart", scene.loginsNeedNoQuorumAndOutlastARestart)
}

func (s scene) hiddenThingsAreLeftOut(t *testing.T) {
	for _, line := range []string{
		"PUT /v1/kv/carts/k v", "PUT /v1/kv/hidden/k v", "PUT /v1/config/app/limit 7", "PUT /v1/config/hidden 7", "POST /v1/locks/jobs?ttl=1h",
		"POST /v1/locks/hidden?ttl=1h", `PUT /v1/tables/hidden {"families": {"f": {}}}`, `PUT /v1/tables/pages {"families": {"links": {}, "text": {}}}`,
		"PUT /v1/tables/pages/rows/r/links:a shown", "PUT /v1/tables/pages/rows/r/text:a hidden", "PUT /v1/tables/pages/rows/hidden/text:a v",
	} {
		s.admin.ok(line)
	}
	require.NoError(t, s.AwaitSettled())
	for path, shown := range map[string]string{
		"kv": "carts", "tables": "pages", "tables/pages/rows": "shown", "tables/pages/rows/r": "shown", "tables/pages/rows?column_start=a": "shown",
	} {
		require.Contains(t, s.admin.ok("GET /v1/"+path), "hidden")
		require.Contains(t, s.ann.ok("GET /v1/"+path), shown)
		require.NotContains(t, s.ann.ok("GET /v1/"+path), "hidden")
	}
	require.NotContains(t, s.ann.ok("GET /v1/users"), "anonymous")
	for path, shown := range map[string]string{tree.ConfigPath: "app", tree.LocksPath: "jobs"} {
		children, _, err := s.second.ZooKeeper(t, "ann", annsPassword).Children(path)
		require.NoError(t, err)
		require.Equal(t, []string{shown}, children)
	}

	listener := s.second.overCQL(t, "ann", annsPassword)
	require.NoError(t, listener.call(frame.OpRegister, frame.AppendStrings(nil, "SCHEMA_CHANGE")).Err())
	s.adminCQL.ok("CREATE KEYSPACE hidden" + replication)
	s.adminCQL.ok("CREATE TABLE hidden.t (k text PRIMARY KEY)")
	s.adminCQL.ok("CREATE KEYSPACE shop" + replication)
	s.adminCQL.ok("CREATE TABLE shop.hidden (k text PRIMARY KEY)")
	s.adminCQL.ok("CREATE TABLE shop.orders (k text PRIMARY KEY)")
	for heard := ""; !strings.Contains(heard, "orders"); {
		event, err := listener.Receive()
		require.NoError(t, err)
		heard = string(event.Rest)
		require.NotContains(t, heard, "hidden")
	}
	annCQL := s.second.overCQL(t, "ann", annsPassword)
	for _, text := range []string{"DESCRIBE SCHEMA", "DESCRIBE KEYSPACES", "DESCRIBE TABLES", "DESCRIBE shop",
		"SELECT * FROM system_schema.keyspaces", "SELECT * FROM system_schema.tables", "SELECT * FROM system_schema.columns"} {
		require.Contains(t, s.adminCQL.ok(text), "hidden")
		require.Contains(t, annCQL.ok(text), "shop")
		require.NotContains(t, annCQL.ok(text), "hidden")
	}
	require.ErrorContains(t, annCQL.query("DESCRIBE TABLE shop.hidden").Err(), "not found")
}

func (s scene) aRefusedBatchChangesNothing(t *testing.T) {
	status, _ := s.ann.do(`POST /v1/tables/pages/rows {"rows": [{"row": "new", "set": [` + links + `]}, {"row": "s", "set": [` + text + `]}]}`)
	require.Equal(t, http.StatusForbidden, status)
	require.NotContains(t, s.admin.ok("GET /v1/tables/pages/rows"), "new")
	require.Error(t, s.second.overCQL(t, "ann", annsPassword).query(
		"BEGIN UNLOGGED BATCH INSERT INTO shop.orders (k) VALUES ('k'); INSERT INTO shop.hidden (k) VALUES ('k') APPLY BATCH").Err())
	require.Empty(t, s.adminCQL.ok("SELECT * FROM shop.orders"))
}

func (s scene) noPasswordOrHashIsShownOrLogged(t *testing.T) {
	for user, password := range map[string]string{"ann": annsPassword, "admin": s.first.AdminPassword} {
		_, err := s.second.ZooKeeper(t, user, password).Create("/app", []byte("written by "+user), zk.FlagEphemeral, zk.AuthACL(zk.PermAll))
		require.NoError(t, err)
		require.NoError(t, s.first.ZooKeeper(t, user, password).Delete("/app", -1))
	}
	n := s.Nodes[1]
	var zabLog string
	// A node may answer before its own disk has the write, if the others' have it.
	require.NoError(t, harness.Await(func() error {
		if zabLog = readFolder(t, filepath.Join(n.DataDir, "zab")); !strings.Contains(zabLog, "written by ann") || !strings.Contains(zabLog, "written by admin") {
			return errors.New("the log lacks a write")
		}
		return nil
	}))
	shown := n.Log() + s.Nodes[0].Log() + s.admin.ok("GET /v1/status") + s.admin.ok("GET /v1/ring") + s.admin.ok("GET /v1/users") + s.admin.ok("GET /metrics")
	require.NotContains(t, shown, "pbkdf2")
	for _, secret := range []string{annsPassword, s.first.AdminPassword, tree.Digest("ann:" + annsPassword)[4:], tree.Digest("admin:" + s.first.AdminPassword)[6:]} {
		require.False(t, strings.Contains(shown+zabLog, secret), secret)
	}
}

func readFolder(t *testing.T, folder string) string {
	names, err := filepath.Glob(filepath.Join(folder, "*"))
	require.NoError(t, err)
	var all []byte
	for _, name := range names {
		content, err := os.ReadFile(name)
		require.NoError(t, err)
		all = append(all, content...)
	}
	return string(all)
}

func (s scene) aRevocationEndsWaits(t *testing.T) {
	statuses := make(chan int)
	wait := func(line string, headers ...string) {
		status, _, _ := s.ann.send(line, headers...)
		statuses <- status
	}
	go wait("GET /v1/config/app/limit?wait=1h", "If-None-Match", "*")
	go wait("POST /v1/locks/jobs?wait=1h")
	awaitWaiters := func(count string) {
		require.Eventually(t, func() bool { return strings.Contains(s.admin.ok("GET /v1/locks/jobs"), `"waiters":`+count) }, harness.Patience, 10*time.Millisecond)
	}
	awaitWaiters("1")
	s.ctl(t, "user revoke ann lock:jobs")
	require.Equal(t, http.StatusForbidden, <-statuses)
	awaitWaiters("0")
	require.Empty(t, statuses)
	s.ctl(t, "user revoke ann config:app")
	require.Equal(t, http.StatusForbidden, <-statuses)
}

func (s scene) aNewPasswordClosesConnections(t *testing.T) {
	open := []io.Reader{s.second.overCQL(t, "ann", annsPassword), s.second.overZooKeeper(t, "ann", annsPassword)}
	s.ann.ok("GET /v1/kv/carts/k")
	password := strings.TrimSpace(s.ctl(t, "user password ann"))
	for _, conn := range open {
		_, err := conn.Read(make([]byte, 1))
		require.ErrorIs(t, err, io.EOF)
	}
	status, _ := s.ann.do("GET /v1/kv/carts/k")
	require.Equal(t, http.StatusUnauthorized, status)
	s.ann.password = password
	s.ann.ok("GET /v1/kv/carts/k")
	s.ann.user = "" // on the same connection, as behind a proxy
	status, _ = s.ann.do("GET /v1/kv/carts/k")
	require.Equal(t, http.StatusUnauthorized, status)
	s.admin.ok(`PATCH /v1/users/ann {"password": "` + annsPassword + `"}`)
}

func (s scene) loginsNeedNoQuorumAndOutlastARestart(t *testing.T) {
	for _, n := range s.Nodes {
		n.Kill()
	}
	require.NoError(t, s.Nodes[1].Launch())
	require.NoError(t, harness.Await(func() error { _, err := s.Nodes[1].Status(); return err }))
	require.Contains(t, s.ann.ok("GET /v1/users"), "bucket:carts")
}
