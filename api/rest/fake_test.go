package rest

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"io"
	"log/slog"
	"net"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"

	"dynring/api/wire"
	"dynring/kv"
	"dynring/status"
)

// fakeStore records what reaches it, and gives the answers that it is told to.
type fakeStore struct {
	KV
	object kv.Object
	err    error

	mu     sync.Mutex
	bucket string
	ops    []kv.Op
}

func (s *fakeStore) record(bucket string, op kv.Op) {
	s.mu.Lock()
	defer s.mu.Unlock()
	op.Value = bytes.Clone(op.Value)
	s.bucket, s.ops = bucket, append(s.ops, op)
}

func (s *fakeStore) seen() []kv.Op {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.ops
}

func (s *fakeStore) Get(_ context.Context, bucket, key string, o kv.Options) (kv.Object, error) {
	s.record(bucket, kv.Op{Key: key, Get: true, Write: kv.Write{Options: o}})
	return s.object, s.err
}

func (s *fakeStore) Put(_ context.Context, bucket, key string, w kv.Write) (kv.Written, error) {
	s.record(bucket, kv.Op{Key: key, Write: w})
	return kv.Written{Context: s.object.Context, Degraded: s.object.Degraded}, s.err
}

func (s *fakeStore) Batch(_ context.Context, bucket string, ops []kv.Op, reserve func(int) error) ([]kv.Result, error) {
	results := make([]kv.Result, len(ops))
	for i, op := range ops {
		s.record(bucket, op)
		if results[i].Err = s.err; op.Get {
			results[i].Object = s.object
			if err := reserve(sizeOf(s.object.Values)); err != nil {
				results[i] = kv.Result{Err: err}
			}
		}
	}
	return results, nil
}

type fakeCluster struct{ notReady error }

func (fakeCluster) Traffic(context.Context) status.Traffic { return status.Traffic{} }
func (fakeCluster) Status(context.Context) status.Cluster  { return status.Cluster{} }
func (c fakeCluster) Ring() (status.Ring, error)           { return status.Ring{}, c.notReady }
func (c fakeCluster) Ready() error                         { return c.notReady }

// testServer is the real server on in-memory connections, so that it can run on a fake clock.
type testServer struct {
	t      *testing.T
	conns  chan net.Conn
	closed chan struct{}
}

func serve(t *testing.T, config Config) *testServer {
	if config.Cluster == nil {
		config.Cluster = fakeCluster{}
	}
	s := &testServer{t, make(chan net.Conn), make(chan struct{})}
	server := NewServer(New(config), slog.New(slog.DiscardHandler))
	go func() { _ = server.Serve(s) }()
	t.Cleanup(func() { require.NoError(t, server.Shutdown(context.Background())) })
	return s
}

func (s *testServer) Addr() net.Addr { return &net.TCPAddr{} }
func (s *testServer) Close() error   { close(s.closed); return nil }

func (s *testServer) Accept() (net.Conn, error) {
	select {
	case conn := <-s.conns:
		return conn, nil
	case <-s.closed:
		return nil, net.ErrClosed
	}
}

// open sends the start of a request, byte for byte.
func (s *testServer) open(text string) net.Conn {
	near, far := net.Pipe()
	s.conns <- far
	s.t.Cleanup(func() { near.Close() })
	go func() { _, _ = io.WriteString(near, text) }()
	return near
}

type testReply struct {
	status int
	header http.Header
	body   string
	wire.Error
}

// receive reads a reply, and checks what must hold of all of them.
func (s *testServer) receive(conn net.Conn, method string) testReply {
	s.t.Helper()
	response, err := http.ReadResponse(bufio.NewReader(conn), &http.Request{Method: method})
	require.NoError(s.t, err)
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	require.NoError(s.t, err)
	conn.Close()

	reply := testReply{status: response.StatusCode, header: response.Header, body: string(body)}
	if reply.status != http.StatusNoContent && reply.status != http.StatusNotModified {
		require.NotEmpty(s.t, reply.header.Get("Content-Length"))
		require.Equal(s.t, "nosniff", reply.header.Get("X-Content-Type-Options"))
	}
	if reply.status >= 400 && method != http.MethodHead {
		var failure wire.ErrorReply
		require.NoError(s.t, json.Unmarshal(body, &failure))
		require.NotEmpty(s.t, failure.Error.Code)
		reply.Error = failure.Error
	}
	return reply
}

// head spells out a request up to its body. Each header is a whole line.
func head(method, target string, headers ...string) string {
	if !slices.ContainsFunc(headers, func(line string) bool { return strings.HasPrefix(line, "Host:") }) {
		headers = append(headers, "Host: 127.0.0.1:7070")
	}
	return method + " " + target + " HTTP/1.1\r\n" + strings.Join(headers, "\r\n") + "\r\n\r\n"
}

func length(n int) string { return "Content-Length: " + strconv.Itoa(n) }

func (s *testServer) do(method, target, body string, headers ...string) testReply {
	s.t.Helper()
	return s.receive(s.open(head(method, target, append(headers, length(len(body)))...)+body), method)
}
