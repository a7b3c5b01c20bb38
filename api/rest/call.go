package rest

import (
	"io"
	"net/http"
	"net/url"
	"strconv"
	"sync"

	"dynring/api/wire"
	"dynring/auth"
)

// pathArgs holds the values of a pattern's wildcards, in order.
type pathArgs [4]string

// call is one request and its reply. Calls are reused, so nothing may keep one, or the
// body that it read, after the route returns.
type call struct {
	exchange
	small [smallBody]byte
}

// exchange is the part of a call that is reset for each request.
type exchange struct {
	w        http.ResponseWriter
	r        *http.Request
	caller   *caller
	route    *route
	login    auth.Login
	args     pathArgs
	query    url.Values
	lease    lease
	bodyRead bool
}

func (c *call) release(pool *sync.Pool) {
	c.lease.Release()
	c.exchange = exchange{}
	pool.Put(c)
}

// param parses a query parameter, or gives the zero value if it is absent.
func param[T any](c *call, name string, parse func(string) (T, error)) (value T, err error) {
	texts := c.query[name]
	if texts == nil {
		return value, nil
	}
	if texts[0] == "" {
		return value, invalid("the parameter %s is empty; give it a value or leave it out", name)
	}
	if value, err = parse(texts[0]); err != nil {
		return value, invalid("the parameter %s: %.300v", name, err)
	}
	return value, nil
}

// header returns the first value of a header whose name is in canonical form.
func (c *call) header(name string) string {
	if values := c.r.Header[name]; len(values) > 0 {
		return values[0]
	}
	return ""
}

// Header values that never change are shared by all replies.
var (
	sandbox     = []string{"sandbox"}
	noSniff     = []string{"nosniff"}
	noStore     = []string{"no-store"}
	jsonType    = []string{"application/json"}
	defaultType = []string{"application/octet-stream"}
)

// replyValue sends bytes that a user stored. A browser treats them as a page of no origin
// and runs no script in them, whatever their type.
func (c *call) replyValue(contentType string, value []byte) error {
	if err := c.lease.grow(len(value)); err != nil {
		return err
	}
	header := c.w.Header()
	header["Content-Security-Policy"] = sandbox
	header["Content-Type"] = defaultType
	if contentType != "" {
		header["Content-Type"] = []string{contentType}
	}
	c.send(http.StatusOK, value)
	return nil
}

// replyJSON sends v. It never refuses for want of memory, so it may follow a write.
func (c *call) replyJSON(status int, v any) error {
	body, err := wire.Marshal(v)
	if err != nil {
		return err
	}
	c.sendJSON(status, body)
	return nil
}

func (c *call) sendJSON(status int, body []byte) {
	c.markJSON()
	c.send(status, body)
}

func (c *call) markJSON() {
	header := c.w.Header()
	header["Content-Type"] = jsonType
	header["Cache-Control"] = noStore // or a browser keeps a 300 for ever
}

// send writes a reply. The caller has set its type.
func (c *call) send(status int, body []byte) {
	_, _ = c.begin(status, len(body)).Write(body) // a client that has gone needs no answer
}

// begin writes a reply's headers, and returns where its body goes.
func (c *call) begin(status, size int) io.Writer {
	header := c.w.Header()
	header["Content-Length"] = []string{strconv.Itoa(size)}
	header["X-Content-Type-Options"] = noSniff
	c.w.WriteHeader(status)
	switch {
	case c.r.Method == http.MethodHead:
		return io.Discard
	case size > smallBody:
		return pacedWriter{c}
	}
	return c.w
}
