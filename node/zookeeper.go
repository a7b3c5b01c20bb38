package node

import (
	"context"

	"dynring/api/zk"
)

func (n *Node) serveZooKeeper() error {
	listener, err := n.listenForClients("ZooKeeper", n.cfg.ZooKeeperPort)
	if err != nil {
		return err
	}
	server := zk.Serve(listener, zk.Config{
		Service: n.coordination, ID: n.folder.ID, Users: n.users, Anonymous: n.cfg.ZooKeeperAnonymous,
		InFlightBytes: n.cfg.inFlightSize(), Log: n.log, Metrics: n.metrics,
	})
	n.drains = append(n.drains, func(context.Context) error { return server.Close() })
	return nil
}
