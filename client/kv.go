package client

import (
	"context"
	"fmt"
	"net/http"
	"strconv"
	"time"

	"dynring/api/wire"
)

// NoExpiry as a TTL keeps a value for ever, whatever its bucket's default.
const NoExpiry = wire.NoExpiry

// ReadOptions tune a read. The zero value takes the bucket's defaults.
type ReadOptions struct {
	R      string // "one", "quorum", "all" or a number
	Sloppy *bool
}

// WriteOptions tune a write. The zero value overwrites, with the bucket's defaults.
type WriteOptions struct {
	// Context, from an earlier read or write of the key, makes the write replace only what that saw.
	Context     string
	ContentType string
	TTL         time.Duration
	W           string // "one", "quorum", "all" or a number
	Sloppy      *bool
}

// Value is one version of a key.
type Value struct {
	Data        []byte
	ContentType string
	Modified    time.Time // known for siblings and in batches
	Expires     time.Time // zero: never
}

// Object is what a read found. Several values are siblings.
type Object struct {
	Values   []Value
	Context  string
	Degraded bool // a sloppy request reached fewer owners than it asked for
}

// Written acknowledges a write.
type Written struct {
	Context  string
	Degraded bool
}

// Get reads a key. With ErrNotFound the object still carries a context to write with.
func (c *Client) Get(ctx context.Context, bucket, key string, o ReadOptions) (Object, error) {
	r, err := c.do(ctx, request{
		method: http.MethodGet,
		path:   pathOf("/v1/kv", bucket, key),
		query:  queryOf("r", o.R, "sloppy", formatBool(o.Sloppy)),
	})
	stamp := r.written()
	object := Object{Context: stamp.Context, Degraded: stamp.Degraded}
	if err != nil {
		return object, err
	}
	if r.status == http.StatusMultipleChoices {
		var body wire.Siblings
		if err := r.decode(&body); err != nil {
			return Object{}, err
		}
		object.Values, err = valuesOf(body.Siblings)
		return object, err
	}
	value := Value{Data: r.body, ContentType: r.header.Get("Content-Type")}
	if value.Expires, err = r.expires(); err != nil {
		return Object{}, err
	}
	object.Values = []Value{value}
	return object, nil
}

// Put stores a value.
func (c *Client) Put(ctx context.Context, bucket, key string, value []byte, o WriteOptions) (Written, error) {
	return c.write(ctx, http.MethodPut, pathOf("/v1/kv", bucket, key), value, o)
}

// Delete removes a key, or with a context only what that saw. A missing key is no error.
func (c *Client) Delete(ctx context.Context, bucket, key string, o WriteOptions) (Written, error) {
	return c.write(ctx, http.MethodDelete, pathOf("/v1/kv", bucket, key), nil, o)
}

func (c *Client) write(ctx context.Context, method, path string, value []byte, o WriteOptions) (Written, error) {
	header := http.Header{}
	if o.Context != "" {
		header.Set(wire.HeaderContext, o.Context)
	}
	if o.ContentType != "" {
		header.Set("Content-Type", o.ContentType)
	}
	r, err := c.do(ctx, request{
		method: method,
		path:   path,
		query:  queryOf("w", o.W, "ttl", wire.FormatTTL(o.TTL), "sloppy", formatBool(o.Sloppy)),
		header: header,
		body:   value,
	})
	return r.written(), err
}

func (r reply) written() Written {
	return Written{Context: r.header.Get(wire.HeaderContext), Degraded: r.header.Get(wire.HeaderDegraded) != ""}
}

func (r reply) expires() (expires time.Time, err error) {
	if text := r.header.Get(wire.HeaderExpires); text != "" {
		if expires, err = time.Parse(time.RFC3339, text); err != nil {
			return expires, fmt.Errorf("reading %s: %w", wire.HeaderExpires, err)
		}
	}
	return expires, nil
}

func valuesOf(contents []wire.Content) ([]Value, error) {
	values := make([]Value, len(contents))
	for i, content := range contents {
		data, err := content.Decode()
		if err != nil {
			return nil, fmt.Errorf("reading the reply: %w", err)
		}
		values[i] = Value{Data: data, ContentType: content.ContentType, Modified: content.Modified, Expires: content.Expires}
	}
	return values, nil
}

func formatBool(b *bool) string {
	if b == nil {
		return ""
	}
	return strconv.FormatBool(*b)
}
