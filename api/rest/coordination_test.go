package rest

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"dynring/api/wire"
	"dynring/coordination/config"
	"dynring/coordination/coordtest"
	"dynring/coordination/lock"
)

func withCoordination(t *testing.T, test func(*testing.T, *testServer)) {
	synctest.Test(t, func(t *testing.T) {
		var c Config
		coordtest.Start(t, coordtest.Options{Nodes: 1, Prepare: func(n *coordtest.Node) {
			c.Locks, c.Configuration = lock.New(n.Service, time.Second), config.New(n.Service, time.Second)
		}})
		test(t, serve(t, c))
	})
}

func decodedAs[T any](t *testing.T, r testReply) (v T) {
	t.Helper()
	require.Equal(t, 200, r.status, r.body)
	require.NoError(t, json.Unmarshal([]byte(r.body), &v))
	return v
}

func TestALockIsTakenRenewedShownAndReleased(t *testing.T) {
	withCoordination(t, func(t *testing.T, s *testServer) {
		require.Equal(t, 404, s.do("GET", "/v1/locks/jobs/nightly", "").status)
		grant := decodedAs[wire.Grant](t, s.do("POST", "/v1/locks/jobs/nightly?owner=me", ""))
		require.Equal(t, "10s", grant.TTL)
		require.Equal(t, wire.CodeLockHeld, s.do("POST", "/v1/locks/jobs%2Fnightly?wait=1s", "").Code)
		require.Equal(t, "1m0s", decodedAs[wire.Grant](t, s.do("PUT", "/v1/locks/jobs/nightly?ttl=1m&lease="+grant.Lease, "")).TTL)

		waiter := s.open(head("POST", "/v1/locks/jobs/nightly?wait=1h&owner=you"))
		time.Sleep(30 * time.Second) // longer than the server waits for a request to arrive
		shown := s.do("GET", "/v1/locks/jobs/nightly", "")
		require.NotContains(t, shown.body, grant.Lease[:10])
		holder := decodedAs[wire.Lock](t, shown)
		require.Equal(t, wire.Lock{Name: "jobs/nightly", Owner: "me", Token: grant.Token, TTL: "1m0s", Since: holder.Since, Waiters: 1, Queue: []string{"you"}}, holder)
		waiter.Close()
		time.Sleep(time.Millisecond)
		require.Zero(t, decodedAs[wire.LockPage](t, s.do("GET", "/v1/locks?prefix=jobs/", "")).Locks[0].Waiters)

		require.Equal(t, 204, s.do("PUT", "/v1/config/x?lease="+grant.Lease, "1").status)
		require.Equal(t, 204, s.do("DELETE", "/v1/locks/jobs/nightly?lease="+grant.Lease, "").status)
		for _, target := range []string{"/v1/locks/jobs/nightly", "/v1/config/x"} {
			for _, method := range []string{"PUT", "DELETE"} {
				reply := s.do(method, target+"?lease="+grant.Lease, "")
				require.Equal(t, 409, reply.status)
				require.Equal(t, wire.CodeLeaseLost, reply.Code)
			}
		}
		require.Equal(t, "1", s.do("GET", "/v1/config/x", "").body)
	})
}

func TestLocksAreListedInPages(t *testing.T) {
	withCoordination(t, func(t *testing.T, s *testServer) {
		for i := range lock.PageSize + 1 {
			s.do("POST", fmt.Sprintf("/v1/locks/%04d?ttl=1h", i), "")
		}
		first := decodedAs[wire.LockPage](t, s.do("GET", "/v1/locks", ""))
		last := decodedAs[wire.LockPage](t, s.do("GET", "/v1/locks?cursor="+first.Cursor, ""))
		require.Len(t, first.Locks, lock.PageSize)
		require.Equal(t, "1000", last.Locks[0].Name)
		require.Empty(t, last.Cursor)
		require.Equal(t, 400, s.do("GET", "/v1/config?cursor="+first.Cursor, "").status)
	})
}

