package main

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"dynring/test/harness"
)

// withTwo lends use two fresh clusters.
func (b *bench) withTwo(first, second harness.Options, use func(first, second *harness.Cluster) error) error {
	return b.withCluster(first, func(one *harness.Cluster) error {
		return b.withCluster(second, func(other *harness.Cluster) error { return use(one, other) })
	})
}

func (b *bench) keyShapes() error {
	return b.withBare(func(bare *harness.Cluster) error {
		return b.withCluster(harness.Options{}, func(c *harness.Cluster) error {
			var pairs []pair
			for _, s := range []shape{standard, hotKey, skewedKeys, loneClient, manyClients, tinyValues, largeValues, hugeValues} {
				for _, m := range []mix{writes, reads} {
					pairs = append(pairs, pair{s.name + ", " + m.name, b.on(c, overHTTP, s, m), b.on(bare, overHTTP, s, m), target{leastRate: overBare}})
				}
			}
			outcomes, err := b.judge("dynring", "`bare`", pairs)
			if b.chart == "" {
				return err
			}
			return errors.Join(err, drawChart(b.chart, outcomes))
		})
	})
}

// overBare is the share of bare's throughput that every shape should reach.
const overBare = 0.85

func (b *bench) nodeCounts() error {
	return b.withTwo(harness.Options{}, harness.Options{Nodes: 1}, func(three, one *harness.Cluster) error {
		return b.withCluster(harness.Options{Nodes: 7}, func(seven *harness.Cluster) error {
			var pairs []pair
			add := func(c *harness.Cluster, name string, p protocol, clients int, t target) {
				s := standard
				s.clients = clients
				for _, m := range []mix{writes, reads} {
					pairs = append(pairs, pair{name + ", " + m.name, b.on(c, p, s, m), b.on(three, p, standard, m), t})
				}
			}
			asBusy := standard.clients * 7 / 3 // as many for each node
			add(one, "1 node, HTTP, 64 clients", overHTTP, standard.clients, target{})
			add(seven, "7 nodes, HTTP, 64 clients", overHTTP, standard.clients, target{mostCPU: 1.5})
			add(seven, "7 nodes, HTTP, 149 clients", overHTTP, asBusy, target{mostCPU: 1.5})
			add(seven, "7 nodes, CQL, 149 clients", overCQL, asBusy, target{mostCPU: 1.5})
			_, err := b.judge("So many nodes", "3 nodes, 64 clients", pairs)
			return err
		})
	})
}

func (b *bench) interfaces() error {
	return b.withCluster(harness.Options{}, func(c *harness.Cluster) error {
		var pairs []pair
		add := func(p protocol, shapes ...shape) {
			for _, s := range shapes {
				pairs = append(pairs, pair{p.name + ", " + strings.ToLower(s.name[:1]) + s.name[1:], b.on(c, p, s, half), b.on(c, overHTTP, s, half), target{}})
			}
		}
		add(inBatches, tinyValues, standard, largeValues)
		add(asCells, standard, hotKey, largeValues, hugeValues)
		add(overCQL, tinyValues, hotKey, loneClient, manyClients, largeValues, hugeValues)
		add(overZooKeeper, tinyValues, hotKey, manyClients, largeValues)
		_, err := b.judge("This way", "Single keys", pairs)
		return err
	})
}

// steadyLoad takes etcd's peak from the yardstick, which has etcd's own client.
func (b *bench) steadyLoad() error {
	return b.withEtcd(func(etcd *harness.Cluster) error {
		return b.withCluster(harness.Options{}, func(c *harness.Cluster) error {
			peak, err := b.load("etcd", etcd.Nodes, "-reads", half.reads, "-for", (2 * b.duration).String())
			if err != nil {
				return err
			}
			ctx, cancel := context.WithCancel(context.Background())
			defer cancel()
			// Enough clients that a stall of 50 ms holds no request back.
			s, rate := standard, peak.OpsPerSecond/2
			s.clients = int(rate / 20)
			var contenders []contender
			for i, l := range []load{b.on(c, overHTTP, s, half), b.on(etcd, overEtcd, s, half)} {
				requests, err := l.connect(ctx)
				if err != nil {
					return err
				}
				contenders = append(contenders, contender{[]string{"dynring", "etcd"}[i], func([]mix, ...string) ([]figures, error) {
					f, err := openLoop(l.on, len(requests), rate, 6*b.duration, func(client, _ int) error { return requests[client]() })
					return []figures{f}, err
				}})
			}
			results, err := b.interleave(contenders, []mix{half})
			if err != nil {
				return err
			}
			ours, theirs := results["dynring"][half], results["etcd"][half]
			fmt.Fprintf(b.out, "| At %s requests a second | dynring | etcd | Ratio | Target |\n|---|--:|--:|--:|---|\n", rounded(rate))
			row := func(name string, ours, theirs float64, verdict string) {
				fmt.Fprintf(b.out, "| %s | %.1f ms | %.1f ms | %.2f | %s |\n", name, ours, theirs, ours/theirs, verdict)
			}
			row("Median", ours.P50, theirs.P50, "")
			row("p99", ours.P99, theirs.P99, "")
			row("p99.9", ours.P999, theirs.P999, marked("≤ 0.5", ours.P999 <= theirs.P999/2 && ours.Errors == 0))
			return nil
		})
	})
}
