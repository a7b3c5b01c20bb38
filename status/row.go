package status

import (
	"fmt"
	"slices"
)

// hotRate is the requests a second, over all nodes, from which a row is worth an operator's notice.
const hotRate = 1000

// Row names a row of a table, or a key of a bucket, that stands out on a node.
type Row struct {
	Table string `json:"table,omitempty"`
	// Bucket and Key are left out for a user who may not read them.
	Bucket string `json:"bucket,omitempty"`
	Key    string `json:"key,omitempty"` // as Quote gives it
	// Bytes is set for the largest row, and counts its largest family.
	Bytes int64 `json:"bytes,omitempty"`
	// Oversized says that the row alone is larger than a tablet may be.
	Oversized bool `json:"oversized,omitempty"`
	// PerSecond is set for a hot one: how often clients have lately asked this node for it, at least.
	PerSecond int64 `json:"per_second,omitempty"`
}

// Quote returns the start of a key, in quotes and with Go's escapes.
func Quote[Key string | []byte](key Key) string { return fmt.Sprintf("%.100q", string(key)) }

func (r Row) String() string {
	switch {
	case r.Key == "" && r.Table == "":
		return "a key that you may not read"
	case r.Key == "":
		return "a row of table " + r.Table + " that you may not read"
	case r.Table == "":
		return fmt.Sprintf("key %s of bucket %q", r.Key, r.Bucket)
	}
	return fmt.Sprintf("row %s of table %s", r.Key, r.Table)
}

// AdviseOnRows adds advice on the rows and keys that burden nodes, and takes out the names
// that the user may not read.
func (c *Cluster) AdviseOnRows(mayRead func(Row) bool) {
	shown := func(r *Row) *Row {
		if r == nil || mayRead(*r) {
			return r
		}
		return &Row{Table: r.Table, Bytes: r.Bytes, Oversized: r.Oversized, PerSecond: r.PerSecond}
	}
	var large, hot []Row
	for i := range c.Nodes {
		n := &c.Nodes[i]
		large, hot = addUp(large, n.LargestRow), addUp(addUp(hot, n.HotRow), n.HotKey)
		n.LargestRow, n.HotRow, n.HotKey = shown(n.LargestRow), shown(n.HotRow), shown(n.HotKey)
	}
	for _, r := range large {
		if r.Oversized {
			c.Advise(Warning, fmt.Sprintf("%s has %d bytes, and a row is never split: spread such data over more rows", shown(&r), r.Bytes))
		}
	}
	for _, r := range hot {
		if r.PerSecond >= hotRate {
			c.Advise(Warning, fmt.Sprintf("%s gets %d requests a second, and only its replicas can share that load: cache it, or spread it over several", shown(&r), r.PerSecond))
		}
	}
}

// addUp joins one node's word on a row to those of the others.
func addUp(rows []Row, r *Row) []Row {
	if r == nil {
		return rows
	}
	i := slices.IndexFunc(rows, func(o Row) bool { return o.Table == r.Table && o.Bucket == r.Bucket && o.Key == r.Key })
	if i < 0 {
		return append(rows, *r)
	}
	rows[i].PerSecond += r.PerSecond
	rows[i].Bytes, rows[i].Oversized = max(rows[i].Bytes, r.Bytes), rows[i].Oversized || r.Oversized
	return rows
}
