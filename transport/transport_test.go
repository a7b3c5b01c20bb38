package transport

import (
	"context"
	"errors"
	"io"
	"log/slog"
	"net"
	"net/netip"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"dynring/topology"
	"dynring/transport/memnet"
)

const (
	testTimeout   = 5 * time.Second
	testQueueSize = 1 << 20
)

// end is a transport that echoes MethodRead.
type end struct {
	*Transport
	host *memnet.Host
}

func addressOf(id topology.NodeID) netip.AddrPort {
	return netip.AddrPortFrom(netip.AddrFrom4([4]byte{127, 0, 0, byte(id)}), 7071)
}

func startEnd(t *testing.T, network *memnet.Network, id topology.NodeID, cluster topology.ClusterID, tune ...func(*Config)) end {
	cfg := Config{
		Self: id, Listen: addressOf(id), Address: func(id topology.NodeID) string { return addressOf(id).String() },
		Timeout: testTimeout, QueueSize: testQueueSize, Log: slog.New(slog.DiscardHandler),
	}
	for _, change := range tune {
		change(&cfg)
	}
	host := network.Host(cfg.Listen.Addr())
	cfg.Network = host
	tr, err := Listen(cfg)
	require.NoError(t, err)
	t.Cleanup(func() { host.Thaw(); tr.Close() })
	tr.SetCluster(cluster)
	tr.Handle(MethodRead, func(r Request) { r.Reply(r.Body) })
	return end{tr, host}
}

func withSecret(secret string) func(*Config) { return func(c *Config) { c.Secret = []byte(secret) } }

func onNetwork(t *testing.T, test func(*testing.T, *memnet.Network)) {
	synctest.Test(t, func(t *testing.T) { test(t, memnet.New(1, memnet.Route{Delay: time.Millisecond})) })
}

// linked runs a test on nodes 1 and 2, which are connected.
func linked(t *testing.T, test func(t *testing.T, network *memnet.Network, a, b end), tune ...func(*Config)) {
	onNetwork(t, func(t *testing.T, network *memnet.Network) {
		a, b := startEnd(t, network, 1, 7, tune...), startEnd(t, network, 2, 7, tune...)
		a.Connect(2)
		b.Connect(1)
		time.Sleep(time.Second)
		test(t, network, a, b)
	})
}

// later returns where the result of a call will come.
func (e end) later(to topology.NodeID, m Method, request []byte) <-chan error {
	result := make(chan error, 1)
	e.Go(to, m, func(_ []byte, err error) { result <- err }, request)
	return result
}

func (e end) echo(to topology.NodeID) error { return <-e.later(to, MethodRead, nil) }

func TestEachCallGetsItsOwnReply(t *testing.T) {
	test := func(t *testing.T, _ *memnet.Network, a, b end) {
		var calls sync.WaitGroup
		for i := range 200 {
			calls.Go(func() {
				request := make([]byte, i*i%5000)
				reply, err := []end{a, b}[i%2].Call(t.Context(), topology.NodeID(2-i%2), MethodRead, append(request, byte(i)))
				assert.NoError(t, err)
				assert.Equal(t, append(request, byte(i)), reply)
			})
		}
		calls.Wait()
		require.NoError(t, <-a.later(2, MethodRead, make([]byte, 3*testQueueSize)), "one call may be larger than the queue")
		require.ErrorContains(t, <-a.later(2, 200, nil), "does not know this call")
	}
	linked(t, test)
	linked(t, test, withSecret("shared"))
}

func TestStrangerAtAMembersAddressIsServedNothing(t *testing.T) {
	for name, stranger := range map[string]struct {
		cluster topology.ClusterID
		tune    func(*Config)
		reason  string
	}{
		"other cluster": {8, func(*Config) {}, "belongs to cluster 0000000000000008"},
		"no cluster":    {0, func(*Config) {}, "not joined"},
		"other node":    {7, func(c *Config) { c.Self = 3 }, "node 0000000000000003 answers"},
		"other secret":  {7, withSecret("other"), "another cluster secret"},
		"no secret":     {7, func(c *Config) { c.Secret = nil }, "greet"},
	} {
		t.Run(name, func(t *testing.T) {
			onNetwork(t, func(t *testing.T, network *memnet.Network) {
				a, b := startEnd(t, network, 1, 7, withSecret("shared")), startEnd(t, network, 2, stranger.cluster, withSecret("shared"), stranger.tune)
				b.HandleStream(ServiceZAB, func(topology.NodeID, net.Conn) { t.Error("a stream was served") })
				_, err := a.OpenStream(t.Context(), 2, ServiceZAB)
				require.ErrorContains(t, err, stranger.reason)
				a.Connect(2)
				b.Connect(1)
				time.Sleep(time.Minute)
				require.ErrorIs(t, a.echo(2), ErrNotSent)
				require.Equal(t, name == "other node", b.Connected(1))
			})
		})
	}
}

