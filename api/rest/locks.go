package rest

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"strconv"
	"time"

	"dynring/api/wire"
	"dynring/auth"
	"dynring/coordination/lock"
)

const defaultLockTTL = 10 * time.Second

type lockAPI struct {
	locks   *lock.Service
	waiting *waitingRoom
}

func lockRoutes(locks *lock.Service, waiting *waitingRoom) []route {
	const pattern = "/v1/locks/{name...}"
	a := lockAPI{locks, waiting}
	return []route{
		{method: http.MethodPost, pattern: pattern, params: []string{"ttl", "wait", "owner"}, needs: onFirstArg(auth.Write, auth.Lock), serve: a.acquire},
		{method: http.MethodPut, pattern: pattern, params: []string{"lease", "ttl"}, needs: onFirstArg(auth.Write, auth.Lock), serve: a.renew},
		{method: http.MethodDelete, pattern: pattern, params: []string{"lease", "break"}, needs: onFirstArg(auth.Write, auth.Lock), serve: a.release},
		{method: http.MethodGet, pattern: pattern, needs: onFirstArg(auth.Read, auth.Lock), serve: a.get},
		{method: http.MethodGet, pattern: "/v1/locks", params: []string{"prefix", "cursor"}, needs: onPrefix(auth.Read, auth.Lock), serve: a.list},
	}
}

var errNoLease = invalid("the lease is missing; give ?lease= as the reply that granted the lock had it")

func (a lockAPI) acquire(c *call) error {
	ttl, err := param(c, "ttl", parseLockTTL)
	if err != nil {
		return err
	}
	var grant lock.Grant
	err = a.waiting.admit(c, func(ctx context.Context, wait time.Duration) (err error) {
		request := lock.Request{Name: c.args[0], Owner: c.query.Get("owner"), TTL: cmp.Or(ttl, defaultLockTTL), Wait: wait}
		grant, err = a.locks.Acquire(ctx, request)
		return err
	})
	if err != nil {
		return err
	}
	return c.replyGrant(grant)
}

func (a lockAPI) renew(c *call) error {
	ttl, err := param(c, "ttl", parseLockTTL)
	if err != nil {
		return err
	}
	if c.query.Get("lease") == "" {
		return errNoLease
	}
	grant, err := a.locks.Renew(c.r.Context(), c.args[0], c.query.Get("lease"), ttl)
	if err != nil {
		return err
	}
	return c.replyGrant(grant)
}

func (c *call) replyGrant(g lock.Grant) error {
	return c.replyJSON(http.StatusOK, wire.Grant{Lease: g.Lease, Token: g.Token, TTL: g.TTL.String()})
}

func (a lockAPI) release(c *call) error {
	token, err := param(c, "break", parseFencingToken)
	switch {
	case err != nil:
	case token != 0 && c.query.Has("lease"):
		err = invalid("give lease to release the lock, or break to take it from its holder, not both")
	case token != 0:
		if err = c.require(auth.Admin, auth.Lock(c.args[0])); err == nil {
			err = a.locks.Break(c.r.Context(), c.args[0], token)
		}
	case c.query.Get("lease") == "":
		err = errNoLease
	default:
		err = a.locks.Release(c.r.Context(), c.args[0], c.query.Get("lease"))
	}
	if err == nil {
		c.w.WriteHeader(http.StatusNoContent)
	}
	return err
}

func (a lockAPI) get(c *call) error {
	info, err := a.locks.Get(c.r.Context(), c.args[0])
	if err != nil {
		return err
	}
	return c.replyJSON(http.StatusOK, wireLock(info))
}

func (a lockAPI) list(c *call) error {
	after, err := c.nameCursor()
	if err != nil {
		return err
	}
	locks, more, err := a.locks.List(c.r.Context(), c.query.Get("prefix"), after)
	if err != nil {
		return err
	}
	page := wire.LockPage{Locks: make([]wire.Lock, len(locks))}
	for i, info := range locks {
		page.Locks[i] = wireLock(info)
	}
	if more {
		page.Cursor = c.cursorAfter(locks[len(locks)-1].Name)
	}
	return c.replyJSON(http.StatusOK, page)
}

func wireLock(l lock.Info) wire.Lock {
	return wire.Lock{Name: l.Name, Owner: l.Owner, Token: l.Token, TTL: l.TTL.String(), Since: l.Since.UTC(), Waiters: l.Waiters, Queue: l.Queue}
}

func parseLockTTL(text string) (time.Duration, error) {
	ttl, err := wire.ParseDuration(text)
	if err == nil && (ttl < lock.MinTTL || ttl > lock.MaxTTL) {
		err = fmt.Errorf("a lease cannot last %s; give from 1s to 24h", text)
	}
	return ttl, err
}

func parseFencingToken(text string) (uint64, error) {
	token, err := strconv.ParseUint(text, 10, 64)
	if err != nil || token == 0 {
		return 0, fmt.Errorf("%q is not a token; give the holder's, which a GET of the lock shows", text)
	}
	return token, nil
}
