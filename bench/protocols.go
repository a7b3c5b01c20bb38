package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"strconv"

	gocql "github.com/apache/cassandra-gocql-driver/v2"
	"github.com/go-zookeeper/zk"

	"dynring/api/wire"
	"dynring/client"
	"dynring/test/harness"
)

const batchKeys = 100

var (
	overHTTP      = protocol{"HTTP", 1, connectKeys}
	inBatches     = protocol{"Batches", batchKeys, connectBatches}
	asCells       = protocol{"Cells", 1, connectCells}
	overCQL       = protocol{"CQL", 1, connectCQL}
	overZooKeeper = protocol{"ZooKeeper", 1, connectZooKeeper}
)

func keyName(key int) string { return "user" + strconv.Itoa(key) }

func connectKeys(ctx context.Context, c *harness.Cluster, set string, clients int) ([]store, error) {
	return connectPaths(ctx, c, clients, func(key int) string { return "/v1/kv/" + set + "/" + keyName(key) })
}

func connectCells(ctx context.Context, c *harness.Cluster, set string, clients int) ([]store, error) {
	if err := createTable(ctx, c, set); err != nil {
		return nil, err
	}
	return connectPaths(ctx, c, clients, func(key int) string { return "/v1/tables/" + set + "/rows/" + keyName(key) + "/f:q" })
}

func connectPaths(ctx context.Context, c *harness.Cluster, clients int, path func(key int) string) ([]store, error) {
	return eachClient(c, clients, func(n *harness.Node) (store, error) {
		l, err := dialLean(ctx, c, n)
		return store{
			put: func(key int, value []byte) error { return l.do(http.MethodPut, path(key), value) },
			get: func(key int) (int, error) {
				err := l.do(http.MethodGet, path(key), nil)
				return len(l.reply), err
			},
		}, err
	})
}

// goClient returns the project's own client, which talks to one node.
func goClient(ctx context.Context, n *harness.Node) (*client.Client, error) {
	db, err := n.Client()
	if err == nil {
		context.AfterFunc(ctx, db.Close)
	}
	return db, err
}

// createTable makes an ordered table with the families f and g.
func createTable(ctx context.Context, c *harness.Cluster, name string) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	db, err := goClient(ctx, c.Nodes[0])
	if err == nil {
		_, err = db.CreateTable(ctx, name, wire.TableDefinition{TableSettings: wire.TableSettings{Families: map[string]wire.Family{"f": {}, "g": {}}}})
	}
	return err
}

func connectBatches(ctx context.Context, c *harness.Cluster, set string, clients int) ([]store, error) {
	return eachClient(c, clients, func(n *harness.Node) (store, error) {
		db, err := goClient(ctx, n)
		return store{
			put: func(key int, value []byte) error {
				_, err := batch(ctx, db, set, key, batchKeys, client.Op{Kind: client.OpPut, Value: value})
				return err
			},
			get: func(key int) (int, error) {
				results, err := batch(ctx, db, set, key, batchKeys, client.Op{Kind: client.OpGet})
				if err != nil {
					return 0, err
				}
				return len(results[0].Values[0].Data), nil
			},
		}, err
	})
}

// batch does one thing to count keys, and fails if any of them does.
func batch(ctx context.Context, db *client.Client, bucket string, first, count int, op client.Op) ([]client.Result, error) {
	ops := make([]client.Op, count)
	for i := range ops {
		op.Key = keyName(first + i)
		ops[i] = op
	}
	results, err := db.Batch(ctx, bucket, ops, client.BatchOptions{})
	for _, result := range results {
		err = cmp.Or(err, result.Err)
	}
	return results, err
}

// cqlSession is token-aware, at QUORUM. It runs the statements first, in a keyspace named bench.
func cqlSession(ctx context.Context, c *harness.Cluster, clients int, statements ...string) (*gocql.Session, error) {
	config := c.Nodes[0].CQL()
	config.ProtoVersion, config.Consistency, config.NumConns = 4, gocql.Quorum, 1
	config.PoolConfig.HostSelectionPolicy = gocql.TokenAwareHostPolicy(gocql.RoundRobinHostPolicy())
	if clients == 1 {
		config.WriteCoalesceWaitTime = 0 // The driver would wait in vain for more requests to send together.
	}
	session, err := config.CreateSession()
	if err != nil {
		return nil, err
	}
	context.AfterFunc(ctx, session.Close)
	err = session.Query(`CREATE KEYSPACE IF NOT EXISTS bench WITH replication = {'class': 'SimpleStrategy', 'replication_factor': 3}`).Exec()
	for i := 0; i < len(statements) && err == nil; i++ {
		err = session.Query(statements[i]).Exec()
	}
	return session, err
}

func connectCQL(ctx context.Context, c *harness.Cluster, set string, clients int) ([]store, error) {
	session, err := cqlSession(ctx, c, clients, "CREATE TABLE IF NOT EXISTS bench."+set+" (k text PRIMARY KEY, v blob)")
	insert, query := "INSERT INTO bench."+set+" (k, v) VALUES (?, ?)", "SELECT v FROM bench."+set+" WHERE k = ?"
	return eachClient(c, clients, func(*harness.Node) (store, error) {
		var read []byte
		return store{
			put: func(key int, value []byte) error { return session.Query(insert, keyName(key), value).Exec() },
			get: func(key int) (int, error) {
				err := session.Query(query, keyName(key)).Scan(&read)
				return len(read), err
			},
		}, err
	})
}

// connectZooKeeper has the clients of a node share one session.
func connectZooKeeper(ctx context.Context, c *harness.Cluster, set string, clients int) ([]store, error) {
	sessions := map[*harness.Node]*zk.Conn{}
	for _, n := range c.Nodes {
		conn, err := n.ZooKeeper()
		if err != nil {
			return nil, err
		}
		context.AfterFunc(ctx, conn.Close)
		sessions[n] = conn
	}
	path := func(key int) string { return fmt.Sprint("/", set, "-", key) }
	return eachClient(c, clients, func(n *harness.Node) (store, error) {
		conn := sessions[n]
		return store{
			put: func(key int, value []byte) error {
				_, err := conn.Set(path(key), value, -1)
				if errors.Is(err, zk.ErrNoNode) {
					_, err = conn.Create(path(key), value, 0, zk.WorldACL(zk.PermAll))
				}
				return err
			},
			get: func(key int) (int, error) {
				value, _, err := conn.Get(path(key))
				return len(value), err
			},
		}, nil
	})
}
