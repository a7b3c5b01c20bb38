package security

import (
	"fmt"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"dynring/api/cql/cqltest"
	"dynring/api/cql/fault"
	"dynring/api/cql/frame"
	"dynring/api/cql/syntax"
)

const (
	replication = " WITH replication = {'class': 'SimpleStrategy', 'replication_factor': 1}"
	newOrder    = "INSERT INTO shop.orders (k, v) VALUES ('k', 'v')"
	newItem     = "INSERT INTO shop.items (k, v) VALUES ('k', 'v')"
)

// cqlTable has at least one statement of each kind, and what it needs. The keyspace in use is shop.
var cqlTable = [][2]string{
	{"USE shop", ""},
	{"DESCRIBE SCHEMA", ""},
	{"SELECT * FROM system.local", ""},
	{"SELECT * FROM system_schema.keyspaces", ""},
	{"INSERT INTO system.local (key) VALUES ('k')", "write everything"},
	{"SELECT * FROM shop.orders", "read CQL table"},
	{"SELECT v FROM orders WHERE k = 'k'", "read CQL table"},
	{"SELECT no_such_column FROM orders", "read CQL table"},
	{"SELECT * FROM no_such_table", "read keyspace"},
	{newOrder, "write CQL table"},
	{"UPDATE orders SET v = 'v' WHERE k = 'k'", "write CQL table"},
	{"DELETE FROM orders WHERE k = 'k'", "write CQL table"},
	{"BEGIN BATCH " + newOrder + " APPLY BATCH", "write CQL table"},
	{"BEGIN BATCH " + newOrder + "; " + newItem + " APPLY BATCH", "write keyspace"},
	{"TRUNCATE orders", "admin CQL table"},
	{"ALTER TABLE orders WITH comment = 'c'", "admin CQL table"},
	{"CREATE TABLE IF NOT EXISTS orders (k text PRIMARY KEY)", "admin CQL table"},
	{"DROP TABLE IF EXISTS none", "admin keyspace"},
	{"CREATE TYPE orders (a int)", "admin keyspace"},
	{"ALTER TYPE orders ADD b int", "admin keyspace"},
	{"DROP TYPE orders", "admin keyspace"},
	{"ALTER KEYSPACE shop" + replication, "admin keyspace"},
	{"CREATE KEYSPACE fair" + replication, "admin new keyspace"},
	{"DROP KEYSPACE fair", "admin new keyspace"},
}

func createShop(admin cqlClient) {
	admin.ok("CREATE KEYSPACE shop" + replication)
	admin.ok("CREATE TABLE shop.orders (k text PRIMARY KEY, v text)")
	admin.ok("CREATE TABLE shop.items (k text PRIMARY KEY, v text)")
}

func cqlOperations(t *testing.T, target Target) (operations []operation) {
	requireEveryKindOfStatement(t)
	admin, ann := target.overCQL(t, "admin", target.AdminPassword), target.overCQL(t, "ann", annsPassword)
	createShop(admin)
	admin.ok("USE shop")
	add := func(name, needs string, op frame.Opcode, body []byte) {
		operations = append(operations, operation{name, needs, func() (bool, string) {
			reply := ann.call(op, body)
			// A refusal to change a built-in table has the same code, but is no matter of rights.
			return reply.Code == fault.Unauthorized && strings.Contains(reply.Message, "lacks the right"), fmt.Sprint(reply.Err())
		}})
	}
	// Prepared statements are shared, so their ids must be of no use to others.
	prepared := map[string]string{}
	for _, row := range cqlTable {
		add(row[0], row[1], frame.OpQuery, cqltest.Query(row[0], atQuorum))
		add("PREPARE "+row[0], row[1], frame.OpPrepare, cqltest.Prepare(row[0]))
		if reply := admin.call(frame.OpPrepare, cqltest.Prepare(row[0])); reply.Err() == nil {
			prepared[row[0]] = reply.ID
			add("EXECUTE "+row[0], row[1], frame.OpExecute, cqltest.Execute(reply.ID, atQuorum))
		}
	}
	order := cqltest.Batched{ID: prepared[newOrder]}
	item := cqltest.Batched{ID: admin.call(frame.OpPrepare, cqltest.Prepare(newItem)).ID}
	add("BATCH of one table", "write CQL table", frame.OpBatch, cqltest.Batch(atQuorum, order))
	add("BATCH of ids", "write keyspace", frame.OpBatch, cqltest.Batch(atQuorum, order, item))
	add("BATCH with text", "write keyspace", frame.OpBatch, cqltest.Batch(atQuorum, order, cqltest.Batched{Text: newItem}))
	return operations
}

func requireEveryKindOfStatement(t *testing.T) {
	var tried []string
	for _, row := range cqlTable {
		statement, _, err := syntax.Parse(row[0])
		require.NoError(t, err)
		tried = append(tried, fmt.Sprintf("%T", statement))
	}
	source, err := os.ReadFile("../../api/cql/syntax/ast.go")
	require.NoError(t, err)
	kinds := regexp.MustCompile(`type (\w+) struct \{\s+isStatement`).FindAllSubmatch(source, -1)
	require.NotEmpty(t, kinds)
	for _, kind := range kinds {
		require.Contains(t, tried, "*syntax."+string(kind[1]), "add such a statement to cqlTable")
	}
}
