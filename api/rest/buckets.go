package rest

import (
	"context"
	"net/http"

	"dynring/api/wire"
	"dynring/auth"
	"dynring/kv"
	"dynring/quorum"
)

// Buckets is what the routes for bucket settings need.
type Buckets interface {
	Settings(bucket string) (kv.Settings, error)
	Configure(ctx context.Context, bucket string, edit func(*kv.Settings) error) (kv.Settings, error)
	Drop(ctx context.Context, bucket string) error
}

type bucketAPI struct{ buckets Buckets }

func bucketRoutes(buckets Buckets) []route {
	a := bucketAPI{buckets}
	const pattern = "/v1/buckets/{bucket}"
	return []route{
		{method: http.MethodGet, pattern: pattern, needs: onFirstArg(auth.Read, auth.Bucket), serve: a.get},
		{method: http.MethodPut, pattern: pattern, body: true, needs: onFirstArg(auth.Admin, auth.Bucket), serve: a.put},
		{method: http.MethodDelete, pattern: pattern, needs: onFirstArg(auth.Admin, auth.Bucket), serve: a.drop},
	}
}

func (a bucketAPI) get(c *call) error {
	settings, err := a.buckets.Settings(c.args[0])
	if err != nil {
		return err
	}
	return c.replySettings(settings)
}

func (a bucketAPI) put(c *call) error {
	var change wire.BucketSettings
	if err := c.readJSON(smallBody, &change); err != nil {
		return err
	}
	// A bad request is refused even while no change can be made.
	if err := applySettings(change, new(kv.Settings)); err != nil {
		return err
	}
	settings, err := a.buckets.Configure(c.r.Context(), c.args[0], func(s *kv.Settings) error { return applySettings(change, s) })
	if err != nil {
		return err
	}
	return c.replySettings(settings)
}

func applySettings(change wire.BucketSettings, s *kv.Settings) (err error) {
	if change.N != nil {
		s.N = *change.N
	}
	if change.R != nil {
		if s.R, err = quorum.ParseLevel(string(*change.R)); err != nil {
			return invalid("r: %v", err)
		}
	}
	if change.W != nil {
		if s.W, err = quorum.ParseLevel(string(*change.W)); err != nil {
			return invalid("w: %v", err)
		}
	}
	if change.TTL != nil {
		if s.TTL, err = wire.ParseTTL(*change.TTL); err != nil {
			return invalid("ttl: %.300v", err)
		}
		s.TTL = max(0, s.TTL)
	}
	if change.Sloppy != nil {
		s.Sloppy = *change.Sloppy
	}
	if change.RequireContext != nil {
		s.RequireContext = *change.RequireContext
	}
	return nil
}

func (c *call) replySettings(s kv.Settings) error {
	ttl := wire.NoExpiry
	if s.TTL > 0 {
		ttl = s.TTL
	}
	return c.replyJSON(http.StatusOK, wire.BucketReply{Warning: s.Warning(), BucketSettings: wire.BucketSettings{
		N: &s.N, R: new(wire.Level(s.R.String())), W: new(wire.Level(s.W.String())),
		TTL: new(wire.FormatTTL(ttl)), Sloppy: &s.Sloppy, RequireContext: &s.RequireContext,
	}})
}

func (a bucketAPI) drop(c *call) error {
	if err := a.buckets.Drop(c.r.Context(), c.args[0]); err != nil {
		return err
	}
	c.w.WriteHeader(http.StatusNoContent)
	return nil
}
