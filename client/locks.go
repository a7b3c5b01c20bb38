package client

import (
	"context"
	"net/http"
	"strconv"
	"time"

	"dynring/api/wire"
)

// LockOptions tune a request for a lock.
type LockOptions struct {
	TTL   time.Duration // how long the lease lasts without a renewal; zero is 10 s
	Wait  time.Duration // how long to queue for a lock that is held
	Owner string        // shown to others
}

// Lease is one holder's claim on a lock.
type Lease struct {
	Name  string
	ID    string // a secret; it also guards writes of configuration
	Token uint64 // the fencing token, above that of every earlier holder
	TTL   time.Duration
	// Expires is the earliest that the lease can lapse, by this machine's monotonic clock. It
	// counts from when the request was sent, so after a long wait it may have passed: renew.
	Expires time.Time
}

// Acquire takes a lock, or fails with ErrConflict if it is still held. Hold also renews it.
func (c *Client) Acquire(ctx context.Context, name string, o LockOptions) (Lease, error) {
	query := queryOf("ttl", wire.FormatTTL(o.TTL), "owner", o.Owner)
	return c.lease(ctx, name, request{method: http.MethodPost, query: query, wait: o.Wait})
}

// Renew starts the lease's TTL afresh, or fails with ErrConflict if the lock is lost.
func (c *Client) Renew(ctx context.Context, l Lease) (Lease, error) {
	query := queryOf("lease", l.ID, "ttl", wire.FormatTTL(l.TTL))
	return c.lease(ctx, l.Name, request{method: http.MethodPut, query: query, readOnly: true}) // harmless twice
}

func (c *Client) lease(ctx context.Context, name string, req request) (Lease, error) {
	req.path = pathOf("/v1/locks", name)
	sent := time.Now()
	var grant wire.Grant
	if err := c.doJSON(ctx, req, nil, &grant); err != nil {
		return Lease{}, err
	}
	ttl, err := wire.ParseDuration(grant.TTL)
	return Lease{Name: name, ID: grant.Lease, Token: grant.Token, TTL: ttl, Expires: sent.Add(ttl)}, err
}

// Release gives a lock up, or fails with ErrConflict if it was lost before.
func (c *Client) Release(ctx context.Context, l Lease) error {
	_, err := c.do(ctx, request{method: http.MethodDelete, path: pathOf("/v1/locks", l.Name), query: queryOf("lease", l.ID)})
	return err
}

// BreakLock takes a lock from the holder with that token.
func (c *Client) BreakLock(ctx context.Context, name string, token uint64) error {
	query := queryOf("break", strconv.FormatUint(token, 10))
	_, err := c.do(ctx, request{method: http.MethodDelete, path: pathOf("/v1/locks", name), query: query})
	return err
}

// LockHolder describes a lock, or fails with ErrNotFound if it is free.
func (c *Client) LockHolder(ctx context.Context, name string) (lock wire.Lock, err error) {
	err = c.doJSON(ctx, request{method: http.MethodGet, path: pathOf("/v1/locks", name)}, nil, &lock)
	return lock, err
}

// Locks returns the held locks whose names start with prefix.
func (c *Client) Locks(ctx context.Context, prefix string) ([]wire.Lock, error) {
	locks := []wire.Lock{}
	for cursor := ""; ; {
		var page wire.LockPage
		req := request{method: http.MethodGet, path: "/v1/locks", query: queryOf("prefix", prefix, "cursor", cursor)}
		if err := c.doJSON(ctx, req, nil, &page); err != nil {
			return nil, err
		}
		if locks, cursor = append(locks, page.Locks...), page.Cursor; cursor == "" {
			return locks, nil
		}
	}
}
