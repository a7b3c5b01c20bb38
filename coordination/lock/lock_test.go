package lock

import (
	"context"
	"fmt"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"dynring/coordination"
	"dynring/coordination/coordtest"
	"dynring/coordination/tree"
	"dynring/storage/disk"
)

type group struct {
	*coordtest.Group
	t     *testing.T
	locks map[*coordtest.Node]*Service
}

func withGroup(t *testing.T, o coordtest.Options, test func(*testing.T, *group)) {
	synctest.Test(t, func(t *testing.T) {
		g := &group{t: t, locks: map[*coordtest.Node]*Service{}}
		o.Prepare = func(n *coordtest.Node) { g.locks[n] = New(n.Service, 5*time.Second) }
		g.Group = coordtest.Start(t, o)
		test(t, g)
	})
}

func (g *group) leader() *Service   { return g.locks[g.Leader()] }
func (g *group) follower() *Service { return g.locks[g.Followers()[0]] }

func (g *group) take(s *Service, name string, ttl time.Duration) Grant {
	g.t.Helper()
	grant, err := s.Acquire(g.t.Context(), Request{Name: name, Owner: "first", TTL: ttl})
	require.NoError(g.t, err)
	return grant
}

type answer struct {
	Grant
	err error
}

// queue returns once the request waits for the lock "job".
func (g *group) queue(ctx context.Context, s *Service, owner string, wait time.Duration) <-chan answer {
	done := make(chan answer, 1)
	go func() {
		grant, err := s.Acquire(ctx, Request{Name: "job", Owner: owner, TTL: time.Hour, Wait: wait})
		done <- answer{grant, err}
	}()
	time.Sleep(10 * time.Millisecond)
	return done
}

func (g *group) info() Info {
	g.t.Helper()
	info, err := g.leader().Get(g.t.Context(), "job")
	if err != nil {
		require.ErrorIs(g.t, err, ErrFree)
	}
	return info
}

func TestOnlyTheLeaseRenewsAndReleases(t *testing.T) {
	withGroup(t, coordtest.Options{}, func(t *testing.T, g *group) {
		s, ctx := g.follower(), t.Context()
		held, other := g.take(g.leader(), "job", time.Minute), g.take(s, "other", time.Minute)
		_, err := s.Acquire(ctx, Request{Name: "job", TTL: time.Second})
		require.ErrorIs(t, err, ErrHeld)
		require.ErrorContains(t, err, `"first"`)
		for _, lease := range []string{"", "nonsense", other.Lease, held.Lease + "A", "0" + held.Lease[1:]} {
			_, err = s.Renew(ctx, "job", lease, 0)
			require.ErrorIs(t, err, ErrNotHeld)
			require.ErrorIs(t, s.Release(ctx, "job", lease), ErrNotHeld)
		}
		renewed, err := s.Renew(ctx, "job", held.Lease, 0)
		require.NoError(t, err)
		require.Equal(t, held, renewed)
		require.NoError(t, s.Release(ctx, "job", held.Lease))
		require.ErrorIs(t, s.Release(ctx, "job", held.Lease), ErrNotHeld)
		require.Greater(t, g.take(s, "job", time.Minute).Token, other.Token)
	})
}

func TestBadRequestsChangeNothing(t *testing.T) {
	withGroup(t, coordtest.Options{Nodes: 1}, func(t *testing.T, g *group) {
		for _, r := range []Request{
			{Name: "", TTL: time.Second}, {Name: "..", TTL: time.Second}, {Name: "a\nb", TTL: time.Second},
			{Name: "\xff", TTL: time.Second}, {Name: strings.Repeat("n", 256), TTL: time.Second},
			{Name: "job", TTL: MinTTL - 1}, {Name: "job", TTL: MaxTTL + 1}, {Name: "job", TTL: time.Second, Owner: "\x1b[2J"},
		} {
			_, err := g.leader().Acquire(t.Context(), r)
			require.ErrorIs(t, err, coordination.ErrInvalid, "%+v", r)
		}
		locks, _, err := g.leader().List(t.Context(), "", "")
		require.NoError(t, err)
		require.Empty(t, locks)
	})
}

