package client

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strconv"
	"time"

	"dynring/status"
)

// Repair has every node compare its records with the other replicas now, after rereading
// them from its disk if scrub is set, and returns when all have ended. A node that could not
// finish has an Error in the result. progress, if not nil, is called about once a second.
// The repair goes on if ctx ends.
func (c *Client) Repair(ctx context.Context, scrub bool, progress func(status.RepairRun)) (run status.RepairRun, err error) {
	const path = "/v1/repair"
	err = c.doJSON(ctx, request{method: http.MethodPost, path: path, query: queryOf("scrub", strconv.FormatBool(scrub))}, nil, &run)
	for id := run.ID; err == nil && !run.Done; {
		if progress != nil {
			progress(run)
		}
		run = status.RepairRun{}
		err = c.doJSON(ctx, request{method: http.MethodGet, path: path, query: url.Values{}, wait: time.Second}, nil, &run)
		if errors.Is(err, ErrNotFound) || err == nil && run.ID != id {
			err = fmt.Errorf("%w: the node that ran the repair no longer reports on it; run it again", ErrUnavailable)
		}
	}
	return run, err
}
