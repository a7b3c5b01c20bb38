package test

import (
	"context"
	"encoding/binary"
	"log/slog"
	"math"
	"math/rand/v2"
	"net/netip"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"dynring/codec"
	"dynring/record"
	"dynring/test/sim"
	"dynring/topology"
	"dynring/transport"
)

// garble strings together pieces of the kinds that calls are made of, so that some get far.
func garble(random *rand.Rand, pieces [][]byte) (body []byte) {
	for range random.IntN(8) {
		body = append(body, pieces[random.IntN(len(pieces))]...)
	}
	if len(body) > 0 && random.IntN(4) == 0 {
		body[random.IntN(len(body))] = byte(random.Uint32())
	}
	return body
}

func TestGarbledCallsFromAPeerAreAnsweredAndHarmNoOtherKey(t *testing.T) {
	sim.Run(t, sim.Options{Nodes: 1}, func(t *testing.T, c *sim.Cluster) {
		n := c.Nodes[0]
		overwrite(t, n, key, "kept")
		m, at := n.Map(), netip.MustParseAddrPort("127.2.0.1:7071")
		peer, err := transport.Listen(transport.Config{
			Self: 1, Network: c.Net.Host(at.Addr()), Listen: at, Timeout: time.Minute, QueueSize: 1 << 20, Log: slog.New(slog.DiscardHandler),
			Address: func(topology.NodeID) string { return n.Address(n.Config.PeerPort) },
		})
		require.NoError(t, err)
		defer peer.Close()
		peer.SetCluster(m.Cluster)
		peer.Connect(m.Members[0].ID)
		time.Sleep(time.Second)

		state := n.Stored(bucket, key)[8:] // behind its checksum
		pieces := [][]byte{{0}, {1}, {2}, make([]byte, 8), make([]byte, 14), binary.AppendUvarint(nil, math.MaxInt64), state, codec.Marshal(map[string]int{"epoch": 1})}
		for _, kind := range []record.Kind{record.KindBucket, record.KindTable, 'h'} {
			k := record.NewKey(record.NewSpace(kind, "garbled"), 0, []byte("key"))
			pieces = append(pieces, k, codec.AppendBytes(nil, k), record.Append(nil, []record.Record{{Key: k, State: state}, {Key: k}}))
		}
		// Each method's fixed fields, well formed.
		heads := map[transport.Method][]byte{
			transport.MethodRead: {0}, transport.MethodWrite: make([]byte, 8), transport.MethodMint: {0, 0, 0}, transport.MethodScan: {0},
		}
		random := rand.New(rand.NewPCG(1, 1))
		for range 1000 * *seeds {
			method := transport.MethodRead + transport.Method(random.IntN(12))
			body := garble(random, pieces)
			if random.IntN(4) > 0 {
				body = slices.Concat(binary.AppendUvarint(nil, n.Map().Epoch), heads[method], body)
			}
			ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
			_, err := peer.Call(ctx, m.Members[0].ID, method, body)
			cancel()
			for _, unanswered := range []error{transport.ErrTimeout, transport.ErrBroken, transport.ErrNotSent} {
				require.NotErrorIs(t, err, unanswered, "method %d, body %q", method, body)
			}
		}
		time.Sleep(5 * time.Minute) // for repair and purge to meet whatever was stored
		requireValues(t, n, key, "kept")
		n.Stop() // which a leaked lease would hold up for ever
	})
}
