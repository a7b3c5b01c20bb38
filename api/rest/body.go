package rest

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"slices"
	"sync/atomic"
	"time"

	"dynring/api/wire"
)

const (
	// A body up to smallBody costs no more than its connection does, and is not counted.
	// So large transfers can never crowd out small requests.
	smallBody = 8 << 10
	// A client has stallTimeout to move each stride of a body, in either direction. One
	// that dribbles is cut off, and cannot sit on its share of the budget.
	stride       = 64 << 10
	stallTimeout = 10 * time.Second
)

// budget counts the bytes of the large bodies in memory.
type budget struct {
	limit int64
	used  atomic.Int64
}

// lease is one request's share of the budget.
type lease struct {
	budget *budget
	held   int64
}

var errBudgetSpent = &httpError{http.StatusTooManyRequests, wire.CodeOverloaded,
	"this node's memory for large requests is in use; try again shortly, or send fewer at once"}

// grow takes n more bytes. A request that is alone may pass the limit, or the largest could never be served.
func (l *lease) grow(n int) error {
	if n <= smallBody {
		return nil
	}
	if used := l.budget.used.Add(int64(n)); used > l.budget.limit && used != l.held+int64(n) {
		l.budget.used.Add(-int64(n))
		return errBudgetSpent
	}
	l.held += int64(n)
	return nil
}

func (l *lease) release() {
	if l.held > 0 {
		l.budget.used.Add(-l.held)
	}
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
	if err := c.lease.grow(size); err != nil {
		return nil, err
	}
	body := make([]byte, size)
	for done := 0; done < size; {
		c.extendReadDeadline()
		n, err := io.ReadFull(c.r.Body, body[done:min(done+stride, size)])
		if done += n; err != nil {
			return nil, brokenBody(done, err)
		}
	}
	return body, nil
}

// readChunked reads a body of unknown length.
func (c *call) readChunked(limit int) ([]byte, error) {
	body := c.small[:0]
	for nextStride := 0; ; {
		if len(body) == cap(body) {
			more := min(max(len(body), stride), limit+1-len(body))
			if err := c.lease.grow(more); err != nil {
				return nil, err
			}
			body = slices.Grow(body, more)
		}
		if len(body) >= nextStride {
			c.extendReadDeadline()
			nextStride = len(body) + stride
		}
		n, err := c.r.Body.Read(body[len(body):min(cap(body), nextStride)])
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

func (c *call) extendReadDeadline() {
	// It fails only on a closed connection, as the read then does.
	_ = http.NewResponseController(c.w).SetReadDeadline(time.Now().Add(stallTimeout))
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
type pacedWriter struct{ w http.ResponseWriter }

func (p pacedWriter) Write(data []byte) (written int, err error) {
	for chunk := range slices.Chunk(data, stride) {
		_ = http.NewResponseController(p.w).SetWriteDeadline(time.Now().Add(stallTimeout))
		n, err := p.w.Write(chunk)
		if written += n; err != nil {
			return written, err
		}
	}
	return written, nil
}
