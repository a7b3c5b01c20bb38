package process

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"dynring/client"
	"dynring/test/harness"
)

const (
	ledgerBucket  = "ledger"
	ledgerWorkers = 4
	ledgerKeys    = 250 // of each worker
)

// ledger keeps puts, gets and deletes going, none of which may fail. Each key has one
// worker, who so knows what every read must return.
type ledger struct {
	t        *testing.T
	through  atomic.Pointer[[]*client.Client]
	requests atomic.Int64
	paused   sync.RWMutex
	values   [ledgerWorkers][ledgerKeys]string // "" is absent
	stop     context.CancelFunc
	workers  sync.WaitGroup
}

func ledgerKey(worker, i int) string { return fmt.Sprint("key-", worker, "-", i) }

func clientOf(t *testing.T, n *harness.Node) *client.Client {
	t.Helper()
	c, err := n.Client()
	require.NoError(t, err)
	t.Cleanup(c.Close)
	return c
}

func startLedger(t *testing.T, through ...*harness.Node) *ledger {
	t.Helper()
	l := &ledger{t: t}
	l.use(through...)
	ctx, stop := context.WithCancel(t.Context())
	l.stop = stop
	t.Cleanup(l.workers.Wait)
	for worker := range ledgerWorkers {
		var ops []client.Op
		for i := range ledgerKeys {
			l.values[worker][i] = strings.Repeat("x", 1000)
			ops = append(ops, client.Op{Kind: client.OpPut, Key: ledgerKey(worker, i), Value: []byte(l.values[worker][i])})
		}
		results, err := (*l.through.Load())[0].Batch(ctx, ledgerBucket, ops, client.BatchOptions{})
		require.NoError(t, err)
		for _, result := range results {
			require.NoError(t, result.Err)
		}
		l.workers.Go(func() {
			random := rand.New(rand.NewPCG(1, uint64(worker)))
			for ; ctx.Err() == nil; time.Sleep(2 * time.Millisecond) {
				if err := l.step(worker, random); err != nil {
					t.Error(err)
					stop()
				}
			}
		})
	}
	return l
}

// use sends requests through these nodes from now on. Those to others have ended when it returns.
func (l *ledger) use(nodes ...*harness.Node) {
	var clients []*client.Client
	for _, n := range nodes {
		clients = append(clients, clientOf(l.t, n))
	}
	l.paused.Lock()
	defer l.paused.Unlock()
	l.through.Store(&clients)
}

func (l *ledger) step(worker int, random *rand.Rand) (err error) {
	l.paused.RLock()
	defer l.paused.RUnlock()
	defer l.requests.Add(1)
	ctx, clients, i := context.Background(), *l.through.Load(), random.IntN(ledgerKeys)
	c, key, value := clients[random.IntN(len(clients))], ledgerKey(worker, i), &l.values[worker][i]
	switch random.IntN(5) {
	case 0:
		*value = ""
		_, err = c.Delete(ctx, ledgerBucket, key, client.WriteOptions{})
	case 1, 2:
		*value = fmt.Sprint(random.Uint64())
		_, err = c.Put(ctx, ledgerBucket, key, []byte(*value), client.WriteOptions{})
	default:
		object, err := c.Get(ctx, ledgerBucket, key, client.ReadOptions{})
		return matches(key, *value, object, err)
	}
	return err
}

func matches(key, want string, object client.Object, err error) error {
	switch {
	case err != nil && !errors.Is(err, client.ErrNotFound):
		return fmt.Errorf("get %s: %w", key, err)
	case want == "" && len(object.Values) == 0, len(object.Values) == 1 && string(object.Values[0].Data) == want:
		return nil
	}
	return fmt.Errorf("%s should be %.20q, and has %d values: %.20q", key, want, len(object.Values), fmt.Sprint(object.Values))
}

// run lets some hundred more requests pass.
func (l *ledger) run() {
	l.t.Helper()
	goal := l.requests.Load() + 200
	require.NoError(l.t, harness.Await(func() error {
		if l.requests.Load() < goal && !l.t.Failed() {
			return errors.New("the load makes no progress")
		}
		return nil
	}))
	require.False(l.t, l.t.Failed())
}

// end stops the load.
func (l *ledger) end() {
	l.stop()
	l.workers.Wait()
}

// verify reads every key through a node, at the given level.
func (l *ledger) verify(n *harness.Node, level string) {
	l.t.Helper()
	l.paused.Lock()
	defer l.paused.Unlock()
	require.NoError(l.t, l.compare(clientOf(l.t, n), level))
}

// awaitCopy is verify of a node's own copy under load. The last writes were acknowledged by a
// quorum, and may still be on their way to that node.
func (l *ledger) awaitCopy(n *harness.Node) {
	l.t.Helper()
	l.paused.Lock()
	defer l.paused.Unlock()
	c := clientOf(l.t, n)
	require.NoError(l.t, harness.Await(func() error { return l.compare(c, "one") }))
}

func (l *ledger) compare(c *client.Client, level string) error {
	for worker, values := range &l.values {
		var ops []client.Op
		for i := range values {
			ops = append(ops, client.Op{Kind: client.OpGet, Key: ledgerKey(worker, i)})
		}
		results, err := c.Batch(l.t.Context(), ledgerBucket, ops, client.BatchOptions{R: level})
		if err != nil {
			return err
		}
		for i, result := range results {
			if err := matches(ops[i].Key, values[i], result.Object, result.Err); err != nil {
				return err
			}
		}
	}
	return nil
}
