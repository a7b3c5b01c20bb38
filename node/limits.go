package node

import (
	"github.com/prometheus/client_golang/prometheus"

	"dynring/admit"
)

const (
	// connectionBytes is about the most that a client's connection takes, beside what budgets count.
	connectionBytes = 32 << 10
	// maxStrangers bounds the connections that are in a handshake on the peer port, and on the gossip port.
	maxStrangers = 1024
)

// sixteenthsOfFiles bounds a number of connections by a share of the files that the process
// may open. Clients get ten sixteenths and strangers two, which leaves a quarter to the disk and to peers.
func (n *Node) sixteenthsOfFiles(share, most int) int {
	if n.env.MaxFiles == 0 {
		return most
	}
	return max(1, min(most, n.env.MaxFiles/16*share))
}

func (n *Node) strangers() int { return n.sixteenthsOfFiles(1, maxStrangers) }

func (n *Node) buildGate() error {
	n.clients = admit.NewGate(n.sixteenthsOfFiles(10, int(n.cfg.Memory/connectionBytes)), n.log)
	n.metrics.MustRegister(
		prometheus.NewGaugeFunc(
			prometheus.GaugeOpts{Name: "dynring_client_connections", Help: "Open connections on the HTTP, CQL and ZooKeeper ports."},
			func() float64 { return float64(n.clients.Open()) }),
		prometheus.NewGaugeFunc(
			prometheus.GaugeOpts{Name: "dynring_client_connections_limit", Help: "The most client connections that the node keeps."},
			func() float64 { return float64(n.clients.Capacity()) }),
		prometheus.NewCounterFunc(
			prometheus.CounterOpts{Name: "dynring_client_connections_evicted_total", Help: "Idle connections closed to make room for new ones."},
			func() float64 { return float64(n.clients.Evicted()) }))
	return nil
}
