// Package coordination tests locks and configuration on real dynd and dynctl processes.
package coordination

import (
	"errors"
	"fmt"
	"net/http"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"dynring/client"
	"dynring/test/harness"
)

// givesUpSooner is for the tests that freeze a leader, and so wait the election time-out out.
var givesUpSooner = harness.Options{Flags: []string{"--election-timeout=3s"}}

func start(t *testing.T, o harness.Options) *harness.Cluster {
	t.Parallel()
	o.Patient = true
	c := harness.Start(t, o)
	for _, n := range c.Nodes {
		require.NoError(t, n.AwaitCoordination())
	}
	return c
}

func connect(t *testing.T, nodes ...*harness.Node) *client.Client {
	var addrs []string
	for _, n := range nodes {
		addrs = append(addrs, n.Addr("http"))
	}
	db, err := client.New(client.Config{Addrs: addrs, Timeout: harness.Patience})
	require.NoError(t, err)
	t.Cleanup(db.Close)
	return db
}

// roles waits for one of the nodes to lead.
func roles(t *testing.T, nodes []*harness.Node) (leader *harness.Node, others []*harness.Node) {
	t.Helper()
	leader, err := harness.AwaitLeader(nodes)
	require.NoError(t, err)
	return leader, slices.DeleteFunc(slices.Clone(nodes), func(n *harness.Node) bool { return n == leader })
}

func eventually(t *testing.T, check func() error) {
	t.Helper()
	require.NoError(t, harness.Await(check))
}

func set(t *testing.T, db *client.Client, path, value string) {
	t.Helper()
	eventually(t, func() error {
		_, err := db.SetConfig(t.Context(), path, []byte(value), client.Conditions{})
		return err
	})
}

func awaitWaiters(t *testing.T, db *client.Client, name string, count int) {
	t.Helper()
	eventually(t, func() error {
		lock, err := db.LockHolder(t.Context(), name)
		if err == nil && lock.Waiters != count {
			err = fmt.Errorf("%d wait, not %d", lock.Waiters, count)
		}
		return err
	})
}

// inBackground returns a function that waits for do.
func inBackground[T any](do func() (T, error)) func() (T, error) {
	var value T
	done := make(chan error, 1)
	go func() {
		var err error
		value, err = do()
		done <- err
	}()
	return func() (T, error) {
		err := <-done
		return value, err
	}
}

var patiently = client.LockOptions{TTL: time.Hour, Wait: harness.Patience}

func TestAHolderThatPausedPastItsLeaseIsFencedOff(t *testing.T) {
	c := start(t, harness.Options{})
	x, y, ctx := connect(t, c.Nodes[0]), connect(t, c.Nodes[1]), t.Context()
	stale, err := x.Acquire(ctx, "job", client.LockOptions{TTL: time.Second})
	require.NoError(t, err)
	fresh, err := y.Acquire(ctx, "job", patiently)
	require.NoError(t, err)
	require.True(t, time.Now().After(stale.Expires))
	require.Greater(t, fresh.Token, stale.Token)
	_, err = y.SetConfig(ctx, "result", []byte("y"), client.Conditions{Lease: fresh.ID})
	require.NoError(t, err)

	_, err = x.SetConfig(ctx, "result", []byte("x"), client.Conditions{Lease: stale.ID})
	require.ErrorIs(t, err, client.ErrConflict)
	_, err = x.Renew(ctx, stale)
	require.ErrorIs(t, err, client.ErrConflict)
	require.ErrorIs(t, x.Release(ctx, stale), client.ErrConflict)
	entry, err := x.GetConfig(ctx, "result")
	require.NoError(t, err)
	require.Equal(t, "y", string(entry.Value))

	// A waiter whose node pauses loses its place, and is told so.
	_, followers := roles(t, c.Nodes)
	awake := connect(t, followers[1])
	waiter := inBackground(func() (client.Lease, error) { return connect(t, followers[0]).Acquire(ctx, "job", patiently) })
	awaitWaiters(t, connect(t, followers[0]), "job", 1)
	require.NoError(t, followers[0].Freeze())
	awaitWaiters(t, awake, "job", 0)
	require.NoError(t, followers[0].Thaw())
	_, err = waiter()
	require.ErrorIs(t, err, client.ErrUnavailable)
}

func TestADeposedLeaderExpiresNothingAndServesNothingStale(t *testing.T) {
	c := start(t, givesUpSooner)
	deposed, others := roles(t, c.Nodes)
	db, ctx := connect(t, deposed, others[0], others[1]), t.Context()
	set(t, db, "x", "1")
	held, err := db.Hold(ctx, "job", client.LockOptions{TTL: 12 * time.Second})
	require.NoError(t, err)
	require.NoError(t, deposed.Freeze())
	time.Sleep(held.Lease().TTL) // By the last that the deposed leader heard, the lease has lapsed.
	set(t, connect(t, others...), "x", "2")

	read := inBackground(func() (client.Entry, error) { return connect(t, deposed).GetConfig(ctx, "x") })
	time.Sleep(100 * time.Millisecond) // for the request to be the first thing that it sees
	require.NoError(t, deposed.Thaw())
	if entry, err := read(); !errors.Is(err, client.ErrUnavailable) {
		require.Equal(t, "2", string(entry.Value), err)
	}
	eventually(t, func() error { _, err := connect(t, deposed).GetConfig(ctx, "x"); return err })
	require.NoError(t, held.Context().Err())
	require.NoError(t, held.Release(ctx))
}

