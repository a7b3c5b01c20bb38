package process

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"dynring/client"
	"dynring/status"
	"dynring/test/harness"
)

// noRoom keeps a node from storing anything, and so holds a move up for as long as a test needs.
const noRoom = "--disk-reserve=1000TiB"

func addNodes(t *testing.T, c *harness.Cluster, count int) (added []*harness.Node) {
	t.Helper()
	for range count {
		n, err := c.Add()
		require.NoError(t, err)
		added = append(added, n)
	}
	return added
}

func awaitStatus(t *testing.T, n *harness.Node, ok func(status.Cluster) bool) (report status.Cluster) {
	t.Helper()
	require.NoError(t, harness.Await(func() (err error) {
		if report, err = n.Status(); err == nil && !ok(report) {
			err = fmt.Errorf("%s reports %+v", n.Name, report)
		}
		return err
	}))
	return report
}

// requireBalanced waits for a settled cluster of so many nodes, with near-equal shares and the right voters.
func requireBalanced(t *testing.T, n *harness.Node, size int) {
	t.Helper()
	report := awaitStatus(t, n, func(s status.Cluster) bool { return s.Settled && len(s.Nodes) == size })
	voters := 0
	for _, member := range report.Nodes {
		require.InEpsilon(t, 1/float64(size), member.Ownership, 0.1, member.Name)
		if member.Role != "observer" {
			voters++
		}
	}
	require.Equal(t, min(size, 3), voters)
}

func heldUpBy(n *harness.Node) func(status.Cluster) bool {
	return func(s status.Cluster) bool {
		return s.Move != nil && slices.ContainsFunc(s.Move.WaitsFor, func(reason string) bool { return strings.HasPrefix(reason, n.Name+" ") })
	}
}

func TestClusterGrowsAndShrinksUnderLoad(t *testing.T) {
	c := harness.Start(t, harness.Options{Patient: true, Nodes: 1})
	first := c.Nodes[0]
	load := startLedger(t, first)
	load.run()

	addNodes(t, c, 2)
	require.NoError(t, c.Start())
	requireBalanced(t, first, 3)
	second, third := c.Nodes[1], c.Nodes[2]
	load.use(first, second)
	load.run()
	load.awaitCopy(third)

	// A joining node is killed in the middle of its move.
	joiners := addNodes(t, c, 3)
	stuck := joiners[0]
	stuck.Flags = []string{noRoom}
	require.NoError(t, stuck.Launch())
	awaitStatus(t, first, heldUpBy(stuck))
	require.NoError(t, joiners[1].Launch())
	require.NoError(t, joiners[2].Launch())
	awaitStatus(t, first, func(s status.Cluster) bool { return len(s.Nodes) == 6 })
	load.run()
	stuck.Kill()
	load.run()
	stuck.Flags = nil
	require.NoError(t, stuck.Start())
	requireBalanced(t, first, 6)
	load.run()
	load.verify(stuck, "all")

	// The same on the way down, to a node that stays.
	require.NoError(t, third.Stop())
	third.Flags = []string{noRoom}
	require.NoError(t, third.Start())
	for _, n := range joiners {
		require.NoError(t, first.Ctl("node", "remove", n.Name, "--yes", "--no-wait").Err())
	}
	awaitStatus(t, first, heldUpBy(third))
	load.run()
	third.Kill()
	load.run()
	third.Flags = nil
	require.NoError(t, third.Start())
	requireBalanced(t, first, 3)
	for _, n := range joiners {
		exit, err := n.Wait()
		require.NoError(t, err)
		require.Zero(t, exit, "a node that has left stops in good order")
	}
	load.run()
	load.end()
	load.verify(first, "quorum")

	require.Contains(t, requireRefusal(t, joiners[0]), "was removed")
	refusal := first.Ctl("node", "remove", third.Name, "--yes")
	require.Equal(t, 1, refusal.Status)
	require.Contains(t, refusal.Stderr, "start an empty node under its name")
}

func TestSourceKilledDuringAJoinAndRemovedDead(t *testing.T) {
	c := harness.Start(t, harness.Options{Patient: true})
	first, victim := c.Nodes[0], c.Nodes[2]
	load := startLedger(t, first, c.Nodes[1])
	joiner := addNodes(t, c, 1)[0]
	require.NoError(t, joiner.Launch())
	awaitStatus(t, first, func(s status.Cluster) bool { return len(s.Nodes) == 4 })
	load.paused.Lock() // a write that is forwarded to a node as it dies has an unknown outcome
	victim.Kill()
	require.NoError(t, first.AwaitUp(victim, false))
	load.paused.Unlock()
	require.NoError(t, joiner.AwaitReady())
	load.run()

	removal := first.Ctl("node", "remove", victim.Name, "--yes")
	require.NoError(t, removal.Err())
	require.Contains(t, removal.Stderr, "is down")
	requireBalanced(t, first, 3)
	load.run()
	load.end()
	load.verify(joiner, "quorum")
	require.Contains(t, requireRefusal(t, victim), "was removed")
}

