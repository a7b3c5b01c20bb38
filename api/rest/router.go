package rest

import (
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/prometheus/client_golang/prometheus"

	"dynring/api/wire"
)

// route is one method on one path. What it does not declare, it refuses: a client that
// sends a parameter or a precondition must never believe in vain that it took effect.
type route struct {
	method string // GET serves HEAD too
	// pattern has {name} for one segment and, last, {name...} for the rest of the path.
	// The handler finds them in call.args, decoded once and never empty.
	pattern string
	params  []string // the query parameters that it honours
	lists   []string // those of params that may be given several times
	headers []string // the preconditions and X-Dynring- headers that it honours
	body    bool     // it reads one
	public  bool     // it needs no login
	needs   need     // the right that it takes; nil: admin on all
	// serve sends a reply or returns an error, never both.
	serve func(*call) error

	segments []string
	duration prometheus.Observer
}

func (r *route) String() string { return r.method + " " + r.pattern }

// router stands in for http.ServeMux, which would redirect a//b and a/../b to other keys.
type router []route

func newRouter(m metrics, routes []route) router {
	for i := range routes {
		r := &routes[i]
		r.segments = strings.Split(r.pattern[1:], "/")
		r.duration = m.duration.WithLabelValues(r.String())
	}
	return routes
}

// find returns the request's route and fills c.args.
func (routes router) find(c *call) (*route, error) {
	// RawPath is empty when Path has lost nothing by being decoded, such as a %2F.
	path, escaped := c.r.URL.RawPath, true
	if path == "" {
		path, escaped = c.r.URL.Path, false
	}
	method := c.r.Method
	if method == http.MethodHead {
		method = http.MethodGet
	}
	for i := range routes {
		if r := &routes[i]; r.method == method && r.match(path, &c.args) {
			return r, r.decodeArgs(&c.args, escaped)
		}
	}
	return nil, routes.explainMiss(c, path)
}

func (r *route) match(path string, args *pathArgs) bool {
	next := 0
	for _, segment := range r.segments {
		if path == "" || path[0] != '/' {
			return false
		}
		path = path[1:]
		end := strings.IndexByte(path, '/')
		if end < 0 || strings.HasSuffix(segment, "...}") {
			end = len(path)
		}
		if isWildcard(segment) {
			args[next] = path[:end]
			next++
		} else if segment != path[:end] {
			return false
		}
		path = path[end:]
	}
	return path == ""
}

func isWildcard(segment string) bool { return strings.HasPrefix(segment, "{") }

func (r *route) decodeArgs(args *pathArgs, escaped bool) (err error) {
	next := 0
	for _, segment := range r.segments {
		if !isWildcard(segment) {
			continue
		}
		if args[next] == "" {
			return invalid("the %s is empty; the path is %s", strings.Trim(segment, "{.}"), r.pattern)
		}
		if escaped {
			if args[next], err = url.PathUnescape(args[next]); err != nil {
				return invalid("the path is not percent-encoded: %v", err)
			}
		}
		next++
	}
	return nil
}

func (routes router) explainMiss(c *call, path string) error {
	var methods []string
	for i := range routes {
		if r := &routes[i]; r.match(path, &c.args) {
			methods = append(methods, r.method)
			if r.method == http.MethodGet {
				methods = append(methods, http.MethodHead)
			}
		}
	}
	if methods == nil {
		return &httpError{http.StatusNotFound, wire.CodeNoRoute, fmt.Sprintf("no route has the path %.100q; /v1/openapi.json lists them, and /ui is the status page", path)}
	}
	allowed := strings.Join(methods, ", ")
	c.w.Header().Set("Allow", allowed)
	return &httpError{http.StatusMethodNotAllowed, wire.CodeMethodNotAllowed, fmt.Sprintf("this path takes %s, not %.20s", allowed, c.r.Method)}
}

// refuseIgnored refuses the parts of a request that the route would not act on, and fills c.query.
func (r *route) refuseIgnored(c *call) error {
	if !r.body && c.r.ContentLength > 0 {
		return invalid("%s takes no body", r)
	}
	for name, values := range c.r.Header {
		if !changesMeaning(name, values[0]) {
			continue
		}
		if !slices.Contains(r.headers, name) {
			return invalid("%s does not honour the header %.100s; leave it out", r, name)
		}
		if len(values) > 1 {
			return invalid("the header %s is given %d times; give it once", name, len(values))
		}
	}
	if c.r.URL.RawQuery == "" {
		return nil
	}
	return r.parseQuery(c)
}

func changesMeaning(header, value string) bool {
	switch header {
	case "Content-Range":
		return true
	case "Content-Encoding":
		return value != "identity"
	}
	return strings.HasPrefix(header, "If-") || strings.HasPrefix(header, "X-Dynring-")
}

func (r *route) parseQuery(c *call) (err error) {
	const hint = "a ? that is part of a name is written %3F"
	if c.query, err = url.ParseQuery(c.r.URL.RawQuery); err != nil {
		return invalid("the query is not percent-encoded: %v; %s", err, hint)
	}
	for name, values := range c.query {
		switch {
		case len(r.params) == 0:
			return invalid("%s takes no parameters, but got %.100q; %s", r, name, hint)
		case !slices.Contains(r.params, name):
			return invalid("%s has no parameter %.100q, only %s; %s", r, name, strings.Join(r.params, ", "), hint)
		case len(values) > 1 && !slices.Contains(r.lists, name):
			return invalid("the parameter %s is given %d times; give it once", name, len(values))
		}
	}
	return nil
}
