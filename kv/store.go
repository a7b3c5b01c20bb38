// Package kv is Dynamo's key-value model, on dotted version vectors.
//
// A write with a context replaces exactly what that context saw; concurrent ones are all
// kept, as siblings. A write without one is an overwrite: it first asks a quorum what
// they hold, and ranks above it. So plain puts, gets and deletes are linearizable
// whatever the clocks say, and users of contexts never lose an update.
package kv

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"slices"
	"sync/atomic"
	"time"

	"dynring/codec"
	"dynring/heat"
	"dynring/kv/limit"
	"dynring/quorum"
	"dynring/record"
	"dynring/ring"
	"dynring/topology"
)

// Limits, in bytes where they are sizes.
const (
	MaxBucketSize      = record.MaxNameSize
	MaxKeySize         = limit.KeySize
	MaxValueSize       = limit.ValueSize
	MaxContentTypeSize = limit.ContentTypeSize
	MaxSiblings        = limit.Siblings
	MaxSiblingBytes    = limit.SiblingBytes
	MaxTTL             = limit.TTL
)

// NoExpiry as a TTL overrides a bucket's default.
const NoExpiry time.Duration = -1

// Refusals beside those of package quorum. Nothing was written.
var (
	ErrTooLarge        = errors.New("too large")
	ErrTooManySiblings = quorum.ErrConflict
	ErrContextRequired = errors.New("context required")
)

// Cluster is what the model needs of package cluster.
type Cluster interface {
	Change(ctx context.Context, edit func(*topology.Map) error) (*topology.Map, error)
	ClockSkew() error
}

// Config is what a Store is handed.
type Config struct {
	Engine  *quorum.Engine
	Cluster Cluster
	Now     func() time.Time
	Random  func() uint64
}

// Store is the cluster's buckets, as one node serves them.
type Store struct {
	cfg      Config
	settings atomic.Pointer[settingsCache]
	heat     heat.Meter[string]
}

// New registers the model with the engine.
func New(cfg Config) *Store {
	s := &Store{cfg: cfg}
	cfg.Engine.Register(record.KindBucket, &model{random: cfg.Random, now: s.now})
	return s
}

func (s *Store) now() record.Time { return record.TimeOf(s.cfg.Now()) }

// Options are the choices of one request. What they leave open, the bucket's settings decide.
type Options struct {
	Level  quorum.Level
	Sloppy *bool
}

func (o Options) or(level quorum.Level, sloppy bool) quorum.Options {
	if o.Sloppy != nil {
		sloppy = *o.Sloppy
	}
	return quorum.Options{Level: cmp.Or(o.Level, level), Sloppy: sloppy}
}

// Write is a put or a delete.
type Write struct {
	Value       []byte
	ContentType string
	Context     string        // none makes it an overwrite
	TTL         time.Duration // zero is the bucket's default
	Delete      bool
	Options
}

// Written is the result of a write.
type Written struct {
	Context  string // covers the write and what it replaced
	Degraded bool
}

// Value is one of a key's values.
type Value struct {
	Data              []byte // read-only
	ContentType       string
	Modified, Expires time.Time // Expires is zero for never
}

// Object is the result of a read.
type Object struct {
	Values   []Value // none if the key is not found; several are siblings, oldest first
	Context  string
	Degraded bool
}

func checkKey(key string) error {
	if key == "" {
		return quorum.Errorf(quorum.ErrInvalid, "the key is empty")
	}
	if len(key) > MaxKeySize {
		return quorum.Errorf(quorum.ErrInvalid, "the key has %d bytes, and the limit is %d", len(key), MaxKeySize)
	}
	return nil
}

func (b bucket) key(key string) record.Key {
	return record.NewKey(b.space, b.shelf, ring.Hash([]byte(key)).Position(), []byte(key))
}

// inBucket runs do again if this node only learns on the way that the bucket was dropped.
func inBucket[T any](s *Store, name string, do func(bucket) (T, error)) (result T, err error) {
	for {
		b, err := s.bucket(name)
		if err != nil {
			return result, err
		}
		if result, err = do(b); !errors.Is(err, quorum.ErrDropped) {
			return result, err
		}
	}
}

