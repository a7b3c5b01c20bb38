package zk

import (
	"math/bits"
	"time"

	"github.com/prometheus/client_golang/prometheus"
)

const (
	quickest      = 250 * time.Microsecond
	latencyBounds = 16 // each twice the last
)

// latencies counts replies by the time that they took. Each connection keeps its own, under the
// lock that it holds anyway: a read costs too little to share a histogram between cores.
type latencies [latencyBounds + 1]uint64

func (l *latencies) observe(d time.Duration) {
	l[min(bits.Len64(uint64(max(d-1, 0)/quickest)), latencyBounds)]++
}

// latencyCollector serves the latencies of all connections as one histogram.
type latencyCollector struct{ server *Server }

func (c latencyCollector) Describe(out chan<- *prometheus.Desc) { prometheus.DescribeByCollect(c, out) }

func (c latencyCollector) Collect(out chan<- prometheus.Metric) {
	t, buckets, within := c.server.traffic(), map[float64]uint64{}, uint64(0)
	for i, count := range t.latencies[:latencyBounds] {
		within += count
		buckets[(quickest << i).Seconds()] = within
	}
	desc := prometheus.NewDesc("dynring_zookeeper_request_seconds", "Time from a ZooKeeper request to its reply.", nil, nil)
	out <- prometheus.MustNewConstHistogram(desc, uint64(t.replies), t.total.Seconds(), buckets)
}
