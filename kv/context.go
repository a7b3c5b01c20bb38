package kv

import (
	"slices"

	"dynring/codec"
	"dynring/quorum"
	"dynring/record"
	"dynring/vclock"
)

const (
	maxContextSize = 64 << 10
	// maxLoneDots keeps the context small when a client only ever uses those of its own
	// writes. Each of these replaced the one before, so the older ones add nothing.
	maxLoneDots = 8
)

// encodeContext leaves out what only replicas need.
func encodeContext(c vclock.Clock) []byte {
	c = slices.Clone(c)
	for i := range c {
		c[i].Touched, c[i].Beyond = 0, c[i].Beyond[max(0, len(c[i].Beyond)-maxLoneDots):]
	}
	return c.Append(make([]byte, 0, 1+16*len(c)))
}

// openContext checks that a context was issued for this key. One from elsewhere could
// claim writes that its client never saw, and so hide them.
func openContext(key record.Key, token string) (vclock.Clock, error) {
	if len(token) <= maxContextSize {
		if payload, err := codec.OpenToken(key, token); err == nil {
			r := codec.NewReader(payload)
			if c := vclock.Read(&r); r.Finish() == nil {
				return c, nil
			}
		}
	}
	return nil, quorum.Errorf(quorum.ErrInvalid, "the context is damaged, or is that of another key or of a dropped bucket; read the key for a new one")
}
