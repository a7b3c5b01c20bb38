package workload

import (
	"context"
	"math/rand/v2"
	"time"

	"dynring/api/wire"
	"dynring/client"
)

// Leases mixes all that HTTP offers on a lock and an entry of the same name: writes that a
// lease or an ETag guards, deletes, renewals and breaking. Together they must be linearizable.
type Leases struct {
	chronicle
	Prefix string
}

// Step implements Workload.
func (l *Leases) Step(ctx context.Context, c *client.Client, random *rand.Rand) {
	key, unique := l.next(l.Prefix)
	switch random.IntN(12) {
	case 0:
		l.request(key, func() (event, error) { return event{verb: write}, c.DeleteConfig(ctx, key, client.Conditions{}) })
	case 1:
		l.set(ctx, c, key, event{value: unique}, client.Conditions{})
	case 2, 3, 4, 5:
		l.readAndSwap(ctx, configOverHTTP{c}, key, unique)
	case 6, 7:
		if holder, ok := l.inspect(ctx, c, key); ok && holder.Owner != "" {
			l.request(key, func() (event, error) {
				return event{verb: release, owner: holder.Owner}, c.BreakLock(ctx, key, holder.Token)
			})
		}
	default:
		l.hold(ctx, c, key, unique)
	}
}

func (l *Leases) set(ctx context.Context, c *client.Client, key string, e event, when client.Conditions) {
	l.request(key, func() (_ event, err error) {
		e.verb = write
		_, err = c.SetConfig(ctx, key, []byte(e.value), when)
		return e, err
	})
}

func (l *Leases) inspect(ctx context.Context, c *client.Client, key string) (holder wire.Lock, ok bool) {
	ok = l.request(key, func() (_ event, err error) {
		holder, err = c.LockHolder(ctx, key)
		return event{verb: inspect, owner: holder.Owner}, err
	})
	return holder, ok
}

// hold takes a lease that outlasts any run, since the model knows no expiry. Locks tests that.
func (l *Leases) hold(ctx context.Context, c *client.Client, key, owner string) {
	var lease client.Lease
	if l.request(key, func() (_ event, err error) {
		lease, err = c.Acquire(ctx, key, client.LockOptions{TTL: time.Hour, Owner: owner})
		return event{verb: acquire, owner: owner, token: lease.Token}, err
	}) {
		l.set(ctx, c, key, event{value: owner, owner: owner}, client.Conditions{Lease: lease.ID})
		l.request(key, func() (event, error) { _, err := c.Renew(ctx, lease); return event{verb: renew, owner: owner}, err })
		l.request(key, func() (event, error) { return event{verb: release, owner: owner}, c.Release(ctx, lease) })
	}
}

// Check implements Workload.
func (l *Leases) Check(ctx context.Context, c *client.Client) error {
	return l.check(func(key string) bool {
		_, _, read := l.read(ctx, configOverHTTP{c}, key)
		_, inspected := l.inspect(ctx, c, key)
		return read && inspected
	})
}
