package coordination

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"log"
	"math"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/anishathalye/porcupine"
	"github.com/go-zookeeper/zk"
	"github.com/stretchr/testify/require"

	"dynring/client"
	"dynring/test/harness"
)

var faults = flag.Int("faults", 2, "times that the linearizability test kills a leader and freezes the next")

// stepsPerKey keeps each history short enough to search.
const stepsPerKey = 100

func connectZooKeeper(t *testing.T, n *harness.Node) *zk.Conn {
	conn, _, err := zk.Connect([]string{n.Addr("zookeeper")}, 40*time.Second, zk.WithLogger(log.New(io.Discard, "", 0)))
	require.NoError(t, err)
	t.Cleanup(conn.Close)
	return conn
}

// recorder keeps a history for each key.
type recorder struct {
	t            *testing.T
	clock, steps atomic.Int64
	overHTTP     atomic.Int64 // requests that got a verdict
	overZK       atomic.Int64

	mu        sync.Mutex
	histories map[string][]porcupine.Operation
}

func (r *recorder) add(key string, call int64, e event) {
	returned := r.clock.Add(1)
	if e.verdict == unknown {
		returned = math.MaxInt64
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.histories[key] = append(r.histories[key], porcupine.Operation{Input: e, Call: call, Return: returned})
}

// request records what send says of itself and what became of it, and reports success.
func (r *recorder) request(key string, send func() (event, error)) bool {
	call := r.clock.Add(1)
	e, err := send()
	switch {
	case err == nil, errors.Is(err, client.ErrNotFound) && e.verb != release:
	case errors.Is(err, client.ErrConflict), errors.Is(err, client.ErrPreconditionFailed), errors.Is(err, client.ErrNotFound):
		e.verdict = refused
	case !client.Temporary(err):
		r.t.Errorf("%+v: %v", e, err)
		return false
	case e.verb == acquire && errors.Is(err, client.ErrUnknownOutcome):
		// A node that is unsure whether it took the lock tries to give it back.
		r.add(key, call, event{verb: acquire, owner: e.owner, verdict: unknown})
		r.add(key, call, event{verb: release, owner: e.owner, verdict: unknown})
		return false
	case errors.Is(err, client.ErrUnknownOutcome):
		e.verdict = unknown
	default:
		return false // It must have had no effect.
	}
	r.overHTTP.Add(1)
	r.add(key, call, e)
	return e.verdict == done
}

func (r *recorder) stepOverHTTP(db *client.Client) {
	ctx, step := context.Background(), r.steps.Add(1)
	key, unique := fmt.Sprint("http", step/stepsPerKey), fmt.Sprint(step)
	store := func(e event, when client.Conditions) {
		r.request(key, func() (_ event, err error) {
			if e.verb = write; e.value == "" {
				return e, db.DeleteConfig(ctx, key, when)
			}
			_, err = db.SetConfig(ctx, key, []byte(e.value), when)
			return e, err
		})
	}
	switch rand.IntN(6) {
	case 0:
		store(event{value: []string{"", unique}[rand.IntN(2)]}, client.Conditions{})
	case 1, 2:
		var entry client.Entry
		if r.request(key, func() (_ event, err error) {
			entry, err = db.GetConfig(ctx, key)
			return event{verb: read, value: string(entry.Value)}, err
		}) {
			store(event{value: unique, expect: new(string(entry.Value))}, client.Conditions{IfMatch: entry.ETag})
		}
	case 3:
		r.breakLock(db, key)
	default:
		var lease client.Lease
		if r.request(key, func() (_ event, err error) {
			lease, err = db.Acquire(ctx, key, client.LockOptions{TTL: time.Hour, Owner: unique})
			return event{verb: acquire, owner: unique, token: lease.Token}, err
		}) {
			store(event{value: unique, owner: unique}, client.Conditions{Lease: lease.ID})
			r.request(key, func() (event, error) { _, err := db.Renew(ctx, lease); return event{verb: renew, owner: unique}, err })
			r.request(key, func() (event, error) { return event{verb: release, owner: unique}, db.Release(ctx, lease) })
		}
	}
}

func (r *recorder) breakLock(db *client.Client, key string) {
	var owner string
	var token uint64
	if r.request(key, func() (event, error) {
		holder, err := db.LockHolder(context.Background(), key)
		owner, token = holder.Owner, holder.Token
		return event{verb: inspect, owner: owner}, err
	}) && owner != "" {
		r.request(key, func() (event, error) {
			return event{verb: release, owner: owner}, db.BreakLock(context.Background(), key, token)
		})
	}
}

// stepOverZK reads a znode after a sync, and creates it or replaces the version that it saw.
func (r *recorder) stepOverZK(conn *zk.Conn) {
	step := r.steps.Add(1)
	path, unique := fmt.Sprint("/zk", step/stepsPerKey), fmt.Sprint(step)
	call := r.clock.Add(1)
	if _, err := conn.Sync(path); err != nil {
		return
	}
	seen, stat, err := conn.Get(path)
	if err != nil && !errors.Is(err, zk.ErrNoNode) {
		return
	}
	r.add(path, call, event{verb: read, value: string(seen)})

	call, e := r.clock.Add(1), event{verb: write, value: unique, expect: new(string(seen))}
	if err != nil {
		_, err = conn.Create(path, []byte(unique), 0, zk.WorldACL(zk.PermAll))
	} else {
		_, err = conn.Set(path, []byte(unique), stat.Version)
	}
	if errors.Is(err, zk.ErrNodeExists) || errors.Is(err, zk.ErrBadVersion) {
		e.verdict = refused
	} else if err != nil {
		e.verdict = unknown
	}
	r.overZK.Add(2)
	r.add(path, call, e)
}

func (r *recorder) awaitProgress() {
	overHTTP, overZK := r.overHTTP.Load()+300, r.overZK.Load()+300
	eventually(r.t, func() error {
		if r.overHTTP.Load() < overHTTP || r.overZK.Load() < overZK {
			return errors.New("too few requests were answered")
		}
		return nil
	})
}

func TestHistoriesAreLinearizableWhileLeadersAreKilledAndFrozen(t *testing.T) {
	c := start(t, harness.Options{})
	r := &recorder{t: t, histories: map[string][]porcupine.Operation{}}
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	var workers sync.WaitGroup
	for i := range 2 * len(c.Nodes) {
		db, conn := connect(t, c.Nodes[i/2]), connectZooKeeper(t, c.Nodes[i/2])
		for _, step := range []func(){func() { r.stepOverHTTP(db) }, func() { r.stepOverZK(conn) }} {
			workers.Go(func() {
				for ; ctx.Err() == nil; time.Sleep(rand.N(4 * time.Millisecond)) {
					step()
				}
			})
		}
	}
	for range *faults {
		r.awaitProgress()
		leader, _ := roles(t, c.Nodes)
		leader.Kill()
		r.awaitProgress()
		require.NoError(t, leader.Start())
		require.NoError(t, leader.AwaitCoordination())

		leader, others := roles(t, c.Nodes)
		require.NoError(t, leader.Freeze())
		roles(t, others)
		r.awaitProgress()
		require.NoError(t, leader.Thaw())
	}
	r.awaitProgress()
	stop()
	workers.Wait()

	verdicts := map[verdict]int{}
	for key, history := range r.histories {
		require.Equal(t, porcupine.Ok, porcupine.CheckOperationsTimeout(model, history, harness.Patience), "%s: %+v", key, history)
		for _, operation := range history {
			verdicts[operation.Input.(event).verdict]++
		}
	}
	t.Logf("%d done, %d refused, %d unknown", verdicts[done], verdicts[refused], verdicts[unknown])
	require.Positive(t, verdicts[refused])
}
