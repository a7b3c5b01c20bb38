package node

import (
	"dynring/cluster"
	"dynring/table"
)

func (n *Node) buildTables() error {
	n.tables = table.New(table.Config{
		Self: n.folder.ID, Engine: n.engine, Maps: &n.maps, Storage: n.store, Transport: n.transport,
		Cluster: n.cluster, Now: n.env.Now, TabletSize: n.cfg.TabletSize, Log: n.log,
	})
	n.onClose(n.tables.Close)
	n.repairer.BeforeHorizon(n.tables.Reclaim)
	n.cluster.WhileLeading(n.tables.TendTablets)
	n.cluster.AddReporter(func(r *cluster.Report) { n.tables.Report(&r.Report) })
	return nil
}

// Tables returns the cluster's tables, for use within the node's process.
func (n *Node) Tables() *table.Store { return n.tables }
