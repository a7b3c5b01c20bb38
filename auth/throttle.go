package auth

import (
	"context"
	"net/netip"
	"sync"
	"time"

	"dynring/quorum"
)

const (
	// failurePause is how long a wrong password holds up its lane.
	failurePause = 500 * time.Millisecond
	// A login waits at most maxWait, behind at most maxWaiting others in any one lane.
	maxWait    = 10 * time.Second
	maxWaiting = 2048
	// logEvery spaces the warnings, so that a stranger cannot fill the disk with them.
	logEvery = 10 * time.Second
)

var errBusy = quorum.Errorf(quorum.ErrOverloaded, "too many logins are waiting, most likely behind wrong passwords from this address; try again shortly")

// throttle slows guesses. It locks no account, since a stranger could then lock out its owner.
// Instead attempts pass through lanes, one at a time, and a wrong one pauses in its lanes:
//
//   - One lane for each address and user. A right password waits in it too, unless that address has
//     given it before; or else a guesser could take silence for "wrong", and need not wait.
//   - One for the slow hashes, so that they take at most a core.
//   - Before that, one for all addresses whose last attempt failed. However many they are, only
//     one of them is ever ahead of a newcomer.
type throttle struct {
	suspects sourceSet

	mu       sync.Mutex
	lanes    map[any]*lane // those in use
	lastWarn time.Time
}

type (
	userLane struct {
		source     netip.Addr
		credential *credential
	}
	hashLane    struct{}
	suspectLane struct{}
)

type lane struct {
	turn    chan struct{}
	waiting int
}

// enter waits for the caller's turn in a lane.
func (t *throttle) enter(ctx context.Context, key any) (leave func(), err error) {
	if l, crowded := t.count(key, 1); !crowded {
		select {
		case l.turn <- struct{}{}:
			return func() { <-l.turn; t.count(key, -1) }, nil
		case <-ctx.Done():
		}
	}
	t.count(key, -1)
	return nil, errBusy
}

func (t *throttle) count(key any, change int) (l *lane, crowded bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.lanes == nil {
		t.lanes = map[any]*lane{}
	}
	if l = t.lanes[key]; l == nil {
		l = &lane{turn: make(chan struct{}, 1)}
		t.lanes[key] = l
	}
	if l.waiting += change; l.waiting == 0 {
		delete(t.lanes, key)
	}
	return l, l.waiting > maxWaiting
}

// verify returns nil, ErrLogin or errBusy. c is nil if there is no such user.
func (t *throttle) verify(ctx context.Context, source netip.Addr, c *credential, password string) error {
	ctx, cancel := context.WithTimeout(ctx, maxWait)
	defer cancel()
	leave, err := t.enter(ctx, userLane{source, c})
	if err != nil {
		return err
	}
	defer leave()
	if c != nil && c.proven.Load() == nil {
		if t.suspects.has(source) {
			leave, err := t.enter(ctx, suspectLane{})
			if err != nil {
				return err
			}
			defer leave()
		}
		if err := t.prove(ctx, c, password); err != nil {
			return err
		}
	}
	if c == nil || !c.remembers(password) {
		t.suspects.add(source)
		time.Sleep(failurePause) // even if the client has hung up
		return ErrLogin
	}
	t.suspects.remove(source)
	c.sources.add(source)
	return nil
}

// prove has c remember the password if it is the right one.
func (t *throttle) prove(ctx context.Context, c *credential, password string) error {
	leave, err := t.enter(ctx, hashLane{})
	if err != nil {
		return err
	}
	defer leave()
	if c.proven.Load() == nil && c.hash.matches(password) {
		c.remember(password)
	}
	return nil
}

func (t *throttle) mayWarn() bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	if time.Since(t.lastWarn) < logEvery {
		return false
	}
	t.lastWarn = time.Now()
	return true
}

// sourceOf takes an IPv6 network for one address, since a single machine may hold all of it.
func sourceOf(address netip.Addr) netip.Addr {
	if address = address.Unmap(); address.Is6() {
		return netip.PrefixFrom(address, 64).Masked().Addr()
	}
	return address
}