func TestWaitersAreServedInTurnAcrossNodesAndLeaders(t *testing.T) {
	withGroup(t, coordtest.Options{}, func(t *testing.T, g *group) {
		holder := g.take(g.leader(), "job", time.Hour)
		var waiters []<-chan answer
		for i := range 6 {
			waiters = append(waiters, g.queue(t.Context(), g.locks[g.Followers()[i%2]], fmt.Sprint(i), time.Hour))
		}
		g.Leader().Freeze()
		time.Sleep(time.Minute)
		require.Equal(t, []string{"0", "1", "2", "3", "4", "5"}, g.info().Queue)
		for i, waiter := range waiters {
			require.Empty(t, waiter)
			require.NoError(t, g.leader().Release(t.Context(), "job", holder.Lease))
			_, err := g.leader().Acquire(t.Context(), Request{Name: "job", TTL: time.Second})
			require.ErrorIs(t, err, ErrHeld, "a newcomer passed the queue")
			released, next := time.Now(), <-waiter
			require.NoError(t, next.err)
			require.Less(t, time.Since(released), 100*time.Millisecond)
			require.Greater(t, next.Token, holder.Token)
			time.Sleep(2 * placeLife)
			require.Equal(t, fmt.Sprint(i), g.info().Owner)
			holder = next.Grant
		}
	})
}

func TestWaitersThatGiveUpHangUpOrDieLeaveTheQueue(t *testing.T) {
	withGroup(t, coordtest.Options{}, func(t *testing.T, g *group) {
		g.take(g.leader(), "job", time.Hour)
		ctx, hangUp := context.WithCancel(t.Context())
		impatient := g.queue(t.Context(), g.leader(), "impatient", 1500*time.Millisecond)
		gone := g.queue(ctx, g.leader(), "gone", time.Hour)
		stranded := g.queue(t.Context(), g.follower(), "stranded", time.Hour)
		require.ErrorIs(t, (<-impatient).err, ErrHeld)
		require.Equal(t, []string{"gone", "stranded"}, g.info().Queue)
		hangUp()
		require.ErrorIs(t, (<-gone).err, coordination.ErrUnavailable)
		require.Equal(t, []string{"stranded"}, g.info().Queue)
		g.Followers()[0].Freeze()
		time.Sleep(placeLife + 2*expiryStep)
		require.Empty(t, g.info().Queue)
		require.ErrorIs(t, (<-stranded).err, coordination.ErrUnavailable)
	})
}

func TestALockHandedToADeadWaiterPassesOnLongBeforeItsTTL(t *testing.T) {
	withGroup(t, coordtest.Options{}, func(t *testing.T, g *group) {
		holder := g.take(g.leader(), "job", time.Hour)
		g.queue(t.Context(), g.follower(), "dead", time.Hour)
		alive := g.queue(t.Context(), g.leader(), "alive", time.Hour)
		g.Followers()[0].Kill()
		died := time.Now()
		require.NoError(t, g.leader().Release(t.Context(), "job", holder.Lease))
		require.NoError(t, (<-alive).err)
		require.Less(t, time.Since(died), placeLife+2*expiryStep)
	})
}

func TestALeaseLastsItsTTLWhateverTheWallClocksSay(t *testing.T) {
	skewed := func(c *coordination.Config) {
		c.Now = func() time.Time {
			return time.Now().Add(time.Duration(c.ID) * time.Duration(time.Now().Unix()%7) * time.Hour)
		}
	}
	withGroup(t, coordtest.Options{Configure: skewed}, func(t *testing.T, g *group) {
		var last uint64
		for range 4 {
			holder := g.take(g.follower(), "job", 10*time.Second)
			require.Greater(t, holder.Token, last)
			last = holder.Token
			time.Sleep(9 * time.Second)
			_, err := g.follower().Renew(t.Context(), "job", holder.Lease, 0)
			require.NoError(t, err)
			renewed := time.Now()
			time.Sleep(3 * time.Second)
			old := g.Leader()
			old.Kill()
			time.Sleep(time.Until(renewed.Add(9900 * time.Millisecond)))
			require.Equal(t, holder.Token, g.info().Token)
			time.Sleep(200 * time.Millisecond)
			require.Zero(t, g.info().Token)
			old.Start()
		}
	})
}

