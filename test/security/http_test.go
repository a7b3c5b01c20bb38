package security

import (
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"testing"
)

const (
	links = `{"column": "links:a", "value": "v"}`
	text  = `{"column": "text:a", "value": "v"}`
)

// httpTable has at least one request for each route, and what it needs. A request that is
// allowed may well fail for another reason; those that would do harm are made to.
var httpTable = [][2]string{
	{"GET /healthz", ""},
	{"GET /readyz", ""},
	{"GET /v1/openapi.json", ""},
	{"GET /ui", ""},
	{"GET /ui/", ""},
	{"GET /ui/main.js", ""},
	{"GET /v1/status", "read cluster"},
	{"GET /v1/traffic", "read cluster"},
	{"GET /v1/nodes/none/can-stop", "read cluster"},
	{"GET /v1/ring", "read cluster"},
	{"GET /metrics", "read cluster"},
	{"GET /v1/repair", "read cluster"},
	{"POST /v1/repair", "write cluster"},
	{"GET /v1/nodes/none/removal", "read cluster"},
	{"DELETE /v1/nodes/none", "admin cluster"},
	{"POST /v1/nodes/none/cancel", "admin cluster"},
	{"GET /debug/pprof/goroutine", "admin everything"},

	{"GET /v1/backup", "admin everything"},
	{"POST /v1/backup/pages x", "admin everything"},
	{"GET /v1/backup/schema", "admin everything"},
	{"POST /v1/restore/begin x", "admin everything"},
	{"POST /v1/restore/znodes/1 x", "admin everything"},
	{"POST /v1/restore/records/1 x", "admin everything"},
	{"POST /v1/restore/end x", "admin everything"},

	{"GET /v1/users", ""},
	{"POST /v1/users/bob {}", "admin everything"},
	{"PATCH /v1/users/ann {}", "admin everything"},
	{"DELETE /v1/users/bob", "admin everything"},

	{"GET /v1/kv", ""},
	{"GET /v1/kv/carts", "read bucket"},
	{"GET /v1/kv/carts/k", "read bucket"},
	{"HEAD /v1/kv/carts/k", "read bucket"},
	{"PUT /v1/kv/carts/k v", "write bucket"},
	{"DELETE /v1/kv/carts/k", "write bucket"},
	{"GET /v1/locate/carts/k", "read bucket"},
	{`POST /v1/batch/carts {"ops": [{"op": "get", "key": "k"}]}`, "read bucket"},
	{`POST /v1/batch/carts {"ops": [{"op": "get", "key": "k"}, {"op": "put", "key": "k", "value": "v"}]}`, "write bucket"},
	{`POST /v1/batch/carts {"ops": [{"op": "delete", "key": "k"}]}`, "write bucket"},
	{"GET /v1/buckets/carts", "read bucket"},
	{`PUT /v1/buckets/carts {"ttl": "1d"}`, "admin bucket"},
	{"DELETE /v1/buckets/carts", "admin bucket"},

	{"GET /v1/locks?prefix=jobs/", "read locks"},
	{"GET /v1/locks?prefix=jobs", "read everything"},
	{"GET /v1/locks/jobs/daily", "read lock"},
	{"POST /v1/locks/jobs/daily", "write lock"},
	{"PUT /v1/locks/jobs/daily?lease=none", "write lock"},
	{"DELETE /v1/locks/jobs/daily?lease=none", "write lock"},
	{"DELETE /v1/locks/jobs/daily?break=1", "admin lock"},
	{"GET /v1/config?prefix=app/", "read entries"},
	{"GET /v1/config", "read everything"},
	{"GET /v1/config/app/limit", "read entry"},
	{"PUT /v1/config/app/limit 7", "write entry"},
	{"DELETE /v1/config/app/limit", "write entry"},

	{"GET /v1/tables", ""},
	{`PUT /v1/tables/drafts {"families": {"f": {}}}`, "admin new table"},
	{"DELETE /v1/tables/drafts", "admin new table"},
	{"GET /v1/tables/pages", "read some family"},
	{`PATCH /v1/tables/pages {"grace": "1h"}`, "admin table"},
	{"POST /v1/tables/pages/truncate", "admin table"},
	{"GET /v1/tables/pages/timestamp", "write some family"},
	{"GET /v1/tables/pages/tablets", "read table"},
	{"GET /v1/tables/pages/rows/r/links:a", "read family"},
	{"PUT /v1/tables/pages/rows/r/links:a v", "write family"},
	{"DELETE /v1/tables/pages/rows/r/links:a", "write family"},
	{"GET /v1/tables/pages/rows/r", "read some family"},
	{"GET /v1/tables/pages/rows/r?column=links", "read family"},
	{"GET /v1/tables/pages/rows/r?column=links&column=text:a", "read table"},
	{"GET /v1/tables/pages/rows", "read some family"},
	{"GET /v1/tables/pages/rows?column_start=a", "read some family"},
	{"GET /v1/tables/pages/rows?column=links:a", "read family"},
	{"GET /v1/tables/pages/rows?column=links&column=text", "read table"},
	{"DELETE /v1/tables/pages/rows/r", "write table"},
	{"DELETE /v1/tables/pages/rows/r?column=links", "write family"},
	{"DELETE /v1/tables/pages/rows/r?column_start=a", "write table"},
	{`POST /v1/tables/pages/rows/r {"set": [` + links + `]}`, "write family"},
	{`POST /v1/tables/pages/rows/r {"set": [` + links + `], "delete": [{"column": "text"}]}`, "write table"},
	{`POST /v1/tables/pages/rows/r {"set": [` + links + `], "delete_row": true}`, "write table"},
	{`POST /v1/tables/pages/rows {"rows": [{"row": "r", "set": [` + links + `]}]}`, "write family"},
	{`POST /v1/tables/pages/rows {"rows": [{"row": "r", "set": [` + links + `]}, {"row": "s", "set": [` + text + `]}]}`, "write table"},
}

func httpOperations(t *testing.T, target Target) (operations []operation) {
	ann := target.overHTTP(t, "ann", annsPassword)
	for _, route := range ann.routes() {
		// These wildcards take the rest of the path.
		rest := strings.NewReplacer("{key}", `[^ ?]+`, "{path}", `[^ ?]+`, "locks/{name}", `locks/[^ ?]+`).Replace(route)
		pattern := regexp.MustCompile("^" + wildcard.ReplaceAllString(rest, `[^/ ?]+`) + `($|[ ?])`)
		if !slices.ContainsFunc(httpTable, func(row [2]string) bool { return pattern.MatchString(row[0]) }) {
			t.Errorf("the route %s is not in httpTable; add a request for it, with the right that it needs", route)
		}
	}
	for _, row := range httpTable {
		operations = append(operations, operation{row[0], row[1], func() (bool, string) {
			status, body := ann.do(row[0])
			if status == http.StatusUnauthorized || status == http.StatusInternalServerError || strings.Contains(body, `"code":"no_route"`) {
				t.Errorf("%s: %d %s", row[0], status, body)
			}
			return status == http.StatusForbidden, fmt.Sprint(status, " ", body)
		}})
	}
	return operations
}
