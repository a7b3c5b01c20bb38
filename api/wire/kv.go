package wire

import (
	"fmt"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"dynring/kv/limit"
)

// The headers of the key routes.
const (
	HeaderContext  = "X-Dynring-Context"
	HeaderDegraded = "X-Dynring-Degraded" // "true" when a sloppy request reached fewer owners than it asked for
	HeaderExpires  = "X-Dynring-Expires"  // RFC 3339
)

// The limits that a client can check before it sends anything.
const (
	MaxKeySize         = limit.KeySize
	MaxValueSize       = limit.ValueSize
	MaxContentTypeSize = limit.ContentTypeSize
	MaxBatchOps        = 1000
	MaxBatchBytes      = 32 << 20 // of JSON; room for the largest value in base64
)

// CheckContentType refuses what could not be served back as a header.
func CheckContentType(contentType string) error {
	if len(contentType) > MaxContentTypeSize {
		return fmt.Errorf("the content type has %d bytes; the limit is %d", len(contentType), MaxContentTypeSize)
	}
	isControl := func(r rune) bool { return r != '\t' && unicode.IsControl(r) }
	if !utf8.ValidString(contentType) || strings.ContainsFunc(contentType, isControl) {
		return fmt.Errorf("the content type %q is not one line of text; give one such as text/plain", contentType)
	}
	return nil
}

// Content is one version of a key.
type Content struct {
	Value
	ContentType string    `json:"content_type,omitempty"`
	Modified    time.Time `json:"modified,omitzero"`
	Expires     time.Time `json:"expires,omitzero"`
}

// Siblings is the body of a 300: the concurrent versions of a key.
type Siblings struct {
	Context  string    `json:"context"`
	Siblings []Content `json:"siblings,omitempty"`
}

// KeyPage is one page of a bucket's keys. Only the last page has no cursor.
type KeyPage struct {
	Keys   []Key  `json:"keys"`
	Cursor string `json:"cursor,omitempty"`
}

// BucketList names the buckets.
type BucketList struct {
	Buckets []Bucket `json:"buckets"`
}

// NewBucketList encodes the names.
func NewBucketList(names []string) BucketList {
	list := BucketList{Buckets: make([]Bucket, len(names))}
	for i, name := range names {
		list.Buckets[i] = Bucket(Encode(name))
	}
	return list
}

// The kinds of operation in a batch.
const (
	OpGet    = "get"
	OpPut    = "put"
	OpDelete = "delete"
)

// Batch is the body of a batch request.
type Batch struct {
	Ops []Op `json:"ops"`
}

// Op is one operation of a batch.
type Op struct {
	Op string `json:"op"`
	Key
	Value
	ContentType string  `json:"content_type,omitempty"`
	Context     *string `json:"context,omitempty"` // a pointer, since an empty one is refused
	TTL         *string `json:"ttl,omitempty"`
}

// BatchReply holds a result for each operation, in their order.
type BatchReply struct {
	Results []Result `json:"results"`
}

// Result is what the operation would have answered as a request of its own.
type Result struct {
	Status int `json:"status"`
	Content
	Siblings []Content `json:"siblings,omitempty"`
	Context  string    `json:"context,omitempty"`
	Degraded bool      `json:"degraded,omitempty"`
	Error    *Error    `json:"error,omitempty"`
}
