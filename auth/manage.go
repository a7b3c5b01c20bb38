package auth

import (
	"context"
	"maps"
	"regexp"
	"slices"

	"dynring/quorum"
	"dynring/topology"
)

// maxGrants bounds the time of a check, which goes through a user's grants.
const maxGrants = 256

var validName = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9_.@-]{0,63}$`)

// Profile is all that may be shown of a user.
type Profile struct {
	Name   string
	Grants []Grant
}

// List returns admin, and then the other users by name.
func (u *Users) List() ([]Profile, error) {
	r := u.current()
	profiles := []Profile{{AdminName, adminGrants}}
	for _, name := range slices.Sorted(maps.Keys(r.accounts)) {
		profiles = append(profiles, Profile{name, r.accounts[name].grants})
	}
	return profiles, r.err
}

// Edit is a change of one user.
type Edit struct {
	Password *string
	// Revoke takes away grants, each of which the user must have. It comes before Grant.
	Revoke []Scope
	// Grant replaces any right that the user has on just the same scope.
	Grant []Grant
}

// Add makes a user. It needs a password.
func (u *Users) Add(ctx context.Context, name string, e Edit) (Profile, error) {
	switch {
	case !validName.MatchString(name):
		return Profile{}, quorum.Errorf(quorum.ErrInvalid, "%.80q cannot name a user; use up to 64 letters, digits and _ . @ -, and start with a letter or digit", name)
	case e.Password == nil:
		return Profile{}, quorum.Errorf(quorum.ErrInvalid, "a new user needs a password")
	}
	return u.apply(ctx, name, e, true)
}

// Update changes a user. A new password ends the logins that were made with the old one.
func (u *Users) Update(ctx context.Context, name string, e Edit) (Profile, error) {
	return u.apply(ctx, name, e, false)
}

var errAnonymous = quorum.Errorf(quorum.ErrInvalid, "anonymous stands for the clients that --zk-anonymous lets in; only its rights can be changed")

func (u *Users) apply(ctx context.Context, name string, e Edit, isNew bool) (p Profile, err error) {
	var hash passwordHash
	if e.Password != nil {
		if name == AnonymousName {
			return p, errAnonymous
		}
		if hash, err = hashPassword(*e.Password, u.options.Iterations); err != nil {
			return p, err
		}
	}
	err = u.change(ctx, name, isNew, func(users map[string]user) (err error) {
		edited := users[name]
		if e.Password != nil {
			edited.hash = hash
		}
		edited.grants, err = e.applyTo(name, edited.grants)
		users[name], p = edited, Profile{name, edited.grants}
		return err
	})
	return p, err
}

func (e Edit) applyTo(name string, grants []Grant) ([]Grant, error) {
	indexOf := func(on Scope) int { return slices.IndexFunc(grants, func(g Grant) bool { return g.On == on }) }
	for _, on := range e.Revoke {
		i := indexOf(on)
		if i < 0 { // To pass over it would let an admin believe that a wider grant had been narrowed.
			return nil, quorum.Errorf(quorum.ErrInvalid, "user %s has no grant on just %q; name one as dynctl user list shows it", name, on)
		}
		grants = slices.Delete(grants, i, i+1)
	}
	for _, g := range e.Grant {
		if i := indexOf(g.On); i >= 0 {
			grants[i] = g
		} else if grants = append(grants, g); len(grants) > maxGrants {
			return nil, quorum.Errorf(quorum.ErrInvalid, "a user can have at most %d grants; grant by prefix, as in bucket:app-*", maxGrants)
		}
	}
	return grants, nil
}

// Remove deletes a user, and ends its logins.
func (u *Users) Remove(ctx context.Context, name string) error {
	if name == AnonymousName {
		return errAnonymous
	}
	return u.change(ctx, name, false, func(users map[string]user) error {
		delete(users, name)
		return nil
	})
}

func (u *Users) change(ctx context.Context, name string, isNew bool, edit func(map[string]user) error) error {
	if name == AdminName {
		return quorum.Errorf(quorum.ErrInvalid, "admin always exists and has every right; its password is each node's --admin-password-file")
	}
	_, err := u.options.Change(ctx, func(m *topology.Map) error {
		users, err := decode(m.Users)
		if err != nil {
			return err
		}
		switch _, exists := users[name]; {
		case exists && isNew:
			return quorum.Errorf(ErrExists, "user %s exists already; change it, or remove it first", name)
		case !exists && !isNew:
			return quorum.Errorf(ErrNoUser, "there is no user %.80q", name)
		}
		if err := edit(users); err != nil {
			return err
		}
		m.Users, err = encode(users)
		return err
	})
	return err
}
