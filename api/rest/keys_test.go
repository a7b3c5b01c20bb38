package rest

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"dynring/api/wire"
	"dynring/kv"
	"dynring/quorum"
)

func holding(values ...string) *fakeStore {
	store := &fakeStore{object: kv.Object{Context: "seen"}}
	for _, value := range values {
		store.object.Values = append(store.object.Values, kv.Value{Data: []byte(value)})
	}
	return store
}

func TestPathsAreDecodedOnceAndNeverCleaned(t *testing.T) {
	for path, want := range map[string][2]string{
		"b/a/b": {"b", "a/b"}, "b/a%2Fb": {"b", "a/b"}, "b/a//b": {"b", "a//b"}, "b//a/": {"b", "/a/"},
		"b/..": {"b", ".."}, "b/../../status": {"b", "../../status"}, "b/%2541": {"b", "%41"}, "b/%41": {"b", "A"},
		"b/a+b": {"b", "a+b"}, "b/a%20b": {"b", "a b"}, "b/a%3Fb": {"b", "a?b"}, "b/%FF%00": {"b", "\xff\x00"},
		"x%2Fy/k": {"x/y", "k"}, "x%2Fy/é%2541": {"x/y", "é%41"}, "../k": {"..", "k"},
	} {
		store := holding()
		require.Equal(t, 204, serve(t, Config{KV: store}).do("PUT", "/v1/kv/"+path, "v").status, path)
		require.Equal(t, want, [2]string{store.bucket, store.seen()[0].Key}, path)
	}
}

func TestAWriteCarriesItsOptions(t *testing.T) {
	store := holding()
	store.object.Degraded = true
	s := serve(t, Config{KV: store})
	reply := s.do("PUT", "/v1/kv/b/k?w=all&ttl=7d&sloppy=true", "v", "Content-Type: text/plain", "x-dynring-context: old")
	require.Equal(t, "seen", reply.header.Get(wire.HeaderContext))
	require.Equal(t, "true", reply.header.Get(wire.HeaderDegraded))
	s.do("PUT", "/v1/kv/b/k?ttl=none", "")
	s.do("DELETE", "/v1/kv/b/k?w=1", "")
	require.Equal(t, []kv.Op{
		{Key: "k", Write: kv.Write{Value: []byte("v"), ContentType: "text/plain", Context: "old", TTL: 7 * 24 * time.Hour,
			Options: kv.Options{Level: quorum.All, Sloppy: new(true)}}},
		{Key: "k", Write: kv.Write{Value: []byte{}, TTL: kv.NoExpiry}},
		{Key: "k", Write: kv.Write{Delete: true, Options: kv.Options{Level: 1}}},
	}, store.seen())
}

func TestAValueIsServedSandboxed(t *testing.T) {
	page := "<script>" + strings.Repeat("x", 3*stride)
	store := holding(page)
	store.object.Values[0].ContentType = "text/html"
	store.object.Values[0].Expires = time.Date(2030, 1, 2, 3, 4, 5, 0, time.UTC)
	s := serve(t, Config{KV: store})
	for method, body := range map[string]string{"GET": page, "HEAD": ""} {
		reply := s.do(method, "/v1/kv/b/k", "")
		require.Equal(t, body, reply.body)
		require.Equal(t, fmt.Sprint(len(page)), reply.header.Get("Content-Length"))
		require.Equal(t, "text/html", reply.header.Get("Content-Type"))
		require.Equal(t, "sandbox", reply.header.Get("Content-Security-Policy"))
		require.Equal(t, "2030-01-02T03:04:05Z", reply.header.Get(wire.HeaderExpires))
	}
	untyped := serve(t, Config{KV: holding("<html>")}).do("GET", "/v1/kv/b/k", "")
	require.Equal(t, "application/octet-stream", untyped.header.Get("Content-Type"))
}

func TestSiblingsAndMissingKeysCarryAContext(t *testing.T) {
	reply := serve(t, Config{KV: holding("a", "\xff")}).do("GET", "/v1/kv/b/k", "")
	require.Equal(t, 300, reply.status)
	require.Equal(t, "seen", reply.header.Get(wire.HeaderContext))
	require.JSONEq(t, `{"context":"seen","siblings":[{"value":"a"},{"value_base64":"/w=="}]}`, reply.body)

	reply = serve(t, Config{KV: holding()}).do("GET", "/v1/kv/b/k", "")
	require.Equal(t, 404, reply.status)
	require.Equal(t, "seen", reply.header.Get(wire.HeaderContext))
}

func TestLargeSiblingsAreStreamedWhole(t *testing.T) {
	values := []string{strings.Repeat("\x00€\"", builtWhole/8), strings.Repeat("\xff", 100_001)}
	var body wire.Siblings
	require.NoError(t, wire.Unmarshal([]byte(serve(t, Config{KV: holding(values...)}).do("GET", "/v1/kv/b/k", "").body), &body))
	require.Len(t, body.Siblings, 2)
	for i, value := range values {
		require.True(t, reflect.DeepEqual(wire.NewValue([]byte(value)), body.Siblings[i].Value), "sibling %d differs", i)
	}
}

