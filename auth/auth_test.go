package auth

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/netip"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"dynring/quorum"
	"dynring/topology"
)

const password = "correct horse"

var home, away = netip.MustParseAddr("10.0.0.1"), netip.MustParseAddr("10.9.9.9")

type fixture struct {
	*Users
	t    *testing.T
	maps quorum.Maps
	log  bytes.Buffer
}

// withUsers runs a test, on a fake clock, on a node that has the users ann and bob.
func withUsers(t *testing.T, test func(*testing.T, *fixture)) {
	synctest.Test(t, func(t *testing.T) {
		f := &fixture{t: t}
		f.maps.Install(topology.Found(1, 1, 3, []topology.Member{{ID: 1, Name: "n1"}}))
		f.Users = New(Options{
			AdminPassword: "sesame", Maps: &f.maps, Iterations: 10, Log: slog.New(slog.NewTextHandler(&f.log, nil)),
			Change: func(_ context.Context, edit func(*topology.Map) error) (*topology.Map, error) {
				next, err := f.maps.Current().Edit(edit)
				if err == nil {
					f.maps.Install(next)
				}
				return next, err
			},
		})
		defer f.Close()
		for _, name := range []string{"ann", "bob"} {
			_, err := f.Add(t.Context(), name, Edit{Password: new(password)})
			require.NoError(t, err)
		}
		test(t, f)
	})
}

func (f *fixture) update(name string, e Edit) {
	_, err := f.Update(f.t.Context(), name, e)
	require.NoError(f.t, err)
	synctest.Wait()
}

func (f *fixture) logIn(from netip.Addr, name string) Login {
	began := time.Now()
	login, err := f.LogIn(f.t.Context(), from, name, password)
	require.NoError(f.t, err)
	require.Zero(f.t, time.Since(began), "a right password had to wait")
	return login
}

func scope(t *testing.T, text string) Scope {
	s, err := ParseScope(text)
	require.NoError(t, err)
	return s
}

func TestWhatAScopeCovers(t *testing.T) {
	all := strings.Fields(`all cluster bucket:a bucket:ab bucket:a/b bucket:a* bucket:* table:a table:a:f table:a:fg table:ab table:ab:f table:a* table:a*:f
		lock:a lock:a/b lock:a/* lock:ab lock:a* config:a config:a/b znode:/* znode:/a znode:/a/b znode:/ab`)
	for granted, covered := range map[string]string{
		"all":        strings.Join(all, " "),
		"cluster":    "cluster",
		"bucket:a":   "bucket:a",
		"bucket:a*":  "bucket:a bucket:ab bucket:a/b bucket:a*",
		"table:a":    "table:a table:a:f table:a:fg",
		"table:a:f":  "table:a:f",
		"table:a*:f": "table:a:f table:ab:f table:a*:f",
		"lock:a":     "lock:a lock:a/b lock:a/*",
		"lock:a/":    "lock:a/b lock:a/*",
		"config:*":   "config:a config:a/b",
		"znode:/":    "znode:/* znode:/a znode:/a/b znode:/ab",
		"znode:/a":   "znode:/a znode:/a/b",
	} {
		var got []string
		for _, text := range all {
			require.Equal(t, text, scope(t, text).String())
			if new(scope(t, granted)).covers(new(scope(t, text))) {
				got = append(got, text)
			}
		}
		require.Equal(t, covered, strings.Join(got, " "), granted)
	}
	require.False(t, new(scope(t, "bucket:a*")).covers(new(Bucket("*"))))
}

func TestBadScopesAndEditsAreRefused(t *testing.T) {
	for _, text := range []string{"", "carts", "Bucket:a", "bucket", "bucket:", "all:x", "bucket:a*b", "table:a:", "table:a:*", "znode:a", "config:/a", "lock:a\n", "lock:\xff"} {
		_, err := ParseScope(text)
		require.ErrorIs(t, err, quorum.ErrInvalid, text)
	}
	withUsers(t, func(t *testing.T, f *fixture) {
		ctx, chosen, before := t.Context(), Edit{Password: new(password)}, f.maps.Current()
		refused := func(kind error) func(Profile, error) {
			return func(_ Profile, err error) { require.ErrorIs(t, err, kind) }
		}
		invalid := refused(quorum.ErrInvalid)
		for _, name := range []string{"", "a:b", "-a", "a b", strings.Repeat("a", 65), AdminName, AnonymousName} {
			invalid(f.Add(ctx, name, chosen))
		}
		invalid(f.Add(ctx, "cy", Edit{}))
		invalid(f.Add(ctx, "cy", Edit{Password: new("short")}))
		invalid(f.Update(ctx, "ann", Edit{Grant: []Grant{{Read, All()}}, Revoke: []Scope{Bucket("b")}}))
		invalid(Profile{}, f.Remove(ctx, AnonymousName))
		refused(ErrExists)(f.Add(ctx, "ann", chosen))
		refused(ErrNoUser)(f.Update(ctx, "cy", chosen))
		var many, long Edit
		for i := range maxGrants + 1 {
			many.Grant = append(many.Grant, Grant{Read, Bucket(fmt.Sprint(i))})
			long.Grant = append(long.Grant, Grant{Read, Bucket(fmt.Sprintf("%01017d", i%maxGrants))})
		}
		invalid(f.Update(ctx, "ann", many))
		invalid(f.Update(ctx, "ann", long))
		require.Same(t, before, f.maps.Current())
	})
}

