package wire

import (
	"encoding/json"
	"strconv"
)

// BucketSettings are a bucket's defaults. In a request, what is left out stays as it is.
type BucketSettings struct {
	N              *int    `json:"n,omitempty"`
	R              *Level  `json:"r,omitempty"`
	W              *Level  `json:"w,omitempty"`
	TTL            *string `json:"ttl,omitempty"` // a duration, or "none"
	Sloppy         *bool   `json:"sloppy,omitempty"`
	RequireContext *bool   `json:"require_context,omitempty"`
}

// BucketReply has all of a bucket's settings.
type BucketReply struct {
	BucketSettings
	Warning string `json:"warning,omitempty"` // what the settings give up
}

// Level is r or w. In JSON it is a name, or a number with or without quotes.
type Level string

// UnmarshalJSON implements json.Unmarshaler.
func (l *Level) UnmarshalJSON(b []byte) error {
	if _, err := strconv.Atoi(string(b)); err == nil {
		*l = Level(b)
		return nil
	}
	return json.Unmarshal(b, (*string)(l))
}