// Get reads a key.
func (s *Store) Get(ctx context.Context, bucketName, key string, o Options) (Object, error) {
	if err := checkKey(key); err != nil {
		return Object{}, err
	}
	s.heat.Note(bucketName, key)
	return inBucket(s, bucketName, func(b bucket) (Object, error) {
		k := b.key(key)
		reading, err := s.cfg.Engine.Read(ctx, k, o.or(b.R, b.Sloppy))
		if err != nil {
			return Object{}, err
		}
		stored, live, err := s.open(reading.State)
		if err != nil {
			return Object{}, err
		}
		return Object{values(live), codec.Token(k, encodeContext(trimmed(stored.clock, stored))), reading.Degraded}, nil
	})
}

// open decodes a state and finds its live versions, unless that depends on a wrong clock.
func (s *Store) open(state []byte) (object, []version, error) {
	o, err := decodeObject(state)
	if err == nil && slices.ContainsFunc(o.versions, func(v version) bool { return v.expires != 0 }) {
		err = s.cfg.Cluster.ClockSkew()
	}
	return o, o.live(s.now()), err
}

// values shows equal versions once, as the newest of them.
func values(live []version) []Value {
	slices.SortStableFunc(live, func(a, b version) int { return cmp.Compare(a.rank, b.rank) })
	var shown []Value
	for i, v := range live {
		if slices.ContainsFunc(live[i+1:], func(later version) bool {
			return bytes.Equal(later.value, v.value) && bytes.Equal(later.contentType, v.contentType)
		}) {
			continue
		}
		value := Value{Data: v.value, ContentType: string(v.contentType), Modified: v.rank.Wall()}
		if v.expires != 0 {
			value.Expires = v.expires.Wall()
		}
		shown = append(shown, value)
	}
	return shown
}

func (w Write) check() error {
	switch {
	case len(w.Value) > MaxValueSize:
		return quorum.Errorf(ErrTooLarge, "the value has %d bytes, and the limit is %d MiB", len(w.Value), MaxValueSize>>20)
	case len(w.ContentType) > MaxContentTypeSize:
		return quorum.Errorf(quorum.ErrInvalid, "the content type has %d bytes, and the limit is %d", len(w.ContentType), MaxContentTypeSize)
	case w.Delete && (len(w.Value) > 0 || w.TTL != 0):
		return quorum.Errorf(quorum.ErrInvalid, "a delete takes no value and no ttl")
	case w.TTL == NoExpiry:
		return nil
	}
	return checkTTL(w.TTL)
}

func checkTTL(ttl time.Duration) error {
	if ttl < 0 || ttl > MaxTTL {
		return quorum.Errorf(quorum.ErrInvalid, "a ttl must be positive and at most 100 years")
	}
	return nil
}

// Put writes or deletes a key. It keeps no reference to w.Value.
func (s *Store) Put(ctx context.Context, bucketName, key string, w Write) (Written, error) {
	if err := cmp.Or(checkKey(key), w.check()); err != nil {
		return Written{}, err
	}
	s.heat.Note(bucketName, key)
	return inBucket(s, bucketName, func(b bucket) (Written, error) {
		k := b.key(key)
		draft, err := s.draft(b, k, w)
		if err != nil {
			return Written{}, err
		}
		minted, err := s.cfg.Engine.Mint(ctx, draft, w.or(b.W, b.Sloppy))
		if err != nil {
			return Written{}, err
		}
		return Written{codec.Token(k, minted.Reply), minted.Degraded}, nil
	})
}

func (s *Store) draft(b bucket, key record.Key, w Write) (_ quorum.Draft, err error) {
	base := intent{version: version{overwrite: w.Context == "", deleted: w.Delete, contentType: []byte(w.ContentType)}}
	if !base.overwrite {
		base.replaces, err = openContext(key, w.Context)
	} else if b.RequireContext {
		err = quorum.Errorf(ErrContextRequired, "bucket %q takes no write without a context; read the key first, and send its context", b.space.Name())
	}
	if ttl := cmp.Or(w.TTL, b.TTL); ttl > 0 && !w.Delete && err == nil {
		base.expires, err = record.TimeOf(s.cfg.Now().Add(ttl)), s.cfg.Cluster.ClockSkew()
	}
	describe := func(surveyed []byte, floor record.Time) ([]byte, error) {
		seen, err := decodeObject(surveyed)
		in := base
		in.rank = max(s.now(), floor)
		in.follow(seen)
		return in.encode(), err
	}
	return quorum.Draft{Key: key, Value: w.Value, Survey: base.overwrite, Intent: describe}, err
}
