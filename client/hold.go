package client

import (
	"context"
	"errors"
	"fmt"
	"time"

	"dynring/api/wire"
	"dynring/wait"
)

// ErrLockLost is wrapped by the reason that a Held lock can no longer be relied on.
var ErrLockLost = errors.New("the lock is lost")

// retryPause keeps a client from hammering a cluster that is electing a leader.
const retryPause = 100 * time.Millisecond

// Held is a lock that is being renewed.
type Held struct {
	client  *Client
	first   Lease
	ctx     context.Context
	cancel  context.CancelCauseFunc
	renewed chan time.Time
	stopped chan struct{}
}

// Hold takes a lock, and renews it four times in each TTL until Release. While o.Wait lasts it
// queues again if its node fails. The context limits only the taking.
func (c *Client) Hold(ctx context.Context, name string, o LockOptions) (*Held, error) {
	deadline := time.Now().Add(o.Wait)
	for first := true; ; first = false {
		o.Wait = min(max(time.Until(deadline), 0), wire.MaxWait)
		lease, err := c.Acquire(ctx, name, o)
		if err == nil && time.Until(lease.Expires) < lease.TTL*3/4 { // The wait has used part of it up.
			lease, err = c.renewBy(ctx, lease, time.Now().Add(lease.TTL))
		}
		if err == nil {
			return c.keep(lease), nil
		}
		again := Temporary(err) || errors.Is(err, ErrConflict)
		if !again || first && nobodyAnswered(err) || time.Until(deadline) < retryPause || !wait.For(ctx, retryPause) {
			return nil, err
		}
	}
}

// nobodyAnswered more often means a wrong address than a cluster that is worth waiting for.
func nobodyAnswered(err error) bool {
	return errors.Is(err, ErrUnreachable) && !errors.Is(err, ErrUnknownOutcome) && !errors.As(err, new(*Error))
}

func (c *Client) keep(lease Lease) *Held {
	h := &Held{client: c, first: lease, renewed: make(chan time.Time, 1), stopped: make(chan struct{})}
	h.ctx, h.cancel = context.WithCancelCause(context.Background())
	go func() {
		defer close(h.stopped)
		for wait.For(h.ctx, time.Until(lease.Expires)-lease.TTL*3/4) {
			var err error
			if lease, err = c.renewBy(h.ctx, lease, lease.Expires.Add(-lease.TTL/4)); err != nil {
				h.cancel(fmt.Errorf("%w: %w", ErrLockLost, err))
				return
			}
			select {
			case <-h.renewed:
			default:
			}
			h.renewed <- lease.Expires
		}
	}()
	return h
}

// renewBy keeps trying until the deadline, and leaves a silent node in time to ask another.
func (c *Client) renewBy(ctx context.Context, lease Lease, deadline time.Time) (Lease, error) {
	ctx, cancel := context.WithDeadline(ctx, deadline)
	defer cancel()
	for {
		attempt, cancel := context.WithTimeout(ctx, max(lease.TTL/6, 500*time.Millisecond))
		renewed, err := c.Renew(attempt, lease)
		cancel()
		if !Temporary(err) {
			return renewed, err
		}
		if !wait.For(ctx, retryPause) {
			return Lease{}, fmt.Errorf("it could not be renewed in time: %w", err)
		}
	}
}

// Lease returns the lease as it was granted.
func (h *Held) Lease() Lease { return h.first }

// Renewed delivers the lease's Expires after its latest renewal.
func (h *Held) Renewed() <-chan time.Time { return h.renewed }

// Context is for the work that the lock guards. It ends at Release, or with ErrLockLost as its
// cause once a renewal is refused or only a quarter of the TTL is left.
func (h *Held) Context() context.Context { return h.ctx }

// Release gives the lock up. If it fails, the lease lapses by itself.
func (h *Held) Release(ctx context.Context) error { return h.ReleaseAfter(ctx, 0) }

// ReleaseAfter stops renewing and leaves the lock to lapse after d, or at least a second.
func (h *Held) ReleaseAfter(ctx context.Context, d time.Duration) error {
	h.cancel(nil)
	<-h.stopped
	lease := h.first
	if d > 0 {
		lease.TTL = max(d, time.Second)
		_, err := h.client.Renew(ctx, lease)
		return err
	}
	err := h.client.Release(ctx, lease)
	if errors.Is(err, ErrUnknownOutcome) {
		if again := h.client.Release(ctx, lease); again == nil || errors.Is(again, ErrConflict) {
			return nil
		}
	}
	return err
}
