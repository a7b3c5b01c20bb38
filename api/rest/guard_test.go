package rest

import (
	"encoding/base64"
	"errors"
	"regexp"
	"testing"

	"github.com/stretchr/testify/require"

	"dynring/auth"
)

func login(userAndPassword string) string {
	return "Authorization: Basic " + base64.StdEncoding.EncodeToString([]byte(userAndPassword))
}

func TestOnlyTheHealthRoutesNeedNoLogin(t *testing.T) {
	config := Config{KV: holding("v"), Users: auth.New(auth.Options{AdminPassword: "open:sesame"})}
	s := serve(t, config)
	for _, r := range New(config).router {
		want := 401
		if r.pattern == "/healthz" || r.pattern == "/readyz" {
			want = 200
		}
		require.Equal(t, want, s.do(r.method, regexp.MustCompile(`\{.*?\}`).ReplaceAllString(r.pattern, "x"), "").status, r.pattern)
	}
	for _, wrong := range []string{login("admin:open"), login("admin:"), "Authorization: Bearer open:sesame"} {
		reply := s.do("GET", "/v1/kv/b/k", "", wrong)
		require.Equal(t, 401, reply.status)
		require.Contains(t, reply.header.Get("WWW-Authenticate"), "Basic")
	}
	require.Equal(t, 200, s.do("GET", "/v1/kv/b/k", "", login("admin:open:sesame"), "Host: db.example").status)
	require.Equal(t, 403, s.do("PUT", "/v1/kv/b/k", "", login("admin:open:sesame"), "Origin: https://page.example").status)
}

func TestAWebPageCannotDriveAnOpenNode(t *testing.T) {
	s := serve(t, Config{KV: holding("v"), Hosts: []string{"node1"}})
	for headers, want := range map[string]int{
		"Host: localhost:7070": 204, "Host: 127.0.0.2": 204, "Host: [::1]:7070": 204, "Host: NODE1:7070": 204,
		"Host: page.example:7070": 403, "Host: 127.0.0.1.page.example": 403, "Host: 0.0.0.0:7070": 403,
		"Origin: http://127.0.0.1:7070": 204, "Origin: http://127.0.0.1:8080": 403, "Origin: null": 403,
		"Sec-Fetch-Site: same-origin": 204, "Sec-Fetch-Site: same-site": 403,
		"Sec-Fetch-Site: cross-site\r\nSec-Fetch-Dest: document": 403,
		"Host: page.example\r\nSec-Fetch-Site: same-origin":      403,
	} {
		require.Equal(t, want, s.do("PUT", "/v1/kv/b/k", "v", headers).status, headers)
	}
	require.Equal(t, 403, s.do("GET", "/v1/kv/b/k", "", "Sec-Fetch-Site: cross-site", "Sec-Fetch-Dest: script").status)
	require.Equal(t, 200, s.do("GET", "/v1/kv/b/k", "", "Sec-Fetch-Site: cross-site", "Sec-Fetch-Dest: document").status)
}

func TestAFormingNodeLivesButIsNotReady(t *testing.T) {
	s := serve(t, Config{Cluster: fakeCluster{errors.New("waiting for n2")}})
	require.Equal(t, 200, s.do("GET", "/healthz", "").status)
	require.Contains(t, s.do("GET", "/v1/status", "").body, `"nodes":[]`)
	reply := s.do("GET", "/readyz", "")
	require.Equal(t, 503, reply.status)
	require.Equal(t, "waiting for n2", reply.Message)

	metrics := s.do("GET", "/metrics", "").body
	require.Contains(t, metrics, `dynring_http_errors_total{code="unavailable",route="GET /readyz"} 1`)
	require.Contains(t, metrics, `dynring_http_request_duration_seconds_count{route="GET /healthz"} 1`)
}