func TestEachDiskIsWipedInTurn(t *testing.T) {
	c := harness.Start(t, harness.Options{Patient: true})
	load := startLedger(t, c.Nodes...)
	for i, n := range c.Nodes {
		others := slices.Delete(slices.Clone(c.Nodes), i, i+1)
		load.use(others...)
		require.NoError(t, n.Wipe())
		load.run()
		require.NoError(t, n.Start())
		requireBalanced(t, others[0], 3)
		load.run()
	}
	load.end()
	load.verify(c.Nodes[0], "quorum")

	twin := addNodes(t, c, 1)[0]
	twin.Flags = []string{"--name=" + c.Nodes[0].Name}
	require.Contains(t, requireRefusal(t, twin), "a live node")
}

func TestTwoOfThreeMachinesAreLostAndRecoveredFrom(t *testing.T) {
	c := harness.Start(t, harness.Options{Patient: true})
	survivor, lost := c.Nodes[0], slices.Clone(c.Nodes[1:])
	load := startLedger(t, c.Nodes...)
	load.run()
	load.end()
	require.NoError(t, c.AwaitSettled())
	load.verify(survivor, "all")
	api := clientOf(t, survivor)
	before, err := api.Acquire(t.Context(), "before", client.LockOptions{})
	require.NoError(t, err)

	for _, n := range lost {
		n.Kill()
	}
	awaitStatus(t, survivor, func(s status.Cluster) bool {
		return strings.Contains(strings.Join(s.Advice, "\n"), "dynd recover --lost n2,n3")
	})
	dynd, err := harness.Binary("dynd")
	require.NoError(t, err)
	recoverWith := func(answer string) harness.Output {
		cmd := harness.Command(dynd, "recover", "--data-dir", survivor.DataDir, "--lost", "n2,n3")
		cmd.Stdin = strings.NewReader(answer)
		return harness.Run(cmd)
	}
	require.Contains(t, recoverWith("y\n").Stderr, "in use")
	require.NoError(t, survivor.Stop())
	declined := recoverWith("n\n")
	require.Equal(t, 1, declined.Status)
	require.Contains(t, declined.Stderr, "will be lost")
	require.NoError(t, recoverWith("y\n").Err())

	require.NoError(t, survivor.Start())
	requireBalanced(t, survivor, 1)
	load.verify(survivor, "quorum")
	after, err := api.Acquire(t.Context(), "after", client.LockOptions{})
	require.NoError(t, err)
	require.Greater(t, after.Token, before.Token)

	require.Contains(t, requireRefusal(t, lost[0]), "was removed")
	for _, n := range lost {
		require.NoError(t, n.Wipe())
	}
	require.NoError(t, c.Start())
	requireBalanced(t, survivor, 3)
	load.verify(lost[1], "one")
}

func TestTwelveNodesInThreeZones(t *testing.T) {
	c := harness.New(t, harness.Options{Patient: true})
	addNodes(t, c, 9)
	for i, n := range c.Nodes {
		n.Flags = []string{fmt.Sprint("--zone=z", i%3)}
	}
	for _, n := range c.Nodes[:3] {
		require.NoError(t, n.Launch())
	}
	require.NoError(t, c.AwaitSettled())
	load := startLedger(t, c.Nodes[:3]...)
	require.NoError(t, c.Start())
	requireBalanced(t, c.Nodes[0], 12)
	load.use(c.Nodes...)
	load.run()

	// A whole zone goes, and every key still has a quorum.
	load.end()
	for i := 2; i < len(c.Nodes); i += 3 {
		c.Nodes[i].Kill()
	}
	load.verify(c.Nodes[0], "quorum")
}

func TestBucketSettingsAndAChangeOfNUnderLoad(t *testing.T) {
	c := harness.Start(t, harness.Options{Patient: true, Nodes: 5})
	n := c.Nodes[0]
	load := startLedger(t, c.Nodes...)
	for _, copies := range []int{5, 1, 3} {
		require.NoError(t, n.Ctl("bucket", "set", ledgerBucket, "--n", fmt.Sprint(copies)).Err())
		require.NoError(t, c.AwaitSettled())
		load.run()
		location, err := clientOf(t, n).Locate(t.Context(), ledgerBucket, ledgerKey(0, 0))
		require.NoError(t, err)
		require.Len(t, location.Replicas, copies)
	}
	load.end()
	load.verify(n, "quorum")

	weak := n.Ctl("bucket", "set", "test", "--r", "one", "--w", "2", "--ttl", "7d", "--require-context")
	require.NoError(t, weak.Err())
	require.Contains(t, weak.Stderr, "r+w (1+2) is not above n (3)")
	require.JSONEq(t, `{"n":3,"r":"1","w":"2","ttl":"168h0m0s","sloppy":false,"require_context":true,
		"warning":"r+w (1+2) is not above n (3), so a read may miss an acknowledged write"}`, c.Nodes[4].Ctl("bucket", "get", "test", "--json").Stdout)
	expect(t, 428, c.Nodes[3], "PUT", "k", "v")
	require.Equal(t, 2, n.Ctl("bucket", "set", "test", "--w", "4").Status)

	require.NoError(t, n.Ctl("bucket", "drop", ledgerBucket, "--yes").Err())
	require.Empty(t, c.Nodes[2].Ctl("list", ledgerBucket).Stdout)
}
