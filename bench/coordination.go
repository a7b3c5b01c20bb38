package main

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/go-zookeeper/zk"
	"golang.org/x/sync/errgroup"

	"dynring/test/harness"
)

const kills = 10

func (b *bench) zooKeeperSpeed() error {
	results, err := b.compare([]contender{b.dynring("zookeeper"), b.peer("zookeeper")}, []mix{writes, reads}, "-warmup", warmUp)
	if err != nil {
		return err
	}
	ours, theirs := results["dynring"], results["zookeeper"]
	fmt.Fprintf(b.out, "resident MiB, all three: dynring %.0f, zookeeper %.0f\n\n", ours[reads].ResidentMiB, theirs[reads].ResidentMiB)
	b.atLeast("writes: throughput, dynring / zookeeper", ours[writes].OpsPerSecond/theirs[writes].OpsPerSecond, 3)
	b.atMost("reads: CPU time, dynring / zookeeper", ours[reads].CPUPerOp/theirs[reads].CPUPerOp, 0.5)
	b.atMost("resident memory, dynring / zookeeper", ours[reads].ResidentMiB/theirs[reads].ResidentMiB, 0.5)
	b.atMost("failed requests", ours[writes].Errors+ours[reads].Errors, 0)
	return nil
}

// oneClient measures at a follower and at the leader, since a follower adds two hops.
func (b *bench) oneClient() error {
	p50 := map[string]float64{}
	places := []string{"the leader", "a follower"}
	err := b.eachEnsemble(func(e ensemble) error {
		leader, follower, err := e.roles()
		if err != nil {
			return err
		}
		for i, n := range []*harness.Node{leader, follower} {
			var runs []figures
			for range b.rounds {
				run, err := b.load("zookeeper", []*harness.Node{n}, "-clients", "1", "-reads", writes.reads, "-fill=false")
				if err != nil {
					return err
				}
				runs = append(runs, run)
			}
			f := summarize(runs)
			p50[e.name+places[i]] = f.P50
			fmt.Fprintf(b.out, "%s, at %s: p50 %.2f ms, p99 %.2f ms, %.0f errors\n", e.name, places[i], f.P50, f.P99, f.Errors)
		}
		return nil
	})
	for _, place := range places {
		if err == nil && b.peers {
			b.atMost("p50 at "+place+", dynring / zookeeper", p50["dynring"+place]/p50["zookeeper"+place], 1)
		}
	}
	return err
}

func (e ensemble) roles() (leader, follower *harness.Node, err error) {
	leader, err = harness.AwaitLeader(e.Nodes)
	return leader, e.Nodes[(slices.Index(e.Nodes, leader)+1)%len(e.Nodes)], err
}

func (b *bench) failover() error {
	return b.eachEnsemble(func(e ensemble) error {
		killed, err := e.pauses(kills, func(n *harness.Node) error { n.Kill(); return nil }, func(n *harness.Node) error { return e.start(n) })
		if err != nil {
			return err
		}
		frozen, err := e.pauses(b.rounds, (*harness.Node).Freeze, func(n *harness.Node) error { return errors.Join(n.Thaw(), e.awaitWhole()) })
		if err != nil {
			return err
		}
		fmt.Fprintf(b.out, "%s, leader killed: median %.0f ms of %.0f\n", e.name, median(killed), killed)
		fmt.Fprintf(b.out, "%s, leader frozen: median %.0f ms of %.0f\n", e.name, median(frozen), frozen)
		if e.name == "dynring" {
			b.atMost("median pause after a kill, ms", median(killed), 200)
			b.atMost("longest pause after a freeze, ms", slices.Max(frozen), 2000)
		}
		return nil
	})
}

// pauses strikes the leader count times, and returns each time's longest gap, in milliseconds,
// between the acknowledged writes of a client at a follower.
func (e ensemble) pauses(count int, strike, heal func(*harness.Node) error) (gaps []float64, err error) {
	for range count {
		leader, follower, err := e.roles()
		if err != nil {
			return nil, err
		}
		conn, err := dial(follower, 1024)
		if err != nil {
			return nil, err
		}
		gap, err := longestGap(conn, func() error { return strike(leader) })
		conn.Close()
		if err := errors.Join(err, heal(leader)); err != nil {
			return nil, err
		}
		gaps = append(gaps, milliseconds(gap))
	}
	return gaps, nil
}

func longestGap(conn *zk.Conn, strike func() error) (longest time.Duration, err error) {
	const before, after = 100, 100 // writes
	last := time.Now()
	for done := 0; done < before+after; {
		if _, err := conn.Set("/", nil, -1); err != nil {
			if time.Since(last) > harness.Patience {
				return 0, err
			}
			continue
		}
		if done++; done > before {
			longest = max(longest, time.Since(last))
		}
		if last = time.Now(); done == before {
			if err := strike(); err != nil {
				return 0, err
			}
		}
	}
	return longest, nil
}

func milliseconds(d time.Duration) float64 { return d.Seconds() * 1000 }

// endurance keeps both cores busy with znodes and keys at once. Every election starts an epoch.
func (b *bench) endurance() error {
	return b.withCluster(harness.Options{}, func(c *harness.Cluster) error {
		before, err := zabEpoch(c)
		if err != nil {
			return err
		}
		if _, err := b.loadProgram(); err != nil {
			return err
		}
		var znodes, keys figures
		var loads errgroup.Group
		for port, result := range map[string]*figures{"zookeeper": &znodes, "http": &keys} {
			loads.Go(func() (err error) {
				*result, err = b.load(port, c.Nodes, "-reads", half.reads, "-for", b.endure.String())
				return err
			})
		}
		if err := loads.Wait(); err != nil {
			return err
		}
		after, err := zabEpoch(c)
		if err != nil {
			return err
		}
		fmt.Fprintf(b.out, "znodes: %.0f requests/s, p99.9 %.0f ms; keys: %.0f requests/s, p99.9 %.0f ms\n\n", znodes.OpsPerSecond, znodes.P999, keys.OpsPerSecond, keys.P999)
		b.atMost("elections in "+b.endure.String(), float64(after-before), 0)
		b.atMost("failed requests", znodes.Errors+keys.Errors, 0)
		return nil
	})
}

// zabEpoch reads the epoch off the zxid of a fresh write.
func zabEpoch(c *harness.Cluster) (int64, error) {
	if err := c.Nodes[0].AwaitCoordination(); err != nil {
		return 0, err
	}
	conn, err := dial(c.Nodes[0], 1024)
	if err != nil {
		return 0, err
	}
	defer conn.Close()
	stat, err := conn.Set("/", nil, -1)
	if err != nil {
		return 0, err
	}
	return stat.Mzxid >> 32, nil
}
