package storage

import (
	"sync"
	"sync/atomic"

	"github.com/cespare/xxhash/v2"
)

const (
	cacheShards   = 16
	cacheStripes  = 4096
	cacheOverhead = 128 // bytes that an entry takes beyond its key and state
)

// cache holds durable states, absence included, so that the read before a merge and the
// reads of busy keys cost no Badger look-up.
type cache struct {
	shards [cacheShards]cacheShard
	// A stripe is odd while a commit changes one of its keys, and grows with each commit.
	// What was read from disk is current as long as its stripe stays even and unchanged.
	stripes [cacheStripes]atomic.Uint64
}

// cacheShard keeps two generations. When the young one is full the old one is dropped,
// and with it whatever was not used in the meantime.
type cacheShard struct {
	mu          sync.Mutex
	young, old  map[string]Stored
	size, limit int // of the young generation
}

func newCache(size int64) *cache {
	c := &cache{}
	for i := range c.shards {
		c.shards[i].young, c.shards[i].limit = map[string]Stored{}, int(size/cacheShards/2)
	}
	return c
}

func (c *cache) clear() {
	for i := range c.shards {
		s := &c.shards[i]
		s.mu.Lock()
		s.young, s.old, s.size = map[string]Stored{}, nil, 0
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
	stored, ok := s.young[string(key)]
	if !ok {
		if stored, ok = s.old[string(key)]; ok {
			s.insert(string(key), stored)
		}
	}
	return stored, ok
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
	s.remove(key)
}

func (s *cacheShard) remove(key string) {
	delete(s.old, key)
	if before, ok := s.young[key]; ok {
		s.size -= len(key) + len(before.State) + cacheOverhead
		delete(s.young, key)
	}
}

func (s *cacheShard) insert(key string, stored Stored) {
	s.remove(key)
	size := len(key) + len(stored.State) + cacheOverhead
	if size > s.limit/4 {
		return
	}
	if s.size+size > s.limit {
		clear(s.old)
		if s.young, s.old, s.size = s.old, s.young, 0; s.young == nil {
			s.young = map[string]Stored{}
		}
	}
	s.young[key] = stored
	s.size += size
}
