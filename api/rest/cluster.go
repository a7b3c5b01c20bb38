package rest

import (
	"context"
	"net/http"

	"dynring/auth"
	"dynring/status"
	"dynring/table"
)

// Cluster is what the health and status routes need.
type Cluster interface {
	Status(ctx context.Context) status.Cluster
	Traffic(ctx context.Context) status.Traffic
	Ring() (status.Ring, error)
	// Ready returns nil, or why the node should get no traffic yet.
	Ready() error
}

type clusterAPI struct {
	cluster Cluster
	store   KV
	tables  *table.Store
}

func clusterRoutes(cluster Cluster, store KV, tables *table.Store) []route {
	a := clusterAPI{cluster, store, tables}
	return []route{
		{method: http.MethodGet, pattern: "/healthz", public: true, serve: replyHealthy},
		{method: http.MethodGet, pattern: "/readyz", public: true, serve: a.ready},
		{method: http.MethodGet, pattern: "/v1/status", needs: onCluster(auth.Read), serve: a.status},
		{method: http.MethodGet, pattern: "/v1/traffic", needs: onCluster(auth.Read), serve: a.traffic},
		{method: http.MethodGet, pattern: "/v1/ring", needs: onCluster(auth.Read), serve: a.ring},
		{method: http.MethodGet, pattern: "/v1/locate/{bucket}/{key...}", needs: onFirstArg(auth.Read, auth.Bucket), serve: a.locate},
	}
}

func replyHealthy(c *call) error {
	c.sendJSON(http.StatusOK, []byte(`{"ok":true}`+"\n"))
	return nil
}

func (a clusterAPI) ready(c *call) error {
	if err := a.cluster.Ready(); err != nil {
		return unavailable(err)
	}
	return replyHealthy(c)
}

func (a clusterAPI) status(c *call) error {
	report := a.cluster.Status(c.r.Context())
	if report.Nodes == nil {
		report.Nodes = []status.Node{} // [] in JSON, not null
	}
	report.Tables = tablesAtAGlance(a.tables)
	report.AdviseOnRows(func(row status.Row) bool {
		if row.Table != "" {
			return c.login.Can(auth.Read, auth.Table(row.Table))
		}
		return c.login.Can(auth.Read, auth.Bucket(row.Bucket))
	})
	return c.replyJSON(http.StatusOK, report)
}

func (a clusterAPI) traffic(c *call) error {
	return c.replyJSON(http.StatusOK, a.cluster.Traffic(c.r.Context()))
}

func (a clusterAPI) ring(c *call) error {
	ring, err := a.cluster.Ring()
	if err != nil {
		return unavailable(err)
	}
	return c.replyJSON(http.StatusOK, ring)
}

func (a clusterAPI) locate(c *call) error {
	location, err := a.store.Locate(c.r.Context(), c.args[0], c.args[1])
	if err != nil {
		return err
	}
	return c.replyJSON(http.StatusOK, location)
}
