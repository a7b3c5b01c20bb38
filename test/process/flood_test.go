package process

import (
	"errors"
	"fmt"
	"net/http"
	"testing"

	"github.com/stretchr/testify/require"

	"dynring/test/crowd"
	"dynring/test/harness"
)

// work stores and reads a large value on a new connection. On a slow machine, a flood may
// overtake a newcomer, which then tries again as any client would.
func work(t *testing.T, n *harness.Node, p *crowd.Protocol, key string) {
	t.Helper()
	value := make([]byte, 200_000)
	require.NoError(t, harness.Await(func() error {
		c, err := p.Dial(n.Addr(p.Port), harness.Patience)
		if err != nil {
			return err
		}
		defer c.Close()
		_ = c.Create(key, value) // An earlier try may have done so. If not, the put fails.
		err = errors.Join(c.Put(key, value), c.Get(key, len(value)))
		require.NotErrorIs(t, err, crowd.ErrRefused, "a flood must hold no memory that it has only claimed")
		return err
	}), p.Port)
}

func TestFloodsOnEveryPortLockOutNobody(t *testing.T) {
	t.Parallel()
	const files, flood = 512, 400 // So the floods alone would take every file four times over.
	c := harness.New(t, harness.Options{Patient: true, DefaultMemory: true})
	target, peer := c.Nodes[0], c.Nodes[1]
	target.Under = []string{"sh", "-c", fmt.Sprintf(`ulimit -n %d && exec "$@"`, files), "sh"}
	require.NoError(t, c.Start())
	require.NoError(t, c.AwaitSettled())
	schema, err := crowd.CQL.Dial(target.Addr("cql"), harness.Patience)
	require.NoError(t, err)
	require.NoError(t, errors.Join(schema.SetUp(), schema.Close()))

	for _, manner := range []crowd.Manner{crowd.Idle, crowd.Dribbling} {
		t.Run(string(manner), func(t *testing.T) {
			for port := range target.Ports {
				stop, err := crowd.Flood{Port: port, Address: target.Addr(port), Manner: manner, Count: flood, Redials: 20}.Start()
				require.NoError(t, err)
				defer stop()
			}
			for _, p := range crowd.Protocols {
				work(t, target, p, string(manner))
			}

			// A peer that starts now must get through the floods on the inner ports.
			require.NoError(t, peer.Stop())
			require.NoError(t, peer.Start())
			require.NoError(t, target.AwaitUp(peer, true))
			require.NoError(t, target.AwaitReady())
			require.NoError(t, harness.Await(func() error {
				reply, err := peer.Request(http.MethodPut, "/v1/kv/test/k?w=all", "v")
				if err == nil && reply.Status != http.StatusNoContent {
					err = errors.New(reply.Body)
				}
				return err
			}))
		})
	}
	metrics, err := target.Metrics()
	require.NoError(t, err)
	require.Greater(t, metrics["dynring_client_connections_evicted_total"], float64(flood))
	require.NotContains(t, target.Log(), "too many open files")
}
