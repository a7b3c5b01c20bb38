package node

import (
	"context"

	"dynring/api/cql"
	"dynring/api/cql/query"
	"dynring/api/cql/system"
)

// serveCQL comes before gossip starts, since peers tell drivers of a node as soon as they hear of it.
func (n *Node) serveCQL() error {
	ring := system.Ring{Self: n.folder.ID, Maps: &n.maps, Directory: n.directory}
	engine, err := query.New(query.Config{
		Tables: n.tables, Datacenter: system.Datacenter, Builtin: ring.Keyspaces(), Describe: ring.Describe,
		Members: n.countMembers, Now: n.env.Now, Random: n.env.Random, Log: n.log,
	})
	if err != nil {
		return err
	}
	listener, err := n.listenForClients("CQL", n.cfg.CQLPort)
	if err != nil {
		return err
	}
	engine.Start()
	server := cql.Serve(listener, cql.Config{
		Engine: engine, Ring: ring, Ready: n.cluster.Ready, Users: n.users,
		InFlightBytes: n.cfg.inFlightSize(), Log: n.log, Metrics: n.metrics,
	})
	n.drains = append(n.drains, func(ctx context.Context) error {
		defer engine.Close()
		return server.Shutdown(ctx)
	})
	return nil
}

func (n *Node) countMembers() int {
	if m := n.maps.Current(); m != nil {
		return len(m.Members)
	}
	return 0
}
