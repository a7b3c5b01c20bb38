package client

import (
	"context"
	"net/http"

	"dynring/status"
)

// Status returns the cluster as one node sees it. It needs no quorum.
func (c *Client) Status(ctx context.Context) (cluster status.Cluster, err error) {
	err = c.doJSON(ctx, request{method: http.MethodGet, path: "/v1/status"}, nil, &cluster)
	return cluster, err
}

// Ring returns the ranges of tokens and their owners.
func (c *Client) Ring(ctx context.Context) (ring status.Ring, err error) {
	err = c.doJSON(ctx, request{method: http.MethodGet, path: "/v1/ring"}, nil, &ring)
	return ring, err
}

// Locate returns a key's owners and what each holds.
func (c *Client) Locate(ctx context.Context, bucket, key string) (location status.Location, err error) {
	err = c.doJSON(ctx, request{method: http.MethodGet, path: pathOf("/v1/locate", bucket, key)}, nil, &location)
	return location, err
}

// Ready returns nil if one of the client's nodes is ready, and otherwise why none is.
func (c *Client) Ready(ctx context.Context) error {
	_, err := c.do(ctx, request{method: http.MethodGet, path: "/readyz"})
	return err
}
