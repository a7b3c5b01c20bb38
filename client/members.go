package client

import (
	"context"
	"net/http"
	"strconv"

	"dynring/status"
)

// PlanRemoval says what removing a node would do.
func (c *Client) PlanRemoval(ctx context.Context, name string) (plan status.Removal, err error) {
	err = c.doJSON(ctx, request{method: http.MethodGet, path: pathOf("/v1/nodes", name, "removal")}, nil, &plan)
	return plan, err
}

// RemoveNode starts to take a node out; Status follows the move. If plan is that of a
// PlanRemoval, the removal is refused once the members have changed.
func (c *Client) RemoveNode(ctx context.Context, name, plan string, force bool) error {
	query := queryOf("plan", plan, "force", strconv.FormatBool(force))
	_, err := c.do(ctx, request{method: http.MethodDelete, path: pathOf("/v1/nodes", name), query: query})
	return err
}

// CancelMove calls off a node's join or removal.
func (c *Client) CancelMove(ctx context.Context, name string) error {
	_, err := c.do(ctx, request{method: http.MethodPost, path: pathOf("/v1/nodes", name, "cancel")})
	return err
}

// CanStop says whether every quorum would hold without a node.
func (c *Client) CanStop(ctx context.Context, name string) (verdict status.Stop, err error) {
	err = c.doJSON(ctx, request{method: http.MethodGet, path: pathOf("/v1/nodes", name, "can-stop")}, nil, &verdict)
	return verdict, err
}
