package main

import (
	"fmt"
	"math"
	"slices"
	"sync"
	"time"

	"dynring/test/harness"
)

// closedLoop measures clients that each do one thing after another.
func closedLoop(c *harness.Cluster, count int, duration time.Duration, do func(client, turn int) error) (figures, error) {
	began := time.Now()
	return timeClients(c, count, do, func() (time.Time, bool) {
		now := time.Now()
		return now, now.Sub(began) < duration
	})
}

// openLoop sends requests at a fixed rate, whatever becomes of those before. Each is timed from
// when it was due, so a stall counts against all the requests that it holds up.
func openLoop(c *harness.Cluster, count int, rate float64, duration time.Duration, do func(client, turn int) error) (figures, error) {
	due := make(chan time.Time, int(rate*duration.Seconds()))
	go func() {
		defer close(due)
		began := time.Now()
		for i := range cap(due) {
			at := began.Add(time.Duration(float64(i) / rate * float64(time.Second)))
			time.Sleep(time.Until(at))
			due <- at
		}
	}()
	return timeClients(c, count, do, func() (time.Time, bool) {
		at, more := <-due
		return at, more
	})
}

// timeClients has each client make a request whenever next gives it a starting time.
func timeClients(c *harness.Cluster, count int, do func(client, turn int) error, next func() (time.Time, bool)) (figures, error) {
	before, err := totalCPU(c)
	if err != nil {
		return figures{}, err
	}
	var clients sync.WaitGroup
	each, failures, began := make([][]float64, count), make([][]error, count), time.Now()
	for i := range each {
		clients.Go(func() {
			for turn := 0; ; turn++ {
				start, more := next()
				if !more {
					return
				}
				if err := do(i, turn); err != nil {
					failures[i] = append(failures[i], err)
				} else {
					each[i] = append(each[i], milliseconds(time.Since(start)))
				}
			}
		})
	}
	clients.Wait()
	elapsed, latencies, failed := time.Since(began), slices.Concat(each...), slices.Concat(failures...)
	after, err := totalCPU(c)
	if err != nil {
		return figures{}, err
	}
	if len(latencies) == 0 {
		return figures{}, fmt.Errorf("no request succeeded: %.300v", failed[:min(1, len(failed))])
	}
	if len(failed) > 0 {
		progress("%d requests failed: %.300v", len(failed), failed[0])
	}
	slices.Sort(latencies)
	done := float64(len(latencies))
	quantile := func(q float64) float64 { return latencies[int(q*(done-1))] }
	return figures{
		OpsPerSecond: done / elapsed.Seconds(), P50: quantile(.5), P99: quantile(.99), P999: quantile(.999),
		Errors: float64(len(failed)), CPUPerOp: 1e6 * (after - before) / done,
	}, nil
}

func totalCPU(c *harness.Cluster) (seconds float64, _ error) {
	each, err := eachProcess(c, cpuSeconds)
	for _, used := range each {
		seconds += used
	}
	return seconds, err
}

// awaitRest lets the compaction and repair that follow a load end, so that they are not
// charged to whichever measurement comes next.
func awaitRest(c *harness.Cluster) error {
	const look = 100 * time.Millisecond
	for used, start := math.Inf(-1), time.Now(); time.Since(start) < 15*time.Second; time.Sleep(look) {
		before := used
		var err error
		if used, err = totalCPU(c); err != nil || used-before < look.Seconds()/4 {
			return err
		}
	}
	return nil
}
