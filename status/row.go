package status

import "fmt"

// hotRate is the requests a second, at one node, from which a row is worth an operator's notice.
const hotRate = 1000

// Row names a row of a table that stands out on a node.
type Row struct {
	Table string `json:"table"`
	Key   string `json:"key"` // its start, in quotes and with Go's escapes
	// Bytes is set for the largest row, and counts its largest family.
	Bytes int64 `json:"bytes,omitempty"`
	// Oversized says that the row alone is larger than a tablet may be.
	Oversized bool `json:"oversized,omitempty"`
	// PerSecond is set for the hot row: how often clients have lately asked this node for it, at least.
	PerSecond int64 `json:"per_second,omitempty"`
}

// NewRow names a row.
func NewRow(table string, key []byte) *Row {
	return &Row{Table: table, Key: fmt.Sprintf("%.100q", key)}
}

// RowAdvice names the rows that burden a node.
func (r Report) RowAdvice(node string) (lines []string) {
	if row := r.LargestRow; row != nil && row.Oversized {
		lines = append(lines, fmt.Sprintf("row %s of table %s has %d bytes on %s, and a row is never split: spread such data over more rows",
			row.Key, row.Table, row.Bytes, node))
	}
	if row := r.HotRow; row != nil && row.PerSecond >= hotRate {
		lines = append(lines, fmt.Sprintf("row %s of table %s gets %d requests a second through %s, and only its replicas can share that load",
			row.Key, row.Table, row.PerSecond, node))
	}
	return lines
}
