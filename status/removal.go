package status

// Removal is what taking nodes out of the cluster would do.
type Removal struct {
	// Plan stands for the members as they were when this was worked out.
	Plan string `json:"plan"`
	// Down says that the node does not answer, so that its data is copied from other replicas.
	Down  bool     `json:"down"`
	Bytes int64    `json:"bytes"` // to be copied, roughly
	Nodes []Change `json:"nodes"`
	// Warnings say what may be lost.
	Warnings []string `json:"warnings,omitempty"`
	// NeedsForce says why the removal is refused unless it is forced.
	NeedsForce string `json:"needs_force,omitempty"`
}

// Change is one node's share of all copies before and after.
type Change struct {
	Name   string  `json:"name"`
	Before float64 `json:"before"`
	After  float64 `json:"after"`
}
