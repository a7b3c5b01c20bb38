package main

import (
	"cmp"
	"context"
	"fmt"

	"dynring/test/harness"
)

var scannedShape = shape{size: 100, keys: 20_000, clients: standard.clients}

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
		session, err := cqlSession(ctx, t.Cluster, scanClients)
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

// Partitions of queueRows rows and one more.
var (
	whole    = partition("whole", 0, "")
	consumed = partition("consumed", queueRows, "at = %[1]d")
	holed    = partition("holed", queueRows/10, "at >= %[1]d0 AND at < %[1]d5")
)

// partition writes the rows, and then deletes by a condition on each number up to a count.
func partition(table string, deletes int, condition string) dataset {
	return dataset{table, func(ctx context.Context, t tableCluster) error {
		session, err := cqlSession(ctx, t.Cluster, standard.clients, "CREATE TABLE bench."+table+" (q int, at int, v blob, PRIMARY KEY (q, at))")
		if err != nil {
			return err
		}
		err = inParallel(queueRows+1, standard.clients, func(at int) error {
			return session.Query("INSERT INTO bench."+table+" (q, at, v) VALUES (0, ?, ?)", at, smallCell.Value).Exec()
		})
		return cmp.Or(err, inParallel(deletes, standard.clients, func(i int) error {
			return session.Query("DELETE FROM bench." + table + " WHERE q = 0 AND " + fmt.Sprintf(condition, i)).Exec()
		}))
	}}
}

func firstRow(d dataset) string { return "SELECT v FROM bench." + d.name + " WHERE q = 0 LIMIT 1" }

func lastRow(d dataset) string {
	return fmt.Sprintf("SELECT v FROM bench.%s WHERE q = 0 AND at = %d", d.name, queueRows)
}
