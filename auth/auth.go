// Package auth knows the users of a cluster, checks their passwords, and decides what they
// may do. Every client port asks it, so a right means the same on all of them.
//
// Users live in the cluster map, so logins and checks go on without a quorum. A Login holds
// no rights of its own: each check goes by the node's newest map. The user admin is apart.
// Its password is a setting of the node, and works before there is a cluster.
package auth

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"log/slog"
	"sync"
	"sync/atomic"

	"dynring/quorum"
	"dynring/topology"
)

// The users that always exist.
const (
	AdminName = "admin"
	// AnonymousName has no password. It stands for clients that are let in by their address.
	AnonymousName = "anonymous"
)

// The kinds of error, beside those of package quorum.
var (
	ErrLogin     = errors.New("the user name or the password is wrong")
	ErrForbidden = errors.New("forbidden")
	ErrNoUser    = errors.New("no such user")
	ErrExists    = errors.New("the user exists")
)

// Options is what Users is handed. The zero value gives an open node without a cluster.
type Options struct {
	// AdminPassword turns logins on. Without one, every client is admin.
	AdminPassword string
	Maps          *quorum.Maps
	// Change edits the cluster map.
	Change func(context.Context, func(*topology.Map) error) (*topology.Map, error)
	// Iterations is the cost of a new password's hash. Zero is the default.
	Iterations int
	Log        *slog.Logger
}

// Users is one node's view of the cluster's users.
type Users struct {
	options  Options
	admin    *credential
	throttle throttle
	failures atomic.Uint64

	roster   atomic.Pointer[roster]
	building sync.Mutex // one roster at a time, so that each inherits from the last

	mu        sync.Mutex
	watches   map[*watch]struct{}
	following bool
	closed    chan struct{}
}

// New starts nothing.
func New(o Options) *Users {
	o.Maps = cmp.Or(o.Maps, new(quorum.Maps))
	o.Iterations = cmp.Or(o.Iterations, defaultIterations)
	o.Log = cmp.Or(o.Log, slog.New(slog.DiscardHandler))
	u := &Users{options: o, admin: new(credential), watches: map[*watch]struct{}{}, closed: make(chan struct{})}
	u.admin.remember(o.AdminPassword)
	u.roster.Store(&roster{err: errNoCluster})
	return u
}

// Close ends the watching of logins.
func (u *Users) Close() { close(u.closed) }

// Open reports whether the node asks for no login.
func (u *Users) Open() bool { return u.options.AdminPassword == "" }

// Failures counts the logins that were refused.
func (u *Users) Failures() uint64 { return u.failures.Load() }

var errNoCluster = quorum.Errorf(quorum.ErrUnavailable, "this node has not joined its cluster yet, and so knows no user but admin; try another node")

// roster is the users of one map, ready for checks. It is immutable.
type roster struct {
	m        *topology.Map
	accounts map[string]account
	err      error // why there are none
}

type account struct {
	grants     []Grant
	credential *credential // the same for as long as the password is
}

func (u *Users) current() *roster {
	if r := u.roster.Load(); r.m == u.options.Maps.Current() {
		return r
	}
	u.building.Lock()
	defer u.building.Unlock()
	last, m := u.roster.Load(), u.options.Maps.Current()
	next := &roster{m, last.accounts, last.err}
	if last.m == nil || !bytes.Equal(last.m.Users, m.Users) {
		next.accounts, next.err = last.succeededBy(m.Users)
	}
	u.roster.Store(next)
	return next
}

func (r *roster) succeededBy(encoded []byte) (map[string]account, error) {
	users, err := decode(encoded)
	if err != nil {
		return nil, err
	}
	accounts := make(map[string]account, len(users))
	for name, user := range users {
		known := r.accounts[name].credential
		if known == nil || known.hash != user.hash {
			known = &credential{hash: user.hash}
		}
		accounts[name] = account{user.grants, known}
	}
	return accounts, nil
}
