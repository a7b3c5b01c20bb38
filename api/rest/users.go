package rest

import (
	"context"
	"net/http"

	"dynring/api/wire"
	"dynring/auth"
)

const maxUserChangeBytes = 512 << 10

type userAPI struct{ users *auth.Users }

func userRoutes(users *auth.Users) []route {
	a := userAPI{users}
	const pattern = "/v1/users/{user}"
	return []route{
		{method: http.MethodGet, pattern: "/v1/users", needs: anyLogin, serve: a.list},
		{method: http.MethodPost, pattern: pattern, body: true, serve: a.change(http.StatusCreated, users.Add)},
		{method: http.MethodPatch, pattern: pattern, body: true, serve: a.change(http.StatusOK, users.Update)},
		{method: http.MethodDelete, pattern: pattern, serve: a.remove},
	}
}

// list shows admins everybody, and others themselves.
func (a userAPI) list(c *call) error {
	profiles, err := a.users.List()
	if err != nil {
		return err
	}
	var list wire.UserList
	for _, p := range profiles {
		if p.Name == c.login.Name() || c.login.Can(auth.Admin, auth.All()) {
			list.Users = append(list.Users, wireUser(p))
		}
	}
	return c.replyJSON(http.StatusOK, list)
}

func (a userAPI) change(status int, apply func(context.Context, string, auth.Edit) (auth.Profile, error)) func(*call) error {
	return func(c *call) error {
		edit, err := readUserEdit(c)
		if err != nil {
			return err
		}
		profile, err := apply(c.r.Context(), c.args[0], edit)
		if err != nil {
			return err
		}
		reply := wireUser(profile)
		if a.users.Open() {
			reply.Warning = "this node has no --admin-password-file, so it asks nobody to log in and enforces no rights"
		}
		return c.replyJSON(status, reply)
	}
}

func readUserEdit(c *call) (edit auth.Edit, err error) {
	var change wire.UserChange
	if err := c.readJSON(maxUserChangeBytes, &change); err != nil {
		return edit, err
	}
	edit = auth.Edit{Password: change.Password, Revoke: make([]auth.Scope, len(change.Revoke)), Grant: make([]auth.Grant, len(change.Grant))}
	for i, scope := range change.Revoke {
		if edit.Revoke[i], err = auth.ParseScope(scope); err != nil {
			return edit, err
		}
	}
	for i, permit := range change.Grant {
		if edit.Grant[i], err = auth.ParseGrant(permit.Right, permit.On); err != nil {
			return edit, err
		}
	}
	return edit, nil
}

func (a userAPI) remove(c *call) error {
	if err := a.users.Remove(c.r.Context(), c.args[0]); err != nil {
		return err
	}
	c.w.WriteHeader(http.StatusNoContent)
	return nil
}

func wireUser(p auth.Profile) wire.User {
	user := wire.User{Name: p.Name, Grants: make([]wire.Permit, len(p.Grants))}
	for i, g := range p.Grants {
		user.Grants[i] = wire.Permit{Right: g.Right.String(), On: g.On.String()}
	}
	return user
}
