package main

import (
	"bytes"
	"context"
	"fmt"
	"math/rand/v2"
	"net/http"

	"dynring/client"
	"dynring/test/harness"
)

const (
	scanClients  = 6
	pageRows     = 1000
	scannedRows  = 100_000
	familyRows   = 5000
	wideColumns  = 1_000_000
	sliceColumns = 10
	manyTables   = 1000
	// Of the rows among tombstones, one in so many is alive.
	sparseness = 100
)

var smallCell = client.Set{Column: "f:q", Value: bytes.Repeat([]byte("v"), 100)}

// A dataset is written once, before the first load that needs it.
type dataset struct {
	name  string
	write func(context.Context, tableCluster) error
}

type tableCluster struct {
	*bench
	*harness.Cluster
}

func (b *bench) tables() error {
	return b.withCluster(harness.Options{}, func(c *harness.Cluster) error {
		t, clients := tableCluster{b, c}, standard.clients
		large := []client.Set{smallCell}
		for i := range 100 {
			large = append(large, client.Set{Column: fmt.Sprint("g:", i), Value: smallCell.Value})
		}
		scanned, alone, beside := rows("scanned", scannedRows, smallCell), rows("alone", familyRows, smallCell), rows("beside", familyRows, large...)
		page := func(d dataset, among int) load {
			return t.reading(d, scanClients, "/v1/tables/"+d.name+"/rows?column=f&start=%07d", among-pageRows+1, pageRows)
		}
		slice := func(d dataset, among int) load {
			return t.reading(d, clients, "/v1/tables/"+d.name+"/rows/r?column=f&cells=10&column_start=%07d", among-sliceColumns+1, sliceColumns)
		}
		column := func(d dataset, among int) load {
			return t.each(d, http.MethodPut, "/v1/tables/"+d.name+"/rows/r/f:%07d", among)
		}
		wide, narrow := row("wide", wideColumns), row("narrow", sliceColumns)
		cell := t.each(scanned, http.MethodGet, "/v1/tables/scanned/rows/%07d/f:q", standard.keys)
		pairs := []pair{
			{"Scanning cells; reading them singly", page(scanned, scannedRows), cell, target{leastRate: 10}},
			{"Scanning CQL rows; reading them singly", t.cqlScan(), b.on(c, overCQL, scannedShape, reads), target{}},
			{"Listing keys; reading them singly", t.listing(), b.on(c, overHTTP, scannedShape, reads), target{}},
			{"Scanning a family beside one 100 times its size; alone", page(beside, familyRows), page(alone, familyRows), target{leastRate: 0.67}},
			{
				"Scanning rows, 99 in 100 of them deleted; none (rows passed)",
				passing(t.reading(sparse, scanClients, "/v1/tables/sparse/rows?limit=10&start=%07d", scannedRows-pageRows, pageRows/sparseness)),
				page(scanned, scannedRows), target{},
			},
			{"First CQL row after 10,000 deleted ones; none", t.selecting(consumed, firstRow(consumed), 1), t.selecting(whole, firstRow(whole), 1), target{}},
			{"One CQL row beside 1,000 deleted ranges; none", t.selecting(holed, lastRow(holed), 1), t.selecting(whole, lastRow(whole), 1), target{}},
			{"Reading 10 columns of a row of a million; of ten", slice(wide, wideColumns), slice(narrow, sliceColumns), target{leastRate: 0.5}},
			{"Writing a column of that row; of ten", column(wide, wideColumns), column(narrow, sliceColumns), target{leastRate: 0.5}},
		}
		_, err := b.judge("The first", "The second", pairs)
		if err != nil {
			return err
		}
		// A cluster of their own shows what the tables cost in the background too.
		return b.withCluster(harness.Options{}, func(crowded *harness.Cluster) error {
			many := tableCluster{b, crowded}
			_, err := b.judgeMore([]pair{
				{"Writing cells in 1,000 tables; in one", many.each(thousand, http.MethodPut, "/v1/tables/t%d/rows/r/f:q", manyTables), t.each(alone, http.MethodPut, "/v1/tables/alone/rows/%07d/f:q", manyTables), target{}},
				{"Reading cells in 1,000 tables; in one", many.each(thousand, http.MethodGet, "/v1/tables/t%d/rows/r/f:q", manyTables), t.each(alone, http.MethodGet, "/v1/tables/alone/rows/%07d/f:q", manyTables), target{}},
				{"Creating and dropping a table among 1,000; among few", many.creating(thousand), t.creating(alone), target{}},
			})
			return err
		})
	})
}

