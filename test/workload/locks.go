package workload

import (
	"cmp"
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"time"

	"dynring/client"
)

// Locker takes locks that lapse when their holders fall silent.
type Locker interface {
	// Acquire fails with client.ErrConflict if the lock is held. It may wait a little first.
	Acquire(ctx context.Context, name string) (Hold, error)
}

// Hold is a lock that has been granted.
type Hold struct {
	Token uint64
	// Until is the earliest that the lock may lapse, or zero if that is not known.
	Until time.Time
	// Release returns nil only if the lock was still held.
	Release func(context.Context) error
}

// Locks contends for a few locks, and now and then keeps one until it may have lapsed. No two
// holders may overlap, and their fencing tokens must come in the order of their turns.
type Locks struct {
	journal
	Prefix string
	// Through returns the locker of a client's node. The default is locks over HTTP.
	Through func(*client.Client) Locker

	turns []turn
}

// turn is what a client knows of its time with a lock: it had it by granted, and it had not
// yet given it up at held.
type turn struct {
	name          string
	token         uint64
	granted, held time.Time
}

const lockCount = 2

// Step implements Workload.
func (l *Locks) Step(ctx context.Context, c *client.Client, random *rand.Rand) {
	var locker Locker = locksOverHTTP{c}
	if l.Through != nil {
		locker = l.Through(c)
	}
	t := turn{name: fmt.Sprint(l.Prefix, random.IntN(lockCount)), held: time.Now()}
	hold, err := locker.Acquire(ctx, t.name)
	if l.judgeCondition(err) != done {
		return
	}
	t.token, t.granted = hold.Token, time.Now()
	work := Beat / 2
	if random.IntN(10) == 0 {
		work = 2 * lockTTL
	}
	time.Sleep(time.Duration(random.Int64N(int64(work))))
	if ended := time.Now(); l.judgeCondition(hold.Release(ctx)) == done || ended.Before(hold.Until) {
		t.held = ended
	} else if t.held.Before(hold.Until) {
		t.held = hold.Until
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.turns = append(l.turns, t)
}

// Check implements Workload.
func (l *Locks) Check(context.Context, *client.Client) error {
	slices.SortFunc(l.turns, func(a, b turn) int { return cmp.Or(cmp.Compare(a.name, b.name), cmp.Compare(a.token, b.token)) })
	var latest turn // of those with lower tokens, the one that held on longest
	for i, t := range l.turns {
		if t.name != latest.name {
			latest = t
			continue
		}
		if t.token == l.turns[i-1].token {
			l.violated("%s was granted twice with token %d", t.name, t.token)
		} else if t.granted.Before(latest.held) {
			l.violated("%s had two holders, or tokens out of order: %d was granted by %s, and %d was not over at %s",
				t.name, t.token, clock(t.granted), latest.token, clock(latest.held))
		}
		if t.held.After(latest.held) {
			latest = t
		}
	}
	return l.verdict()
}
