package sim

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"dynring/client"
)

func TestCrashKeepsWhatWasSyncedAndNothingElse(t *testing.T) {
	Run(t, Options{Nodes: 1}, func(t *testing.T, c *Cluster) {
		n := c.Nodes[0]
		put := func(key string) error {
			_, err := n.Client.Put(t.Context(), "b", key, []byte("value"), client.WriteOptions{})
			return err
		}
		empty := n.Backup()
		require.NoError(t, put("synced"))
		n.SlowDisk(time.Second)
		time.AfterFunc(time.Second/2, n.Crash)
		require.ErrorIs(t, put("unsynced"), client.ErrUnknownOutcome)

		n.Start()
		c.WaitSettled()
		time.Sleep(time.Minute)
		require.NotNil(t, n.Stored("b", "synced"))
		require.Nil(t, n.Stored("b", "unsynced"))
		n.Restore(empty)
		require.Nil(t, n.Stored("b", "synced"))
	})
}

func TestClientsFollowNodesToNewAddresses(t *testing.T) {
	Run(t, Options{Names: true}, func(t *testing.T, c *Cluster) {
		for _, n := range c.Nodes {
			n.Crash()
			n.Relocate()
		}
		for _, n := range c.Nodes {
			n.Start()
		}
		c.WaitSettled()
		require.Zero(t, c.Nodes[0].Metric("dynring_peers_unreachable"))
	})
}
