package workload

import (
	"context"
	"math/rand/v2"

	"dynring/client"
)

// EntryStore holds small values in the coordination service.
type EntryStore interface {
	// Get is linearizable. An absent entry has the value "".
	Get(ctx context.Context, key string) (value, version string, err error)
	// Swap fails with client.ErrConflict unless the entry is still at the version that Get gave.
	Swap(ctx context.Context, key, value, version string) error
}

// Entries reads entries and replaces the versions that it saw, which must be linearizable.
type Entries struct {
	chronicle
	Prefix string
	// Through returns the store of a client's node. The default is configuration over HTTP.
	Through func(*client.Client) EntryStore
}

func (e *Entries) store(c *client.Client) EntryStore {
	if e.Through == nil {
		return configOverHTTP{c}
	}
	return e.Through(c)
}

// Step implements Workload.
func (e *Entries) Step(ctx context.Context, c *client.Client, _ *rand.Rand) {
	key, unique := e.next(e.Prefix)
	e.readAndSwap(ctx, e.store(c), key, unique)
}

// Check implements Workload.
func (e *Entries) Check(ctx context.Context, c *client.Client) error {
	return e.check(func(key string) bool {
		_, _, ok := e.read(ctx, e.store(c), key)
		return ok
	})
}

func (c *chronicle) read(ctx context.Context, store EntryStore, key string) (value, version string, ok bool) {
	ok = c.request(key, func() (_ event, err error) {
		value, version, err = store.Get(ctx, key)
		return event{verb: read, value: value}, err
	})
	return value, version, ok
}

func (c *chronicle) readAndSwap(ctx context.Context, store EntryStore, key, value string) {
	if seen, version, ok := c.read(ctx, store, key); ok {
		c.request(key, func() (event, error) {
			return event{verb: write, value: value, expect: &seen}, store.Swap(ctx, key, value, version)
		})
	}
}
