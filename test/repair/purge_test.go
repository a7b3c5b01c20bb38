package repair

import (
	"errors"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"dynring/client"
	"dynring/test/sim"
)

func TestDeletedAndExpiredKeysLeaveNoTraceAndThenNothingHappens(t *testing.T) {
	sim.Run(t, sim.Options{}, func(t *testing.T, c *sim.Cluster) {
		n := c.Nodes[0]
		batch(t, n, client.OpPut, 0, 200, []byte("v"))
		_, err := n.Client.Put(t.Context(), bucket, "brief", []byte("v"), client.WriteOptions{TTL: 2 * time.Minute})
		require.NoError(t, err)
		epoch := n.Map().Epoch
		time.Sleep(purgeTime)
		require.Equal(t, epoch, n.Map().Epoch, "nothing is due")

		batch(t, n, client.OpDelete, 0, 200, nil)
		time.Sleep(purgeTime - time.Second)
		require.Len(t, n.Records(), 1)
		require.Equal(t, []string{"v"}, values(t, n, "brief"))
		time.Sleep(purgeTime)
		requireNoRecords(t, c)

		epoch = n.Map().Epoch
		time.Sleep(2 * purgeTime)
		require.Equal(t, epoch, n.Map().Epoch)
		require.Zero(t, total(c, "dynring_records_mended_total"))
	})
}

func TestATombstoneStaysUntilEveryReplicaHasIt(t *testing.T) {
	sim.Run(t, withoutHints(3), func(t *testing.T, c *sim.Cluster) {
		n, absent := c.Nodes[0], c.Nodes[2]
		put(t, n, "k", "old")
		absent.Stop()
		require.NotNil(t, absent.Stored(bucket, "k"))
		remove(t, n, "k")
		time.Sleep(5 * purgeTime)
		require.NotNil(t, n.Stored(bucket, "k"))

		absent.Start()
		time.Sleep(purgeTime)
		requireNoRecords(t, c)
		require.Empty(t, values(t, absent, "k"))
	})
}

func TestATombstoneStaysWhileAReplicaCannotStoreIt(t *testing.T) {
	sim.Run(t, withoutHints(3), func(t *testing.T, c *sim.Cluster) {
		n, failing := c.Nodes[0], c.Nodes[2]
		put(t, n, "k", "old")
		time.Sleep(time.Second)
		failing.FailDisk(errors.New("input/output error"))
		remove(t, n, "k")
		time.Sleep(3 * purgeTime)
		require.NotNil(t, n.Stored(bucket, "k"))

		failing.FailDisk(nil)
		time.Sleep(purgeTime)
		requireNoRecords(t, c)
	})
}

func TestALateHintOfADeleteDoesNotSwallowANewWrite(t *testing.T) {
	sim.Run(t, sim.Options{Nodes: 5}, func(t *testing.T, c *sim.Cluster) {
		owners, others := c.Owners(bucket, "k")
		put(t, owners[0], "k", "old")
		owners[1].Stop()
		owners[2].Stop()
		sloppy := true
		_, err := owners[0].Client.Delete(t.Context(), bucket, "k", client.WriteOptions{Sloppy: &sloppy})
		require.NoError(t, err)
		time.Sleep(time.Second)
		require.Positive(t, others[0].Metric("dynring_hints"))
		others[0].Stop()
		owners[1].Start()
		owners[2].Start()
		time.Sleep(2 * purgeTime)

		put(t, owners[1], "k", "new")
		others[0].Start()
		c.WaitSettled()
		require.Equal(t, []string{"new"}, values(t, others[0], "k"))
		time.Sleep(purgeTime)
		require.Equal(t, []string{"new"}, values(t, others[0], "k"))
	})
}

func TestACopyLeftBehindByAMoveNeverReturns(t *testing.T) {
	for _, cleanupFails := range []bool{false, true} {
		sim.Run(t, withoutHints(3), func(t *testing.T, c *sim.Cluster) {
			n, former := c.Nodes[0], c.Nodes[1]
			batch(t, n, client.OpPut, 0, 100, []byte("old"))
			time.Sleep(time.Second)
			if cleanupFails {
				former.FailDisk(errors.New("input/output error"))
			}
			joiner := c.Add()
			c.WaitSettled()
			// Only keys that have left the node are deleted, so nothing but its leftovers stands in the way.
			var moved []string
			for i := range 100 {
				if _, others := c.Owners(bucket, keyOf(i)); others[0] == former {
					moved = append(moved, keyOf(i))
					remove(t, n, keyOf(i))
				}
			}
			require.NotEmpty(t, moved)
			time.Sleep(2 * purgeTime)
			require.Equal(t, cleanupFails, former.Stored(bucket, moved[0]) != nil)
			require.Equal(t, cleanupFails, n.Stored(bucket, moved[0]) != nil, "a purge must wait for the cleanup")

			require.NoError(t, n.Client.RemoveNode(t.Context(), joiner.Config.Name, "", false))
			former.FailDisk(nil)
			require.NoError(t, joiner.WaitExit())
			time.Sleep(purgeTime)
			for _, key := range moved {
				require.Empty(t, values(t, former, key))
			}
			require.NoError(t, c.EqualReplicas())
			require.Len(t, former.Records(), 100-len(moved))
		})
	}
}
