package process

import (
	"net/http"
	"testing"

	"github.com/stretchr/testify/require"

	"dynring/test/harness"
)

// requireWhole checks that every node is who it was, is known at its present address, and works with all others.
func requireWhole(t *testing.T, c *harness.Cluster, before map[string]string) {
	t.Helper()
	require.NoError(t, c.AwaitSettled())
	for _, n := range c.Nodes {
		require.Equal(t, before, identity(t, n))
		requireSample(t, n, "old", "?r=all")
		report, err := n.Status()
		require.NoError(t, err)
		addresses := map[string]string{}
		for _, member := range report.Nodes {
			addresses[member.Name] = member.Address
		}
		for _, member := range c.Nodes {
			require.Equal(t, member.Addr("http"), addresses[member.Name])
		}
	}
	writeSample(t, c.Nodes[0], "new", "?w=all")
}

func TestNodesThatSwapAddressesKeepTheirIdentity(t *testing.T) {
	t.Parallel()
	c := harness.Start(t, harness.Options{Patient: true})
	a, b := c.Nodes[0], c.Nodes[1]
	writeSample(t, a, "old", "")
	before := identity(t, a)
	a.Kill()
	b.Kill()
	a.Address, b.Address = b.Address, a.Address
	require.NoError(t, c.Start())
	requireWhole(t, c, before)
}

func TestAClusterRestartsWithEveryAddressNew(t *testing.T) {
	t.Parallel()
	c := harness.Start(t, harness.Options{Patient: true})
	writeSample(t, c.Nodes[0], "old", "")
	before := identity(t, c.Nodes[0])
	for _, n := range c.Nodes {
		require.NoError(t, n.Stop())
		address, err := c.NewAddress()
		require.NoError(t, err)
		n.Address = address
	}
	c.Join = c.Addrs("gossip")
	require.NoError(t, c.Start())
	requireWhole(t, c, before)
}

func TestAStrangerAtAMembersAddressExchangesNothing(t *testing.T) {
	t.Parallel()
	ours, theirs := harness.Start(t, harness.Options{Patient: true}), harness.Start(t, harness.Options{Patient: true, Nodes: 1})
	entry, absent, stranger := ours.Nodes[0], ours.Nodes[2], theirs.Nodes[0]
	expect(t, http.StatusNoContent, stranger, http.MethodPut, "theirs", "x")
	ourIdentity, theirIdentity := identity(t, entry), identity(t, stranger)
	require.NoError(t, stranger.Stop())
	absent.Kill()
	stranger.Address = absent.Address
	theirs.Join = theirs.Addrs("gossip")
	require.NoError(t, stranger.Start())

	writeSample(t, entry, "old", "")
	expect(t, http.StatusServiceUnavailable, entry, http.MethodGet, "key0?r=all", "")
	require.NoError(t, entry.AwaitUp(absent, false))
	expect(t, http.StatusNotFound, entry, http.MethodGet, "theirs", "")
	expect(t, http.StatusNotFound, stranger, http.MethodGet, "key0", "")
	require.Equal(t, ourIdentity, identity(t, entry))
	require.Equal(t, theirIdentity, identity(t, stranger))

	require.NoError(t, stranger.Stop())
	require.NoError(t, absent.Start())
	requireWhole(t, ours, ourIdentity)
}

func TestADataFolderInUseIsRefused(t *testing.T) {
	t.Parallel()
	c := harness.Start(t, harness.Options{Patient: true, Nodes: 1})
	first := c.Nodes[0]
	writeSample(t, first, "old", "")
	second, err := c.Add()
	require.NoError(t, err)
	second.DataDir = first.DataDir
	message := requireRefusal(t, second)
	require.Contains(t, message, first.DataDir)
	require.Contains(t, message, "in use")
	requireSample(t, first, "old", "")
}

func TestADataFolderOfAnotherClusterIsRefused(t *testing.T) {
	t.Parallel()
	ours, theirs := harness.Start(t, harness.Options{Patient: true, Nodes: 2}), harness.Start(t, harness.Options{Patient: true, Nodes: 1})
	stranger, home := theirs.Nodes[0], theirs.Join
	writeSample(t, stranger, "theirs", "")
	before := identity(t, ours.Nodes[0])
	require.NoError(t, stranger.Stop())

	theirs.Join = ours.Join
	require.Contains(t, requireRefusal(t, stranger), before["cluster"])
	require.Equal(t, before, identity(t, ours.Nodes[0]))

	theirs.Join = home
	require.NoError(t, stranger.Start())
	requireSample(t, stranger, "theirs", "")
}
