package status

import "slices"

// Health sums up a cluster's advice.
type Health string

// The grades of health, from best to worst.
const (
	OK       Health = "ok"
	Warning  Health = "warning"  // every quorum holds, but something needs an operator
	Critical Health = "critical" // some requests cannot be served
)

// Advise adds lines of advice, the critical ones before all others.
func (c *Cluster) Advise(grade Health, lines ...string) {
	switch {
	case len(lines) == 0:
	case grade == Critical:
		c.Health, c.Advice = grade, slices.Concat(lines, c.Advice)
	default:
		if c.Advice = append(c.Advice, lines...); c.Health != Critical {
			c.Health = grade
		}
	}
}

// Stop says whether the cluster can do without a node.
type Stop struct {
	// Safe says that the default quorums of every bucket and table, and the voters' majority, hold without it.
	Safe    bool     `json:"safe"`
	Reasons []string `json:"reasons,omitempty"` // why it is not
	Notes   []string `json:"notes,omitempty"`   // what else stopping it would do
}
