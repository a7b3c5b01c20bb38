package rest

import (
	"context"

	"dynring/auth"
)

// need refuses a caller who may not use a route. It runs before the body is read.
type need func(*call) error

func onScope(right auth.Right, on auth.Scope) need {
	return func(c *call) error { return c.require(right, on) }
}

func onCluster(right auth.Right) need { return onScope(right, auth.Cluster()) }

// onFirstArg is for a route whose first wildcard names what it acts on.
func onFirstArg(right auth.Right, scope func(name string) auth.Scope) need {
	return func(c *call) error { return c.require(right, scope(c.args[0])) }
}

// onPrefix is for a listing by ?prefix=. It needs the right on all that could match, since
// the listing's cursor and ETag tell of every entry.
func onPrefix(right auth.Right, scope func(name string) auth.Scope) need {
	return func(c *call) error { return c.require(right, scope(c.query.Get("prefix")).AsPrefix()) }
}

// anyLogin is for a route that tells nothing of the cluster, or that filters what it tells.
func anyLogin(*call) error { return nil }

func (c *call) require(right auth.Right, on auth.Scope) error { return c.login.Check(right, on) }

// authorize fails closed: a route that names no need is for admins alone.
func (c *call) authorize() error {
	if c.route.needs == nil {
		return c.require(auth.Admin, auth.All())
	}
	return c.route.needs(c)
}

// whileAllowed returns the request's context, which also ends if the caller loses the right
// that the route needs.
func (c *call) whileAllowed() (_ context.Context, stop func()) {
	ctx, cancel := context.WithCancel(c.r.Context())
	unwatch := c.login.Watch(func() bool { return c.login.Valid() && c.authorize() == nil }, cancel)
	return ctx, func() { unwatch(); cancel() }
}
