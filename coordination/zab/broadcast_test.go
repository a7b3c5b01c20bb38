package zab_test

import (
	"strconv"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"dynring/coordination/zab"
	"dynring/coordination/zab/zabtest"
)

func TestGroupOfOneKeepsItsWritesThroughAPowerCut(t *testing.T) {
	inMemory(t, 1, 0, func(_ *testing.T, g *group, _ *zabtest.Network) {
		g.start(1)
		items := g.fill(g.settle(), 10, 4)
		g.stop(1)
		g.start(1)
		g.expect(items...)
	})
}

func TestEveryNodesProposalsAreAnsweredInOrderWithTheirOwnResult(t *testing.T) {
	inMemory(t, 3, 2, func(t *testing.T, g *group, _ *zabtest.Network) {
		g.start(g.peers...)
		leader := g.settle()
		const each = 200
		var answered sync.WaitGroup
		positions := make([][]int, len(g.peers)+1)
		for i := range each {
			for id, m := range g.running {
				answered.Add(1)
				require.NoError(t, m.Propose(zab.AnyTerm, []byte(id.String()+strconv.Itoa(i)), func(result any, _ error) {
					positions[id] = append(positions[id], result.(int))
					answered.Done()
				}))
			}
		}
		answered.Wait()
		require.NoError(t, leader.sync())
		items := leader.read().items
		require.Len(t, items, each*len(g.peers))
		for _, id := range g.peers {
			require.IsIncreasing(t, positions[id])
			for i, position := range positions[id] {
				require.Equal(t, id.String()+strconv.Itoa(i), items[position-1])
			}
		}
		g.expect(items...)
		require.Equal(t, zab.Observer, g.running[5].Status().Role)
	})
}

type clockApp struct{ zab.App }

func (clockApp) Apply(txn zab.Txn) any { return txn }

func TestTransactionsCarryTheLeadersClockAndTheirOrigin(t *testing.T) {
	inMemory(t, 1, 1, func(t *testing.T, g *group, _ *zabtest.Network) {
		g.adjust = func(c *zab.Config) {
			c.App, c.Now = clockApp{c.App}, func() time.Time { return time.UnixMilli(1000 * int64(c.ID)) }
		}
		g.start(1, 2)
		g.settle()
		got := make(chan any, 1)
		require.NoError(t, g.running[2].Propose(zab.AnyTerm, []byte("x"), func(result any, _ error) { got <- result }))
		require.Equal(t, zab.Txn{Zxid: 1<<32 | 1, Time: 1000, Origin: 2, Data: []byte("x")}, <-got)
	})
}

func TestNothingPinnedToALostTermCommitsLater(t *testing.T) {
	inMemory(t, 3, 0, func(t *testing.T, g *group, network *zabtest.Network) {
		g.start(g.peers...)
		follower := g.running[g.others(g.settle())[0]]
		term := follower.Status().Term
		require.NoError(t, <-follower.submit(term, "first"))

		network.Freeze(follower.id)
		require.ErrorIs(t, <-follower.submit(term, "lost"), zab.ErrUnknownOutcome)
		time.Sleep(zab.DefaultElectionTimeout)
		network.Thaw(follower.id)
		g.settle()
		require.ErrorIs(t, <-follower.submit(term, "after the gap"), zab.ErrNotServing)
		require.ErrorIs(t, follower.Barrier(term, func(error) {}), zab.ErrNotServing)
		g.expect("first")
	})
}

func TestDeposedLeaderNeitherReadsStaleNorWrites(t *testing.T) {
	inMemory(t, 3, 0, func(t *testing.T, g *group, network *zabtest.Network) {
		// The old leader's clock stands still, as that of a paused process does.
		g.adjust = func(c *zab.Config) {
			if c.ID == 3 {
				c.ElectionTimeout = 5 * zab.DefaultElectionTimeout
			}
		}
		g.start(2, 3)
		old := g.settle()
		g.start(1)
		require.Equal(t, g.running[3], g.settle())
		term := old.Status().Term
		require.NoError(t, old.write("x=1"))

		network.Freeze(old.id)
		require.NoError(t, g.settle(1, 2).write("x=2"))
		require.Equal(t, term, old.Status().Term, "it still believes that it leads")
		expiry, read := old.submit(term, "expire"), make(chan error, 1)
		require.NoError(t, old.Barrier(term, func(err error) { read <- err }))
		network.Thaw(old.id)
		require.ErrorIs(t, <-read, zab.ErrNotServing)
		require.ErrorIs(t, <-expiry, zab.ErrUnknownOutcome)

		g.stop(3)
		g.adjust = func(*zab.Config) {}
		g.start(3)
		g.expect("x=1", "x=2")
	})
}

func TestRequestsPastALimitAreRefusedAndTheTermGoesOn(t *testing.T) {
	inMemory(t, 1, 1, func(t *testing.T, g *group, network *zabtest.Network) {
		g.start(2)
		observer := g.running[2]
		require.ErrorIs(t, observer.write("early"), zab.ErrNotServing)
		g.start(1)
		g.settle()
		largest := strings.Repeat("x", zab.MaxTxnSize)
		require.ErrorIs(t, observer.write(largest+"x"), zab.ErrTooLarge)

		network.Freeze(1)
		var items []string
		var outcomes []<-chan error
		for range 8 {
			items, outcomes = append(items, largest), append(outcomes, observer.submit(zab.AnyTerm, largest))
		}
		require.ErrorIs(t, observer.write("x"), zab.ErrOverloaded)
		network.Thaw(1)
		for _, outcome := range outcomes {
			require.NoError(t, <-outcome)
		}
		require.NoError(t, observer.write(""))
		g.expect(append(items, "")...)
	})
}

func TestNotesReachOnlyTheLeader(t *testing.T) {
	inMemory(t, 1, 1, func(t *testing.T, g *group, _ *zabtest.Network) {
		g.start(1, 2)
		g.settle()
		g.running[1].Note([]byte("a"))
		g.running[2].Note([]byte("b"))
		g.running[2].Note(make([]byte, zab.MaxNoteSize+1))
		synctest.Wait()
		require.Equal(t, []string{"1:a", "2:b"}, g.running[1].read().notes)
		require.Empty(t, g.running[2].read().notes)
		g.expect()
	})
}

func TestCloseEndsTheTermAndThenAnswersWhatIsPending(t *testing.T) {
	inMemory(t, 1, 1, func(t *testing.T, g *group, network *zabtest.Network) {
		g.start(1)
		var heard []any
		g.adjust = func(c *zab.Config) { c.OnStatus = func(s zab.Status) { heard = []any{s.Serving} } }
		g.start(2)
		g.settle()
		observer := g.running[2]
		network.Freeze(2)
		require.NoError(t, observer.Propose(zab.AnyTerm, nil, func(_ any, err error) { heard = append(heard, err) }))
		require.NoError(t, observer.Barrier(zab.AnyTerm, func(err error) { heard = append(heard, err) }))
		require.NoError(t, observer.Close())
		require.Equal(t, []any{false, zab.ErrUnknownOutcome, zab.ErrNotServing}, heard)
		require.ErrorIs(t, observer.write("late"), zab.ErrNotServing)
	})
}
