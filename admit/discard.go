package admit

import (
	"sync"
	"time"
)

const (
	discardBytesPerSecond = 128 << 20
	longestDiscardWait    = 3 * time.Second
)

// Discards spaces out the reading of refused requests. Most clients send all of a request before
// they look for an answer, and reading it costs nearly as much as reading one that is served.
// So large ones wait their turn, which holds their senders back.
type Discards struct {
	mu   sync.Mutex
	next time.Time
}

// Await returns when size bytes may be read.
func (d *Discards) Await(size int64) {
	if size <= Small {
		return
	}
	d.mu.Lock()
	wait := min(max(time.Until(d.next), 0), longestDiscardWait)
	d.next = time.Now().Add(wait + time.Duration(size)*time.Second/discardBytesPerSecond)
	d.mu.Unlock()
	time.Sleep(wait)
}
