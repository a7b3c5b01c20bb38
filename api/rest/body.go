package rest

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"slices"
	"time"

	"dynring/admit"
	"dynring/api/wire"
)

const (
	// A body up to smallBody costs no more than its connection does, and is not counted.
	// So large transfers can never crowd out small requests.
	smallBody = 8 << 10
	// A client has stallTimeout to move each stride of a body, in either direction.
	stride       = 64 << 10
	stallTimeout = 10 * time.Second
	// maxDiscarded is the largest body that is still read after it has been refused.
	maxDiscarded = 64 << 20
)

var pace = admit.Pace{Stride: stride, Timeout: stallTimeout}

// lease is one request's share of the budget for large bodies.
type lease struct{ admit.Lease }

var errBudgetSpent = &httpError{http.StatusTooManyRequests, wire.CodeOverloaded,
	"this node's memory for large requests is in use; try again shortly, or send fewer at once"}

func (l *lease) grow(n int) error {
	if n > smallBody && !l.Grow(n) {
		return errBudgetSpent
	}
	return nil
}

// readBody returns the whole body, valid until the route returns.
func (c *call) readBody(limit int) (body []byte, err error) {
	switch size := c.r.ContentLength; {
	case size > int64(limit):
		return nil, tooLarge("the body has %d bytes; the limit is %d", size, limit)
	case size < 0:
		body, err = c.readChunked(limit)
	case size <= smallBody:
		body = c.small[:size:size]
		if n, err := io.ReadFull(c.r.Body, body); err != nil {
			return nil, brokenBody(n, err)
		}
	default:
		body, err = c.readLarge(int(size))
	}
	c.bodyRead = err == nil
	return body, err
}

// readJSON decodes the body into v, refusing unknown fields.
func (c *call) readJSON(limit int, v any) error {
	body, err := c.readBody(limit)
	if err != nil {
		return err
	}
	return c.decodeJSON(body, v)
}

func (c *call) decodeJSON(body []byte, v any) error {
	if err := c.lease.grow(len(body)); err != nil { // for the decoded copy
		return err
	}
	if err := wire.Unmarshal(body, v); err != nil {
		return invalid("the body: %.300v", err)
	}
	return nil
}

func (c *call) readLarge(size int) ([]byte, error) {
	body, err := c.lease.Receive(c.pacedBody(), size, c.small[:])
	switch {
	case errors.Is(err, admit.ErrSpent):
		return nil, errBudgetSpent
	case err != nil:
		return nil, brokenBody(len(body), err)
	}
	return body, nil
}

// readChunked reads a body of unknown length.
func (c *call) readChunked(limit int) ([]byte, error) {
	for body, in := c.small[:0], c.pacedBody(); ; {
		if len(body) == cap(body) {
			more := min(max(len(body), stride), limit+1-len(body))
			if err := c.lease.grow(more); err != nil {
				return nil, err
			}
			body = slices.Grow(body, more)
		}
		n, err := in.Read(body[len(body):cap(body)])
		body = body[:len(body)+n]
		switch {
		case len(body) > limit:
			return nil, tooLarge("the body has more than the limit of %d bytes", limit)
		case errors.Is(err, io.EOF):
			return body, nil
		case err != nil:
			return nil, brokenBody(len(body), err)
		}
	}
}

// discardBody follows a refusal. A client that is still sending when the connection closes sees
// only a reset, and cannot know that nothing was written.
func (c *call) discardBody(turns *admit.Discards) {
	size := c.r.ContentLength
	if c.bodyRead || size <= smallBody || size > maxDiscarded || c.header("Expect") != "" {
		return
	}
	c.lease.Release()
	if http.NewResponseController(c.w).Flush() == nil {
		turns.Await(size)
		_, _ = io.Copy(io.Discard, c.pacedBody()) // The client has its answer, and may hang up.
	}
}

func (c *call) pacedBody() io.Reader {
	return pace.Reader(c.r.Body, c.caller.conn, http.NewResponseController(c.w).SetReadDeadline)
}

func brokenBody(received int, cause error) error {
	problem := "was cut off"
	switch {
	case errors.Is(cause, os.ErrDeadlineExceeded):
		problem = fmt.Sprintf("came too slowly (under %d KiB in %v)", stride>>10, stallTimeout)
	case !errors.Is(cause, io.EOF) && !errors.Is(cause, io.ErrUnexpectedEOF):
		problem = fmt.Sprintf("could not be read (%v)", cause)
	}
	return invalid("the body %s after %d bytes, and nothing was changed; send it again", problem, received)
}

// pacedWriter gives up on a client that stops reading.
type pacedWriter struct{ *call }

func (p pacedWriter) Write(data []byte) (int, error) {
	return pace.Write(p.w, data, p.caller.conn, http.NewResponseController(p.w).SetWriteDeadline)
}