func TestFreshNodeMayOnlyAskToJoin(t *testing.T) {
	onNetwork(t, func(t *testing.T, network *memnet.Network) {
		fresh, member := startEnd(t, network, 1, 0), startEnd(t, network, 2, 7)
		member.HandleStream(ServiceJoin, func(from topology.NodeID, conn net.Conn) {
			defer conn.Close()
			assert.NoError(t, NewStream(conn).Send([]byte("welcome, "), []byte(from.String())))
		})
		_, err := fresh.OpenStream(t.Context(), 2, ServiceRepair)
		require.ErrorIs(t, err, errForming)
		conn, err := fresh.OpenStream(t.Context(), 2, ServiceJoin)
		require.NoError(t, err)
		message, err := NewStream(conn).Receive()
		require.NoError(t, err)
		require.Equal(t, "welcome, 0000000000000001", string(message))
	})
}

func TestHostileBytesEndOnlyTheirOwnConnection(t *testing.T) {
	hello := func(version byte) []byte {
		return []byte(magic + string(version) + "\x00" + "\x00\x00\x00\x00\x00\x00\x00\x07" + "\x00\x00\x00\x00\x00\x00\x00\x09" + "\x00\x00\x00\x00\x00\x00\x00\x02")
	}
	damaged := appendFrame(hello(protocolVersion), MethodWrite, 1, [][]byte{[]byte("body")})
	damaged[len(damaged)-1]++
	linked(t, func(t *testing.T, network *memnet.Network, a, b end) {
		b.Handle(MethodWrite, func(Request) { t.Error("a hostile frame was served") })
		for name, sent := range map[string][]byte{
			"silence":         nil,
			"HTTP":            []byte("GET / HTTP/1.1\r\nHost: somewhere\r\n\r\n"),
			"unknown version": appendFrame(hello(protocolVersion+1), MethodWrite, 1, nil),
			"huge frame":      append(hello(protocolVersion), "\xff\xff\xff\xff\x00\x00\x00\x01\x04\x00\x00\x00\x00"...),
			"damaged frame":   damaged,
		} {
			conn, err := network.Host(addressOf(9).Addr()).Dial(t.Context(), addressOf(2).String())
			require.NoError(t, err)
			_, err = conn.Write(sent)
			require.NoError(t, errors.Join(err, conn.SetDeadline(time.Now().Add(2*handshakeTimeout))))
			_, err = io.ReadAll(conn)
			require.NoError(t, err, "%s is not hung up on", name)
			require.NoError(t, a.echo(2))
		}
	})
}

func TestQueueToAFrozenPeerIsBoundedAndEveryCallEnds(t *testing.T) {
	linked(t, func(t *testing.T, _ *memnet.Network, a, b end) {
		b.host.Freeze()
		start, sent := time.Now(), 0
		var results []<-chan error
		for range 1000 {
			results = append(results, a.later(2, MethodRead, make([]byte, 10<<10)))
		}
		require.True(t, a.Health(2).Busy)
		for _, result := range results {
			err := <-result
			require.Error(t, err)
			if !errors.Is(err, ErrNotSent) {
				sent++
			}
		}
		require.InDelta(t, testQueueSize/(10<<10), sent, 5)
		require.Less(t, time.Since(start), testTimeout*5/4)

		time.Sleep(time.Minute)
		require.False(t, a.Connected(2))
		b.host.Thaw()
		time.Sleep(2 * testTimeout)
		require.NoError(t, a.echo(2))
	})
}

func TestCallThatMayHaveArrivedIsNeverReportedAsNotSent(t *testing.T) {
	linked(t, func(t *testing.T, network *memnet.Network, a, b end) {
		b.Handle(MethodWrite, func(Request) {})
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		_, err := a.Call(ctx, 2, MethodWrite, nil)
		require.ErrorIs(t, err, ErrTimeout)

		b.Handle(MethodWrite, func(Request) { b.host.Kill() })
		require.ErrorIs(t, <-a.later(2, MethodWrite, nil), ErrBroken)
		require.ErrorIs(t, a.echo(2), ErrNotSent)

		startEnd(t, network, 2, 7)
		time.Sleep(2 * lastRedial)
		require.NoError(t, a.echo(2))
	})
}

func TestDrainAnswersOpenCallsAndTurnsNewOnesAway(t *testing.T) {
	linked(t, func(t *testing.T, _ *memnet.Network, a, b end) {
		b.Handle(MethodWrite, func(r Request) { time.AfterFunc(time.Second, func() { r.Reply() }) })
		open := a.later(2, MethodWrite, nil)
		b.Drain(t.Context())
		require.ErrorIs(t, a.echo(2), ErrNotSent)
		require.NoError(t, b.echo(1), "it can still call")
		b.Close()
		require.NoError(t, <-open)
	})
}

func TestDrainIsHeardWhenBothNodesDialledAtOnce(t *testing.T) {
	onNetwork(t, func(t *testing.T, network *memnet.Network) {
		a, b := startEnd(t, network, 1, 7), startEnd(t, network, 2, 7)
		first, firstBack := net.Pipe()
		second, secondBack := net.Pipe()
		a.peer(2).attach(first)
		a.peer(2).attach(second)
		b.peer(1).attach(secondBack)
		b.peer(1).attach(firstBack)
		b.Drain(t.Context())
		require.ErrorIs(t, a.echo(2), ErrNotSent)
	})
}
