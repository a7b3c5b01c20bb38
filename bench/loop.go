package main

import (
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"dynring/test/harness"
)

// closedLoop measures clients that each do one thing after another.
func closedLoop(c *harness.Cluster, count int, duration time.Duration, do func(client, turn int) error) (figures, error) {
	before, err := eachProcess(c, cpuSeconds)
	if err != nil {
		return figures{}, err
	}
	var failed atomic.Int64
	var clients sync.WaitGroup
	each, began := make([][]float64, count), time.Now()
	for i := range each {
		clients.Go(func() {
			for turn, start := 0, time.Now(); start.Sub(began) < duration; turn, start = turn+1, time.Now() {
				if do(i, turn) != nil {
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
	done, cpu := float64(len(latencies)), 0.0
	for i := range after {
		cpu += after[i] - before[i]
	}
	quantile := func(q float64) float64 { return latencies[int(q*(done-1))] }
	return figures{
		OpsPerSecond: done / elapsed.Seconds(), P50: quantile(.5), P99: quantile(.99), P999: quantile(.999),
		Errors: float64(failed.Load()), CPUPerOp: 1e6 * cpu / done,
	}, nil
}