func passing(l load) load {
	l.items *= sparseness
	return l
}

// rows is a table whose rows each have the same cells.
func rows(table string, count int, cells ...client.Set) dataset {
	return dataset{table, func(ctx context.Context, t tableCluster) error {
		return t.change(ctx, table, count, len(cells), func(i int) client.Change { return client.Change{Row: fmt.Sprintf("%07d", i), Set: cells} })
	}}
}

// row is a table with the one row r.
func row(table string, columns int) dataset {
	atOnce := min(columns, 2000)
	return dataset{table, func(ctx context.Context, t tableCluster) error {
		return t.change(ctx, table, columns/atOnce, atOnce, func(i int) client.Change {
			change := client.Change{Row: "r"}
			for j := range atOnce {
				change.Set = append(change.Set, client.Set{Column: fmt.Sprintf("f:%07d", i*atOnce+j), Value: smallCell.Value})
			}
			return change
		})
	}}
}

var sparse = dataset{"sparse", func(ctx context.Context, t tableCluster) error {
	if err := rows("sparse", scannedRows, smallCell).write(ctx, t); err != nil {
		return err
	}
	return t.change(ctx, "sparse", scannedRows/sparseness*(sparseness-1), 1, func(i int) client.Change {
		return client.Change{Row: fmt.Sprintf("%07d", i+i/(sparseness-1)+1), DeleteRow: true}
	})
}}

var thousand = dataset{"thousand", func(ctx context.Context, t tableCluster) error {
	return inParallel(manyTables, 1, func(i int) error {
		return t.change(ctx, fmt.Sprint("t", i), 1, 1, func(int) client.Change { return client.Change{Row: "r", Set: []client.Set{smallCell}} })
	})
}}

// change creates a table, and applies count changes of so many cells each.
func (t tableCluster) change(ctx context.Context, table string, count, cells int, change func(i int) client.Change) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	db, err := goClient(ctx, t.Nodes[0])
	if err != nil {
		return err
	}
	if err := createTable(ctx, t.Cluster, table); err != nil {
		return err
	}
	atOnce := max(1, 1000/cells)
	return inParallel((count+atOnce-1)/atOnce, 4, func(batch int) error {
		var changes []client.Change
		for i := batch * atOnce; i < min(count, (batch+1)*atOnce); i++ {
			changes = append(changes, change(i))
		}
		return db.ChangeRows(ctx, table, changes, client.ChangeOptions{})
	})
}

// lean is a load of HTTP requests on a dataset.
func (t tableCluster) lean(d dataset, clients, items int, request func(*leanClient) error) load {
	return load{t.Cluster, items, func(ctx context.Context) ([]func() error, error) {
		if err := t.once(t.Cluster, d.name, func() error { return d.write(ctx, t) }); err != nil {
			return nil, err
		}
		return eachClient(t.Cluster, clients, func(n *harness.Node) (func() error, error) {
			l, err := dialLean(ctx, t.Cluster, n)
			return func() error { return request(l) }, err
		})
	}}
}

// each reads or writes single cells. The path takes a random number below among.
func (t tableCluster) each(d dataset, method, path string, among int) load {
	var value []byte
	if method == http.MethodPut {
		value = smallCell.Value
	}
	return t.lean(d, standard.clients, 1, func(l *leanClient) error { return l.do(method, fmt.Sprintf(path, rand.IntN(among)), value) })
}

// reading expects so many cells in each reply.
func (t tableCluster) reading(d dataset, clients int, path string, among, cells int) load {
	return t.lean(d, clients, cells, func(l *leanClient) error { return l.expect(fmt.Sprintf(path, rand.IntN(among)), `"timestamp"`, cells) })
}

func (t tableCluster) creating(d dataset) load {
	return t.lean(d, 1, 1, func(l *leanClient) error {
		if err := l.do(http.MethodPut, "/v1/tables/brief", []byte(`{"families": {"f": {}}}`)); err != nil {
			return err
		}
		return l.do(http.MethodDelete, "/v1/tables/brief", nil)
	})
}
