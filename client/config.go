package client

import (
	"cmp"
	"context"
	"errors"
	"iter"
	"net/http"
	"time"

	"dynring/api/wire"
	"dynring/wait"
)

// watchWait is how long one request of a watch waits, and so how long a frozen node can hide a change.
const watchWait = 15 * time.Second

// Entry is a configuration entry, or the absence of one.
type Entry struct {
	Path   string
	Exists bool
	Value  []byte
	ETag   string // also of an absence, so that IfMatch can create the entry
}

// Listing is all entries with a prefix, in the order of their paths. Up to 1,000 entries or
// 4 MiB, it shows one moment.
type Listing struct {
	Entries []Entry
	ETag    string
}

// Conditions make a write fail with ErrPreconditionFailed or, for the lease, ErrConflict.
type Conditions struct {
	IfMatch  string // the entry has this ETag
	IfAbsent bool
	Lease    string // this Lease.ID holds its lock
}

// SetConfig stores an entry and returns its ETag.
func (c *Client) SetConfig(ctx context.Context, path string, value []byte, when Conditions) (string, error) {
	r, err := c.do(ctx, when.request(http.MethodPut, path, value))
	return r.header.Get("ETag"), err
}

// DeleteConfig removes an entry. A missing one is no error.
func (c *Client) DeleteConfig(ctx context.Context, path string, when Conditions) error {
	_, err := c.do(ctx, when.request(http.MethodDelete, path, nil))
	return err
}

func (when Conditions) request(method, path string, value []byte) request {
	header := http.Header{}
	if when.IfMatch != "" {
		header.Set("If-Match", when.IfMatch)
	}
	if when.IfAbsent {
		header.Set("If-None-Match", "*")
	}
	return request{method: method, path: pathOf("/v1/config", path), query: queryOf("lease", when.Lease), header: header, body: value}
}

// GetConfig reads an entry. With ErrNotFound, the entry still has an ETag.
func (c *Client) GetConfig(ctx context.Context, path string) (Entry, error) {
	return c.entryAfter(ctx, path, "")
}

// WatchConfig yields an entry, or its absence, and again whenever it has changed. Changes in
// quick succession may come as one. It ends with ctx, or after an error that is not Temporary.
func (c *Client) WatchConfig(ctx context.Context, path string) iter.Seq2[Entry, error] {
	return watch(ctx, func(seen string) (Entry, string, error) {
		entry, err := c.entryAfter(ctx, path, seen)
		if errors.Is(err, ErrNotFound) {
			err = nil
		}
		return entry, entry.ETag, err
	})
}

// ListConfig returns the entries whose paths start with prefix.
func (c *Client) ListConfig(ctx context.Context, prefix string) (Listing, error) {
	return c.listingAfter(ctx, prefix, "")
}

// WatchConfigList is WatchConfig for all entries with a prefix.
func (c *Client) WatchConfigList(ctx context.Context, prefix string) iter.Seq2[Listing, error] {
	return watch(ctx, func(seen string) (Listing, string, error) {
		listing, err := c.listingAfter(ctx, prefix, seen)
		return listing, listing.ETag, err
	})
}

func watch[T any](ctx context.Context, next func(seen string) (T, string, error)) iter.Seq2[T, error] {
	return func(yield func(T, error) bool) {
		for seen, backOff := "", retryPause; ; {
			value, etag, err := next(seen)
			switch {
			case ctx.Err() != nil:
				return
			case err != nil:
				if !yield(value, err) || !Temporary(err) || !wait.For(ctx, backOff) {
					return
				}
				backOff = min(2*backOff, 2*time.Second)
			case etag != seen && !yield(value, nil):
				return
			default:
				seen, backOff = etag, retryPause
			}
		}
	}
}

// after makes a read wait until its ETag is other than seen, if there is one.
func (r request) after(seen string) request {
	if seen != "" {
		r.header, r.wait = http.Header{"If-None-Match": {seen}}, watchWait
	}
	return r
}

func (c *Client) entryAfter(ctx context.Context, path, seen string) (Entry, error) {
	r, err := c.do(ctx, request{method: http.MethodGet, path: pathOf("/v1/config", path), query: queryOf()}.after(seen))
	entry := Entry{Path: path, ETag: r.header.Get("ETag")}
	if r.status == http.StatusOK {
		entry.Exists, entry.Value = true, r.body
	}
	return entry, err
}

func (c *Client) listingAfter(ctx context.Context, prefix, seen string) (Listing, error) {
	var listing Listing
	for cursor := ""; ; seen = "" {
		r, err := c.do(ctx, request{method: http.MethodGet, path: "/v1/config", query: queryOf("prefix", prefix, "cursor", cursor)}.after(seen))
		if err != nil || r.status == http.StatusNotModified {
			return Listing{ETag: seen}, err
		}
		// With the first page's ETag, a watch does not miss what changes between the pages.
		listing.ETag = cmp.Or(listing.ETag, r.header.Get("ETag"))
		var page wire.ConfigPage
		if err := r.decode(&page); err != nil {
			return Listing{}, err
		}
		for _, e := range page.Entries {
			value, err := e.Decode()
			if err != nil {
				return Listing{}, err
			}
			listing.Entries = append(listing.Entries, Entry{Path: e.Path, Exists: true, Value: value, ETag: e.ETag})
		}
		if cursor = page.Cursor; cursor == "" {
			return listing, nil
		}
	}
}
