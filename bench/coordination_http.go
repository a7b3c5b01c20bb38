package main

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"dynring/client"
	"dynring/test/harness"
)

// An operation is what each of some clients does in a closed loop, under a name of its own.
type operation struct {
	name    string
	clients int
	do      func(ctx context.Context, db *client.Client, own string) error
}

func setConfig(ctx context.Context, db *client.Client, own string) error {
	_, err := db.SetConfig(ctx, own, make([]byte, 1000), client.Conditions{})
	return err
}

func getConfig(ctx context.Context, db *client.Client, own string) error {
	_, err := db.GetConfig(ctx, own)
	return err
}

func lockAndRelease(ctx context.Context, db *client.Client, name string) error {
	lease, err := db.Acquire(ctx, name, client.LockOptions{Wait: time.Minute})
	if err != nil {
		return err
	}
	return db.Release(ctx, lease)
}

var operations = []operation{
	{"config set", 64, setConfig},
	{"config get", 64, getConfig},
	{"lock and release", 64, lockAndRelease},
	{"lock and release, all one lock", 64, func(ctx context.Context, db *client.Client, _ string) error { return lockAndRelease(ctx, db, "shared") }},
	{"config set, one client", 1, setConfig},
	{"config get, one client", 1, getConfig},
	{"lock and release, one client", 1, lockAndRelease},
}

func (b *bench) coordinationOverHTTP() error {
	var names []mix
	for _, o := range operations {
		names = append(names, mix{name: o.name})
	}
	_, err := b.compare([]contender{{"dynring", func([]mix, ...string) (all []figures, err error) {
		err = b.withCluster(harness.Options{}, func(c *harness.Cluster) error {
			for _, o := range operations {
				f, err := b.drive(c, o)
				if err != nil {
					return fmt.Errorf("%s: %w", o.name, err)
				}
				all = append(all, f)
			}
			return nil
		})
		return all, err
	}}}, names)
	return err
}

// drive spreads the clients over the nodes. The yardstick knows neither locks nor configuration.
func (b *bench) drive(c *harness.Cluster, o operation) (figures, error) {
	var nodes []*client.Client
	for _, n := range c.Nodes {
		db, err := client.New(client.Config{Addrs: []string{n.Addr("http")}})
		if err == nil {
			err = n.AwaitCoordination()
		}
		if err != nil {
			return figures{}, err
		}
		defer db.Close()
		nodes = append(nodes, db)
	}
	before, err := eachProcess(c, cpuSeconds)
	if err != nil {
		return figures{}, err
	}
	var failed atomic.Int64
	var clients sync.WaitGroup
	each, began := make([][]float64, o.clients), time.Now()
	for i := range each {
		clients.Go(func() {
			// A lone client visits all nodes, or the figure would depend on which one leads.
			for turn, start := i, time.Now(); start.Sub(began) < b.duration; turn, start = turn+1, time.Now() {
				if o.do(context.Background(), nodes[turn%len(nodes)], fmt.Sprint("client", i)) != nil {
					failed.Add(1)
				} else {
					each[i] = append(each[i], milliseconds(time.Since(start)))
				}
			}
		})
	}
	clients.Wait()
	elapsed, latencies := time.Since(began), slices.Concat(each...)
	after, err := eachProcess(c, cpuSeconds)
	if err != nil {
		return figures{}, err
	}
	if len(latencies) == 0 {
		return figures{}, fmt.Errorf("all %d requests failed", failed.Load())
	}
	slices.Sort(latencies)
	count, cpu := float64(len(latencies)), 0.0
	for i := range after {
		cpu += after[i] - before[i]
	}
	quantile := func(q float64) float64 { return latencies[int(q*(count-1))] }
	return figures{
		OpsPerSecond: count / elapsed.Seconds(), P50: quantile(.5), P99: quantile(.99), P999: quantile(.999),
		Errors: float64(failed.Load()), CPUPerOp: 1e6 * cpu / count,
	}, nil
}
