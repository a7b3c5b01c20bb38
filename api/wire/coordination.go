package wire

import "time"

// The codes of errors that only locks and configuration give.
const (
	CodeLockHeld           = "lock_held"
	CodeLeaseLost          = "lease_lost"
	CodePreconditionFailed = "precondition_failed"
)

// MaxWait is the longest that a request may ask a node to wait.
const MaxWait = 24 * time.Hour

// MaxConfigValueSize is the most bytes in a configuration entry.
const MaxConfigValueSize = 1 << 20

// Grant answers a request that takes or renews a lock.
type Grant struct {
	Lease string `json:"lease"`
	Token uint64 `json:"token"`
	TTL   string `json:"ttl"`
}

// Lock describes a held lock.
type Lock struct {
	Name    string    `json:"name"`
	Owner   string    `json:"owner"`
	Token   uint64    `json:"token"`
	TTL     string    `json:"ttl"`
	Since   time.Time `json:"since"`
	Waiters int       `json:"waiters"`
	Queue   []string  `json:"queue,omitempty"` // the owners of the first waiters; not in lists
}

// LockPage is part of the held locks. Only the last page has no cursor.
type LockPage struct {
	Locks  []Lock `json:"locks"`
	Cursor string `json:"cursor,omitempty"`
}

// ConfigEntry is one entry of a ConfigPage. Its ETag has the quotes that a header needs.
type ConfigEntry struct {
	Path string `json:"path"`
	Value
	ETag string `json:"etag,omitempty"`
}

// ConfigPage is part of the entries with a prefix. Only the last page has no cursor.
type ConfigPage struct {
	Entries []ConfigEntry `json:"entries"`
	Cursor  string        `json:"cursor,omitempty"`
}
