package client

import (
	"context"
	"net/http"

	"dynring/api/wire"
)

// Users lists every user for an admin, and for another user only itself.
func (c *Client) Users(ctx context.Context) (list wire.UserList, err error) {
	err = c.doJSON(ctx, request{method: http.MethodGet, path: "/v1/users"}, nil, &list)
	return list, err
}

// AddUser makes a user, or fails with ErrConflict.
func (c *Client) AddUser(ctx context.Context, name string, change wire.UserChange) (user wire.User, err error) {
	err = c.doJSON(ctx, request{method: http.MethodPost, path: pathOf("/v1/users", name)}, change, &user)
	return user, err
}

// ChangeUser changes a user's password or rights. It returns once the nodes in reach go by them.
func (c *Client) ChangeUser(ctx context.Context, name string, change wire.UserChange) (user wire.User, err error) {
	err = c.doJSON(ctx, request{method: http.MethodPatch, path: pathOf("/v1/users", name)}, change, &user)
	return user, err
}

// RemoveUser deletes a user, and ends its connections.
func (c *Client) RemoveUser(ctx context.Context, name string) error {
	_, err := c.do(ctx, request{method: http.MethodDelete, path: pathOf("/v1/users", name)})
	return err
}

// Ping checks the address and the login. It needs no right, and no cluster.
func (c *Client) Ping(ctx context.Context) error {
	_, err := c.do(ctx, request{method: http.MethodGet, path: "/v1/openapi.json"})
	return err
}
