// Package limit holds the limits on keys and values. It stands apart from kv so that
// clients can check them without importing the store.
package limit

import "time"

// Sizes are in bytes.
const (
	KeySize         = 4 << 10
	ValueSize       = 16 << 20
	ContentTypeSize = 1024
	Siblings        = 100      // of one key
	SiblingBytes    = 64 << 20 // of their values together
	TTL             = 100 * 365 * 24 * time.Hour
)
