// Package status holds what a cluster reports about itself. The server, the client and
// dynctl share these types, so that every rendering agrees.
package status

// Cluster is one node's view of the whole cluster.
type Cluster struct {
	ClusterID string `json:"cluster_id"` // empty while the cluster forms
	Epoch     uint64 `json:"epoch"`
	// Settled says that all nodes are up and active, with no move or hint pending on any.
	Settled bool    `json:"settled"`
	Nodes   []Node  `json:"nodes"`
	Move    *Move   `json:"move,omitempty"`
	Tables  []Table `json:"tables,omitempty"`
	Health  Health  `json:"health"`
	// Advice names what needs an operator, and the way out.
	Advice []string `json:"advice,omitempty"`
}

// Move is the change of owners that is under way.
type Move struct {
	Progress float64  `json:"progress"` // from 0 to 1
	WaitsFor []string `json:"waits_for,omitempty"`
}

// Node describes one member.
type Node struct {
	Name      string  `json:"name"`
	ID        string  `json:"id"`
	Address   string  `json:"address"` // of its HTTP port
	Zone      string  `json:"zone"`
	State     string  `json:"state"` // joining, active, rebuilding or leaving
	Up        bool    `json:"up"`
	Ownership float64 `json:"ownership"` // its share of all copies; the shares add up to 1
	Role      string  `json:"role"`      // leader, follower or observer
	Report
}

// Report is what only the node itself knows. It is zero for a node that is down.
type Report struct {
	Hints    int64 `json:"hints"` // writes that it keeps for other nodes
	DiskUsed int64 `json:"disk_used"`
	DiskFree int64 `json:"disk_free"`
	// DiskReserve is the free space below which it refuses writes.
	DiskReserve int64 `json:"disk_reserve"`

	LargestRow *Row `json:"largest_row,omitempty"`
	HotRow     *Row `json:"hot_row,omitempty"`
	HotKey     *Row `json:"hot_key,omitempty"`

	Repair Repair `json:"repair"`
}

// Ring lists the ranges of tokens in order.
type Ring struct {
	Epoch  uint64  `json:"epoch"`
	N      int     `json:"n"`
	Ranges []Range `json:"ranges"`
}

// Range holds the tokens in (Start, End], wrapping round.
type Range struct {
	Start int64    `json:"start,string"`
	End   int64    `json:"end,string"`
	Nodes []string `json:"nodes"`
}

// Location lists a key's owners and what each holds.
type Location struct {
	Token    int64     `json:"token,string"`
	Replicas []Replica `json:"replicas"`
}

// Replica is one owner's copy of a key.
type Replica struct {
	Node   string `json:"node"`
	Holds  string `json:"holds"`            // value, siblings, tombstone, expired, nothing or unknown
	Digest string `json:"digest,omitempty"` // equal on replicas that agree
	Values int    `json:"values,omitempty"`
	Bytes  int    `json:"bytes,omitempty"`
	Error  string `json:"error,omitempty"` // why it is unknown
}
