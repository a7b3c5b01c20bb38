package main

import (
	"errors"
	"time"

	"dynring/test/harness"
)

func (b *bench) keyValue() error {
	results, err := b.compare([]contender{b.dynring("http"), b.peer("bare"), b.peer("etcd")}, mixes)
	if err != nil {
		return err
	}
	failed := 0.0
	for _, m := range mixes {
		ours := results["dynring"][m]
		b.atLeast(m.name+": throughput, dynring / bare", ours.OpsPerSecond/results["bare"][m].OpsPerSecond, overBare)
		b.atLeast(m.name+": throughput, dynring / etcd", ours.OpsPerSecond/results["etcd"][m].OpsPerSecond, 2)
		failed += ours.Errors
	}
	b.atMost("failed requests", failed, 0)
	return nil
}

func (b *bench) faults() error {
	results, err := b.compare([]contender{
		b.withFault("healthy", func(*harness.Node) error { return nil }),
		b.withFault("killed", func(n *harness.Node) error { n.Kill(); return nil }),
		b.withFault("frozen", (*harness.Node).Freeze),
	}, []mix{half})
	if err != nil {
		return err
	}
	for _, fault := range []string{"killed", "frozen"} {
		b.atMost(fault+": failed requests", results[fault][half].Errors, 0)
		b.atMost(fault+": p99 / healthy p99", results[fault][half].P99/results["healthy"][half].P99, 2)
	}
	return nil
}

// withFault loads two nodes and strikes the third early in the measured time, which so covers
// the requests in flight, the seconds before gossip notices, and those after.
func (b *bench) withFault(name string, strike func(*harness.Node) error) contender {
	return contender{name, func(mixes []mix, _ ...string) ([]figures, error) {
		all := make([]figures, len(mixes))
		for i, m := range mixes {
			err := b.withCluster(harness.Options{}, func(c *harness.Cluster) (err error) {
				survivors, victim := c.Nodes[:2], c.Nodes[2]
				if _, err := b.load("http", survivors, "-reads", m.reads, "-for", "100ms"); err != nil { // fills and warms
					return err
				}
				struck := make(chan error, 1)
				time.AfterFunc(b.duration/8, func() { struck <- strike(victim) })
				all[i], err = b.load("http", survivors, "-reads", m.reads, "-fill=false", "-warmup", "0s", "-for", (3 * b.duration).String())
				return errors.Join(err, <-struck)
			})
			if err != nil {
				return nil, err
			}
		}
		return all, nil
	}}
}
