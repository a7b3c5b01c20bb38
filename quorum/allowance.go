package quorum

import (
	"cmp"
	"context"
	"errors"
	"math"
	"math/bits"
	"sync/atomic"

	"golang.org/x/sync/semaphore"

	"dynring/admit"
	"dynring/storage"
)

// Nobody knows how much memory a read takes until a replica has found the record. So each round
// of reads has an allowance, its share of Config.ReadBytes, and a replica answers with only the
// size of a record that is larger. The round then waits for that much memory, and asks again.
const (
	defaultReadBytes = 64 << 20
	leastAllowance   = 32 << 10
	// A read is refused at once if more than longQueue wait, for more than longQueue times ReadBytes/4.
	longQueue = 32
)

var errReadMemory = Errorf(ErrOverloaded, "this node's memory for large reads is in use; try again shortly, or send fewer at once")

// allowance is the number of bits that a record's size may have. Zero is any.
type allowance byte

func (a allowance) bytes() int {
	if a == 0 {
		return math.MaxInt
	}
	return 1<<a - 1
}

// A call for a read or a page starts with one byte: the allowance (5 bits) and the mode (3).
const modeBits = 3

var readHeads = func() (heads [256]byte) {
	for i := range heads {
		heads[i] = byte(i)
	}
	return heads
}()

func (a allowance) head(mode readMode) []byte { return readHeads[byte(a)<<modeBits|byte(mode):][:1] }

func splitHead(head byte) (allowance, readMode) {
	return allowance(head >> modeBits), readMode(head & (1<<modeBits - 1))
}

// readMemory is what the reads that this node coordinates share.
type readMemory struct {
	size   int64
	rounds atomic.Int64 // under way
	large  *semaphore.Weighted

	queued, queuedBytes atomic.Int64
}

func (m *readMemory) open(size int64) {
	m.size = cmp.Or(size, defaultReadBytes)
	m.large = semaphore.NewWeighted(m.size)
}

func (m *readMemory) share(rounds int64) int { return int(max(m.size/max(rounds, 1), leastAllowance)) }

// ReadShare returns the bytes that a read should keep to, given how many others are under way.
func (e *Engine) ReadShare() int { return e.reads.share(e.reads.rounds.Load() + 1) }

// gather is gatherOnce within the node's memory for reads.
func (r *request) gather(b, least ballot, ask question) ([]answer, error) {
	defer r.reads.rounds.Add(-1)
	r.allowed = allowance(min(bits.Len(uint(min(r.reads.share(r.reads.rounds.Add(1)), r.room())))-1, 31))
	answers, err := r.gatherOnce(b, least, ask, r.spareDelay())
	for err != nil {
		large, ok := errors.AsType[storage.LargeError](err)
		if !ok {
			break
		}
		weight := min(int64(large.Size), r.reads.size)
		if large.Size > r.room() || !r.awaitMemory(weight) {
			return nil, errReadMemory
		}
		if large.Size > r.room() { // Those before it have taken what there was.
			r.reads.large.Release(weight)
			return nil, errReadMemory
		}
		if r.allowed = allowance(bits.Len(uint(large.Size))); large.Size > storage.MaxStateSize {
			r.allowed = 0 // The size is damaged, as reading the record will show.
		}
		answers, err = r.gatherOnce(b, least, ask, r.patience()) // It is slow for its size; a spare would only add to that.
		r.reads.large.Release(weight)
	}
	return answers, err
}

// room returns the size of the largest record that the client's port could send on.
func (r *request) room() int {
	if r.writing {
		return math.MaxInt
	}
	return max(admit.Room(r.ctx), leastAllowance)
}

func (r *request) awaitMemory(weight int64) bool {
	m := &r.reads
	defer m.queued.Add(-1)
	defer m.queuedBytes.Add(-weight)
	if count, bytes := m.queued.Add(1), m.queuedBytes.Add(weight); count > longQueue && bytes > longQueue*m.size/4 {
		return false
	}
	ctx, cancel := context.WithDeadline(r.ctx, r.deadline.Add(-r.cfg.Timeout/2))
	defer cancel()
	return m.large.TryAcquire(weight) || m.large.Acquire(ctx, weight) == nil
}
