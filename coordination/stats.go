package coordination

import (
	"github.com/prometheus/client_golang/prometheus"

	"dynring/coordination/tree"
	"dynring/coordination/zab"
)

// Stats says what this node's replica holds.
type Stats struct {
	tree.Size
	Zxid                            int64
	Watchers, WatchedPaths, Watches int
}

// Stats counts what this node's replica holds.
func (s *Service) Stats() Stats {
	var stats Stats
	s.Read(func(v View) { stats.Size, stats.Zxid = v.Size(), v.Zxid() })
	s.watches.mu.Lock()
	defer s.watches.mu.Unlock()
	stats.Watchers, stats.WatchedPaths = len(s.watches.held), len(s.watches.byPath)
	for _, held := range s.watches.held {
		stats.Watches += len(held.paths)
	}
	return stats
}

func (s *Service) registerMetrics(r prometheus.Registerer) {
	gauge := func(name, help string, value func() int64) {
		opts := prometheus.GaugeOpts{Name: "dynring_coordination_" + name, Help: help}
		r.MustRegister(prometheus.NewGaugeFunc(opts, func() float64 { return float64(value()) }))
	}
	flag := func(name, help string, value func() bool) {
		gauge(name, help, func() int64 {
			if value() {
				return 1
			}
			return 0
		})
	}
	flag("serving", "1 while this node is in step with a leader that has a quorum.", func() bool { return s.Status().Serving })
	flag("leader", "1 while this node is the ZAB leader.", func() bool { return s.Status().Role == zab.Leader })
	gauge("epoch", "The ZAB epoch, which grows with each election.", func() int64 { return int64(s.Status().Epoch) })
	gauge("znodes", "Znodes in the tree.", func() int64 { return int64(s.Stats().Nodes) })
	gauge("data_bytes", "Bytes of paths and values in the tree.", func() int64 { return s.Stats().Bytes })
	gauge("tree_bytes", "About the memory that the tree takes.", func() int64 { return s.Stats().Weight })
	gauge("tree_bytes_limit", "The size past which this node's clients cannot make the tree grow.", func() int64 { return s.config.TreeBytes })
	gauge("sessions", "Open ZooKeeper sessions in the whole cluster.", func() int64 { return int64(s.Stats().Sessions) })
	gauge("watches", "Watches set on this node.", func() int64 { return int64(s.Stats().Watches) })
}
