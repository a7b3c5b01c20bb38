package node

import (
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"

	"dynring/cluster"
	"dynring/status"
)

func (n *Node) counter(name, help string, value func() uint64) {
	n.metrics.MustRegister(prometheus.NewCounterFunc(prometheus.CounterOpts{Namespace: "dynring", Name: name, Help: help},
		func() float64 { return float64(value()) }))
}

func (n *Node) gauge(name, help string, value func() int64) {
	n.metrics.MustRegister(prometheus.NewGaugeFunc(prometheus.GaugeOpts{Namespace: "dynring", Name: name, Help: help},
		func() float64 { return float64(value()) }))
}

func (n *Node) flag(name, help string, value func() bool) {
	n.gauge(name, help, func() int64 {
		if value() {
			return 1
		}
		return 0
	})
}

// reportHealth puts into metrics what status gives advice on, as far as this node knows it without asking.
func (n *Node) reportHealth() error {
	n.flag("ready", "1 while /readyz answers 200.", func() bool { return n.cluster.Ready() == nil })
	n.flag("quorums_reachable", "1 while this node is connected to a default quorum of every key.", n.cluster.ReachesQuorums)
	n.flag("clock_skewed", "1 while this node's clock is far from its peers'.", func() bool { return n.cluster.ClockSkew() != nil })
	n.flag("moving", "1 while records are changing owners.", func() bool { m := n.maps.Current(); return m != nil && m.Moving() })
	n.gauge("members", "Members of the cluster.", func() int64 { return int64(n.countMembers()) })
	n.gauge("disk_reserve_bytes", "The free space below which this node refuses writes.", func() int64 { return n.cfg.DiskReserve })
	n.gauge("repair_compared_timestamp_seconds", "This node has every write that another replica had by then; 0 until it first has compared.",
		func() int64 { return max(0, n.repairer.Report().Compared.Unix()) })
	n.gauge("repair_verified_timestamp_seconds", "When this node last finished reading all its records back; 0 until it first has.",
		func() int64 { return max(0, n.repairer.Report().Verified.Unix()) })
	n.gauge("hottest_key_requests_per_second", "How often this node has lately been asked for its hottest key or row.", func() (most int64) {
		var r status.Report
		n.kv.Report(&r)
		n.tables.Report(&r)
		for _, row := range []*status.Row{r.HotKey, r.HotRow} {
			if row != nil {
				most = max(most, row.PerSecond)
			}
		}
		return most
	})
	return nil
}

// reportReplication puts the figures of storage and quorums into metrics and status.
func (n *Node) reportReplication() {
	hints := func() int64 { count, _ := n.engine.Hints(); return count }
	free := func() int64 { bytes, _ := n.disk.Free(); return bytes }
	n.cluster.AddReporter(func(r *cluster.Report) {
		r.Hints, r.DiskUsed, r.DiskFree, r.DiskReserve = hints(), n.disk.Used(), free(), n.cfg.DiskReserve
	})

	stats := &n.engine.Stats
	n.metrics.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	n.counter("commits_total", "Synced commits; each carries all the writes that waited.", n.store.Commits)
	n.counter("damaged_reads_total", "Reads that met a damaged record.", n.store.Damaged)
	n.counter("spare_reads_total", "Reads that asked another replica because one was slow.", stats.SpareReads.Load)
	n.counter("read_repairs_total", "Reads that found replicas to differ, and mended them.", stats.ReadRepairs.Load)
	n.counter("hints_stored_total", "Writes kept for an owner that missed them.", stats.HintsStored.Load)
	n.counter("hints_delivered_total", "Hints handed over.", stats.HintsDelivered.Load)
	n.counter("hints_dropped_total", "Hints for which there was no room, left to repair.", stats.HintsDropped.Load)
	n.gauge("hints", "Hints that this node keeps.", hints)
	n.gauge("hint_bytes", "Their size.", func() int64 { _, bytes := n.engine.Hints(); return bytes })
	n.gauge("disk_used_bytes", "Disk that the data folder takes.", n.disk.Used)
	n.gauge("disk_free_bytes", "Free space on its file system.", free)
	n.gauge("map_epoch", "The epoch of the cluster map.", func() int64 {
		if m := n.maps.Current(); m != nil {
			return int64(m.Epoch)
		}
		return 0
	})
	n.gauge("peers_unreachable", "Members to which this node has no connection.", func() (count int64) {
		if m := n.maps.Current(); m != nil {
			for _, member := range m.Members {
				if member.ID != n.folder.ID && !member.Lost && !n.transport.Connected(member.ID) {
					count++
				}
			}
		}
		return count
	})
}