func TestBadRequestsNeverReachTheStore(t *testing.T) {
	store := holding()
	s := serve(t, Config{KV: store})
	for _, tc := range []struct {
		request, header string
		status          int
		message         string
	}{
		{"PUT /v1/kv/b/k?w=most", "", 400, "most"},
		{"PUT /v1/kv/b/k?w=0", "", 400, "parameter w"},
		{"PUT /v1/kv/b/k?w=", "", 400, "w is empty"},
		{"PUT /v1/kv/b/k?w=1&w=2", "", 400, "2 times"},
		{"PUT /v1/kv/b/k?r=1", "", 400, `no parameter "r"`},
		{"PUT /v1/kv/b/k?ttl=30", "", 400, "unit"},
		{"PUT /v1/kv/b/k?sloppy=maybe", "", 400, "neither true nor false"},
		{"PUT /v1/kv/b/k?w=1;ttl=1s", "", 400, "semicolon"},
		{"PUT /v1/kv/b/why?not", "", 400, "%3F"},
		{"DELETE /v1/kv/b/k?ttl=1s", "", 400, `no parameter "ttl"`},
		{"PUT /v1/kv/b/", "", 400, "key is empty"},
		{"PUT /v1/kv//k", "", 400, "bucket is empty"},
		{"PUT /v1/kv/b/k", "X-Dynring-Context:", 400, "context is empty"},
		{"PUT /v1/kv/b/k", "X-Dynring-Context: a\r\nX-Dynring-Context: b", 400, "2 times"},
		{"PUT /v1/kv/b/k", "X-Dynring-Contxt: a", 400, "X-Dynring-Contxt"},
		{"GET /v1/kv/b/k", "X-Dynring-Context: a", 400, "does not honour"},
		{"PUT /v1/kv/b/k", "If-None-Match: *", 400, "If-None-Match"},
		{"DELETE /v1/kv/b/k", `If-Match: "1"`, 400, "If-Match"},
		{"PUT /v1/kv/b/k", "Content-Range: bytes 0-1/9", 400, "Content-Range"},
		{"PUT /v1/kv/b/k", "Content-Encoding: gzip", 400, "Content-Encoding"},
		{"PUT /v1/kv/b/k", "Content-Type: \xff", 400, "content type"},
		{"GET /v1/kv/b?limit=0", "", 400, "from 1 to 10000"},
		{"GET /v1/status?verbose", "", 400, "no parameters"},
		{"POST /v1/kv/b/k", "", 405, "GET, HEAD, PUT, DELETE"},
		{"DELETE /v1/kv/b", "", 405, "GET"},
		{"GET /v2/kv/b/k", "", 404, "openapi"},
		{"GET //v1/status", "", 404, "no route"},
	} {
		method, target, _ := strings.Cut(tc.request, " ")
		var headers []string
		if tc.header != "" {
			headers = append(headers, tc.header)
		}
		reply := s.do(method, target, "", headers...)
		require.Equal(t, tc.status, reply.status, tc)
		require.Contains(t, reply.Message, tc.message, tc)
	}
	require.Contains(t, s.do("DELETE", "/v1/kv/b/k", "v").Message, "takes no body")
	require.Empty(t, store.seen())
}

func TestErrorsOfTheModelsGetTheirStatuses(t *testing.T) {
	for err, want := range map[error]int{
		quorum.ErrInvalid: 400, kv.ErrTooManySiblings: 409, kv.ErrTooLarge: 413, kv.ErrContextRequired: 428,
		quorum.ErrOverloaded: 429, quorum.ErrUnavailable: 503, quorum.ErrUnknownOutcome: 504, quorum.ErrDiskFull: 507,
		context.DeadlineExceeded: 504, errors.New("a bug"): 500,
	} {
		reply := serve(t, Config{KV: &fakeStore{err: fmt.Errorf("writing: %w", err)}}).do("PUT", "/v1/kv/b/k", "v")
		require.Equal(t, want, reply.status, err)
		require.Equal(t, "writing: "+err.Error(), reply.Message)
	}
}

func TestClientsKnowTheStoresLimits(t *testing.T) {
	require.Equal(t,
		[]int{kv.MaxKeySize, kv.MaxValueSize, kv.MaxContentTypeSize, kv.MaxBatchSize, int(kv.NoExpiry)},
		[]int{wire.MaxKeySize, wire.MaxValueSize, wire.MaxContentTypeSize, wire.MaxBatchOps, int(wire.NoExpiry)})
}

// idleStore does no work, so that a benchmark sees only the handler's.
type idleStore struct {
	KV
	object kv.Object
}

func (s idleStore) Get(context.Context, string, string, kv.Options) (kv.Object, error) {
	return s.object, nil
}

func (s idleStore) Put(context.Context, string, string, kv.Write) (kv.Written, error) {
	return kv.Written{Context: s.object.Context}, nil
}

type discardReply http.Header

func (d discardReply) Header() http.Header       { return http.Header(d) }
func (discardReply) Write(b []byte) (int, error) { return len(b), nil }
func (discardReply) WriteHeader(int)             {}

func BenchmarkHandler(b *testing.B) {
	value := strings.Repeat("v", 1000)
	handler := New(Config{KV: idleStore{object: holding(value).object}})
	for method, text := range map[string]string{"GET": "", "PUT": value} {
		b.Run(method, func(b *testing.B) {
			body, reply := strings.NewReader(text), discardReply{}
			request := httptest.NewRequest(method, "http://127.0.0.1:7070/v1/kv/default/key-1234", body)
			request.Header.Set("User-Agent", "benchmark")
			b.ReportAllocs()
			for b.Loop() {
				body.Reset(text)
				handler.ServeHTTP(reply, request)
			}
			require.Equal(b, "seen", reply.Header().Get(wire.HeaderContext))
		})
	}
}
