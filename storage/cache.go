package storage

import (
	"sync"
	"sync/atomic"

	"github.com/cespare/xxhash/v2"
)

const (
	cacheShards   = 16
	cacheStripes  = 1 << 15 // many more than a commit has keys, or the next would read them all again
	cacheOverhead = 128     // bytes that an entry takes beyond its key and state
	// The digest of a state of this size is kept apart too, and so for much longer.
	largeState  = 16 << 10
	digestShare = 16 // those digests get one part in so many of the cache
)

// cache holds durable states, absence included, so that the read before a merge and the
// reads of busy keys cost no Badger look-up.
type cache struct {
	shards [cacheShards]cacheShard
	// A stripe is odd while a commit changes one of its keys, and grows with each commit.
	// What was read from disk is current as long as its stripe stays even and unchanged.
	stripes [cacheStripes]atomic.Uint64
}

type cacheShard struct {
	mu              sync.Mutex
	states, digests generations
}

// generations is a young map and an old one. When the young one is full the old one is
// dropped, and with it whatever was not used in the meantime.
type generations struct {
	young, old  map[string]Stored
	size, limit int // of the young one
}

func newCache(size int64) *cache {
	c, each := &cache{}, int(size/cacheShards/2)
	for i := range c.shards {
		c.shards[i].states.limit, c.shards[i].digests.limit = each-each/digestShare, each/digestShare
	}
	return c
}

func (c *cache) clear() {
	for i := range c.shards {
		s := &c.shards[i]
		s.mu.Lock()
		s.states, s.digests = generations{limit: s.states.limit}, generations{limit: s.digests.limit}
		s.mu.Unlock()
	}
}

// slot is where a key belongs in the cache.
type slot struct {
	*cacheShard
	stripe *atomic.Uint64
}

func (c *cache) slot(key []byte) slot {
	h := xxhash.Sum64(key)
	return slot{&c.shards[h%cacheShards], &c.stripes[h%cacheStripes]}
}

func (s slot) get(key []byte) (Stored, bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.states.get(key)
}

// digest is get, but may leave the state out.
func (s slot) digest(key []byte) (Stored, bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if stored, ok := s.digests.get(key); ok {
		return stored, true
	}
	return s.states.get(key)
}

// fill adds what was read from disk while the stripe stood at version.
func (s slot) fill(key []byte, stored Stored, version uint64) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if version%2 == 0 && s.stripe.Load() == version {
		s.insert(string(key), stored)
	}
}

// put adds what has just been committed.
func (s slot) put(key string, stored Stored) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.insert(key, stored)
}

func (s slot) forget(key string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.states.remove(key)
	s.digests.remove(key)
}

func (s *cacheShard) insert(key string, stored Stored) {
	if s.states.insert(key, stored); len(stored.State) < largeState {
		s.digests.remove(key)
		return
	}
	stored.State = nil
	s.digests.insert(key, stored)
}

func (g *generations) get(key []byte) (Stored, bool) {
	stored, ok := g.young[string(key)]
	if !ok {
		if stored, ok = g.old[string(key)]; ok {
			g.insert(string(key), stored)
		}
	}
	return stored, ok
}

func (g *generations) remove(key string) {
	delete(g.old, key)
	if before, ok := g.young[key]; ok {
		g.size -= len(key) + len(before.State) + cacheOverhead
		delete(g.young, key)
	}
}

func (g *generations) insert(key string, stored Stored) {
	g.remove(key)
	size := len(key) + len(stored.State) + cacheOverhead
	if size > g.limit/4 {
		return
	}
	if g.size+size > g.limit {
		clear(g.old)
		g.young, g.old, g.size = g.old, g.young, 0
	}
	if g.young == nil {
		g.young = map[string]Stored{}
	}
	g.young[key] = stored
	g.size += size
}
