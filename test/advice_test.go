package test

import (
	"context"
	"encoding/json"
	"fmt"
	"net"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"dynring/api/wire"
	"dynring/client"
	"dynring/node"
	"dynring/status"
	"dynring/table"
	"dynring/test/sim"
)

func awaitAdvice(t *testing.T, c *sim.Cluster, health status.Health, words string) status.Cluster {
	t.Helper()
	return waitForStatus(t, c, c.Nodes[0], func(s status.Cluster) bool {
		return s.Health == health && strings.Contains(strings.Join(s.Advice, "\n"), words)
	})
}

func TestHealthFollowsTheQuorums(t *testing.T) {
	sim.Run(t, sim.Options{Zones: 3}, func(t *testing.T, c *sim.Cluster) {
		require.Empty(t, awaitAdvice(t, c, status.OK, "").Advice)
		c.Nodes[2].Stop()
		awaitAdvice(t, c, status.Warning, "n3 is down: start it")
		c.Nodes[1].Stop()
		s := awaitAdvice(t, c, status.Critical, "too few voters")
		require.Contains(t, s.Advice[0], "left with 1 of the 2 replicas that they need, as n2 is down and n3 is down")
	})
}

func TestStatusNamesAZoneWithTwoCopiesUntilAThirdJoins(t *testing.T) {
	sim.Run(t, sim.Options{Zones: 2}, func(t *testing.T, c *sim.Cluster) {
		awaitAdvice(t, c, status.Warning, "zone z1 holds 2 of the 3 copies")
		third := c.NewNode()
		third.Config.Zone = "z3"
		third.Start()
		awaitAdvice(t, c, status.OK, "")
	})
}

func TestStatusWarnsOfAFillingDiskBeforeWritesAreRefused(t *testing.T) {
	sim.Run(t, sim.Options{Nodes: 1}, func(t *testing.T, c *sim.Cluster) {
		n := c.Nodes[0]
		n.Disk().SetFree(n.Config.DiskReserve + 100<<20)
		awaitAdvice(t, c, status.Warning, "n1's disk is filling, and it will refuse writes after 100 MiB more")
		overwrite(t, n, "k", "v")
		n.FillDisk(true)
		awaitAdvice(t, c, status.Critical, "n1's disk is full")
		n.FillDisk(false)
		awaitAdvice(t, c, status.OK, "")
	})
}

func TestTheHottestKeyAndRowAreNamedOnlyToThoseWhoMayReadThem(t *testing.T) {
	const password = "a long enough password"
	secured := func(config *node.Config) { config.AdminPassword = password }
	sim.Run(t, sim.Options{Nodes: 1, Configure: secured}, func(t *testing.T, c *sim.Cluster) {
		n := c.Nodes[0]
		_, err := n.Client.AddUser(t.Context(), "watcher", wire.UserChange{Password: new(password), Grant: []wire.Permit{{Right: "read", On: "cluster"}}})
		require.NoError(t, err)
		watcher, err := client.New(client.Config{User: "watcher", Password: password, Dial: func(ctx context.Context, _, _ string) (net.Conn, error) {
			return c.Dial(ctx, n.Address(n.Config.HTTPPort))
		}})
		require.NoError(t, err)
		defer watcher.Close()

		tables := n.Process().Tables()
		require.NoError(t, tables.ChangeSchema(t.Context(), func(e *table.Edit) error {
			_, err := e.Create(table.Definition{Name: "t", Families: []table.Family{{Name: "f"}}})
			return err
		}))
		found, err := tables.Table("t")
		require.NoError(t, err)
		batch := slices.Repeat([]client.Op{{Kind: client.OpGet, Key: "secret key"}}, 1000)
		var s status.Cluster
		c.Eventually(func() error {
			for range 6 {
				_, err := n.Client.Batch(t.Context(), "secret-bucket", batch, client.BatchOptions{})
				require.NoError(t, err)
				for range batch {
					_, err := tables.Get(t.Context(), found, []byte("secret row"), "f", nil, 1)
					require.NoError(t, err)
				}
			}
			time.Sleep(5 * time.Second) // the time over which heat is measured
			if s, err = n.Client.Status(t.Context()); err == nil && len(s.Advice) != 2 {
				err = fmt.Errorf("the advice is %q", s.Advice)
			}
			return err
		})
		require.Contains(t, s.Advice[0], `row "secret row" of table t gets 1`)
		require.Contains(t, s.Advice[1], `key "secret key" of bucket "secret-bucket" gets 1`)

		s, err = watcher.Status(t.Context())
		require.NoError(t, err)
		require.Contains(t, s.Advice[0], "a row of table t that you may not read gets 1")
		require.Contains(t, s.Advice[1], "a key that you may not read gets 1")
		all, err := json.Marshal(s)
		require.NoError(t, err)
		require.NotContains(t, string(all), "secret")
	})
}
