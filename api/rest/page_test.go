package rest

import (
	"net/http"
	"testing"

	"github.com/stretchr/testify/require"

	"dynring/api/web"
)

func TestThePageIsServedWithItsPolicyAndNothingBesideIt(t *testing.T) {
	s := serve(t, Config{})
	for _, path := range []string{"/ui", "/ui/main.js"} {
		reply := s.do("GET", path, "")
		require.Equal(t, http.StatusOK, reply.status, path)
		require.Equal(t, web.Policy, reply.header.Get("Content-Security-Policy"), path)
	}
	require.Equal(t, "../ui", s.do("GET", "/ui/index.html", "").header.Get("Location"))
	for _, path := range []string{"/ui/none.js", "/ui/..%2Fweb.go", "/ui/%2E"} {
		require.Equal(t, http.StatusNotFound, s.do("GET", path, "").status, path)
	}
}
