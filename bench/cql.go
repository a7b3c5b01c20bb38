package main

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"text/tabwriter"
	"time"

	"dynring/test/harness"
)

// A cqlMix is one of the yardstick's, or one of YCSB's.
type cqlMix struct {
	name  string
	ycsb  bool
	flags []string
}

func cqlMixes() (all []cqlMix) {
	for _, m := range mixes {
		all = append(all, cqlMix{m.name, false, []string{"-protocol", "cql", "-reads", m.reads}})
	}
	for name := range strings.FieldsSeq("A B C D E") {
		all = append(all, cqlMix{"YCSB " + name, true, []string{"-mix", name}})
	}
	return all
}

func (b *bench) besideSyncingCassandra() error {
	return b.besideCassandra("batch", func(name string, ours, theirs figures) {
		b.atLeast(name+": throughput, dynring / Cassandra", ours.OpsPerSecond/theirs.OpsPerSecond, 3)
		b.atMost(name+": CPU time each", ours.CPUPerOp/theirs.CPUPerOp, 0.2)
		b.atMost(name+": p99", ours.P99/theirs.P99, 0.5)
		b.atMost(name+": resident memory", ours.ResidentMiB/theirs.ResidentMiB, 0.25)
	})
}

func (b *bench) besideDefaultCassandra() error {
	return b.besideCassandra("periodic", func(name string, ours, theirs figures) {
		b.atLeast(name+": throughput, dynring / Cassandra", ours.OpsPerSecond/theirs.OpsPerSecond, 2)
	})
}

// besideCassandra measures one store and then the other. Cassandra takes too long to warm up
// to be started afresh for each round.
func (b *bench) besideCassandra(sync string, judge func(name string, ours, theirs figures)) (err error) {
	var ours, theirs []figures
	if b.peers {
		if theirs, err = b.measureCassandra(sync); err != nil {
			return err
		}
	}
	err = b.withCluster(harness.Options{}, func(c *harness.Cluster) (err error) {
		var processes []*harness.Process
		for _, n := range c.Nodes {
			processes = append(processes, n.Process)
		}
		ours, err = b.measureCQL("dynring", c.Addrs("cql"), processes, 0)
		return err
	})
	if err != nil || !b.peers {
		return err
	}
	failed := 0.0
	for i, m := range cqlMixes() {
		judge(m.name, ours[i], theirs[i])
		failed += ours[i].Errors
	}
	b.atMost("dynring's failed requests", failed, 0)
	return nil
}

func (b *bench) measureCassandra(sync string) (_ []figures, err error) {
	dir, err := os.MkdirTemp("", "dynring-bench")
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(dir)) }()
	cassandra, err := harness.LaunchCassandra(dir, 3, "SYNC="+sync)
	if err != nil {
		return nil, err
	}
	defer cassandra.Close()
	if err := cassandra.AwaitReady(); err != nil {
		return nil, err
	}
	return b.measureCQL("Cassandra", cassandra.Addrs, cassandra.Nodes, b.cassandraWarmUp)
}

// measureCQL fills both tables and warms the servers up on every mix. It prints and returns a summary of each.
func (b *bench) measureCQL(store string, addrs []string, processes []*harness.Process, warmUp time.Duration) ([]figures, error) {
	yardstick, err := b.loadProgram()
	ycsb, ycsbErr := harness.YCSB()
	if err := cmp.Or(err, ycsbErr); err != nil {
		return nil, err
	}
	var pids []string
	for _, p := range processes {
		pids = append(pids, strconv.Itoa(p.PID()))
	}
	all, filled := cqlMixes(), map[string]bool{}
	run := func(stage string, m cqlMix, flags ...string) (figures, error) {
		program := yardstick
		if m.ycsb {
			program = ycsb
		}
		common := []string{"-addrs", strings.Join(addrs, ","), "-pids", strings.Join(pids, ","), "-warmup=200ms", fmt.Sprint("-fill=", !filled[program])}
		lines, err := measure(harness.Command(program, slices.Concat(m.flags, b.loadFlags(), common, flags)...), 1)
		if err != nil {
			return figures{}, fmt.Errorf("%s, %s: %w", store, m.name, err)
		}
		filled[program] = true
		fmt.Fprintf(os.Stderr, "%s: %s, %s: %.0f/s\n", stage, store, m.name, lines[0].OpsPerSecond)
		return lines[0], nil
	}
	// Round the mixes, so that the JVMs compile for all of them. Few clients leave the compilers more of the cores.
	for i, end := 0, time.Now().Add(warmUp); time.Now().Before(end); i++ {
		if _, err := run("warming up", all[i%len(all)], "-for=3s", "-clients=6"); err != nil {
			return nil, err
		}
	}
	runs := make([][]figures, len(all))
	for round := range b.rounds {
		for i, m := range all {
			f, err := run(fmt.Sprintf("round %d of %d", round+1, b.rounds), m)
			if err != nil {
				return nil, err
			}
			runs[i] = append(runs[i], f)
		}
	}
	summaries := make([]figures, len(all))
	table := tabwriter.NewWriter(b.out, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, store+"\trequests/s\tp50 ms\tp99 ms\tserver CPU µs each\tresident MiB, all three\terrors")
	for i, m := range all {
		f := summarize(runs[i])
		summaries[i] = f
		fmt.Fprintf(table, "%s\t%.0f\t%.1f\t%.1f\t%.0f\t%.0f\t%.0f\n", m.name, f.OpsPerSecond, f.P50, f.P99, f.CPUPerOp, f.ResidentMiB, f.Errors)
	}
	fmt.Fprintln(table)
	return summaries, table.Flush()
}
