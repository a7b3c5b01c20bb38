package kv

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"dynring/codec"
	"dynring/quorum"
	"dynring/record"
	"dynring/topology"
)

// Settings are a bucket's defaults. One that was never declared has the cluster's N, and zeros.
type Settings struct {
	N              int           `msgpack:"-"`
	R              quorum.Level  `msgpack:"r"`
	W              quorum.Level  `msgpack:"w"`
	TTL            time.Duration `msgpack:"ttl"`
	Sloppy         bool          `msgpack:"sloppy"`
	RequireContext bool          `msgpack:"require_context"`
}

// Warning says what the settings give up, if anything.
func (s Settings) Warning() string {
	if r, w := s.R.Of(s.N), s.W.Of(s.N); r+w <= s.N {
		return fmt.Sprintf("r+w (%d+%d) is not above n (%d), so a read may miss an acknowledged write", r, w, s.N)
	}
	return ""
}

// bucket is a bucket under one map.
type bucket struct {
	Settings
	space record.Space
	shelf record.Shelf
}

// settingsCache spares each request the decoding of its bucket's settings.
type settingsCache struct {
	m        *topology.Map
	declared map[record.Space]Settings
}

func bucketSpace(name string) (record.Space, error) {
	if name == "" || len(name) > MaxBucketSize {
		return "", quorum.Errorf(quorum.ErrInvalid, "a bucket's name has 1 to %d bytes, and this one has %d", MaxBucketSize, len(name))
	}
	return record.NewSpace(record.KindBucket, name), nil
}

func (s *Store) bucket(name string) (b bucket, err error) {
	if b.space, err = bucketSpace(name); err != nil {
		return b, err
	}
	m, err := s.cfg.Engine.Map()
	if err != nil {
		return b, err
	}
	cache := s.settings.Load()
	if cache == nil || cache.m != m {
		cache = &settingsCache{m: m}
		if cache.declared, err = Declared(m); err != nil {
			return b, err
		}
		s.settings.Store(cache)
	}
	space := m.Space(b.space)
	b.Settings, b.shelf = cache.declared[b.space], space.Shelves[0]
	b.N = cmp.Or(space.NextN, space.N)
	return b, nil
}

// Declared returns the settings of the buckets that a map names.
func Declared(m *topology.Map) (_ map[record.Space]Settings, err error) {
	declared := map[record.Space]Settings{}
	for name, space := range m.Spaces {
		if name.Kind() == record.KindBucket {
			if declared[name], err = settingsOf(space); err != nil {
				return nil, err
			}
		}
	}
	return declared, nil
}

func settingsOf(space topology.Space) (s Settings, err error) {
	if space.Settings != nil {
		err = codec.Unmarshal(space.Settings, &s)
	}
	s.N = cmp.Or(space.NextN, space.N)
	return s, err
}

// Settings returns a bucket's settings.
func (s *Store) Settings(name string) (Settings, error) {
	b, err := s.bucket(name)
	return b.Settings, err
}

// Configure changes a bucket's settings as edit says, and returns them. Records move to
// suit a new N in the background.
func (s *Store) Configure(ctx context.Context, name string, edit func(*Settings) error) (settings Settings, err error) {
	err = s.changeBucket(ctx, name, func(m *topology.Map, space *topology.Space) error {
		if settings, err = settingsOf(*space); err != nil {
			return err
		}
		if err := edit(&settings); err != nil {
			return err
		}
		if settings.N < 1 || settings.N > topology.MaxN {
			return quorum.Errorf(quorum.ErrInvalid, "n must be from 1 to %d", topology.MaxN)
		}
		if space.NextN = settings.N; space.NextN == space.N {
			space.NextN = 0
		}
		space.Settings = codec.Marshal(settings)
		return cmp.Or(settings.R.Check(settings.N), settings.W.Check(settings.N), checkTTL(settings.TTL))
	})
	return settings, err
}

// Drop removes a bucket's keys and settings at once. The space comes back in the background.
func (s *Store) Drop(ctx context.Context, name string) error {
	return s.changeBucket(ctx, name, func(m *topology.Map, space *topology.Space) error {
		m.LastShelf++
		*space = topology.Space{N: m.N, Shelves: []record.Shelf{m.LastShelf}}
		return nil
	})
}

func (s *Store) changeBucket(ctx context.Context, name string, edit func(*topology.Map, *topology.Space) error) error {
	key, err := bucketSpace(name)
	if err != nil {
		return err
	}
	_, err = s.cfg.Cluster.Change(ctx, func(m *topology.Map) error {
		space := m.Space(key)
		err := edit(m, &space)
		m.Spaces[key] = space
		return err
	})
	return err
}