func TestALoginFollowsTheMap(t *testing.T) {
	withUsers(t, func(t *testing.T, f *fixture) {
		ann, bob := f.logIn(home, "ann"), f.logIn(home, "bob")
		require.ErrorIs(t, ann.Check(Read, Bucket("b")), ErrForbidden)
		f.update("ann", Edit{Grant: []Grant{{Write, Bucket("b")}}})
		require.True(t, ann.Can(Read, Bucket("b")) && ann.Can(Write, Bucket("b")))
		require.False(t, ann.Can(Admin, Bucket("b")) || bob.Can(Read, Bucket("b")) || Login{}.Can(Read, Bucket("b")))

		lost := make(chan string, 4)
		ann.Watch(func() bool { return ann.Can(Write, Bucket("b")) }, func() { lost <- "write" })
		ann.Watch(ann.Valid, func() { lost <- "ann" })
		ann.Watch(ann.Valid, func() { lost <- "stopped" })()
		bob.Watch(bob.Valid, func() { lost <- "bob" })
		f.update("ann", Edit{Grant: []Grant{{Read, Bucket("b")}}})
		require.Equal(t, "write", <-lost)
		require.Empty(t, lost)
		f.update("ann", Edit{Password: new("another one")})
		require.Equal(t, "ann", <-lost)
		require.False(t, ann.Can(Read, Bucket("b")))
		_, err := f.LogIn(t.Context(), home, "ann", password)
		require.ErrorIs(t, err, ErrLogin)

		// A new user of the same name and password is not the one who logged in.
		require.NoError(t, f.Remove(t.Context(), "bob"))
		_, err = f.Add(t.Context(), "bob", Edit{Password: new(password)})
		require.NoError(t, err)
		require.Equal(t, "bob", <-lost)
		require.Empty(t, lost)
	})
}

func TestOnlyTheRightPasswordLogsIn(t *testing.T) {
	withUsers(t, func(t *testing.T, f *fixture) {
		for range 2 { // before the node remembers the password, and after
			for _, wrong := range [][2]string{{"ann", ""}, {"ann", password + "\x00"}, {"Ann", password}, {password, "ann"}, {AnonymousName, ""}, {AdminName, password}} {
				began := time.Now()
				_, err := f.LogIn(t.Context(), home, wrong[0], wrong[1])
				require.ErrorIs(t, err, ErrLogin)
				require.Equal(t, failurePause, time.Since(began))
			}
			f.logIn(home, "ann")
		}
		require.EqualValues(t, 12, f.Failures())
		require.Equal(t, 1, strings.Count(f.log.String(), "refused a login"))
		require.NotContains(t, string(f.maps.Current().Encode()), password)
		users, err := decode(f.maps.Current().Users)
		require.NoError(t, err)
		require.NotEqual(t, users["ann"].hash, users["bob"].hash)
	})
}

// guess keeps some clients giving wrong passwords for ann until the test ends.
func (f *fixture) guess(clients int, from func(int) netip.Addr) (stop func()) {
	ctx, cancel := context.WithCancel(f.t.Context())
	var running sync.WaitGroup
	for i := range clients {
		running.Go(func() {
			for ctx.Err() == nil {
				_, err := f.LogIn(ctx, from(i), "ann", "a guess")
				assert.True(f.t, errors.Is(err, ErrLogin) || errors.Is(err, quorum.ErrOverloaded))
			}
		})
	}
	return func() {
		cancel()
		running.Wait()
		require.Empty(f.t, f.throttle.lanes)
	}
}

func TestGuessesAreSlowAndKeepNobodyOut(t *testing.T) {
	oneNetwork := func(i int) netip.Addr { return netip.MustParseAddr(fmt.Sprintf("2001:db8::%x", i)) }
	for name, from := range map[string]func(int) netip.Addr{"one address": func(int) netip.Addr { return away }, "one IPv6 network": oneNetwork} {
		t.Run(name, func(t *testing.T) {
			withUsers(t, func(t *testing.T, f *fixture) {
				defer f.guess(100, from)()
				time.Sleep(time.Minute)
				require.LessOrEqual(t, f.Failures(), uint64(time.Minute/failurePause))
				f.logIn(home, "ann")
				f.logIn(home, "bob")

				// Or else a guesser could take any wait for "wrong".
				began := time.Now()
				_, _ = f.LogIn(t.Context(), from(0), "ann", password)
				require.GreaterOrEqual(t, time.Since(began), failurePause)
			})
		})
	}
	withUsers(t, func(t *testing.T, f *fixture) {
		f.logIn(home, "ann")
		defer f.guess(100, func(int) netip.Addr { return home })()
		time.Sleep(time.Minute)
		f.logIn(home, "ann")
		f.logIn(home, "bob")
	})
}

func TestManyGuessingAddressesShareOneLaneOfHashes(t *testing.T) {
	withUsers(t, func(t *testing.T, f *fixture) {
		const addresses = 200
		defer f.guess(addresses, func(i int) netip.Addr { return netip.AddrFrom4([4]byte{10, 1, 0, byte(i)}) })()
		time.Sleep(time.Minute)
		require.LessOrEqual(t, f.Failures(), uint64(addresses+time.Minute/failurePause))
		f.logIn(home, "ann")
	})
}

func TestOnlyAdminLogsInWithoutUsersThatTheNodeCanRead(t *testing.T) {
	var maps quorum.Maps
	u := New(Options{AdminPassword: "sesame", Maps: &maps})
	for _, reason := range []string{"not joined", "format version 2"} {
		_, err := u.LogIn(t.Context(), home, "ann", password)
		require.ErrorIs(t, err, quorum.ErrUnavailable)
		require.ErrorContains(t, err, reason)
		admin, err := u.LogIn(t.Context(), home, AdminName, "sesame")
		require.NoError(t, err)
		require.True(t, admin.Can(Admin, All()))
		maps.Install(&topology.Map{Users: []byte{2}})
	}
}
