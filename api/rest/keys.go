package rest

import (
	"bufio"
	"context"
	"fmt"
	"net/http"
	"strconv"
	"time"

	"dynring/api/wire"
	"dynring/auth"
	"dynring/kv"
	"dynring/quorum"
	"dynring/status"
)

// KV is what the key routes need of kv.Store.
type KV interface {
	Get(ctx context.Context, bucket, key string, o kv.Options) (kv.Object, error)
	// Put deletes too. It keeps no reference to the value.
	Put(ctx context.Context, bucket, key string, w kv.Write) (kv.Written, error)
	Batch(ctx context.Context, bucket string, ops []kv.Op, reserve func(bytes int) error) ([]kv.Result, error)
	List(ctx context.Context, bucket string, o kv.ListOptions) (kv.Page, error)
	Buckets(ctx context.Context) ([]string, error)
	Locate(ctx context.Context, bucket, key string) (status.Location, error)
}

type keyAPI struct{ store KV }

func keyRoutes(store KV) []route {
	const pattern = "/v1/kv/{bucket}/{key...}"
	a, withContext := keyAPI{store}, []string{wire.HeaderContext}
	return []route{
		{method: http.MethodGet, pattern: pattern, params: []string{"r", "sloppy"}, needs: onFirstArg(auth.Read, auth.Bucket), serve: a.get},
		{method: http.MethodPut, pattern: pattern, params: []string{"w", "ttl", "sloppy"}, headers: withContext, body: true, needs: onFirstArg(auth.Write, auth.Bucket), serve: a.put},
		{method: http.MethodDelete, pattern: pattern, params: []string{"w", "sloppy"}, headers: withContext, needs: onFirstArg(auth.Write, auth.Bucket), serve: a.delete},
	}
}

var (
	errNoSuchKey    = &httpError{http.StatusNotFound, wire.CodeNotFound, "no such key: it was never written, or was deleted, or has expired"}
	errEmptyContext = invalid("the context is empty; send the one that a read returned, or none at all to overwrite")
)

func (a keyAPI) get(c *call) error {
	options, err := optionsOf(c, "r")
	if err != nil {
		return err
	}
	object, err := a.store.Get(c.r.Context(), c.args[0], c.args[1], options)
	if err != nil {
		return err
	}
	c.setContext(object.Context, object.Degraded)
	switch len(object.Values) {
	case 0:
		return errNoSuchKey
	case 1:
		value := &object.Values[0]
		if !value.Expires.IsZero() {
			c.w.Header()[wire.HeaderExpires] = []string{value.Expires.UTC().Format(time.RFC3339Nano)}
		}
		return c.replyValue(value.ContentType, value.Data)
	}
	if err := c.lease.grow(sizeOf(object.Values)); err != nil {
		return err
	}
	c.streamJSON(http.StatusMultipleChoices, func(w *bufio.Writer) {
		writeObject(w, func() { writeSiblings(w, object.Values) }, wire.Siblings{Context: object.Context})
	})
	return nil
}

func (a keyAPI) put(c *call) error {
	write, err := writeOf(c)
	if err != nil {
		return err
	}
	if write.TTL, err = param(c, "ttl", wire.ParseTTL); err != nil {
		return err
	}
	write.ContentType = c.header("Content-Type")
	if err := wire.CheckContentType(write.ContentType); err != nil {
		return invalid("%v", err)
	}
	if write.Value, err = c.readBody(kv.MaxValueSize); err != nil {
		return err
	}
	return a.write(c, write)
}

func (a keyAPI) delete(c *call) error {
	write, err := writeOf(c)
	if err != nil {
		return err
	}
	write.Delete = true
	return a.write(c, write)
}

func (a keyAPI) write(c *call, write kv.Write) error {
	written, err := a.store.Put(c.r.Context(), c.args[0], c.args[1], write)
	if err != nil {
		return err
	}
	c.setContext(written.Context, written.Degraded)
	c.w.WriteHeader(http.StatusNoContent)
	return nil
}

// writeOf reads what PUT and DELETE have in common.
func writeOf(c *call) (write kv.Write, err error) {
	if values := c.r.Header[wire.HeaderContext]; values != nil {
		if write.Context = values[0]; write.Context == "" {
			return write, errEmptyContext
		}
	}
	write.Options, err = optionsOf(c, "w")
	return write, err
}

// optionsOf reads sloppy and the quorum parameter named, r or w.
func optionsOf(c *call, level string) (o kv.Options, err error) {
	if o.Level, err = param(c, level, quorum.ParseLevel); err != nil {
		return o, err
	}
	o.Sloppy, err = param(c, "sloppy", parseBool)
	return o, err
}

func parseBool(text string) (*bool, error) {
	b, err := strconv.ParseBool(text)
	if err != nil {
		return nil, fmt.Errorf("%q is neither true nor false", text)
	}
	return &b, nil
}

func (c *call) setContext(context string, degraded bool) {
	header := c.w.Header()
	header[wire.HeaderContext] = []string{context}
	if degraded {
		header[wire.HeaderDegraded] = []string{"true"}
	}
}
