package auth

import (
	"context"
	"errors"
	"net/netip"
	"slices"

	"dynring/quorum"
)

// Login is a client that has shown who it is. The zero value may do nothing.
type Login struct {
	users      *Users
	name       string
	credential *credential
}

// Admin is the login of every client of an open node.
func (u *Users) Admin() Login { return Login{u, AdminName, u.admin} }

// Anonymous is the login of a client that is let in by its address.
func (u *Users) Anonymous() (Login, error) {
	r := u.current()
	return Login{u, AnonymousName, r.accounts[AnonymousName].credential}, r.err
}

// CanLogIn reports whether a user of that name has a password.
func (u *Users) CanLogIn(name string) bool {
	c, _ := u.credentialOf(name)
	return c != nil
}

func (u *Users) credentialOf(name string) (*credential, error) {
	switch name {
	case AdminName:
		return u.admin, nil
	case AnonymousName:
		return nil, nil
	}
	r := u.current()
	return r.accounts[name].credential, r.err
}

// LogIn checks a password. It is quick if the address has given it before, and slow if it is
// wrong, which gives ErrLogin. After any other error the client may try again.
func (u *Users) LogIn(ctx context.Context, from netip.Addr, name, password string) (Login, error) {
	c, err := u.credentialOf(name)
	if err != nil {
		return Login{}, err
	}
	source := sourceOf(from)
	if c == nil || !c.sources.has(source) || !c.remembers(password) {
		err = u.throttle.verify(ctx, source, c, password)
	}
	if err == nil {
		return Login{u, name, c}, nil
	}
	if errors.Is(err, ErrLogin) {
		if c == nil {
			name = "" // It may be a password, typed in the wrong place.
		}
		if total := u.failures.Add(1); u.throttle.mayWarn() {
			u.options.Log.Warn("refused a login", "user", name, "client", from, "refused_so_far", total)
		}
	}
	return Login{}, err
}

// Name returns the user's name.
func (l Login) Name() string { return l.name }

var adminGrants = []Grant{{Admin, All()}}

// grants returns the user's rights of this moment, unless the login has ended.
func (l Login) grants() (_ []Grant, valid bool) {
	if l.credential == nil {
		return nil, false
	}
	if l.credential == l.users.admin {
		return adminGrants, true
	}
	if a := l.users.current().accounts[l.name]; a.credential == l.credential {
		return a.grants, true
	}
	return nil, false
}

// Valid reports whether the user still exists, with the password that was given.
func (l Login) Valid() bool {
	_, valid := l.grants()
	return valid
}

// Can reports whether the user has the right on all of the scope.
func (l Login) Can(right Right, on Scope) bool {
	grants, _ := l.grants()
	for i := range grants {
		if g := &grants[i]; g.Right >= right && g.On.covers(&on) {
			return true
		}
	}
	return false
}

// CanSome reports whether the user has the right on some part of the scope: on a family of a
// table, or on a name with a prefix.
func (l Login) CanSome(right Right, on Scope) bool {
	grants, _ := l.grants()
	return slices.ContainsFunc(grants, func(g Grant) bool {
		if on.family == "" {
			g.On.family = ""
		}
		return g.Right >= right && (g.On.covers(&on) || on.covers(&g.On))
	})
}

// Check is Can with an error, of the kind ErrForbidden, that names the missing right.
func (l Login) Check(right Right, on Scope) error {
	if l.Can(right, on) {
		return nil
	}
	return quorum.Errorf(ErrForbidden, "user %s lacks the right %s on %.300q; an admin can give it with dynctl user grant", l.name, right, on)
}

type watch struct {
	holds func() bool
	lost  func()
}

// Watch calls lost once holds turns false, which it asks at once and at each change of the
// users. Both must be quick, and neither runs after stop has returned.
func (l Login) Watch(holds func() bool, lost func()) (stop func()) {
	u, w := l.users, &watch{holds, lost}
	if l.credential == u.admin {
		return func() {}
	}
	u.mu.Lock()
	defer u.mu.Unlock()
	if !u.following { // Only now is there sure to be a map to follow.
		u.following = true
		go u.follow()
	}
	u.watches[w] = struct{}{}
	u.review(w)
	return func() {
		u.mu.Lock()
		defer u.mu.Unlock()
		delete(u.watches, w)
	}
}

// review needs u.mu.
func (u *Users) review(w *watch) {
	if !w.holds() {
		delete(u.watches, w)
		w.lost()
	}
}

func (u *Users) follow() {
	var reviewed []byte
	for {
		m, replaced := u.options.Maps.Watch()
		if !slices.Equal(reviewed, m.Users) {
			reviewed = m.Users
			u.mu.Lock()
			for w := range u.watches {
				u.review(w)
			}
			u.mu.Unlock()
		}
		select {
		case <-replaced:
		case <-u.closed:
			return
		}
	}
}
