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
	// maxContextActors keeps a context well within maxContextSize.
	maxContextActors = 1000
)

// trimmed cuts down a context that names too many actors, as only stand-ins can bring about.
// Those go first that have no version left in o. A write then replaces what the rest covers,
// and any other version stays a sibling, for the next write to replace.
func trimmed(c vclock.Clock, o object) vclock.Clock {
	if len(c) <= maxContextActors {
		return c
	}
	present := make(map[vclock.Actor]bool, len(o.versions))
	for _, v := range o.versions {
		present[v.dot.Actor] = true
	}
	c = c.Without(func(e vclock.Entry) bool { return !present[e.Actor] })
	return c[:min(len(c), maxContextActors)]
}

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
