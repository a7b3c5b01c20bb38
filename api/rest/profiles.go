package rest

import (
	"net/http"
	"net/http/pprof"
	runtimeprofiles "runtime/pprof"

	"dynring/api/wire"
)

// profileRoutes serves Go's profiles where "go tool pprof" expects them.
func profileRoutes() []route {
	return []route{{method: http.MethodGet, pattern: "/debug/pprof/{profile}", params: []string{"seconds", "debug", "gc"}, serve: serveProfile}}
}

func serveProfile(c *call) error {
	ctx, stop := c.whileAllowed()
	defer stop()
	defer cancelAtDrain(ctx, stop)()
	r := c.r.WithContext(ctx)
	switch name := c.args[0]; {
	case name == "profile":
		pprof.Profile(c.w, r)
	case name == "trace":
		pprof.Trace(c.w, r)
	case runtimeprofiles.Lookup(name) != nil:
		pprof.Handler(name).ServeHTTP(c.w, r)
	default:
		return &httpError{http.StatusNotFound, wire.CodeNotFound, "there is no such profile; try profile (CPU), heap, allocs, goroutine or trace"}
	}
	return nil
}
