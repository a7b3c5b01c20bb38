package security

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"dynring/test/harness"
)

// coveredBy gives, for each thing that the operations touch, the scopes that include it
// beside "all". It is written out, so that the test shares no logic with package auth.
var coveredBy = map[string][]string{
	"everything":   {},
	"cluster":      {"cluster"},
	"bucket":       {"bucket:carts", "bucket:car*"},
	"table":        {"table:pages"},
	"family":       {"table:pages", "table:pages:links"},
	"some family":  {"table:pages", "table:pages:links", "table:pages:text"},
	"new table":    {"table:drafts"},
	"lock":         {"lock:jobs", "lock:jobs/daily"},
	"locks":        {"lock:jobs"},
	"entry":        {"config:app", "config:app/limit"},
	"entries":      {"config:app"},
	"znode":        {"znode:/*", "znode:/app"},
	"other znode":  {"znode:/*"},
	"keyspace":     {"table:shop.*"},
	"CQL table":    {"table:shop.*", "table:shop.orders"},
	"new keyspace": {"table:fair.*"},
	"nothing":      {"bucket:cart", "table:page", "table:shop", "lock:job", "config:ap", "znode:/ap", "bucket:pages", "table:carts", "lock:app", "config:jobs"},
}

var rights = []string{"read", "write", "admin"}

// An operation needs "RIGHT THING", or "" if any login will do.
type operation struct {
	name, needs string
	try         func() (refused bool, reply string)
}

func (o operation) allowedBy(t *testing.T, right, scope string) bool {
	if o.needs == "" {
		return true
	}
	needed, thing, _ := strings.Cut(o.needs, " ")
	require.Contains(t, rights, needed, o.name)
	require.Contains(t, coveredBy, thing, o.name)
	return slices.Index(rights, right) >= slices.Index(rights, needed) && (scope == "all" || slices.Contains(coveredBy[thing], scope))
}

const annsPassword = "ann's password"

func targetOf(c *harness.Cluster, n *harness.Node) Target {
	return Target{Addr: n.Addr, TLS: c.Credentials.TLS, AdminPassword: c.Credentials.Password}
}

// start returns a secured cluster with a user ann, who has no rights, and admin's client.
func start(t *testing.T, nodes int) (*harness.Cluster, *httpClient) {
	c := harness.Start(t, harness.Options{Nodes: nodes, Secure: true, Patient: true, Flags: []string{"--log-level=debug", "--max-session-timeout=1h"}})
	for _, n := range c.Nodes {
		require.NoError(t, n.AwaitCoordination())
	}
	admin := targetOf(c, c.Nodes[0]).overHTTP(t, "admin", c.Credentials.Password)
	admin.ok(fmt.Sprintf(`POST /v1/users/ann {"password": %q}`, annsPassword))
	return c, admin
}

// Ann holds one grant at a time, and keeps her three connections open throughout.
func TestEveryOperationAgainstEveryRight(t *testing.T) {
	t.Parallel()
	c, admin := start(t, 1)
	target := targetOf(c, c.Nodes[0])
	admin.ok(`PUT /v1/tables/pages {"families": {"links": {}, "text": {}}}`)
	operations := slices.Concat(httpOperations(t, target), cqlOperations(t, target), zooKeeperOperations(t, target))
	scopes := slices.Compact(slices.Sorted(slices.Values(slices.Concat(append(slices.Collect(maps.Values(coveredBy)), []string{"all"})...))))

	for _, scope := range scopes {
		for _, right := range rights {
			if right != "admin" && slices.Contains(coveredBy["nothing"], scope) {
				continue // The strongest right there must allow nothing.
			}
			admin.ok(fmt.Sprintf(`PATCH /v1/users/ann {"grant": [{"right": %q, "on": %q}]}`, right, scope))
			for _, o := range operations {
				if refused, reply := o.try(); refused == o.allowedBy(t, right, scope) {
					t.Errorf("with %s on %s: %s, which needs %q, got %.200s", right, scope, o.name, o.needs, reply)
				}
			}
		}
		admin.ok(fmt.Sprintf(`PATCH /v1/users/ann {"revoke": [%q]}`, scope))
	}
	t.Logf("%d operations against %d scopes", len(operations), len(scopes))
}
