package node

import (
	"dynring/api/cql/schema"
	"dynring/backup"
	"dynring/record"
)

func (n *Node) buildBackup() error {
	n.backups = backup.New(backup.Config{
		Engine: n.engine, Maps: &n.maps, Cluster: n.cluster, Group: n.coordination, ChangeLog: record.NewSpace(record.KindTable, schema.BatchLog),
		Timeout: n.cfg.RequestTimeout, Now: n.env.Now, Random: n.env.Random,
	})
	return nil
}
