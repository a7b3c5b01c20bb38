package node

import (
	"sync/atomic"

	"dynring/antientropy"
	"dynring/cluster"
)

func (n *Node) buildRepair() error {
	n.repairer = antientropy.New(antientropy.Config{
		Self: n.folder.ID, Store: n.store, Transport: n.transport, Maps: &n.maps, Engine: n.engine,
		CatchUp: n.cluster.CatchUp, Now: n.env.Now, Timeout: n.cfg.RequestTimeout, Log: n.log,
	})
	n.onClose(n.repairer.Close)
	n.upkeep = cluster.NewUpkeep(n.cluster, n.repairer)

	stats := &n.repairer.Stats
	counter := func(name, help string, value *atomic.Int64) {
		n.counter(name, help, func() uint64 { return uint64(value.Load()) })
	}
	counter("repair_received_bytes_total", "Hashes and records fetched from other nodes, by repair and moves.", &stats.BytesReceived)
	counter("repair_sent_bytes_total", "The requests for them.", &stats.BytesSent)
	counter("records_mended_total", "Records that repair or a move brought or changed.", &stats.Mended)
	counter("records_damaged_total", "Records that a scrub found unreadable, missing or reverted.", &stats.Damaged)
	counter("records_dropped_total", "Records deleted because this node no longer owns them, or their bucket or table is gone.", &stats.Dropped)
	counter("records_purged_total", "Records cleared of tombstones and expired values.", &stats.Purged)
	n.gauge("horizon_timestamp_seconds", "Deletes from before this time have been purged.", func() int64 {
		if m := n.maps.Current(); m != nil {
			return m.Horizon.Wall().Unix()
		}
		return 0
	})
	return nil
}
