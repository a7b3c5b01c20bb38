package status

// Traffic is what the nodes in reach have served since each of them started. Rates come from
// the difference between two.
type Traffic struct {
	Nodes []NodeTraffic `json:"nodes"`
}

// NodeTraffic is one node's requests from clients.
type NodeTraffic struct {
	Name string `json:"name"`
	// Uptime is in seconds on the node's steady clock.
	Uptime    float64 `json:"uptime"`
	HTTP      Served  `json:"http"`
	CQL       Served  `json:"cql"`
	ZooKeeper Served  `json:"zookeeper"`
}

// Served counts the requests of one protocol.
type Served struct {
	Requests uint64 `json:"requests"`
	// Failures are the cluster's fault, and not the client's: no quorum, overload, a full disk.
	Failures uint64 `json:"failures"`
	// Latency leaves out the requests that may wait on purpose. Its last entry has all the others.
	Latency []Within `json:"latency"`
}

// Within counts the requests that were answered within a time, or at all if that is zero.
type Within struct {
	Seconds float64 `json:"seconds,omitempty"`
	Count   uint64  `json:"count"`
}
