package kv

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"dynring/codec"
	"dynring/quorum"
	"dynring/record"
	"dynring/ring"
	"dynring/status"
)

// Limits on a page of keys. A page that has taken listBudget ends short.
const (
	MaxListLimit     = 10000
	defaultListLimit = 1000
	listBudget       = time.Second
	listBytes        = 16 << 20 // that a replica reads for one round
)

// ListOptions select a page of keys.
type ListOptions struct {
	Prefix, Cursor string
	Limit          int
	Level          quorum.Level
}

// Page is part of a bucket's live keys, in ring order. Only the last has no cursor.
type Page struct {
	Keys   []string
	Cursor string
}

// List returns a page of keys.
func (s *Store) List(ctx context.Context, bucketName string, o ListOptions) (Page, error) {
	if o.Limit = cmp.Or(o.Limit, defaultListLimit); o.Limit < 1 || o.Limit > MaxListLimit {
		return Page{}, quorum.Errorf(quorum.ErrInvalid, "limit must be from 1 to %d", MaxListLimit)
	}
	return inBucket(s, bucketName, func(b bucket) (page Page, err error) {
		scope := []byte("list" + string(b.space) + o.Prefix)
		l := quorum.Scan{
			Space: b.space, Shelf: b.shelf, Ranges: make([]quorum.Range, 1), Prefix: []byte(o.Prefix), Summaries: true, Bytes: listBytes,
		}
		if o.Cursor != "" {
			if l.Ranges[0].Start, err = codec.OpenToken(scope, o.Cursor); err != nil {
				return page, quorum.Errorf(quorum.ErrInvalid, "the cursor is damaged, or is that of another bucket or prefix; list again from the start")
			}
		}
		var next []byte
		if page.Keys, next, err = s.list(ctx, l, o.Limit, cmp.Or(o.Level, b.R)); next != nil {
			page.Cursor = codec.Token(scope, next)
		}
		return page, err
	})
}

// list looks for one key more than limit, so that the last page is known as such.
func (s *Store) list(ctx context.Context, l quorum.Scan, limit int, level quorum.Level) (keys []string, next []byte, err error) {
	start, dead := time.Now(), 0
	for {
		// Asking for more as dead keys turn up gets past a run of them in few rounds.
		l.Limit = limit - len(keys) + 1 + dead
		page, err := s.cfg.Engine.Scan(ctx, l, level)
		if err != nil {
			return nil, nil, err
		}
		for _, r := range page.Records {
			_, live, err := s.open(r.State)
			switch {
			case err != nil:
				return nil, nil, err
			case len(live) == 0:
				dead++
			case len(keys) == limit:
				return keys, r.Key.Position(), nil
			default:
				keys = append(keys, string(r.Key.Position()[ring.TokenSize:]))
			}
		}
		if l.Ranges[0].Start = page.Next; page.Next == nil || time.Since(start) > listBudget {
			return keys, page.Next, nil
		}
	}
}

// Buckets returns the names of the buckets that hold a key or have settings, sorted.
func (s *Store) Buckets(ctx context.Context) ([]string, error) {
	m, err := s.cfg.Engine.Map()
	if err != nil {
		return nil, err
	}
	spaces, err := s.cfg.Engine.Spaces(ctx, record.KindBucket)
	if err != nil {
		return nil, err
	}
	var names []string
	for name, space := range m.Spaces {
		if name.Kind() == record.KindBucket && space.Settings != nil {
			names = append(names, name.Name())
		}
	}
	var mu sync.Mutex
	checks, ctx := errgroup.WithContext(ctx)
	checks.SetLimit(16)
	for _, space := range spaces {
		checks.Go(func() error {
			used, err := s.holdsKey(ctx, space.Name())
			if used {
				mu.Lock()
				defer mu.Unlock()
				names = append(names, space.Name())
			}
			return err
		})
	}
	err = checks.Wait()
	slices.Sort(names)
	return slices.Compact(names), err
}

func (s *Store) holdsKey(ctx context.Context, name string) (bool, error) {
	for o := (ListOptions{Limit: 1}); ; {
		page, err := s.List(ctx, name, o)
		if o.Cursor = page.Cursor; err != nil || len(page.Keys) > 0 || page.Cursor == "" {
			return len(page.Keys) > 0, err
		}
	}
}

// Locate returns a key's owners and what each holds. It repairs nothing.
func (s *Store) Locate(ctx context.Context, bucketName, key string) (status.Location, error) {
	b, err := s.bucket(bucketName)
	if err = cmp.Or(err, checkKey(key)); err != nil {
		return status.Location{}, err
	}
	copies, err := s.cfg.Engine.Inspect(ctx, b.key(key))
	location := status.Location{Token: int64(ring.Hash([]byte(key)))}
	for _, c := range copies {
		location.Replicas = append(location.Replicas, s.describe(c))
	}
	return location, err
}

func (s *Store) describe(c quorum.Copy) status.Replica {
	o, err := decodeObject(c.State)
	if err = cmp.Or(c.Err, err); err != nil {
		return status.Replica{Node: c.Node, Holds: "unknown", Error: err.Error()}
	}
	if c.State == nil {
		return status.Replica{Node: c.Node, Holds: "nothing"}
	}
	live := values(o.live(s.now()))
	r := status.Replica{Node: c.Node, Digest: fmt.Sprintf("%016x", c.Digest), Values: len(live)}
	for _, v := range live {
		r.Bytes += len(v.Data)
	}
	switch {
	case len(live) > 1:
		r.Holds = "siblings"
	case len(live) == 1:
		r.Holds = "value"
	case len(o.live(0)) > 0:
		r.Holds = "expired"
	default:
		r.Holds = "tombstone"
	}
	return r
}
