package cql

import (
	"sync"
	"time"
)

// A driver sends all of a frame, even one that has been refused, and reading it costs nearly as
// much as reading one that is served. So large ones wait their turn, which holds their senders back.
const (
	discardBytesPerSecond = 128 << 20
	longestDiscardWait    = 3 * time.Second
)

// discards spaces out the reading of refused frames.
type discards struct {
	mu   sync.Mutex
	next time.Time
}

// await returns when size bytes may be read.
func (d *discards) await(size int64) {
	if size <= smallFrame {
		return
	}
	d.mu.Lock()
	wait := min(max(time.Until(d.next), 0), longestDiscardWait)
	d.next = time.Now().Add(wait + time.Duration(size)*time.Second/discardBytesPerSecond)
	d.mu.Unlock()
	time.Sleep(wait)
}
