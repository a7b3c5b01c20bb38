package admit

import (
	"errors"
	"io"
	"sync/atomic"
	"time"
)

const (
	// Small is the most that a lease may hold and still draw on a budget's Spare.
	Small = 32 << 10
	// growth bounds how far a buffer runs ahead of the bytes that have arrived. Lower, more is copied.
	growth = 8
)

// ErrSpent says that a budget has no room.
var ErrSpent = errors.New("the memory for requests is in use")

// Budget counts bytes in memory.
type Budget struct {
	Limit   int64
	Spare   int64 // the part of Limit that is kept for small leases, so that large ones never crowd them out
	used    atomic.Int64
	refused atomic.Pointer[time.Time] // a lease, if that was lately
}

// Used returns the bytes counted now.
func (b *Budget) Used() int64 { return b.used.Load() }

// Add counts bytes that cannot be refused, or with a negative n lets go of them.
func (b *Budget) Add(n int) { b.used.Add(int64(n)) }

// Lease is one request's share of a budget. It is for one goroutine at a time.
type Lease struct {
	Budget *Budget
	// Wait, if set, lets Receive wait for room for n bytes. It reports whether to try again.
	Wait func(n int) bool
	held int64
}

// allows lets one who is alone, but for a few small leases, pass the limit, or the largest request could never be served.
func (l *Lease) allows(used int64, n int) bool {
	limit, wanted := l.Budget.Limit, l.held+int64(n)
	if wanted > Small {
		limit -= l.Budget.Spare
	}
	return used <= limit || used-wanted <= l.Budget.Spare/2
}

// Fits reports whether Grow would succeed now, and takes nothing.
func (l *Lease) Fits(n int) bool { return l.allows(l.Budget.Used()+int64(n), n) }

// Grow takes n more bytes, if there is room.
func (l *Lease) Grow(n int) bool {
	if !l.allows(l.Budget.used.Add(int64(n)), n) {
		l.Budget.Add(-n)
		l.Budget.refused.Store(new(time.Now()))
		return false
	}
	l.held += int64(n)
	return true
}

// Held returns the bytes that it has.
func (l *Lease) Held() int { return int(l.held) }

// HandOver ends the lease and returns its bytes, which stay counted. The caller sees to them.
func (l *Lease) HandOver() (held int) {
	held, l.held = int(l.held), 0
	return held
}

// Release gives everything back.
func (l *Lease) Release() {
	if l.held > 0 {
		l.Budget.used.Add(-l.held)
		l.held = 0
	}
}

// Receive reads size bytes. The first go into free, which must not be empty and is not counted;
// from there on, memory and lease follow the bytes that arrive and not the size that is claimed.
// With an error, which may be ErrSpent, it returns the bytes that it has read.
func (l *Lease) Receive(r io.Reader, size int, free []byte) ([]byte, error) {
	// Those who have begun get to finish, since no more begin than could.
	for size > len(free) && !l.Fits(size) {
		if l.Wait == nil || !l.Wait(size) {
			return nil, ErrSpent
		}
	}
	body, counted := free[:min(size, len(free))], 0
	for have := 0; ; {
		n, err := io.ReadFull(r, body[have:])
		if have += n; err != nil || have == size {
			return body[:have], err
		}
		next := size
		for next > growth*have {
			next = (next + growth - 1) / growth
		}
		for !l.Grow(next - counted) {
			if l.Wait == nil || !l.Wait(next-counted) {
				return body, ErrSpent
			}
		}
		grown := make([]byte, next)
		copy(grown, body)
		body, counted = grown, next
	}
}
