package config

import (
	"fmt"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"dynring/coordination"
	"dynring/coordination/coordtest"
	"dynring/coordination/tree"
)

func withGroup(t *testing.T, nodes int, test func(*testing.T, *coordtest.Group, map[*coordtest.Node]*Service)) {
	synctest.Test(t, func(t *testing.T) {
		services := map[*coordtest.Node]*Service{}
		prepare := func(n *coordtest.Node) { services[n] = New(n.Service, 5*time.Second) }
		test(t, coordtest.Start(t, coordtest.Options{Nodes: nodes, Prepare: prepare}), services)
	})
}

func set(t *testing.T, s *Service, path, value string) Version {
	t.Helper()
	version, err := s.Set(t.Context(), path, []byte(value), Conditions{})
	require.NoError(t, err)
	return version
}

func paths(page Page) (all []string) {
	for _, e := range page.Entries {
		all = append(all, e.Path)
	}
	return all
}

func TestParentsComeAndGoWithTheirEntries(t *testing.T) {
	withGroup(t, 1, func(t *testing.T, g *coordtest.Group, services map[*coordtest.Node]*Service) {
		s := services[g.Leader()]
		for _, path := range []string{"a/b/c/d", "a/b", "a/b-", "a/x", "ab"} {
			set(t, s, path, "")
		}
		list := func(prefix string) []string {
			page, err := s.List(t.Context(), prefix, "", 0, nil)
			require.NoError(t, err)
			return paths(page)
		}
		require.Equal(t, []string{"a/b", "a/b-", "a/b/c/d"}, list("a/b"))
		require.Equal(t, []string{"a/b/c/d"}, list("a/b/"))
		for _, path := range []string{"a", "a/b", "a/x", "ab", "a/b-", "never"} {
			require.NoError(t, s.Delete(t.Context(), path, Conditions{}))
		}
		require.Equal(t, []string{"a/b/c/d"}, list(""))
		require.NoError(t, s.Delete(t.Context(), "a/b/c/d", Conditions{}))
		g.Leader().Read(func(v coordination.View) {
			require.Zero(t, v.Get(tree.ConfigPath).Stat().NumChildren)
			require.Zero(t, hiddenNumber(v.Get(tree.ConfigPath)))
		})
	})
}

func TestAListComesInPagesOfBoundedCountAndSize(t *testing.T) {
	withGroup(t, 1, func(t *testing.T, g *coordtest.Group, services map[*coordtest.Node]*Service) {
		s := services[g.Leader()]
		for i := range 5 {
			set(t, s, fmt.Sprint("large/", i), strings.Repeat("v", MaxValueSize))
		}
		for i := range PageSize + 1 {
			set(t, s, fmt.Sprintf("small/%04d", i), "v")
		}
		var sizes []int
		for after, more := "", true; more; {
			page, err := s.List(t.Context(), "", after, 0, nil)
			require.NoError(t, err)
			sizes, after, more = append(sizes, len(page.Entries)), page.Entries[len(page.Entries)-1].Path, page.More
		}
		require.Equal(t, []int{4, PageSize, 2}, sizes)
	})
}

func TestAFullConfigurationRefusesGrowthAndAcceptsDeletes(t *testing.T) {
	znodes := tree.New()
	apply := func(path string, value []byte) error {
		txn := znodes.Begin(znodes.Zxid()+1, 0)
		_, err := applyWrite(txn, write{path: path, value: value}.encode())
		if err != nil {
			txn.Rollback()
		}
		return err
	}
	require.NoError(t, charge(znodes.Begin(1, 0), MaxTotalSize-2*MaxPathSize))
	require.NoError(t, apply("a", []byte("v")))
	require.ErrorIs(t, apply("b", []byte("v")), ErrTooLarge)
	require.Nil(t, znodes.Get(znodeOf("b")))
	require.NoError(t, apply("a", nil))
	require.NoError(t, apply("b", []byte("v")))
}

func TestAWatchOutlastsALeaderAndEndsWithTheMajority(t *testing.T) {
	withGroup(t, 3, func(t *testing.T, g *coordtest.Group, services map[*coordtest.Node]*Service) {
		leader, followers := g.Leader(), g.Followers()
		version := set(t, services[leader], "x", "1")
		watch := func() (Entry, error) {
			return services[followers[0]].Get(t.Context(), "x", time.Hour, func(e Entry) bool { return e.Version == version })
		}
		time.AfterFunc(time.Second, leader.Freeze)
		time.AfterFunc(time.Minute, func() { set(t, services[followers[1]], "x/below", "other") })
		time.AfterFunc(2*time.Minute, func() { set(t, services[followers[1]], "x", "2") })
		entry, err := watch()
		require.NoError(t, err)
		require.Equal(t, "2", string(entry.Value))

		_, err = services[leader].Get(t.Context(), "x", 0, nil)
		require.ErrorIs(t, err, coordination.ErrUnavailable, "the deposed leader answered")

		version = entry.Version
		var killing sync.WaitGroup
		defer killing.Wait() // the watch ends before Kill does, and the clean-up kills again
		killing.Go(func() {
			time.Sleep(time.Second)
			followers[1].Kill()
		})
		began := time.Now()
		_, err = watch()
		require.ErrorIs(t, err, coordination.ErrUnavailable)
		require.Less(t, time.Since(began), 4*time.Second)
	})
}