func TestPreconditionsGuardConfigurationWrites(t *testing.T) {
	withCoordination(t, func(t *testing.T, s *testServer) {
		const x = "/v1/config/app/x"
		absent := s.do("GET", x, "").header.Get("ETag")
		require.Equal(t, 412, s.do("PUT", x, "no", "If-Match: *").status)
		first := s.do("PUT", x, "1", "If-Match: "+absent).header.Get("ETag")
		for _, condition := range []string{"If-None-Match: *", "If-Match: " + absent, `If-Match: "other"`, `If-Match: "18446744073709551615"`} {
			require.Equal(t, 412, s.do("PUT", x, "no", condition).status, condition)
			require.Equal(t, 412, s.do("DELETE", x, "", condition).status, condition)
		}
		read := s.do("GET", x, "")
		require.Equal(t, []string{"1", first, "sandbox"}, []string{read.body, read.header.Get("ETag"), read.header.Get("Content-Security-Policy")})
		require.Equal(t, 304, s.do("GET", x, "", "If-None-Match: W/"+first).status)
		require.Equal(t, 404, s.do("GET", "/v1/config/app", "").status, "a parent is no entry")
		require.Equal(t, 204, s.do("DELETE", x, "", `If-Match: "1", `+first).status)
		again := s.do("PUT", x, "1", "If-None-Match: *")
		require.Equal(t, 204, again.status)
		require.NotEqual(t, first, again.header.Get("ETag"))
		require.Equal(t, 204, s.do("PUT", x, strings.Repeat("v", config.MaxValueSize), "If-Match: *").status)
		require.Equal(t, 413, s.do("PUT", x, strings.Repeat("v", config.MaxValueSize+1)).status)
	})
}

func TestAWaitEndsAtCreationChangeOrDeletion(t *testing.T) {
	for target, statuses := range map[string][]int{"/v1/config/app/x?": {200, 200, 404}, "/v1/config?prefix=app/x&": {200, 200, 200}} {
		withCoordination(t, func(t *testing.T, s *testServer) {
			etag := s.do("GET", target, "").header.Get("ETag")
			for i, method := range []string{"PUT", "PUT", "DELETE"} {
				began := time.Now()
				require.Equal(t, 304, s.do("GET", target+"wait=1m", "", "If-None-Match: "+etag).status)
				require.Equal(t, time.Minute, time.Since(began))

				byTag := s.open(head("GET", target+"wait=1h", "If-None-Match: "+etag))
				byStar := s.open(head("GET", target+"wait=1h", "If-None-Match: *"))
				time.Sleep(time.Minute)
				s.do("PUT", "/v1/config/app/unrelated", "")
				time.Sleep(time.Minute)
				s.do(method, "/v1/config/app/x", "")
				reply := s.receive(byTag, "GET")
				require.Equal(t, statuses[i], reply.status)
				require.NotEqual(t, etag, reply.header.Get("ETag"))
				etag = reply.header.Get("ETag")
				require.Equal(t, etag, s.receive(byStar, "GET").header.Get("ETag"))
				require.Less(t, time.Since(began), 4*time.Minute)
			}
		})
	}
}

func TestBadCoordinationRequestsGet400AndChangeNothing(t *testing.T) {
	withCoordination(t, func(t *testing.T, s *testServer) {
		for _, request := range []string{
			"POST /v1/locks/", "POST /v1/locks/%00", "POST /v1/locks/..", "POST /v1/locks/a?ttl=10", "POST /v1/locks/a?ttl=0s",
			"POST /v1/locks/a?ttl=999ms", "POST /v1/locks/a?ttl=25h", "POST /v1/locks/a?ttl=none", "POST /v1/locks/a?wait=-1s",
			"POST /v1/locks/a?wait=2d", "POST /v1/locks/a?owner=%0A", "POST /v1/locks/a?lease=x", `POST /v1/locks/a If-Match: "1"`,
			"PUT /v1/locks/a", "PUT /v1/locks/a?lease=", "DELETE /v1/locks/a", "DELETE /v1/locks/a?break=yes",
			"DELETE /v1/locks/a?break=1&lease=x", "GET /v1/locks?cursor=x",
			"PUT /v1/config/", "PUT /v1/config//a", "PUT /v1/config/a/", "PUT /v1/config/a//b", "PUT /v1/config/a/../b",
			"PUT /v1/config/%FF", "PUT /v1/config/" + strings.Repeat("a", 1025), "PUT /v1/config/a?lease=", "PUT /v1/config/a?wait=1s",
			"PUT /v1/config/a If-Match: 17", "PUT /v1/config/a If-Match: ", `PUT /v1/config/a If-Match: W/"0"`,
			`PUT /v1/config/a If-None-Match: "17"`, "PUT /v1/config/a If-Match: *\r\nIf-None-Match: *",
			"PUT /v1/config/a If-Unmodified-Since: today", "GET /v1/config/a?wait=1s", "GET /v1/config/a?wait=1 If-None-Match: *",
			"GET /v1/config/a If-None-Match: 17", "GET /v1/config?prefix=/a", "GET /v1/config?prefix=a//",
		} {
			parts := strings.SplitN(request, " ", 3)
			require.Equal(t, 400, s.do(parts[0], parts[1], "", parts[2:]...).status, request)
		}
		require.JSONEq(t, `{"locks": []}`, s.do("GET", "/v1/locks", "").body)
		require.JSONEq(t, `{"entries": []}`, s.do("GET", "/v1/config", "").body)
	})
}
