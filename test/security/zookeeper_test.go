package security

import (
	"fmt"
	"slices"
	"testing"

	"github.com/go-zookeeper/zk"
	"github.com/stretchr/testify/require"

	"dynring/coordination/tree"
)

var (
	openACL  = []any{1, 31, "world", "anyone"}
	lastStep = []any{-1, true, -1}
)

func create(op int, path string, mode int) []any {
	return slices.Concat([]any{op, path, ""}, openACL, []any{mode})
}

// steps makes a multi of op code 14, or one of reads of 22.
func steps(op int, requests ...[]any) []any {
	all := []any{op}
	for _, request := range requests {
		all = slices.Concat(all, []any{request[0], false, -1}, request[1:])
	}
	return append(all, lastStep...)
}

// zooKeeperTable has at least one request of each op code, and what it needs.
var zooKeeperTable = []struct {
	name, needs string
	request     []any
}{
	{"create", "write znode", create(1, "/app/a", 0)},
	{"create2", "write znode", create(15, "/app/a", 1)},
	{"create a container", "write znode", create(19, "/app/a", 4)},
	{"create with a TTL", "write znode", append(create(21, "/app/a", 5), int64(1000))},
	{"create in sequence", "write znode", create(1, "/app/", 2)},
	{"create in sequence beside", "write other znode", create(1, "/app", 2)},
	{"delete", "write znode", []any{2, "/app/a", -1}},
	{"exists", "read znode", []any{3, "/app", true}},
	{"getData", "read znode", []any{4, "/app", true}},
	{"setData", "write znode", []any{5, "/app", "v", -1}},
	{"getACL", "read znode", []any{6, "/app"}},
	{"setACL", "admin znode", slices.Concat([]any{7, "/app"}, openACL, []any{-1})},
	{"getChildren", "read znode", []any{8, "/app", true}},
	{"getChildren2", "read znode", []any{12, "/app", true}},
	{"getAllChildrenNumber", "read znode", []any{104, "/app"}},
	{"addWatch", "read znode", []any{106, "/app", 1}},
	{"multi of checks", "read znode", steps(14, []any{13, "/app", -1})},
	{"multi", "write znode", steps(14, create(1, "/app/b", 0), []any{2, "/app/b", -1})},
	{"multi that reaches out", "write other znode", steps(14, []any{5, "/app", "v", -1}, []any{2, "/other", -1})},
	{"multi of reads", "read znode", steps(22, []any{4, "/app", false})},
	{"getData of configuration", "read entry", []any{4, "/dynring/config/app/limit", false}},
	{"getData of a lock", "read lock", []any{4, "/dynring/locks/jobs%2Fdaily", false}},

	// These tell only of the connection, or of what every tree holds. Events are checked as they fire.
	{"getChildren of the root", "", []any{8, "/", false}},
	{"sync", "", []any{9, "/app"}},
	{"ping", "", []any{zkPing}},
	{"reconfig", "", []any{16}},
	{"checkWatches", "", []any{17, "/app", 3}},
	{"removeWatches", "", []any{18, "/app", 3}},
	{"auth", "", []any{zkAuth, 0, "digest", "ann:" + annsPassword}},
	{"setWatches", "", []any{101, int64(0), 0, 0, 0}},
	{"sasl", "", []any{102}},
	{"getEphemerals", "", []any{103, "/"}},
	{"setWatches2", "", []any{105, int64(0), 0, 0, 0, 0, 0}},
	{"whoAmI", "", []any{107}},
}

func zooKeeperOperations(t *testing.T, target Target) (operations []operation) {
	_, err := target.ZooKeeper(t, "admin", target.AdminPassword).Create("/app", nil, 0, zk.WorldACL(zk.PermAll))
	require.NoError(t, err)
	ann, tried := target.overZooKeeper(t, "ann", annsPassword), map[any]bool{}
	for _, row := range zooKeeperTable {
		tried[row.request[0]] = true
		operations = append(operations, operation{row.name, row.needs, func() (bool, string) {
			code, reply := ann.call(row.request...)
			if row.request[0] == 22 { // Each read has an outcome of its own.
				reply.Int()
				reply.Bool()
				code = tree.Code(reply.Int())
			}
			require.NotEqual(t, tree.Malformed, code, row.name)
			return code == tree.NoAuth, fmt.Sprint(code)
		}})
	}
	for op := range 128 {
		if !tried[op] {
			code, _ := target.overZooKeeper(t, "admin", target.AdminPassword).call(op)
			require.Equal(t, tree.Unimplemented, code, "add a request of op code %d to zooKeeperTable", op)
		}
	}
	return operations
}
