package main

import (
	"context"
	"fmt"

	gocql "github.com/apache/cassandra-gocql-driver/v2"

	"dynring/test/harness"
)

var scannedShape = shape{size: 100, keys: 20_000, clients: standard.clients}

// queueRows is how many rows of a queue have been consumed.
const queueRows = 10_000

// filled is the keys of scannedShape, as a protocol writes them.
func filled(p protocol) dataset {
	return dataset{"scanned " + p.name, func(ctx context.Context, t tableCluster) error {
		_, err := t.on(t.Cluster, p, scannedShape, reads).connect(ctx)
		return err
	}}
}

func (t tableCluster) listing() load {
	path := fmt.Sprintf("/v1/kv/%s?limit=%d", scannedShape.set(), pageRows)
	return t.lean(filled(overHTTP), scanClients, pageRows, func(l *leanClient) error { return l.expect(path, `"key"`, pageRows) })
}

// selecting is a load of one CQL query on a dataset, which must give so many rows.
func (t tableCluster) selecting(d dataset, query string, rows int) load {
	return load{t.Cluster, rows, func(ctx context.Context) ([]func() error, error) {
		if err := t.once(t.Cluster, d.name, func() error { return d.write(ctx, t) }); err != nil {
			return nil, err
		}
		session, err := cqlSession(ctx, t.Cluster)
		return eachClient(t.Cluster, scanClients, func(*harness.Node) (func() error, error) {
			return func() error {
				got, scanner := 0, session.Query(query).Iter().Scanner()
				for scanner.Next() {
					got++
				}
				if err := scanner.Err(); err != nil || got == rows {
					return err
				}
				return fmt.Errorf("read %d rows of %d", got, rows)
			}, err
		})
	}}
}

func (t tableCluster) cqlScan() load {
	return t.selecting(filled(overCQL), "SELECT k, v FROM bench."+scannedShape.set(), scannedShape.keys)
}

// queueHead reads the first row of a partition whose oldest rows have each been deleted, by a
// comparison with their position. Without a comparison they are all still there.
func (t tableCluster) queueHead(table, comparison string) load {
	return t.selecting(dataset{table, func(ctx context.Context, t tableCluster) error {
		session, err := cqlSession(ctx, t.Cluster, "CREATE TABLE bench."+table+" (q int, at int, v blob, PRIMARY KEY (q, at))")
		each := func(count int, query func(at int) *gocql.Query) {
			if err == nil {
				err = inParallel(count, standard.clients, func(at int) error { return query(at).Exec() })
			}
		}
		each(queueRows+100, func(at int) *gocql.Query {
			return session.Query("INSERT INTO bench."+table+" (q, at, v) VALUES (0, ?, ?)", at, smallCell.Value)
		})
		if comparison != "" {
			each(queueRows, func(at int) *gocql.Query {
				return session.Query("DELETE FROM bench."+table+" WHERE q = 0 AND at "+comparison+" ?", at)
			})
		}
		return err
	}}, "SELECT at, v FROM bench."+table+" WHERE q = 0 LIMIT 1", 1)
}
