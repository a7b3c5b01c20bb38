package test

import (
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"dynring/client"
	"dynring/test/sim"
)

func TestNearlyFullDisksRefuseWritesWhileReadsGoOn(t *testing.T) {
	sim.Run(t, sim.Options{}, func(t *testing.T, c *sim.Cluster) {
		fillDisk := func(n *sim.Node) {
			n.Stop()
			n.FillDisk(true)
			n.Start()
			c.WaitSettled()
		}
		fillDisk(c.Nodes[0])
		for _, n := range c.Nodes {
			overwrite(t, n, key, n.String())
		}
		c.Nodes[0].FillDisk(false)
		time.Sleep(2 * time.Second)
		put(t, c.Nodes[0], key, "kept", client.WriteOptions{W: "all"})

		for _, n := range c.Nodes {
			fillDisk(n)
		}
		for _, n := range c.Nodes {
			require.ErrorIs(t, tryPut(t, n, key, "refused", client.WriteOptions{}), client.ErrDiskFull)
			require.ErrorIs(t, tryPut(t, n, key, "refused", sloppyWrite), client.ErrDiskFull)
			requireValues(t, n, key, "kept")
		}
		for _, n := range c.Nodes {
			n.FillDisk(false)
		}
		time.Sleep(2 * time.Second)
		put(t, c.Nodes[0], key, "room again", client.WriteOptions{W: "all"})
	})
}

func TestDamagedRecordNeverVotesAndIsMended(t *testing.T) {
	sim.Run(t, sim.Options{Configure: withoutHints}, func(t *testing.T, c *sim.Cluster) {
		damaged, good, empty := c.Nodes[0], c.Nodes[1], c.Nodes[2]
		empty.Stop()
		overwrite(t, damaged, key, "value")
		good.Stop()
		damaged.Stop()
		damaged.Damage(bucket, key)
		damaged.Start()
		empty.Start()
		c.WaitReady(damaged, empty)
		require.ErrorIs(t, tryGet(t, damaged, key, client.ReadOptions{}), client.ErrUnavailable)
		require.ErrorContains(t, tryGet(t, empty, key, client.ReadOptions{}), "damaged")
		_, err := empty.Client.List(t.Context(), bucket, client.ListOptions{})
		require.ErrorIs(t, err, client.ErrUnavailable)

		// Once the other two agree, only the damage itself calls for a repair.
		damaged.Stop()
		good.Start()
		c.WaitReady(good)
		requireValues(t, good, key, "value")
		damaged.Start()
		c.WaitReady(damaged)
		requireValues(t, damaged, key, "value")
		time.Sleep(10 * time.Second)
		requireSameCopies(t, c, key)
	})
}

func TestOwnerThatHasForgottenItsWritesErasesNoneOfThem(t *testing.T) {
	for name, forget := range map[string]func(n *sim.Node, before sim.Image){
		"rolled back": func(n *sim.Node, before sim.Image) { n.Restore(before) },
		"damaged":     func(n *sim.Node, _ sim.Image) { n.Crash(); n.Damage(bucket, key) },
	} {
		t.Run(name, func(t *testing.T) {
			sim.Run(t, sim.Options{}, func(t *testing.T, c *sim.Cluster) {
				n := c.Nodes[0]
				blind, before := client.WriteOptions{Context: requireValues(t, n, key), W: "all"}, n.Backup()
				put(t, n, key, "first", blind)
				forget(n, before)
				n.Start()
				c.WaitReady(n)
				put(t, n, key, "second", blind)
				requireValues(t, n, key, "first", "second")
			})
		})
	}
}

func TestOwnerWhoseSyncFailedErasesNothingWithItsNextWrite(t *testing.T) {
	sim.Run(t, sim.Options{}, func(t *testing.T, c *sim.Cluster) {
		n := c.Nodes[0]
		blind := client.WriteOptions{Context: requireValues(t, n, key)}
		n.FailDisk(syscall.EIO)
		put(t, n, key, "first", blind)
		n.FailDisk(nil)
		put(t, n, key, "second", blind)
		requireValues(t, n, key, "first", "second")
	})
}

func TestSloppyWriteThatAStandInMayHoldIsNotCalledRefused(t *testing.T) {
	sim.Run(t, sim.Options{Nodes: 4}, func(t *testing.T, c *sim.Cluster) {
		owners, others := c.Owners(bucket, key)
		blind := sloppyWrite
		blind.Context = requireValues(t, others[0], key)
		for _, n := range owners {
			n.Stop()
			n.FillDisk(true)
			n.Start()
		}
		c.WaitSettled()
		others[0].FailDisk(syscall.EIO)
		require.ErrorIs(t, tryPut(t, others[0], key, "value", blind), client.ErrUnknownOutcome)
	})
}

func TestNodeWhoseWritesFailVouchesForNoneAndRecoversUnaided(t *testing.T) {
	sim.Run(t, sim.Options{}, func(t *testing.T, c *sim.Cluster) {
		broken := c.Nodes[0]
		broken.FailDisk(syscall.ENOSPC)
		broken.Log().SetFull(true)
		keys := append(fill(t, broken, "through it", 10), fill(t, c.Nodes[1], "past it", 10)...)
		require.ErrorIs(t, tryPut(t, c.Nodes[1], key, "value", client.WriteOptions{W: "all"}), client.ErrUnknownOutcome)
		require.ErrorIs(t, tryPut(t, broken, key, "value", client.WriteOptions{W: "all"}), client.ErrUnknownOutcome)
		for _, key := range keys {
			require.Nil(t, broken.Stored(bucket, key))
			requireValues(t, broken, key, key)
		}

		broken.Crash()
		broken.FailDisk(nil)
		broken.Start()
		c.WaitSettled()
		for _, key := range keys {
			c.Eventually(func() error { return sameCopies(c, key) })
		}
	})
}