func TestADeadHoldersLockIsFreedThoughNoLeaderLastsItsTTL(t *testing.T) {
	const ttl, term = 4 * time.Second, 300 * time.Millisecond
	c := start(t, harness.Options{})
	db := connect(t, c.Nodes...)
	lease, err := db.Acquire(t.Context(), "job", client.LockOptions{TTL: ttl})
	require.NoError(t, err)
	for led := time.Duration(0); !errors.Is(err, client.ErrNotFound); led += term {
		require.Less(t, led, 2*ttl)
		leader, _ := roles(t, c.Nodes)
		time.Sleep(term)
		leader.Kill()
		require.NoError(t, leader.Start())
		_, err = db.LockHolder(t.Context(), "job")
	}
	require.True(t, time.Now().After(lease.Expires))
}

func TestFiveVotersSurviveTwoAndWithoutAMajorityKeysCarryOn(t *testing.T) {
	c := start(t, harness.Options{Nodes: 5, Flags: []string{"--voters=5", "--replicas=5"}})
	alive, ctx := c.Nodes, t.Context()
	lease, err := connect(t, alive...).Acquire(ctx, "job", patiently)
	require.NoError(t, err)
	first, rest := roles(t, alive)
	waiter := inBackground(func() (*client.Held, error) { // at the first node to die
		return connect(t, append([]*harness.Node{first}, rest...)...).Hold(ctx, "job", patiently)
	})
	awaitWaiters(t, connect(t, rest...), "job", 1)
	for i := range 2 {
		var leader *harness.Node
		leader, alive = roles(t, alive)
		leader.Kill()
		set(t, connect(t, alive...), "x", fmt.Sprint(i))
	}
	eventually(t, func() error { _, err := connect(t, alive...).Renew(ctx, lease); return err })

	third, alive := roles(t, alive)
	third.Kill()
	status := func(method, path string) int {
		reply, err := alive[0].Request(method, path, "")
		require.NoError(t, err)
		return reply.Status
	}
	require.Equal(t, http.StatusServiceUnavailable, status("GET", "/v1/config/x"))
	require.Equal(t, http.StatusServiceUnavailable, status("PUT", "/v1/config/x"))
	require.Equal(t, http.StatusServiceUnavailable, status("POST", "/v1/locks/job?wait=1h"))
	require.Equal(t, http.StatusNoContent, status("PUT", "/v1/kv/b/k?w=2"))
	require.Equal(t, http.StatusOK, status("GET", "/v1/kv/b/k?r=2"))

	require.NoError(t, third.Launch())
	eventually(t, func() error { return connect(t, alive...).Release(ctx, lease) })
	entry, err := connect(t, alive...).GetConfig(ctx, "x")
	require.NoError(t, err)
	require.Equal(t, "1", string(entry.Value))
	held, err := waiter()
	require.NoError(t, err)
	require.Greater(t, held.Lease().Token, lease.Token)
	require.NoError(t, held.Release(ctx))
}

func TestAClusterOfOneEndsItsWaitsWhenItDrainsAndKeepsItsState(t *testing.T) {
	c := start(t, harness.Options{Nodes: 1})
	n, db, ctx := c.Nodes[0], connect(t, c.Nodes[0]), t.Context()
	lease, err := db.Acquire(ctx, "job", patiently)
	require.NoError(t, err)
	etag, err := db.SetConfig(ctx, "x", []byte("1"), client.Conditions{})
	require.NoError(t, err)
	waiter := inBackground(func() (client.Lease, error) { return db.Acquire(ctx, "job", patiently) })
	awaitWaiters(t, db, "job", 1)
	require.NoError(t, n.Stop())
	_, err = waiter()
	require.ErrorIs(t, err, client.ErrUnavailable)
	require.ErrorContains(t, err, "shutting down")

	require.NoError(t, n.Start())
	require.NoError(t, n.AwaitCoordination())
	holder, err := db.LockHolder(ctx, "job")
	require.NoError(t, err)
	require.Equal(t, lease.Token, holder.Token)
	require.Zero(t, holder.Waiters)
	_, err = db.SetConfig(ctx, "x", []byte("2"), client.Conditions{IfMatch: etag, Lease: lease.ID})
	require.NoError(t, err)

	znodes := connectZooKeeper(t, n)
	value, _, err := znodes.Get("/dynring/config/x")
	require.NoError(t, err)
	require.Equal(t, "2", string(value))
	_, _, gone, err := znodes.ExistsW("/dynring/locks/job")
	require.NoError(t, err)
	require.NoError(t, db.Release(ctx, lease))
	require.Equal(t, "EventNodeDeleted", (<-gone).Type.String())
}
