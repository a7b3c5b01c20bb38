package node

import (
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"

	"dynring/cluster"
)

func (n *Node) counter(name, help string, value func() uint64) {
	n.metrics.MustRegister(prometheus.NewCounterFunc(prometheus.CounterOpts{Namespace: "dynring", Name: name, Help: help},
		func() float64 { return float64(value()) }))
}

func (n *Node) gauge(name, help string, value func() int64) {
	n.metrics.MustRegister(prometheus.NewGaugeFunc(prometheus.GaugeOpts{Namespace: "dynring", Name: name, Help: help},
		func() float64 { return float64(value()) }))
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
				if member.ID != n.folder.ID && !n.transport.Connected(member.ID) {
					count++
				}
			}
		}
		return count
	})
}
