package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"time"

	"dynring/client"
	"dynring/status"
	"dynring/test/harness"
)

const (
	// At ten million keys, values of this size make about four times the default --memory.
	dataValueSize = 100
	dataBucket    = "data"
)

func (b *bench) muchData() error {
	return b.withData(b.dataKeys, func(large *harness.Cluster) error {
		return b.withData(b.dataKeys/10, func(small *harness.Cluster) error {
			on := func(c *harness.Cluster, keys int, m mix) load {
				s := shape{size: dataValueSize, keys: keys, clients: standard.clients}
				return load{c, 1, func(ctx context.Context) ([]func() error, error) { return s.requests(ctx, c, overHTTP, dataBucket, m) }}
			}
			var pairs []pair
			for _, m := range []mix{reads, writes, half} {
				pairs = append(pairs, pair{"Keys, " + m.name, on(large, b.dataKeys, m), on(small, b.dataKeys/10, m), target{leastRate: 0.7}})
			}
			longer := *b // so that a turn sees compactions
			longer.duration *= 3
			if _, err := longer.judge(rounded(float64(b.dataKeys))+" keys", rounded(float64(b.dataKeys/10)), pairs); err != nil {
				return err
			}
			var memory, restart [2]float64
			for i, c := range []*harness.Cluster{large, small} {
				sizes, err := eachProcess(c, anonymousMiB)
				if err != nil {
					return err
				}
				memory[i] = slices.Max(sizes)
			}
			for i, c := range []*harness.Cluster{small, large} {
				c.Nodes[0].Kill()
				began := time.Now()
				if err := c.Nodes[0].Start(); err != nil {
					return err
				}
				restart[1-i] = time.Since(began).Seconds()
			}
			fmt.Fprintf(b.out, "| Then the fullest node's RssAnon, MiB | %.0f | %.0f | %.2f | | %s |\n", memory[0], memory[1], memory[0]/memory[1], marked("≤ 1.1", memory[0] <= 1.1*memory[1]))
			fmt.Fprintf(b.out, "| From kill -9 to ready, s | %.1f | %.1f | %.2f | | %s |\n", restart[0], restart[1], restart[0]/restart[1], marked("≤ 5 s", restart[0] <= 5))
			return nil
		})
	})
}

// withData lends use a cluster that holds so many keys, and has read them since its start.
func (b *bench) withData(keys int, use func(*harness.Cluster) error) error {
	ready := settled(func(c *harness.Cluster) error {
		if err := fill(c, keys); err != nil {
			return err
		}
		began := time.Now()
		for _, n := range c.Nodes {
			if err := harness.Await(func() error { return indexed(n) }); err != nil {
				return err
			}
		}
		progress("%d keys: indexed after %.0f s", keys, time.Since(began).Seconds())
		return use(c)
	})
	if b.dataFolder == "" {
		return b.withLayout(harness.Options{}, ready)
	}
	dir := filepath.Join(b.dataFolder, strconv.Itoa(keys))
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	return b.withLayoutIn(dir, harness.Options{}, ready)
}

func indexed(n *harness.Node) error {
	report, err := n.Status()
	if slices.ContainsFunc(report.Nodes, func(n status.Node) bool { return n.Repair.Task == status.TaskIndexing }) {
		return errors.New("a node is still reading its records")
	}
	return err
}

// fill writes the keys in steps, and skips those that an earlier run has marked as done.
func fill(c *harness.Cluster, keys int) error {
	const step = 25_000
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	return inParallel((keys+step-1)/step, len(c.Nodes), func(i int) error {
		first := i * step
		db, err := goClient(ctx, c.Nodes[i%len(c.Nodes)])
		if err != nil {
			return err
		}
		if _, err = db.Get(ctx, "filled", keyName(first), client.ReadOptions{}); !errors.Is(err, client.ErrNotFound) {
			return err
		}
		if i%4 == 0 {
			progress("%d keys: writing from %d", keys, first)
		}
		put := client.Op{Kind: client.OpPut, Value: randomValue(dataValueSize)}
		if err = harness.Await(func() error { return inBulk(db, dataBucket, first, min(first+step, keys), put) }); err == nil {
			_, err = db.Put(ctx, "filled", keyName(first), nil, client.WriteOptions{})
		}
		return err
	})
}
