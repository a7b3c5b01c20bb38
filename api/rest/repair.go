package rest

import (
	"context"
	"net/http"
	"time"

	"dynring/auth"
	"dynring/status"
)

// Repairs is what the routes of repair on demand need.
type Repairs interface {
	StartRepair(scrub bool) error
	AwaitRepair(ctx context.Context, wait time.Duration) (status.RepairRun, error)
}

type repairAPI struct {
	repairs Repairs
	waiting *waitingRoom
}

func repairRoutes(repairs Repairs) []route {
	a := repairAPI{repairs, &waitingRoom{}}
	return []route{
		{method: http.MethodPost, pattern: "/v1/repair", params: []string{"scrub"}, needs: onCluster(auth.Write), serve: a.start},
		{method: http.MethodGet, pattern: "/v1/repair", params: []string{"wait"}, needs: onCluster(auth.Read), serve: a.follow},
	}
}

func (a repairAPI) start(c *call) error {
	scrub, err := param(c, "scrub", parseBool)
	if err != nil {
		return err
	}
	if err := a.repairs.StartRepair(scrub != nil && *scrub); err != nil {
		return err
	}
	return a.reply(c.r.Context(), c, http.StatusAccepted, 0)
}

func (a repairAPI) follow(c *call) error {
	return a.waiting.admit(c, func(ctx context.Context, wait time.Duration) error { return a.reply(ctx, c, http.StatusOK, wait) })
}

func (a repairAPI) reply(ctx context.Context, c *call, code int, wait time.Duration) error {
	run, err := a.repairs.AwaitRepair(ctx, wait)
	if err != nil {
		return err
	}
	return c.replyJSON(code, run)
}
