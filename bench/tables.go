package main

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"fmt"
	"math"
	"math/rand/v2"
	"net"
	"net/http"
	"strings"
	"time"

	"dynring/api/wire"
	"dynring/client"
	"dynring/test/harness"
)

const (
	tableClients = 64
	scanClients  = 6 // a page is a thousand cells
	pageRows     = 1000
	cellSize     = 100
	scannedRows  = 100_000
	familyRows   = 5000
	wideColumns  = 1_000_000
	sliceColumns = 10
)

var (
	largeValue = []byte(strings.Repeat("v", valueSize))
	smallValue = largeValue[:cellSize]
)

// A tableLoad is one measurement. Each starts on a fresh table, or on that of the one before.
type tableLoad struct {
	name    string
	prepare func(tableCluster) error
	clients int
	request func(*leanClient) error
}

func (b *bench) tableLoads() []tableLoad {
	const cell = "/v1/tables/cells/rows/%07d/f:q"
	put := func(path string, keys int, value []byte) func(*leanClient) error {
		return func(c *leanClient) error { return c.do(http.MethodPut, fmt.Sprintf(path, rand.IntN(keys)), value) }
	}
	get := func(path string, keys int) func(*leanClient) error {
		return func(c *leanClient) error { return c.do(http.MethodGet, fmt.Sprintf(path, rand.IntN(keys)), nil) }
	}
	// read expects a number of cells, from a random start among so many.
	read := func(path string, among, cells int) func(*leanClient) error {
		return func(c *leanClient) error {
			err := get(path, among-cells+1)(c)
			if got := bytes.Count(c.reply.Bytes(), []byte(`"timestamp"`)); err == nil && got != cells {
				err = fmt.Errorf("read %d cells of %d", got, cells)
			}
			return err
		}
	}
	rows := func(table string, count int, cells ...client.Set) func(tableCluster) error {
		return func(t tableCluster) error {
			return t.load(table, count, len(cells), func(i int) client.Change { return client.Change{Row: fmt.Sprintf("%07d", i), Set: cells} })
		}
	}
	small := client.Set{Column: "f:q", Value: smallValue}
	large := []client.Set{small}
	for i := range 100 {
		large = append(large, client.Set{Column: fmt.Sprint("g:", i), Value: smallValue})
	}
	const slice = "?column=f&cells=10&column_start=%07d"
	return []tableLoad{
		{"key writes", func(t tableCluster) error { return t.write(client.OpPut, b.keys) }, tableClients, put("/v1/kv/default/user%d", b.keys, largeValue)},
		{"key reads", nil, tableClients, get("/v1/kv/default/user%d", b.keys)},
		{"cell writes", rows("cells", b.keys, client.Set{Column: "f:q", Value: largeValue}), tableClients, put(cell, b.keys, largeValue)},
		{"cell reads", nil, tableClients, get(cell, b.keys)},
		{"pages of small cells", rows("scanned", scannedRows, small), scanClients, read("/v1/tables/scanned/rows?start=%07d", scannedRows, pageRows)},
		{"reads of small cells", nil, tableClients, get("/v1/tables/scanned/rows/%07d/f:q", min(b.keys, scannedRows))},
		{"pages of a family alone", rows("alone", familyRows, small), scanClients, read("/v1/tables/alone/rows?column=f&start=%07d", familyRows, pageRows)},
		{"pages beside a large family", rows("beside", familyRows, large...), scanClients, read("/v1/tables/beside/rows?column=f&start=%07d", familyRows, pageRows)},
		{"slices of a narrow row", tableCluster.loadRows, tableClients, read("/v1/tables/rows/rows/narrow"+slice, sliceColumns, sliceColumns)},
		{"slices of a wide row", nil, tableClients, read("/v1/tables/rows/rows/wide"+slice, wideColumns, sliceColumns)},
		{"writes to a narrow row", nil, tableClients, put("/v1/tables/rows/rows/narrow/f:%07d", sliceColumns, smallValue)},
		{"writes to a wide row", nil, tableClients, put("/v1/tables/rows/rows/wide/f:%07d", wideColumns, smallValue)},
	}
}

