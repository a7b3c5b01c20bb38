package coordination_test

import (
	"fmt"
	"math/rand/v2"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"dynring/coordination"
	"dynring/coordination/coordtest"
	"dynring/coordination/jute"
	"dynring/coordination/tree"
)

const timeout = coordination.DefaultMinSessionTimeout

type client struct {
	*coordination.Session
	record  tree.Session
	results chan tree.Result
	dropped chan struct{}
}

func (c *client) Applied(_ coordination.View, results []tree.Result) {
	for _, r := range results {
		c.results <- r
	}
}

func (c *client) Dropped() { close(c.dropped) }

func newClient(record tree.Session) *client {
	record.Timeout = timeout
	return &client{record: record, results: make(chan tree.Result, 1000), dropped: make(chan struct{})}
}

func open(t *testing.T, n *coordtest.Node) (c *client) {
	t.Helper()
	var err error
	c = newClient(coordination.DrawSession())
	c.Session, err = n.Open(t.Context(), c.record, c)
	require.NoError(t, err)
	return c
}

func resume(t *testing.T, n *coordtest.Node, record tree.Session) (c *client, err error) {
	c = newClient(record)
	c.Session, err = n.Resume(t.Context(), c.record, c)
	return c, err
}

func (c *client) create(t *testing.T, path string, mode tree.Mode) {
	t.Helper()
	body := tree.AppendGrants(jute.AppendBuffer(jute.AppendString(nil, path), nil), []tree.Grant{{Rights: tree.AllRights, Scheme: "world", ID: "anyone"}})
	require.NoError(t, c.Write(t.Context(), &tree.Caller{}, tree.OpCreate, jute.AppendInt(body, mode)))
}

// ping keeps the session alive for d.
func (c *client) ping(d time.Duration) {
	for end := time.Now().Add(d); time.Now().Before(end); time.Sleep(timeout / 4) {
		c.Touch()
	}
	c.Touch()
}

func TestASessionLivesWhileHeardFromAndEndsSoonAfter(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g := coordtest.Start(t, coordtest.Options{})
		c := open(t, g.Followers()[0])
		c.create(t, "/e", tree.Ephemeral)
		c.ping(5 * timeout)
		last := time.Now()
		require.NotNil(t, get(t, g.Leader(), "/e"))

		<-c.dropped
		require.GreaterOrEqual(t, time.Since(last), timeout)
		require.LessOrEqual(t, time.Since(last), timeout+timeout/4)
		require.Nil(t, get(t, g.Leader(), "/e"))
		_, err := resume(t, g.Leader(), c.record)
		require.ErrorIs(t, err, coordination.ErrSessionExpired)
	})
}

func TestPipelinedWritesApplyOnceAndInOrderThroughElections(t *testing.T) {
	for seed := range uint64(10) {
		synctest.Test(t, func(t *testing.T) {
			r := rand.New(rand.NewPCG(seed, 0))
			g := coordtest.Start(t, coordtest.Options{})
			home, leader := g.Followers()[0], g.Leader()
			c := open(t, home)
			c.create(t, "/q", tree.Persistent)
			<-c.results
			fault := r.IntN(200)
			for i := range 200 {
				c.create(t, fmt.Sprintf("/q/%d-", i), tree.PersistentSequential)
				if i == fault {
					[]func(){leader.Kill, leader.Freeze}[seed%2]()
				} else if r.IntN(20) == 0 {
					synctest.Wait()
				}
			}
			for i := range 200 {
				require.Equal(t, fmt.Sprintf("/q/%d-%010d", i, i), (<-c.results).Path, "seed %d", seed)
			}
			require.EqualValues(t, 200, get(t, home, "/q").Stat().NumChildren)
		})
	}
}

func TestAMovedSessionVoidsItsOldConnection(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g := coordtest.Start(t, coordtest.Options{})
		first, second := g.Followers()[0], g.Followers()[1]
		old := open(t, first)
		old.create(t, "/e", tree.Ephemeral)
		<-old.results

		forged := old.record
		forged.Password[0]++
		_, err := resume(t, second, forged)
		require.ErrorIs(t, err, coordination.ErrSessionExpired)

		first.Freeze()
		old.create(t, "/overtaken", tree.Persistent)
		moved, err := resume(t, second, old.record)
		require.NoError(t, err)
		first.Thaw()
		<-old.dropped
		moved.ping(2 * timeout)
		require.Nil(t, get(t, first, "/overtaken"))
		require.NotNil(t, get(t, first, "/e"))
	})
}

func TestACutOffLeaderSendsItsClientsAwayAndExpiresNothing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g := coordtest.Start(t, coordtest.Options{})
		old := g.Leader()
		near, far := open(t, old), open(t, g.Followers()[0])
		far.create(t, "/e", tree.Ephemeral)
		<-far.results

		old.Freeze()
		frozen := time.Now()
		<-near.dropped
		require.Less(t, time.Since(frozen), timeout, "it must learn before its session can expire")
		far.ping(3 * timeout)
		old.Thaw()
		far.ping(3 * timeout)
		require.NotNil(t, get(t, old, "/e"))
		require.Equal(t, 1, old.Stats().Sessions)
	})
}

func TestSessionsGetAFullTimeoutAfterAllNodesRestart(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g := coordtest.Start(t, coordtest.Options{})
		c := open(t, g.Leader())
		c.create(t, "/e", tree.Ephemeral)
		<-c.results
		for _, n := range g.Nodes {
			n.Kill()
		}
		time.Sleep(time.Hour)
		for _, n := range g.Nodes {
			n.Start()
		}
		leader := g.Leader()
		time.Sleep(timeout - time.Second)
		_, err := resume(t, leader, c.record)
		require.NoError(t, err)
		require.NotNil(t, get(t, leader, "/e"))
	})
}

func TestTheLeaderSweepsEmptiedContainers(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g := coordtest.Start(t, coordtest.Options{Nodes: 1})
		c := open(t, g.Leader())
		c.create(t, "/unused", tree.Container)
		c.create(t, "/used", tree.Container)
		c.create(t, "/used/e", tree.Ephemeral)
		require.NoError(t, c.Write(t.Context(), &tree.Caller{}, coordination.OpCloseSession, nil))
		<-c.dropped
		require.NotNil(t, get(t, g.Leader(), "/used"))
		time.Sleep(61 * time.Second)
		require.Nil(t, get(t, g.Leader(), "/used"))
		require.NotNil(t, get(t, g.Leader(), "/unused"))
	})
}
