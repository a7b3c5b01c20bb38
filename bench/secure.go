package main

import (
	"context"
	"crypto/rand"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"dynring/test/harness"
)

// transferKeys is the size of the file that dynctl imports and exports.
const transferKeys = 10_000

// secure has TLS between the nodes too, as every cluster off loopback does.
func (b *bench) secure() error {
	return b.withTwo(harness.Options{Secure: true}, harness.Options{}, func(secured, open *harness.Cluster) error {
		var pairs []pair
		add := func(name string, on func(*harness.Cluster) load) {
			pairs = append(pairs, pair{name, on(secured), on(open), target{}})
		}
		for _, p := range []protocol{overHTTP, inBatches, asCells, overCQL, overZooKeeper} {
			add(p.name+", half each", func(c *harness.Cluster) load { return b.on(c, p, standard, half) })
		}
		add("HTTP, 100 kB, half each", func(c *harness.Cluster) load { return b.on(c, overHTTP, largeValues, half) })
		for _, o := range operations {
			if o.clients > 1 {
				add(strings.ToUpper(o.name[:1])+o.name[1:], o.on)
			}
		}
		add("`dynctl put`, one at a time", func(c *harness.Cluster) load { return b.dynctl(c, 1, "put", "one", "key", "value") })
		for _, way := range [][2]string{{"import", "in.jsonl"}, {"export", "out.jsonl"}} {
			add("`dynctl "+way[0]+"`, keys", func(c *harness.Cluster) load { return b.dynctl(c, transferKeys, way[0], "bulk", way[1]) })
		}
		_, err := b.judge("TLS and login", "Open", pairs)
		return err
	})
}

func (o operation) on(c *harness.Cluster) load {
	return load{c, 1, func(ctx context.Context) ([]func() error, error) {
		return eachClient(c, o.clients, func(n *harness.Node) (func() error, error) {
			own := rand.Text()
			db, err := goClient(ctx, n)
			if err != nil {
				return nil, err
			}
			return func() error { return o.do(ctx, db, own) }, setConfig(ctx, db, own)
		})
	}}
}

// dynctl runs a command in a folder that has in.jsonl, which the bucket bulk holds too.
func (b *bench) dynctl(c *harness.Cluster, items int, args ...string) load {
	folder := filepath.Dir(c.Nodes[0].DataDir)
	run := func(args ...string) error {
		if err := os.RemoveAll(filepath.Join(folder, "out.jsonl")); err != nil {
			return err
		}
		cmd := c.Nodes[0].CtlCommand(args...)
		cmd.Dir = folder
		return harness.Run(cmd).Err()
	}
	return load{c, items, func(context.Context) ([]func() error, error) {
		return []func() error{func() error { return run(args...) }}, b.once(c, "dynctl", func() error {
			var lines []byte
			for i := range transferKeys {
				lines = fmt.Appendf(lines, `{"key": %q, "value": "%x"}`+"\n", keyName(i), randomValue(valueSize/2))
			}
			if err := os.WriteFile(filepath.Join(folder, "in.jsonl"), lines, 0o600); err != nil {
				return err
			}
			return run("import", "bulk", "in.jsonl")
		})
	}}
}
