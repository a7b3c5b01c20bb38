package client

import (
	"context"
	"iter"
	"net/http"
	"strconv"

	"dynring/api/wire"
)

// ListOptions choose the keys to list.
type ListOptions struct {
	Prefix string
	Cursor string // from the page before
	Limit  int    // keys a page; zero leaves it to the node
	R      string
}

// Page holds keys in ring order. It may be short, even empty; only the last has no cursor.
type Page struct {
	Keys   []string
	Cursor string
}

// List returns one page of a bucket's keys.
func (c *Client) List(ctx context.Context, bucket string, o ListOptions) (Page, error) {
	query := queryOf("prefix", o.Prefix, "cursor", o.Cursor, "r", o.R)
	if o.Limit != 0 {
		query.Set("limit", strconv.Itoa(o.Limit))
	}
	var body wire.KeyPage
	if err := c.doJSON(ctx, request{method: http.MethodGet, path: pathOf("/v1/kv", bucket), query: query}, nil, &body); err != nil {
		return Page{}, err
	}
	keys, err := decodeNames(body.Keys)
	return Page{Keys: keys, Cursor: body.Cursor}, err
}

// Keys yields the keys of every page. An error is the last thing it yields.
func (c *Client) Keys(ctx context.Context, bucket string, o ListOptions) iter.Seq2[string, error] {
	return func(yield func(string, error) bool) {
		for next := o; ; {
			page, err := c.List(ctx, bucket, next)
			if err != nil {
				yield("", err)
				return
			}
			for _, key := range page.Keys {
				if !yield(key, nil) {
					return
				}
			}
			if next.Cursor = page.Cursor; next.Cursor == "" {
				return
			}
		}
	}
}

// Buckets returns the names of the buckets.
func (c *Client) Buckets(ctx context.Context) ([]string, error) {
	var body wire.BucketList
	if err := c.doJSON(ctx, request{method: http.MethodGet, path: "/v1/kv"}, nil, &body); err != nil {
		return nil, err
	}
	return decodeNames(body.Buckets)
}

func decodeNames[Name interface{ Decode() (string, error) }](encoded []Name) (names []string, err error) {
	names = make([]string, len(encoded))
	for i, name := range encoded {
		if names[i], err = name.Decode(); err != nil {
			return nil, err
		}
	}
	return names, nil
}
