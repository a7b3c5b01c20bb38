package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"dynring/client"
	"dynring/status"
	"dynring/test/harness"
)

const mebibyte = 1 << 20

func (b *bench) repair() error {
	return b.withLoaded(func(l loaded) error {
		for _, measure := range []func() error{l.compareEqual, l.mendFew, l.joinIdle, l.repairUnderLoad, l.joinUnderLoad} {
			if _, err := l.repair(); err != nil {
				return err
			}
			if err := measure(); err != nil {
				return err
			}
			fmt.Fprintln(b.out)
		}
		failed, err := metric(l.Nodes[:2], "dynring_http_errors_total", "/v1/kv/")
		b.atMost("failed requests", failed, 0)
		return err
	})
}

func (l loaded) compareEqual() error {
	run, err := l.repair()
	var bytes int64
	for _, n := range run.Nodes {
		bytes += n.Bytes
	}
	fmt.Fprintf(l.out, "equal replicas of %d keys, each against each: %.1f ms, %d bytes\n", l.repairKeys, 1000*run.Seconds, bytes)
	l.atMost("comparing equal replicas, s", run.Seconds, 1)
	return err
}

// miss stops the third node, and overwrites some keys without it.
func (l loaded) miss(keys int) (*harness.Node, error) {
	n := l.Nodes[2]
	return n, errors.Join(n.Stop(), l.write(client.OpPut, keys))
}

// mend starts a node, and returns when it has compared itself with all others unasked.
func (l loaded) mend(n *harness.Node) (status.Node, error) {
	if err := n.Start(); err != nil {
		return status.Node{}, err
	}
	return l.await(n, func(n status.Node) bool { return !n.Repair.Compared.IsZero() && n.Repair.Task == "" })
}

func repairTraffic(nodes []*harness.Node) (float64, error) {
	received, err := metric(nodes, "dynring_repair_received_bytes_total", "")
	sent, sentErr := metric(nodes, "dynring_repair_sent_bytes_total", "")
	return received + sent, errors.Join(err, sentErr)
}

func (l loaded) mendFew() error {
	n, err := l.miss(100)
	if err != nil {
		return err
	}
	before, err := repairTraffic(l.Nodes[:2])
	if err != nil {
		return err
	}
	began := time.Now()
	report, err := l.mend(n)
	if err != nil {
		return err
	}
	took := time.Since(began)
	if _, err := l.repair(); err != nil {
		return err
	}
	after, err := repairTraffic(l.Nodes)
	fmt.Fprintf(l.out, "a node that missed 100 writes: %d records mended %.1f s after its start, which includes reading all its records\n",
		report.Repair.Mended, took.Seconds())
	l.atMost("mending 100 scattered keys, MB", (after-before)/1e6, 5)
	return err
}

// underLoad compares the clients' throughput during work with that just before prepare and after work.
func (l loaded) underLoad(what string, prepare, work func() error) error {
	load, err := l.startTraffic()
	if err != nil {
		return err
	}
	defer load.Kill()
	wait := func() error { time.Sleep(l.duration); return nil }
	before, _, err := load.rateDuring(wait)
	if err = errors.Join(err, prepare()); err != nil {
		return err
	}
	during, seconds, err := load.rateDuring(work)
	if err != nil {
		return err
	}
	after, _, err := load.rateDuring(wait)
	fmt.Fprintf(l.out, "%s under load took %.1f s; requests/s before, during and after: %.0f, %.0f, %.0f\n", what, seconds, before, during, after)
	l.atLeast("throughput during "+what+" / before", during/before, 0.7)
	return err
}

func (l loaded) repairUnderLoad() error {
	var n *harness.Node
	return l.underLoad("a repair",
		func() (err error) { n, err = l.miss(10_000); return err },
		func() error { _, err := l.mend(n); return err })
}

// join returns a new node's report once it is active, and how long it took from its start.
func (l loaded) join() (report status.Node, took time.Duration, err error) {
	n, err := l.Add()
	if err != nil {
		return report, 0, err
	}
	began := time.Now()
	if err := n.Launch(); err != nil {
		return report, 0, err
	}
	report, err = l.await(n, func(n status.Node) bool { return n.Up && n.State == "active" })
	return report, time.Since(began), err
}

func (l loaded) joinIdle() error {
	puts, err := l.load("http", l.Nodes, "-reads", writes.reads, "-fill=false", "-keys", fmt.Sprint(l.repairKeys))
	if err != nil {
		return err
	}
	report, took, err := l.join()
	if err != nil {
		return err
	}
	rate, fairShare := float64(report.Repair.Mended)/took.Seconds(), float64(l.repairKeys)*valueSize*3/4
	fmt.Fprintf(l.out, "a fourth node fetched %d keys in %.2f s from its start: %.0f keys/s; single PUTs: %.0f/s\n",
		report.Repair.Mended, took.Seconds(), rate, puts.OpsPerSecond)
	l.atLeast("filling a node / single PUTs, keys a second", rate/puts.OpsPerSecond, 5)
	l.atMost("bytes moved / its fair share of the values", float64(report.Repair.BytesReceived+report.Repair.BytesSent)/fairShare, 1.2)

	if err := l.client.RemoveNode(context.Background(), report.Name, "", false); err != nil {
		return err
	}
	_, err = l.Nodes[len(l.Nodes)-1].Wait()
	return errors.Join(err, l.AwaitSettled())
}

func (l loaded) joinUnderLoad() error {
	return l.underLoad("a join", func() error { return nil }, func() error { _, _, err := l.join(); return err })
}

func (b *bench) space() error {
	return b.withLoaded(func(l loaded) error {
		for range 10 {
			if err := l.write(client.OpPut, b.repairKeys); err != nil {
				return err
			}
		}
		live := float64(b.repairKeys) * valueSize / mebibyte
		if err := l.settle("after ten overwrites of each key", time.Now(), 3*live+256); err != nil {
			return err
		}
		if err := l.write(client.OpDelete, b.repairKeys); err != nil {
			return err
		}
		deleted := time.Now()
		err := harness.Await(func() error {
			purged, err := metric(l.Nodes, "dynring_records_purged_total", "")
			if err == nil && purged < float64(len(l.Nodes)*b.repairKeys) {
				err = fmt.Errorf("only %.0f records are purged", purged)
			}
			return err
		})
		return errors.Join(err, l.settle("after deleting all", deleted, 256))
	})
}

// settle reports the fullest node's disk use, once that has stood still for a while.
func (l loaded) settle(when string, began time.Time, limit float64) error {
	const still = 35 * time.Second
	var used float64
	changed := time.Now()
	for ; time.Since(changed) < still; time.Sleep(time.Second) {
		cluster, err := l.Nodes[0].Status()
		if err != nil {
			return err
		}
		now := float64(slices.MaxFunc(cluster.Nodes, func(a, b status.Node) int { return int(a.DiskUsed - b.DiskUsed) }).DiskUsed / mebibyte)
		if now != used {
			used, changed = now, time.Now()
		}
	}
	fmt.Fprintf(l.out, "%s: settled within %.0f s\n", when, changed.Sub(began).Seconds())
	l.atMost("disk "+when+", MiB", used, float64(int(limit)))
	return nil
}
