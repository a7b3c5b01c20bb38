package client

import (
	"context"
	"net/http"

	"dynring/api/wire"
)

// BucketSettings returns a bucket's settings.
func (c *Client) BucketSettings(ctx context.Context, bucket string) (settings wire.BucketReply, err error) {
	err = c.doJSON(ctx, request{method: http.MethodGet, path: pathOf("/v1/buckets", bucket)}, nil, &settings)
	return settings, err
}

// ConfigureBucket changes the settings that are given, and returns them all.
func (c *Client) ConfigureBucket(ctx context.Context, bucket string, change wire.BucketSettings) (settings wire.BucketReply, err error) {
	err = c.doJSON(ctx, request{method: http.MethodPut, path: pathOf("/v1/buckets", bucket)}, change, &settings)
	return settings, err
}

// DropBucket removes a bucket's keys and settings.
func (c *Client) DropBucket(ctx context.Context, bucket string) error {
	_, err := c.do(ctx, request{method: http.MethodDelete, path: pathOf("/v1/buckets", bucket)})
	return err
}
