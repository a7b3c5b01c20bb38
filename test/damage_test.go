package test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"dynring/client"
	"dynring/test/sim"
)

// damageOneOfTwoCopies leaves keys whose newest values are only on a node that is stopped. Another
// has them damaged, and the third has older ones.
func damageOneOfTwoCopies(t *testing.T, c *sim.Cluster, count int) (keys []string, damaged, good *sim.Node) {
	damaged, good, behind := c.Nodes[0], c.Nodes[1], c.Nodes[2]
	keys = fill(t, damaged, "k", count)
	behind.Stop()
	for _, key := range keys {
		overwrite(t, damaged, key, "new")
	}
	good.Stop()
	damaged.Stop()
	for _, key := range keys {
		damaged.Damage(bucket, key)
	}
	damaged.Start()
	behind.Start()
	time.Sleep(time.Minute)
	return keys, damaged, good
}

func TestOlderCopyInThePlaceOfADamagedOneHasNoVote(t *testing.T) {
	sim.Run(t, sim.Options{Configure: withoutHints}, func(t *testing.T, c *sim.Cluster) {
		keys, damaged, good := damageOneOfTwoCopies(t, c, 1100) // more than are remembered by name
		for range 2 {
			require.ErrorIs(t, tryGet(t, damaged, keys[0], client.ReadOptions{}), client.ErrUnavailable)
			_, err := damaged.Client.List(t.Context(), bucket, client.ListOptions{})
			require.ErrorIs(t, err, client.ErrUnavailable)
			damaged.Crash()
			damaged.Start()
			c.WaitReady(damaged)
		}

		good.Start()
		c.Eventually(c.EqualReplicas)
		good.Stop()
		requireValues(t, damaged, keys[0], "new")
	})
}

func TestKeyWithNoGoodCopyServesAgainOnceItIsWritten(t *testing.T) {
	sim.Run(t, sim.Options{}, func(t *testing.T, c *sim.Cluster) {
		blind := client.WriteOptions{Context: requireValues(t, c.Nodes[0], key), W: "all"}
		put(t, c.Nodes[0], key, "lost", blind)
		for _, n := range c.Nodes {
			n.Crash()
			n.Damage(bucket, key)
			n.Start()
		}
		time.Sleep(time.Minute)
		require.ErrorIs(t, tryGet(t, c.Nodes[0], key, client.ReadOptions{}), client.ErrUnavailable)
		put(t, c.Nodes[0], key, "new", blind)
		time.Sleep(10 * time.Second)
		requireValues(t, c.Nodes[0], key, "new")
	})
}

func TestJoinDoesNotCountAnOwnerWhoseCopiesAreDamaged(t *testing.T) {
	sim.Run(t, sim.Options{Configure: withoutHints}, func(t *testing.T, c *sim.Cluster) {
		keys, _, good := damageOneOfTwoCopies(t, c, 40)
		joiner := c.Add()
		time.Sleep(time.Minute)
		good.Start()
		c.WaitSettled()
		c.Eventually(c.EqualReplicas)
		for _, key := range keys {
			requireValues(t, joiner, key, "new")
		}
	})
}

func TestNodeThatLosesItsLogKeepsItsRecordsAndVotesOnlyOnceItHasCaughtUp(t *testing.T) {
	for name, lose := range map[string]func(*sim.Node){"damaged": (*sim.Node).DamageLog, "missing": (*sim.Node).LoseLog} {
		t.Run(name, func(t *testing.T) {
			sim.Run(t, sim.Options{}, func(t *testing.T, c *sim.Cluster) {
				n, good, behind := c.Nodes[0], c.Nodes[1], c.Nodes[2]
				read := func() error { _, err := n.Client.GetConfig(t.Context(), "entry"); return err }
				members := n.Map().Members
				behind.Stop()
				overwrite(t, n, key, "value")
				c.Eventually(func() error {
					_, err := n.Client.SetConfig(t.Context(), "entry", []byte("set"), client.Conditions{})
					return err
				})
				good.Stop()
				n.Stop()
				lose(n)
				n.Start()
				behind.Start()
				time.Sleep(time.Minute)
				require.ErrorIs(t, read(), client.ErrUnavailable, "the two have a majority, and not the entry")
				requireValues(t, n, key, "value")

				good.Start()
				c.WaitSettled()
				good.Stop()
				c.Eventually(read)
				require.Equal(t, members, n.Map().Members)
			})
		})
	}
}

func TestSoleNodeWithADamagedLogRefusesToStart(t *testing.T) {
	sim.Run(t, sim.Options{Nodes: 1}, func(t *testing.T, c *sim.Cluster) {
		n := c.Nodes[0]
		n.Stop()
		n.DamageLog()
		require.ErrorContains(t, n.TryStart(), "restore the data folder")
	})
}

// backUpAndPurge returns the nodes' disks from before a delete that has since been purged.
func backUpAndPurge(t *testing.T, c *sim.Cluster) (backups []sim.Image) {
	put(t, c.Nodes[0], key, "deleted", client.WriteOptions{W: "all"})
	for _, n := range c.Nodes {
		backups = append(backups, n.Backup())
	}
	_, err := c.Nodes[0].Client.Delete(t.Context(), bucket, key, client.WriteOptions{})
	require.NoError(t, err)
	time.Sleep(time.Minute)
	require.Nil(t, c.Nodes[0].Stored(bucket, key))
	return backups
}

func TestRecordsThatAloneAreRolledBackBringNoPurgedDeleteBack(t *testing.T) {
	sim.Run(t, sim.Options{}, func(t *testing.T, c *sim.Cluster) {
		n := c.Nodes[0]
		n.RestoreRecords(backUpAndPurge(t, c)[0])
		n.Start()
		c.WaitSettled()
		c.Eventually(c.EqualReplicas)
		requireValues(t, n, key)
	})
}

func TestRecordsThatAreRolledBackOnMostNodesAreNotErased(t *testing.T) {
	sim.Run(t, sim.Options{}, func(t *testing.T, c *sim.Cluster) {
		backups := backUpAndPurge(t, c)
		for i, n := range c.Nodes[:2] {
			n.RestoreRecords(backups[i])
		}
		for _, n := range c.Nodes[:2] {
			n.Start()
		}
		time.Sleep(time.Minute)
		for _, n := range c.Nodes[:2] {
			require.ErrorContains(t, n.Client.Ready(t.Context()), "restore the whole folder")
			require.NotNil(t, n.Stored(bucket, key))
		}
	})
}
