package main

import (
	"context"
	cryptorand "crypto/rand"
	"fmt"
	"math/rand/v2"
	"strconv"

	"dynring/test/harness"
)

// A shape is what clients ask of a store of keys, whatever the protocol.
type shape struct {
	name                string
	size, keys, clients int
	zipfian             bool // else all keys are equally busy
}

var (
	standard    = shape{name: "1,000 bytes", size: valueSize, keys: 20_000, clients: 64}
	tinyValues  = shape{name: "10 bytes", size: 10, keys: 20_000, clients: 64}
	largeValues = shape{name: "100 kB", size: 100_000, keys: 2000, clients: 64}
	hugeValues  = shape{name: "10 MB", size: 10_000_000, keys: 20, clients: 4}
	hotKey      = shape{name: "One hot key", size: valueSize, keys: 1, clients: 64}
	skewedKeys  = shape{name: "Zipfian keys", size: valueSize, keys: 20_000, clients: 64, zipfian: true}
	loneClient  = shape{name: "1 client", size: valueSize, keys: 20_000, clients: 1}
	manyClients = shape{name: "1,000 clients", size: valueSize, keys: 20_000, clients: 1000}
)

func (s shape) set() string { return fmt.Sprintf("s%d_%d", s.size, s.keys) }

// A store is one client's way to numbered keys.
type store struct {
	put func(key int, value []byte) error
	get func(key int) (size int, err error)
}

// A protocol connects clients to the keys of a named set, until ctx ends.
type protocol struct {
	name    string
	span    int // a request covers so many keys, from the one that it is given
	connect func(ctx context.Context, c *harness.Cluster, set string, clients int) ([]store, error)
}

// on returns a shape as a load, whose keys are written once for each cluster.
func (b *bench) on(c *harness.Cluster, p protocol, s shape, m mix) load {
	set := s.set()
	return load{c, p.span, func(ctx context.Context) ([]func() error, error) {
		err := b.once(c, p.name+set, func() error {
			stores, err := p.connect(ctx, c, set, max(1, min(standard.clients, 20_000_000/s.size)/p.span))
			if err != nil {
				return err
			}
			return inParallel(len(stores), len(stores), func(i int) (err error) {
				value := randomValue(s.size)
				for key := i * p.span; key < s.keys && err == nil; key += len(stores) * p.span {
					err = stores[i].put(key, value)
				}
				return err
			})
		})
		if err != nil {
			return nil, err
		}
		return s.requests(ctx, c, p, set, m)
	}}
}

func (s shape) requests(ctx context.Context, c *harness.Cluster, p protocol, set string, m mix) ([]func() error, error) {
	readShare, err := strconv.ParseFloat(m.reads, 64)
	if err != nil {
		return nil, err
	}
	clients := s.clients
	if p.span > 1 {
		clients = len(c.Nodes)
	}
	stores, err := p.connect(ctx, c, set, clients)
	requests := make([]func() error, len(stores))
	for i, db := range stores {
		value, pick := randomValue(s.size), func() int { return rand.IntN(s.keys - p.span + 1) }
		if s.zipfian {
			zipf := rand.NewZipf(rand.New(rand.NewPCG(rand.Uint64(), 0)), 1.01, 1, uint64(s.keys-p.span))
			pick = func() int { return int(zipf.Uint64()) }
		}
		requests[i] = func() error {
			if rand.Float64() >= readShare {
				value[rand.IntN(len(value))]++
				return db.put(pick(), value)
			}
			size, err := db.get(pick())
			if err == nil && size != s.size {
				err = fmt.Errorf("read %d bytes of %d", size, s.size)
			}
			return err
		}
	}
	return requests, err
}

type preparation struct {
	*harness.Cluster
	name string
}

// once prepares a cluster in a named way, unless that has been done.
func (b *bench) once(c *harness.Cluster, name string, prepare func() error) error {
	if b.prepared[preparation{c, name}] {
		return nil
	}
	b.prepared[preparation{c, name}] = true
	if err := prepare(); err != nil {
		return fmt.Errorf("prepare %s: %w", name, err)
	}
	return awaitRest(c)
}

func randomValue(size int) []byte {
	value := make([]byte, size)
	_, _ = cryptorand.Read(value) // it never fails
	return value
}

// eachClient makes something for each client, which it spreads over the nodes.
func eachClient[T any](c *harness.Cluster, clients int, connect func(*harness.Node) (T, error)) (_ []T, err error) {
	all := make([]T, clients)
	for i := 0; i < clients && err == nil; i++ {
		all[i], err = connect(c.Nodes[i%len(c.Nodes)])
	}
	return all, err
}
