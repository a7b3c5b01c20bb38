package client

import (
	"context"
	"encoding/pem"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

// fakeNode counts its requests.
type fakeNode struct {
	*httptest.Server
	calls atomic.Int32
}

func startNode(t *testing.T, handler http.HandlerFunc) *fakeNode {
	node := &fakeNode{}
	node.Server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		node.calls.Add(1)
		_, _ = io.Copy(io.Discard, r.Body)
		handler(w, r)
	}))
	t.Cleanup(node.Close)
	return node
}

func refuse(status int, code string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		w.WriteHeader(status)
		_, _ = fmt.Fprintf(w, `{"error":{"code":%q,"message":"refused"}}`, code)
	}
}

func accept(http.ResponseWriter, *http.Request) {}

func connect(t *testing.T, config Config) *Client {
	c, err := New(config)
	require.NoError(t, err)
	t.Cleanup(c.Close)
	return c
}

func TestOnlySafeRequestsMoveToTheNextNode(t *testing.T) {
	for name, tc := range map[string]struct {
		first      http.HandlerFunc
		write, get error
	}{
		"unavailable": {refuse(503, "unavailable"), nil, nil},
		"overloaded":  {refuse(429, "overloaded"), nil, nil},
		"disk full":   {refuse(507, "disk_full"), nil, nil},
		"bad input":   {refuse(400, "invalid"), ErrInvalid, ErrInvalid},
		"time-out":    {refuse(504, "unknown_outcome"), ErrUnknownOutcome, nil},
		"node's bug":  {refuse(500, "internal"), ErrUnknownOutcome, nil},
		"proxy's 503": {func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusServiceUnavailable) }, ErrUnknownOutcome, nil},
		"crash":       {func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }, ErrUnknownOutcome, nil},
	} {
		t.Run(name, func(t *testing.T) {
			first, second := startNode(t, tc.first), startNode(t, accept)
			config := Config{Addrs: []string{first.URL, second.URL}}

			_, err := connect(t, config).Put(t.Context(), "b", "k", []byte("v"), WriteOptions{})
			require.ErrorIs(t, err, tc.write)
			require.EqualValues(t, 1, first.calls.Load())
			require.Equal(t, tc.write == nil, second.calls.Load() == 1)

			_, err = connect(t, config).Get(t.Context(), "b", "k", ReadOptions{})
			require.ErrorIs(t, err, tc.get)
		})
	}
}

func TestAWriteSkipsANodeThatIsDown(t *testing.T) {
	down, up := startNode(t, accept), startNode(t, accept)
	down.Close()
	_, err := connect(t, Config{Addrs: []string{down.URL, up.URL}}).Put(t.Context(), "b", "k", nil, WriteOptions{})
	require.NoError(t, err)

	_, err = connect(t, Config{Addrs: []string{down.URL}}).Put(t.Context(), "b", "k", nil, WriteOptions{})
	require.ErrorIs(t, err, ErrUnreachable)
	require.NotErrorIs(t, err, ErrUnknownOutcome)
}

func TestTheClientStaysWithTheNodeThatWorks(t *testing.T) {
	first, second := startNode(t, refuse(504, "unknown_outcome")), startNode(t, accept)
	c := connect(t, Config{Addrs: []string{first.URL, second.URL}})
	_, err := c.Delete(t.Context(), "b", "k", WriteOptions{})
	require.ErrorIs(t, err, ErrUnknownOutcome)
	for range 3 {
		_, err = c.Delete(t.Context(), "b", "k", WriteOptions{})
		require.NoError(t, err)
	}
	require.EqualValues(t, 1, first.calls.Load())
}

func TestAFrozenNodeTimesOut(t *testing.T) {
	frozen := startNode(t, func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() })
	_, err := connect(t, Config{Addrs: []string{frozen.URL}, Timeout: 20 * time.Millisecond}).Status(t.Context())
	require.ErrorIs(t, err, ErrUnreachable)
	require.ErrorContains(t, err, "timed out")
}

func TestAWriteCancelledInFlightHasAnUnknownOutcome(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	node := startNode(t, func(_ http.ResponseWriter, r *http.Request) {
		cancel()
		<-r.Context().Done()
	})
	_, err := connect(t, Config{Addrs: []string{node.URL}}).Put(ctx, "b", "k", nil, WriteOptions{})
	require.ErrorIs(t, err, ErrUnknownOutcome)
	require.ErrorIs(t, err, context.Canceled)
}

func TestAStrangers404IsNotAMissingKey(t *testing.T) {
	for _, handler := range []http.HandlerFunc{http.NotFound, refuse(404, "no_route")} {
		_, err := connect(t, Config{Addrs: []string{startNode(t, handler).URL}}).Get(t.Context(), "b", "k", ReadOptions{})
		require.Error(t, err)
		require.NotErrorIs(t, err, ErrNotFound)
	}
}

func TestLoginOverTLS(t *testing.T) {
	node := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if user, password, _ := r.BasicAuth(); user != "admin" || password != "sesame" {
			refuse(401, "unauthorized")(w, r)
		}
	}))
	defer node.Close()
	addrs := []string{node.Listener.Addr().String()}
	ca := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: node.Certificate().Raw})

	require.NoError(t, connect(t, Config{Addrs: addrs, CA: ca, Password: "sesame"}).Ready(t.Context()))
	require.ErrorIs(t, connect(t, Config{Addrs: addrs, CA: ca, Password: "guess"}).Ready(t.Context()), ErrUnauthorized)
	require.ErrorContains(t, connect(t, Config{Addrs: []string{node.URL}}).Ready(t.Context()), "certificate")
}

func TestAddresses(t *testing.T) {
	for address, want := range map[string]string{
		"db1": "http://db1:7070", "db1:80": "http://db1:80", "https://db1/": "https://db1:7070",
		"::1": "http://[::1]:7070", "[::1]:9": "http://[::1]:9",
	} {
		node, err := parseAddress(address, false)
		require.NoError(t, err)
		require.Equal(t, want, node.String())
	}
	for _, address := range []string{"", ":7070", "db1:http", "db1:70000", "ftp://db1", "db1/v1", "db1?x", "admin:pw@db1"} {
		_, err := parseAddress(address, false)
		require.Error(t, err, address)
	}
	_, err := parseAddress("http://db1", true)
	require.ErrorContains(t, err, "would not use the CA")
}
