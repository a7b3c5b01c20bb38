package cql

import (
	"crypto/sha256"
	"slices"
	"sync"
	"sync/atomic"

	"dynring/api/cql/query"
)

const (
	maxPreparedText = 1 << 20
	// preparedBytes bounds the cache, by the estimate in cost. It holds some thousands of statements.
	preparedBytes = 16 << 20
)

// statementID depends only on a statement's text and keyspace, so it is the same on all nodes.
type statementID [16]byte

type prepared struct {
	statement *query.Statement
	cost      int
	// reshaped is set if clients were once told of other result columns under the same id.
	// Version 4 cannot say so, so every result must bring its own.
	reshaped bool
	used     atomic.Bool
}

// preparedCache forgets statements that have not run lately. Drivers then prepare them again.
type preparedCache struct {
	mu      sync.RWMutex
	entries map[statementID]*prepared
	queue   []statementID // next to be forgotten first
	cost    int
}

func (c *preparedCache) get(id []byte) *prepared {
	if len(id) != len(statementID{}) {
		return nil
	}
	c.mu.RLock()
	p := c.entries[statementID(id)]
	c.mu.RUnlock()
	if p != nil && !p.used.Load() {
		p.used.Store(true)
	}
	return p
}

func (c *preparedCache) add(keyspace, text string, statement *query.Statement) statementID {
	if statement.Qualified {
		keyspace = ""
	}
	sum := sha256.Sum256([]byte(keyspace + "\x00" + text))
	id := statementID(sum[:])
	p := &prepared{statement: statement, cost: 1024 + 8*len(text) + 64*len(statement.Columns)}

	c.mu.Lock()
	defer c.mu.Unlock()
	if old := c.entries[id]; old != nil {
		p.reshaped = old.reshaped || !slices.EqualFunc(old.statement.Columns, statement.Columns, sameColumn)
		p.used.Store(true)
		c.cost -= old.cost
	} else {
		c.makeRoom(p.cost)
		c.queue = append(c.queue, id)
	}
	if c.entries == nil {
		c.entries = map[statementID]*prepared{}
	}
	c.entries[id] = p
	c.cost += p.cost
	return id
}

// makeRoom gives each statement that has been used since its last turn a second chance.
func (c *preparedCache) makeRoom(cost int) {
	for chances := len(c.queue); c.cost+cost > preparedBytes && len(c.queue) > 0; chances-- {
		id := c.queue[0]
		c.queue = c.queue[1:]
		if p := c.entries[id]; p.used.Swap(false) && chances > 0 {
			c.queue = append(c.queue, id)
		} else {
			c.cost -= p.cost
			delete(c.entries, id)
		}
	}
}

func sameColumn(a, b query.ColumnSpec) bool {
	return a.Name == b.Name && slices.Equal(a.Type.AppendOption(nil), b.Type.AppendOption(nil))
}
