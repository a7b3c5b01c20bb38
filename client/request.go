package client

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptrace"
	"net/url"
	"strings"
	"sync/atomic"
	"time"

	"dynring/api/wire"
)

const (
	// A body above this waits for the node's go-ahead, so that a refusal costs no upload.
	askFirstAbove = 256 << 10
	// slowestLink is the rate, in bytes a second, that time-outs allow a body.
	slowestLink = 256 << 10
)

// request is one call of the API. Every method of Client builds one and hands it to do or doJSON.
type request struct {
	method   string
	path     string // escaped; see pathOf
	query    url.Values
	header   http.Header
	body     []byte
	readOnly bool          // changes nothing, although it is no GET
	wait     time.Duration // how long the node may hold it on purpose; do adds it to query
	// receive, if set, takes the body of a 200 as it comes. It starts afresh with each node tried.
	receive func(io.Reader) error
}

type reply struct {
	status int
	header http.Header
	body   []byte
}

// pathOf appends each segment to prefix, escaped so that no proxy takes part of it for a folder.
func pathOf(prefix string, segments ...string) string {
	for _, segment := range segments {
		if segment == "." || segment == ".." {
			prefix += "/" + strings.Repeat("%2E", len(segment))
		} else {
			prefix += "/" + url.PathEscape(segment)
		}
	}
	return prefix
}

// queryOf takes names and values in turn, and leaves out the empty values.
func queryOf(pairs ...string) url.Values {
	query := url.Values{}
	for i := 0; i < len(pairs); i += 2 {
		if pairs[i+1] != "" {
			query.Set(pairs[i], pairs[i+1])
		}
	}
	return query
}

// doJSON sends in, unless it is nil, and decodes the reply into out, unless that is.
func (c *Client) doJSON(ctx context.Context, req request, in, out any) (err error) {
	if in != nil {
		if req, err = req.withJSON(in); err != nil {
			return err
		}
	}
	r, err := c.do(ctx, req)
	if err != nil || out == nil {
		return err
	}
	return r.decode(out)
}

func (req request) withJSON(body any) (_ request, err error) {
	req.header = http.Header{"Content-Type": {"application/json"}}
	req.body, err = wire.Marshal(body)
	return req, err
}

func (r reply) decode(out any) error {
	if err := json.Unmarshal(r.body, out); err != nil {
		return fmt.Errorf("the reply is not that of a dynring node: %w", err)
	}
	return nil
}

// do tries each node at most once. A status of 400 or more gives the reply and an error.
func (c *Client) do(ctx context.Context, req request) (reply, error) {
	req.readOnly = req.readOnly || req.method == http.MethodGet
	var failures []error
	first, waitUntil := int(c.preferred.Load()), time.Now().Add(req.wait)
	for i := range c.nodes {
		if req.wait > 0 { // Each node gets what the ones before have left.
			req.wait = max(time.Until(waitUntil), 0).Round(time.Millisecond)
			req.query.Set("wait", req.wait.String())
		}
		at := (first + i) % len(c.nodes)
		r, err := c.attempt(ctx, c.nodes[at], req)
		if !Temporary(err) && !errors.Is(err, ErrDiskFull) {
			return r, err
		}
		c.preferred.CompareAndSwap(int32(at), int32((at+1)%len(c.nodes)))
		if ctx.Err() != nil || !req.readOnly && errors.Is(err, ErrUnknownOutcome) {
			return r, err
		}
		failures = append(failures, err)
	}
	return reply{}, errors.Join(failures...)
}

func (c *Client) attempt(ctx context.Context, node url.URL, req request) (reply, error) {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	patience := func(bodySize int64) time.Duration {
		return c.timeout + time.Duration(max(bodySize, 0)/slowestLink)*time.Second
	}
	timer := time.AfterFunc(req.wait+patience(int64(len(req.body))), func() { cancel(errTimedOut) })
	defer timer.Stop()

	// Without a connection nothing was sent. The transport asks for a second one only
	// if it wrote nothing to the first.
	var connected atomic.Bool
	ctx = httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{
		GetConn: func(string) { connected.Store(false) },
		GotConn: func(httptrace.GotConnInfo) { connected.Store(true) },
	})
	httpRequest, err := c.build(ctx, node, req)
	if err != nil {
		return reply{}, err
	}
	response, err := c.transport.RoundTrip(httpRequest)
	if err != nil {
		return reply{}, unanswered(node.Host, err, connected.Load() && !req.readOnly)
	}
	defer func() { _ = response.Body.Close() }()

	if req.receive != nil && response.StatusCode == http.StatusOK {
		return reply{status: http.StatusOK}, req.receive(stream{response.Body, node.Host, timer, c.timeout})
	}
	timer.Reset(patience(response.ContentLength))
	body := bytes.NewBuffer(make([]byte, 0, min(max(response.ContentLength, 0), wire.MaxBatchBytes)+bytes.MinRead))
	if _, err := io.Copy(body, response.Body); err != nil {
		return reply{}, unanswered(node.Host, err, !req.readOnly)
	}
	r := reply{status: response.StatusCode, header: response.Header, body: body.Bytes()}
	if r.status > http.StatusMultipleChoices && r.status != http.StatusNotModified {
		return r, errorOf(node.Host, r, req.readOnly)
	}
	return r, nil
}

var errTimedOut = errors.New("timed out")

// stream is a body of any length, which is given up only if it stalls. It says itself
// where it ends, so even io.EOF is a failure.
type stream struct {
	body     io.Reader
	node     string
	timer    *time.Timer
	patience time.Duration
}

func (s stream) Read(p []byte) (int, error) {
	s.timer.Reset(s.patience)
	defer s.timer.Stop()
	n, err := s.body.Read(p)
	if err != nil {
		err = unanswered(s.node, err, false)
	}
	return n, err
}

func (c *Client) build(ctx context.Context, node url.URL, req request) (*http.Request, error) {
	httpRequest, err := http.NewRequestWithContext(ctx, req.method, node.String()+req.path, bytes.NewReader(req.body))
	if err != nil {
		return nil, err
	}
	httpRequest.URL.RawQuery = req.query.Encode()
	for name, values := range req.header {
		if strings.ContainsFunc(values[0], func(r rune) bool { return r < ' ' && r != '\t' || r == 0x7f }) {
			return nil, fmt.Errorf("%w: %s holds a control character", ErrInvalid, name)
		}
		httpRequest.Header[name] = values
	}
	if len(req.body) > askFirstAbove {
		httpRequest.Header.Set("Expect", "100-continue")
	}
	if c.login != nil {
		httpRequest.Header["Authorization"] = c.login
	}
	return httpRequest, nil
}