// stallingDisk calls stall before every sync of a file.
type stallingDisk struct {
	disk.FS
	stall func()
}

type stallingFile struct {
	disk.File
	stall func()
}

func (d stallingDisk) Create(name string) (disk.File, error) {
	file, err := d.FS.Create(name)
	return stallingFile{file, d.stall}, err
}

func (f stallingFile) Sync() error {
	f.stall()
	return f.File.Sync()
}

func TestALeaderThatIsCutOffOrCannotSyncExpiresNothing(t *testing.T) {
	for _, cutOff := range []bool{false, true} {
		var stalled, stalls atomic.Uint64
		configure := func(c *coordination.Config) {
			c.FS = stallingDisk{c.FS, func() {
				if stalled.CompareAndSwap(uint64(c.ID), 0) {
					stalls.Add(1)
					time.Sleep(10 * time.Second)
				}
			}}
		}
		withGroup(t, coordtest.Options{Configure: configure}, func(t *testing.T, g *group) {
			holder, s, stricken := g.take(g.leader(), "job", 4*time.Second), g.follower(), g.Leader()
			stalled.Store(uint64(stricken.ID))
			for second := range 20 {
				if cutOff && second == 1 {
					stricken.Freeze()
					time.AfterFunc(10*time.Second, stricken.Thaw)
				}
				_, err := s.Renew(t.Context(), "job", holder.Lease, 0)
				require.NoError(t, err)
				time.Sleep(time.Second)
			}
			require.EqualValues(t, 1, stalls.Load())
			info, err := g.locks[stricken].Get(t.Context(), "job")
			require.NoError(t, err)
			require.Equal(t, holder.Token, info.Token)
		})
	}
}

func TestARequestSentAgainIsNotGrantedTwice(t *testing.T) {
	for _, broken := range []bool{false, true} {
		slow := func(c *coordination.Config) { c.FS = stallingDisk{c.FS, func() { time.Sleep(20 * time.Millisecond) }} }
		withGroup(t, coordtest.Options{Configure: slow}, func(t *testing.T, g *group) {
			origin := g.Followers()[0]
			asked := g.queue(t.Context(), g.locks[origin], "unaware", 0)
			origin.Freeze() // before it hears of the commit
			time.Sleep(100 * time.Millisecond)
			first := g.info()
			require.Equal(t, "unaware", first.Owner)
			if broken {
				require.NoError(t, g.leader().Break(t.Context(), "job", first.Token))
			}
			time.Sleep(1400 * time.Millisecond)
			origin.Thaw()
			if answer := <-asked; broken {
				require.ErrorIs(t, answer.err, coordination.ErrUnknownOutcome)
				require.Zero(t, g.info().Token)
			} else {
				require.Equal(t, first.Token, answer.Token, answer.err)
			}
		})
	}
}

func TestADeadHolderIsFreedThoughEveryNodeRestartsWithinItsTTL(t *testing.T) {
	const ttl, term = 20 * time.Second, 490 * time.Millisecond
	for _, o := range []coordtest.Options{
		{Nodes: 3}, {Nodes: 1}, {Nodes: 3, Configure: func(c *coordination.Config) { c.SnapshotBytes = 1 }},
	} {
		withGroup(t, o, func(t *testing.T, g *group) {
			g.take(g.leader(), "job", ttl)
			taken, led := time.Now(), time.Duration(0)
			for ; g.info().Token != 0; led += term {
				require.Less(t, led, 2*ttl)
				for _, n := range g.Nodes {
					n.Kill()
				}
				for _, n := range g.Nodes {
					n.Start()
				}
				g.Leader()
				time.Sleep(term)
			}
			require.GreaterOrEqual(t, time.Since(taken), ttl)
		})
	}
}

