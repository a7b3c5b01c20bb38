// Package rest serves the HTTP API: it decodes a request, calls a model through a narrow
// interface and encodes the answer.
//
// To add routes, write a file that returns them with the rights that they need, add it to the list in New, describe them
// in a file of their own under openapi/, and give any new errors a row in errors.go.
package rest

import (
	"cmp"
	"log/slog"
	"net/http"
	"slices"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"dynring/admit"
	"dynring/auth"
	"dynring/backup"
	"dynring/coordination/config"
	"dynring/coordination/lock"
	"dynring/table"
)

const defaultInFlightBytes = 64 << 20

// Config holds what the API serves, and to whom.
type Config struct {
	KV            KV
	Buckets       Buckets
	Tables        *table.Store
	Cluster       Cluster
	Members       Members
	Repairs       Repairs
	Locks         *lock.Service
	Configuration *config.Service
	Backups       *backup.Service
	// Metrics is served at /metrics, and gains the API's own.
	Metrics *prometheus.Registry
	// Users decides who may use all but the health routes. Without it, everybody may.
	Users *auth.Users
	// Hosts are the names, beside localhost and loopback addresses, under which a node
	// without a password may be reached.
	Hosts []string
	// InFlightBytes bounds the memory of large request and reply bodies, 64 MiB by
	// default. Past it, requests get 429. One request alone may always pass.
	InFlightBytes int64
	Log           *slog.Logger
}

// Handler serves the API.
type Handler struct {
	router   router
	guard    guard
	budget   *admit.Budget
	discards admit.Discards
	metrics  metrics
	log      *slog.Logger
	calls    sync.Pool
}

// New returns the API's handler. Serve it with NewServer, which sets the limits that it counts on.
func New(config Config) *Handler {
	registry := cmp.Or(config.Metrics, prometheus.NewRegistry())
	users := cmp.Or(config.Users, auth.New(auth.Options{}))
	h := &Handler{
		guard:  newGuard(users, config.Hosts),
		budget: &admit.Budget{Limit: cmp.Or(config.InFlightBytes, defaultInFlightBytes)},
		log:    cmp.Or(config.Log, slog.New(slog.DiscardHandler)),
		calls:  sync.Pool{New: func() any { return new(call) }},
	}
	h.metrics = newMetrics(registry, h.budget)
	// Routes are tried in this order, so the busiest come first.
	h.router = newRouter(h.metrics, slices.Concat(
		keyRoutes(config.KV),
		cellRoutes(config.Tables),
		rowRoutes(config.Tables),
		listRoutes(config.KV),
		batchRoutes(config.KV),
		clusterRoutes(config.Cluster, config.KV, config.Tables),
		coordinationRoutes(config.Locks, config.Configuration),
		tableRoutes(config.Tables),
		bucketRoutes(config.Buckets),
		memberRoutes(config.Members),
		repairRoutes(config.Repairs),
		backupRoutes(config.Backups),
		userRoutes(users),
		profileRoutes(),
		metricsRoutes(registry),
		openAPIRoutes(),
		pageRoutes(),
	))
	return h
}

// NewServer returns an HTTP/1.1 server for the handler. For HTTPS, serve it on a TLS listener.
func NewServer(handler *Handler, log *slog.Logger) *http.Server {
	var protocols http.Protocols
	protocols.SetHTTP1(true)
	// There is no WriteTimeout, which would cut off a request that waits on purpose.
	// Large bodies move their own deadlines as they make progress.
	return endWaitsAtShutdown(&http.Server{
		Handler:        handler,
		ConnContext:    handler.withCaller,
		ConnState:      meterHeaders,
		Protocols:      &protocols,
		ReadTimeout:    stallTimeout,
		IdleTimeout:    2 * time.Minute,
		MaxHeaderBytes: 1 << 20, // a row key escaped in full takes 188 KiB, and a scan may name several beside its cursor
		ErrorLog:       slog.NewLogLogger(log.Handler(), slog.LevelWarn),
	})
}

func (h *Handler) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	start := time.Now()
	c := h.calls.Get().(*call)
	c.exchange = exchange{w: w, r: r, caller: callerOf(r), lease: lease{admit.Lease{Budget: h.budget}}}
	defer c.release(&h.calls)

	route, err := h.admit(c)
	if err == nil {
		err = route.serve(c)
	}
	if err != nil {
		h.fail(c, route, err)
	}
	if route != nil {
		route.duration.Observe(time.Since(start).Seconds())
	}
}

// admit finds the request's route, and refuses what must not reach it.
func (h *Handler) admit(c *call) (*route, error) {
	route, noRoute := h.router.find(c)
	if err := h.guard.check(c, route != nil && route.public); err != nil {
		return route, err
	}
	if noRoute != nil {
		return nil, noRoute
	}
	if err := route.refuseIgnored(c); err != nil || route.public {
		return route, err
	}
	c.route = route
	c.caller.conn.Trust()
	return route, c.authorize()
}
