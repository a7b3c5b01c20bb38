package main

import (
	"math"
	"sync/atomic"
	"time"
)

// bucketRatio sets the precision: each bucket's upper bound is 1% above the last, from 1 µs up.
const bucketRatio = 1.01

// latencies is a histogram, so a run of any length takes the same memory.
type latencies struct {
	counts [2048]atomic.Int64
}

func (l *latencies) add(d time.Duration) {
	bucket := math.Ceil(math.Log(max(d.Seconds()*1e6, 1)) / math.Log(bucketRatio))
	l.counts[min(int(bucket), len(l.counts)-1)].Add(1)
}

type latencySummary struct {
	Requests  int64   `json:"requests"`
	PerSecond float64 `json:"per_second"`
	P50       float64 `json:"p50_ms"`
	P99       float64 `json:"p99_ms"`
	P999      float64 `json:"p999_ms"`
}

func (l *latencies) summary(elapsed time.Duration) latencySummary {
	var total int64
	for i := range l.counts {
		total += l.counts[i].Load()
	}
	if total == 0 {
		return latencySummary{}
	}
	milliseconds := func(quantile float64) float64 {
		bucket := 0
		for below := l.counts[0].Load(); float64(below) < quantile*float64(total); below += l.counts[bucket].Load() {
			bucket++
		}
		return math.Round(math.Pow(bucketRatio, float64(bucket))) / 1000
	}
	return latencySummary{total, math.Round(float64(total) / elapsed.Seconds()), milliseconds(0.5), milliseconds(0.99), milliseconds(0.999)}
}
