// Package heat finds the key that a node is asked for most, from a sample of its requests
// and in constant space (Misra and Gries).
package heat

import (
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"
)

const (
	sampling      = 17 // one request in so many is counted; a prime, to be out of step with clients' loops
	maxCandidates = 16
	window        = 5 * time.Second
	leastSamples  = 8 // in a window, below which no key is called hot
)

// Spot is a key of a bucket or table, and how often it has lately been asked for, at least.
type Spot struct {
	Space, Key string
	PerSecond  int64
}

// Meter watches requests. The zero value is ready for use.
type Meter[Key string | []byte] struct {
	requests atomic.Uint64

	mu         sync.Mutex
	since      time.Time
	candidates []candidate
	hottest    Spot // of the last whole window
}

type candidate struct {
	space, key string
	count      int
}

// Note counts a request. It keeps no reference to its arguments.
func (m *Meter[Key]) Note(space string, key Key) {
	if m.requests.Add(1)%sampling == 0 {
		m.sample(space, string(key))
	}
}

func (m *Meter[Key]) sample(space, key string) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.turn()
	switch i := slices.IndexFunc(m.candidates, func(c candidate) bool { return c.key == key && c.space == space }); {
	case i >= 0:
		m.candidates[i].count++
	case len(m.candidates) < maxCandidates:
		m.candidates = append(m.candidates, candidate{strings.Clone(space), strings.Clone(key), 1})
	default:
		for i := range m.candidates {
			m.candidates[i].count--
		}
		m.candidates = slices.DeleteFunc(m.candidates, func(c candidate) bool { return c.count == 0 })
	}
}

// turn starts a new window if it is time.
func (m *Meter[Key]) turn() {
	age := time.Since(m.since)
	if age < window {
		return
	}
	m.hottest = Spot{}
	if len(m.candidates) > 0 && age < 3*window {
		if c := slices.MaxFunc(m.candidates, func(a, b candidate) int { return a.count - b.count }); c.count >= leastSamples {
			m.hottest = Spot{c.space, c.key, int64(float64(c.count*sampling) / window.Seconds())}
		}
	}
	m.since, m.candidates = time.Now(), nil
}

// Hottest returns the key that stood out in the last few seconds, if any did.
func (m *Meter[Key]) Hottest() (_ Spot, found bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.turn()
	return m.hottest, m.hottest.PerSecond > 0
}