func TestTokensGrowInAClusterThatHasForgottenItsLast(t *testing.T) {
	withGroup(t, coordtest.Options{Nodes: 1}, func(t *testing.T, g *group) {
		before := g.take(g.leader(), "job", time.Second)
		time.Sleep(time.Second)
		var restored *Service
		coordtest.Start(t, coordtest.Options{Nodes: 1, Prepare: func(n *coordtest.Node) { restored = New(n.Service, time.Second) }})
		require.Greater(t, g.take(restored, "job", time.Second).Token, before.Token)
	})
}

func TestBreakTakesOnlyTheNamedHoldersLock(t *testing.T) {
	withGroup(t, coordtest.Options{Nodes: 1}, func(t *testing.T, g *group) {
		s := g.leader()
		require.ErrorIs(t, s.Break(t.Context(), "job", 1), ErrFree)
		holder := g.take(s, "job", time.Hour)
		waiter := g.queue(t.Context(), s, "next", time.Hour)
		require.NoError(t, s.Break(t.Context(), "job", holder.Token))
		require.NoError(t, (<-waiter).err)
		require.ErrorIs(t, s.Break(t.Context(), "job", holder.Token), ErrHeld)
		require.Equal(t, "next", g.info().Owner)
	})
}

func TestNamesStayApartInListsAndZnodesKeepTheLeaseSecret(t *testing.T) {
	withGroup(t, coordtest.Options{Nodes: 1}, func(t *testing.T, g *group) {
		for _, name := range []string{"a", "a/b", "a%2Fb", "a/../b", "é"} {
			grant := g.take(g.leader(), name, time.Hour)
			g.Leader().Read(func(v coordination.View) {
				require.JSONEq(t, fmt.Sprintf(`{"owner":"first","token":%d}`, grant.Token), string(v.Get(pathOf(name)).Data()))
				require.Equal(t, tree.LocksPath, tree.Parent(pathOf(name)))
			})
		}
		locks, more, err := g.leader().List(t.Context(), "a/", "a/../b")
		require.NoError(t, err)
		require.False(t, more)
		require.Len(t, locks, 1)
		require.Equal(t, "a/b", locks[0].Name)
	})
}

func TestWithoutAMajorityOnlyAWriteInFlightIsUnknown(t *testing.T) {
	withGroup(t, coordtest.Options{}, func(t *testing.T, g *group) {
		s := g.leader()
		for _, n := range g.Followers() {
			n.Freeze()
		}
		_, err := s.Acquire(t.Context(), Request{Name: "job", TTL: time.Second})
		require.ErrorIs(t, err, coordination.ErrUnknownOutcome)
		asked := time.Now()
		_, err = s.Acquire(t.Context(), Request{Name: "job", TTL: time.Second, Wait: time.Hour})
		require.ErrorIs(t, err, coordination.ErrUnavailable)
		_, err = s.Get(t.Context(), "job")
		require.ErrorIs(t, err, coordination.ErrUnavailable)
		require.Zero(t, time.Since(asked))
	})
}

func TestClaimsPastTheLimitsAreRefused(t *testing.T) {
	locks := table{tree.New().Begin(1, 0), &stopwatches{}}
	request := command{name: "job", secret: strings.Repeat("A", secretSize), ttl: MinTTL, step: stepJoin}
	_, err := locks.acquire(request)
	require.NoError(t, err)
	other := claim{secret: strings.Repeat("B", secretSize)}.encode()
	for parent, count := range map[string]int{tree.LocksPath: MaxLocks - 1, pathOf("job"): MaxWaiters} {
		for i := range count {
			path := fmt.Sprint(parent, "/", i)
			locks.Create(path, nil)
			locks.SetHidden(path, other)
		}
	}
	request.secret = strings.Repeat("C", secretSize)
	for _, request.name = range []string{"job", "new"} {
		_, err = locks.acquire(request)
		require.ErrorIs(t, err, ErrTooMany)
	}
}
