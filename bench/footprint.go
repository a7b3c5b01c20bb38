package main

import (
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/prometheus/procfs"

	"dynring/test/harness"
)

// memory reports the peak of the fullest node, while the keys are written and then read and overwritten.
func (b *bench) memory() error {
	return b.withCluster(harness.Options{}, func(c *harness.Cluster) error {
		var run figures
		done := make(chan error, 1)
		go func() {
			var err error
			run, err = b.load("http", c.Nodes, "-keys", strconv.Itoa(b.memoryKeys), "-reads", half.reads)
			done <- err
		}()
		peak := 0.0
		for {
			sizes, err := eachProcess(c, anonymousMiB)
			if err != nil {
				return err
			}
			peak = max(peak, slices.Max(sizes))
			select {
			case err := <-done:
				if err != nil {
					return err
				}
				fmt.Fprintf(b.out, "half each: %.0f requests/s, p99 %.1f ms; RssAnon at the end: %.0f MiB\n\n", run.OpsPerSecond, run.P99, sizes)
				b.atMost(fmt.Sprintf("peak RssAnon at %d keys, MiB", b.memoryKeys), peak, 512)
				b.atMost("failed requests", run.Errors, 0)
				return nil
			case <-time.After(100 * time.Millisecond):
			}
		}
	})
}

// idle reports the busiest node of a cluster that holds data and has had a pause.
func (b *bench) idle() error {
	return b.withCluster(harness.Options{}, func(c *harness.Cluster) error {
		if _, err := b.load("http", c.Nodes, "-for", "100ms"); err != nil {
			return err
		}
		time.Sleep(b.duration)
		before, err := eachProcess(c, cpuSeconds)
		if err != nil {
			return err
		}
		window := 3 * b.duration
		time.Sleep(window)
		used, err := eachProcess(c, cpuSeconds)
		if err != nil {
			return err
		}
		for i := range used {
			used[i] -= before[i]
		}
		b.atMost("idle CPU of the busiest node, % of a core", 100*slices.Max(used)/window.Seconds(), 1)
		return nil
	})
}

// start times from the first process's start until all three answer /readyz.
func (b *bench) start() error {
	var seconds [2][]float64 // of a new cluster, and of the same after kill -9 of every node
	for range b.rounds {
		err := b.withLayout(harness.Options{}, func(c *harness.Cluster) error {
			for i := range seconds {
				began := time.Now()
				if err := c.Start(); err != nil {
					return err
				}
				seconds[i] = append(seconds[i], time.Since(began).Seconds())
				for _, n := range c.Nodes {
					n.Kill()
				}
			}
			return nil
		})
		if err != nil {
			return err
		}
	}
	b.atMost("new cluster ready, s", median(seconds[0]), 3)
	b.atMost("ready again after kill -9 of all, s", median(seconds[1]), 3)
	return nil
}

// eachProcess reads one figure from every node's entry in /proc.
func eachProcess(c *harness.Cluster, read func(procfs.Proc) (float64, error)) ([]float64, error) {
	values := make([]float64, len(c.Nodes))
	for i, n := range c.Nodes {
		process, err := procfs.NewProc(n.PID())
		if err == nil {
			values[i], err = read(process)
		}
		if err != nil {
			return nil, fmt.Errorf("%s: %w", n.Name, err)
		}
	}
	return values, nil
}

func anonymousMiB(p procfs.Proc) (float64, error) {
	status, err := p.NewStatus()
	return float64(status.RssAnon) / (1 << 20), err
}

func cpuSeconds(p procfs.Proc) (float64, error) {
	stat, err := p.Stat()
	return stat.CPUTime(), err
}
