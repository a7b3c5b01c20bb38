package status

import "time"

// What a node's repair can be busy with.
const (
	TaskIndexing  = "indexing"  // reading its records after a start
	TaskScrubbing = "scrubbing" // rereading them for damage
	TaskComparing = "comparing" // fetching what other replicas have and it lacks
)

// Repair says how far a node's data can be trusted. The counts are since the node started.
type Repair struct {
	// Verified is when it last finished reading all its records back from the disk.
	Verified time.Time `json:"verified,omitzero"`
	// Compared is a time by which it has every write that any other replica had.
	Compared time.Time `json:"compared,omitzero"`

	Task     string  `json:"task,omitempty"`
	Progress float64 `json:"progress,omitempty"` // of the task, from 0 to 1

	Damaged       int64 `json:"damaged"` // records found unreadable, missing or reverted
	Mended        int64 `json:"mended"`  // records fetched from other nodes, by repair or a move
	BytesReceived int64 `json:"bytes_received"`
	BytesSent     int64 `json:"bytes_sent"` // in asking for them
}

// RepairRun describes a repair that was asked for.
type RepairRun struct {
	ID       string  `json:"id"`
	Scrub    bool    `json:"scrub"`
	Done     bool    `json:"done"`
	Task     string  `json:"task,omitempty"` // of the slowest node
	Progress float64 `json:"progress"`       // of that task
	// The rest is set once it is done.
	Seconds float64    `json:"seconds,omitempty"`
	Nodes   []Repaired `json:"nodes,omitempty"`
}

// Repaired is what one node did during a repair.
type Repaired struct {
	Name    string `json:"name"`
	Damaged int64  `json:"damaged"`
	Mended  int64  `json:"mended"`
	Bytes   int64  `json:"bytes"`           // sent and received
	Error   string `json:"error,omitempty"` // why it could not finish
}
