package repair

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"dynring/client"
	"dynring/test/sim"
)

func TestRecordsFollowRestartsJoinsAndDeletes(t *testing.T) {
	sim.Run(t, withoutHints(3), func(t *testing.T, c *sim.Cluster) {
		c.Nodes[2].Stop()
		for i := range 500 {
			put(t, c.Nodes[0], keyOf(i), "v")
		}
		c.Nodes[2].Start()
		awaitInPlace(t, c, 10*time.Second)
		c.Add()
		c.Add()
		c.WaitSettled()
		awaitInPlace(t, c, 10*time.Second)
		for i := range 500 {
			_, err := c.Nodes[0].Client.Delete(t.Context(), bucket, keyOf(i), client.WriteOptions{})
			require.NoError(t, err)
		}
		time.Sleep(time.Minute)
		for _, n := range c.Nodes {
			require.Empty(t, records(n))
		}
	})
}
