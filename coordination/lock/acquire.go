package lock

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"time"

	"dynring/coordination"
)

// A node renews its waiters' places every placeRenewal. They outlast the election that
// follows a frozen leader, and lapse soon after their own node dies.
const (
	placeRenewal = time.Second
	placeLife    = 5 * time.Second
)

// Request asks for a lock.
type Request struct {
	Name  string
	Owner string        // shown to others; it proves nothing
	TTL   time.Duration // how long the lease lasts without a renewal
	Wait  time.Duration // how long to queue; zero fails at once if the lock is held
}

// Acquire takes a lock, in turn with the others that wait for it. If ctx ends first, the
// caller is left with neither the lock nor a place.
func (s *Service) Acquire(ctx context.Context, r Request) (Grant, error) {
	if err := cmp.Or(checkName(r.Name), checkTTL(r.TTL), checkOwner(r.Owner)); err != nil {
		return Grant{}, err
	}
	c := command{name: r.Name, secret: rand.Text()[:secretSize], owner: r.Owner, ttl: r.TTL}
	if r.Wait > 0 {
		c.step = stepJoin
	}
	deadline := time.Now().Add(r.Wait)
	result, err := s.submit(ctx, commandAcquire, c)
	if c.place = result.place; c.place != "" {
		result, err = s.await(ctx, c, deadline)
	} else if err != nil && !errors.Is(err, coordination.ErrUnknownOutcome) {
		return Grant{}, err
	}
	switch {
	case err != nil || ctx.Err() != nil:
		// Give up whatever was gained. If that fails too, it lapses.
		_, _ = s.submit(context.WithoutCancel(ctx), commandRelease, c)
		return Grant{}, cmp.Or(err, coordination.ErrUnknownOutcome)
	case result.token == 0:
		return Grant{}, fmt.Errorf("%w by %s; wait for it, or try again later", ErrHeld, describe(result.holder))
	}
	return Grant{leaseOf(c.name, c.secret), result.token, result.ttl}, nil
}

func describe(owner string) string {
	if owner == "" {
		return "an unnamed owner"
	}
	return fmt.Sprintf("%q", owner)
}

// await keeps a place in the queue until its turn comes or the deadline passes.
func (s *Service) await(ctx context.Context, c command, deadline time.Time) (outcome, error) {
	// Each waiter watches its own znode, so a release wakes one and not all.
	moved, stop := s.group.Changes(c.place)
	defer stop()
	over := func() (turn bool) {
		s.group.Read(func(v coordination.View) { turn = claimedWith(v.Get(pathOf(c.name)), c.secret) })
		return turn || !time.Now().Before(deadline)
	}
	for !over() {
		select {
		case <-ctx.Done():
			return outcome{}, coordination.ErrUnavailable
		case <-moved:
		case <-time.After(min(placeRenewal, time.Until(deadline))):
		}
		if over() {
			break
		}
		c.step = stepStay
		if _, err := s.submit(ctx, commandAcquire, c); errors.Is(err, coordination.ErrUnknownOutcome) {
			return outcome{}, coordination.ErrUnavailable // Staying starts no lease.
		} else if err != nil {
			return outcome{}, err
		}
	}
	c.step = stepTake
	result, err := s.submit(ctx, commandAcquire, c)
	if err == nil && result.token == 0 && time.Now().Before(deadline) {
		err = ErrLapsed
	}
	return result, err
}