func (b *bench) tables() error {
	loads := b.tableLoads()
	var names []mix
	for _, load := range loads {
		names = append(names, mix{name: load.name})
	}
	results, err := b.compare([]contender{{"dynring", func([]mix, ...string) (all []figures, err error) {
		err = b.withClient(harness.Options{}, func(l loaded) error {
			for _, load := range loads {
				f, err := tableCluster{l}.measure(load)
				if err != nil {
					return fmt.Errorf("%s: %w", load.name, err)
				}
				all = append(all, f)
			}
			return nil
		})
		return all, err
	}}}, names)
	if err != nil {
		return err
	}
	ratio := func(a, b string) float64 {
		return results["dynring"][mix{name: a}].OpsPerSecond / results["dynring"][mix{name: b}].OpsPerSecond
	}
	b.atLeast("writes: cells / keys", ratio("cell writes", "key writes"), 0.8)
	b.atLeast("reads: cells / keys", ratio("cell reads", "key reads"), 0.8)
	b.atLeast("cells a second: scanned / read one by one", pageRows*ratio("pages of small cells", "reads of small cells"), 10)
	b.atMost("scan time: beside a large family / alone", ratio("pages of a family alone", "pages beside a large family"), 1.5)
	b.atMost("cost of a slice: wide row / narrow row", ratio("slices of a narrow row", "slices of a wide row"), 2)
	b.atMost("cost of a write: wide row / narrow row", ratio("writes to a narrow row", "writes to a wide row"), 2)
	failed := 0.0
	for _, f := range results["dynring"] {
		failed += f.Errors
	}
	b.atMost("failed requests", failed, 0)
	return nil
}

type tableCluster struct{ loaded }

// load creates a table, and applies count changes of so many cells each.
func (t tableCluster) load(table string, count, cells int, change func(i int) client.Change) error {
	definition := wire.TableDefinition{TableSettings: wire.TableSettings{Families: map[string]wire.Family{"f": {}, "g": {}}}}
	if _, err := t.client.CreateTable(context.Background(), table, definition); err != nil {
		return err
	}
	atOnce := max(1, 1000/cells)
	return inParallel((count+atOnce-1)/atOnce, 4, func(batch int) error {
		var changes []client.Change
		for i := batch * atOnce; i < min(count, (batch+1)*atOnce); i++ {
			changes = append(changes, change(i))
		}
		return t.client.ChangeRows(context.Background(), table, changes, client.ChangeOptions{})
	})
}

func (t tableCluster) loadRows() error {
	const atOnce = 2000
	columns := func(row string, first, count int) client.Change {
		change := client.Change{Row: row}
		for i := range count {
			change.Set = append(change.Set, client.Set{Column: fmt.Sprintf("f:%07d", first+i), Value: smallValue})
		}
		return change
	}
	return t.load("rows", wideColumns/atOnce+1, atOnce, func(i int) client.Change {
		if i == wideColumns/atOnce {
			return columns("narrow", 0, sliceColumns)
		}
		return columns("wide", i*atOnce, atOnce)
	})
}

// awaitRest lets the compaction and repair that follow a load end, so that they are not
// charged to whichever measurement comes next.
func (t tableCluster) awaitRest() error {
	const look = 250 * time.Millisecond
	for used, start := math.Inf(-1), time.Now(); time.Since(start) < 15*time.Second; time.Sleep(look) {
		each, err := eachProcess(t.Cluster, cpuSeconds)
		if err != nil {
			return err
		}
		before := used
		if used = each[0] + each[1] + each[2]; used-before < look.Seconds()/5 {
			break
		}
	}
	return nil
}

func (t tableCluster) measure(load tableLoad) (figures, error) {
	if load.prepare != nil {
		if err := load.prepare(t); err != nil {
			return figures{}, err
		}
	}
	if err := t.awaitRest(); err != nil {
		return figures{}, err
	}
	clients := make([]*leanClient, load.clients)
	for i := range clients {
		conn, err := net.Dial("tcp", t.Nodes[i%len(t.Nodes)].Addr("http"))
		if err != nil {
			return figures{}, err
		}
		defer conn.Close()
		clients[i] = &leanClient{conn: conn, in: bufio.NewReader(conn)}
	}
	request := func(client, _ int) error { return load.request(clients[client]) }
	if err := request(0, 0); err != nil {
		return figures{}, err
	}
	_, warmUp := closedLoop(t.Cluster, load.clients, t.duration/4, request)
	f, err := closedLoop(t.Cluster, load.clients, t.duration, request)
	return f, cmp.Or(warmUp, err)
}

// leanClient leaves the CPU to the servers, so that the ratios are theirs. The yardstick
// knows no tables.
type leanClient struct {
	conn    net.Conn
	in      *bufio.Reader
	request []byte
	reply   bytes.Buffer
}

func (c *leanClient) do(method, path string, body []byte) error {
	c.request = fmt.Appendf(c.request[:0], "%s %s HTTP/1.1\r\nHost: localhost\r\nContent-Length: %d\r\n\r\n%s", method, path, len(body), body)
	if _, err := c.conn.Write(c.request); err != nil {
		return err
	}
	reply, err := http.ReadResponse(c.in, nil)
	if err != nil {
		return err
	}
	defer reply.Body.Close()
	c.reply.Reset()
	if _, err = c.reply.ReadFrom(reply.Body); err == nil && reply.StatusCode >= http.StatusMultipleChoices {
		err = fmt.Errorf("%s: %s", reply.Status, c.reply.Bytes())
	}
	return err
}
