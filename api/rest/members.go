package rest

import (
	"context"
	"net/http"

	"dynring/auth"
	"dynring/status"
)

// Members is what the routes that change membership need.
type Members interface {
	PlanRemoval(ctx context.Context, name string) (status.Removal, error)
	Remove(ctx context.Context, name, plan string, force bool) (status.Removal, error)
	Cancel(ctx context.Context, name string) error
	CanStop(ctx context.Context, name string) (status.Stop, error)
}

type memberAPI struct{ members Members }

func memberRoutes(members Members) []route {
	a := memberAPI{members}
	return []route{
		{method: http.MethodGet, pattern: "/v1/nodes/{name}/removal", needs: onCluster(auth.Read), serve: a.plan},
		{method: http.MethodGet, pattern: "/v1/nodes/{name}/can-stop", needs: onCluster(auth.Read), serve: a.canStop},
		{method: http.MethodDelete, pattern: "/v1/nodes/{name}", params: []string{"plan", "force"}, needs: onCluster(auth.Admin), serve: a.remove},
		{method: http.MethodPost, pattern: "/v1/nodes/{name}/cancel", needs: onCluster(auth.Admin), serve: a.cancel},
	}
}

func (a memberAPI) plan(c *call) error {
	plan, err := a.members.PlanRemoval(c.r.Context(), c.args[0])
	if err != nil {
		return err
	}
	return c.replyJSON(http.StatusOK, plan)
}

func (a memberAPI) canStop(c *call) error {
	verdict, err := a.members.CanStop(c.r.Context(), c.args[0])
	if err != nil {
		return err
	}
	return c.replyJSON(http.StatusOK, verdict)
}

func (a memberAPI) remove(c *call) error {
	force, err := param(c, "force", parseBool)
	if err != nil {
		return err
	}
	plan, err := a.members.Remove(c.r.Context(), c.args[0], c.query.Get("plan"), force != nil && *force)
	if err != nil {
		return err
	}
	return c.replyJSON(http.StatusAccepted, plan)
}

func (a memberAPI) cancel(c *call) error {
	if err := a.members.Cancel(c.r.Context(), c.args[0]); err != nil {
		return err
	}
	c.w.WriteHeader(http.StatusNoContent)
	return nil
}
