package node

import (
	"crypto/tls"
	"fmt"
	"net"

	"dynring/api/rest"
)

// listenForClients opens a client port, with TLS if there is a certificate.
func (n *Node) listenForClients(name string, port int) (net.Listener, error) {
	listener, err := n.env.Network.Listen(n.cfg.at(port))
	if err != nil {
		return nil, fmt.Errorf("open the %s port: %w", name, err)
	}
	listener = n.clients.Guard(listener)
	if n.cfg.ClientTLS != nil {
		listener = tls.NewListener(listener, n.cfg.ClientTLS)
	}
	return listener, nil
}

func (n *Node) serveHTTP() error {
	listener, err := n.listenForClients("HTTP", n.cfg.HTTPPort)
	if err != nil {
		return err
	}
	server := rest.NewServer(rest.New(rest.Config{
		KV: n.kv, Buckets: n.kv, Tables: n.tables, Cluster: n.cluster, Members: n.cluster, Repairs: n.upkeep,
		Locks: n.locks, Configuration: n.configuration, Backups: n.backups,
		Metrics: n.metrics, Users: n.users,
		Hosts: []string{n.cfg.host()}, InFlightBytes: n.cfg.inFlightSize(), Log: n.log,
	}), n.log)
	failure, drain := rest.Serve(server, listener)
	n.watch(failure)
	n.drains = append(n.drains, drain)
	n.log.Info("listening", "http", listener.Addr(), "id", n.folder.ID)
	return nil
}
