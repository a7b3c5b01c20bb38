package admit

import (
	"bufio"
	"bytes"
	"io"
	"log/slog"
	"math"
	"net"
	"strings"
	"testing"
	"testing/iotest"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
)

// talker is a socket whose client never stops sending.
type talker struct {
	net.Conn
	closed bool
}

func (*talker) Read(b []byte) (int, error) { return len(b), nil }
func (t *talker) Close() error             { t.closed = true; return nil }
func (*talker) LocalAddr() net.Addr        { return &net.TCPAddr{} }
func (*talker) RemoteAddr() net.Addr       { return &net.TCPAddr{} }

type crowd struct{ net.Listener }

func (crowd) Accept() (net.Conn, error) { return new(talker), nil }

func newGate(capacity int) *Gate { return NewGate(capacity, slog.New(slog.DiscardHandler)) }

func arrive(t *testing.T, g *Gate) *Conn {
	socket, err := g.Guard(crowd{}).Accept()
	require.NoError(t, err)
	require.LessOrEqual(t, g.Open(), g.Capacity())
	return Of(socket)
}

func closed(c *Conn) bool { return c.Conn.(*talker).closed }

func TestStrangersNeverDisplaceAKnownClient(t *testing.T) {
	g := newGate(100)
	known, stranger := arrive(t, g), arrive(t, g)
	known.Welcome()
	for range 1000 {
		arrive(t, g)
	}
	require.False(t, closed(known))
	require.True(t, closed(stranger))
	require.EqualValues(t, 1002-g.Open(), g.Evicted())
}

func TestIdleClientsGiveWayToWorkingOnesAndToHandshakes(t *testing.T) {
	g := newGate(100)
	working, idle := arrive(t, g), arrive(t, g)
	idle.Welcome()
	for range 100 {
		working.Trust()
		newcomer := arrive(t, g)
		for range 20 {
			arrive(t, g).Welcome()
		}
		require.False(t, closed(working) || closed(newcomer))
	}
	require.True(t, closed(idle))
}

func TestAConnectionThatHasLeftStaysOpen(t *testing.T) {
	g := newGate(2)
	peer := arrive(t, g)
	peer.Leave()
	require.Zero(t, g.Open())
	for range 10 {
		arrive(t, g)
	}
	_, err := peer.Read(make([]byte, 2*minHeadBytes))
	require.NoError(t, err)
	require.False(t, closed(peer))
}

func TestLongHeadsShareABudgetAndShortOnesNeedNone(t *testing.T) {
	g := newGate(100)
	send := func(c *Conn, size int) error { _, err := c.Read(make([]byte, size)); return err }
	hog, known := arrive(t, g), arrive(t, g)
	require.NoError(t, send(hog, freeHeadBytes+minHeadBytes))
	require.ErrorIs(t, send(arrive(t, g), freeHeadBytes+1), errLongHead)
	for range 3 {
		known.AwaitHead()
		require.NoError(t, send(known, freeHeadBytes))
		known.EndHead()
		require.NoError(t, send(known, 1<<20))
	}
	require.NoError(t, hog.Close())
	require.NoError(t, send(arrive(t, g), 1<<20))
}

func TestOnlyAFewConnectionsGetALargeBuffer(t *testing.T) {
	g := newGate(2 * wideShare)
	widens := func(c *Conn) bool {
		in := bufio.NewReader(c)
		require.Same(t, in, c.Widen(in), "it is not full yet")
		_, err := in.Peek(1)
		require.NoError(t, err)
		return c.Widen(in) != in
	}
	first := arrive(t, g)
	require.True(t, widens(first) && widens(arrive(t, g)))
	require.False(t, widens(arrive(t, g)))
	require.NoError(t, first.Close())
	require.True(t, widens(arrive(t, g)))
}

func TestReceiveTakesMemoryAsBytesArrive(t *testing.T) {
	const claimed = 1<<20 + 3
	text, budget := strings.Repeat("0123456", claimed), &Budget{Limit: claimed}
	for _, sent := range []int{0, 99, 100, 101, 5000, claimed - 1, claimed} {
		lease := Lease{Budget: budget}
		body, err := lease.Receive(iotest.HalfReader(strings.NewReader(text[:sent])), claimed, make([]byte, 100))
		require.Equal(t, sent == claimed, err == nil)
		require.True(t, text[:sent] == string(body))
		require.LessOrEqual(t, budget.Used(), int64(min(claimed, growth*sent)))
		lease.Release()
		require.Zero(t, budget.Used())
	}
}

func TestThereIsRoomForAnyResultUnlessOthersAreBeingRefused(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		budget := &Budget{Limit: 100}
		ctx, first, second := WithBudget(t.Context(), budget), Lease{Budget: budget}, Lease{Budget: budget}
		require.True(t, first.Grow(70))
		require.Equal(t, math.MaxInt, Room(ctx))
		require.False(t, second.Grow(70))
		require.Equal(t, 30, Room(ctx))
		time.Sleep(crowdedFor)
		require.Equal(t, math.MaxInt, Room(ctx))
	})
}

func TestLargeLeasesLeaveRoomForSmallOnes(t *testing.T) {
	budget := &Budget{Limit: 4 * Small, Spare: Small}
	alone, large, small := Lease{Budget: budget}, Lease{Budget: budget}, Lease{Budget: budget}
	require.True(t, small.Grow(1) && alone.Grow(5*Small))
	require.False(t, small.Grow(1))
	alone.Release()
	small.Release()
	require.True(t, large.Grow(3*Small))
	_, err := alone.Receive(iotest.ErrReader(io.ErrClosedPipe), Small+1, make([]byte, 1))
	require.ErrorIs(t, err, ErrSpent, "what cannot fit is refused unread")
	require.True(t, small.Grow(Small))

	alone.Wait = func(int) bool { large.Release(); return true }
	_, err = alone.Receive(bytes.NewReader(make([]byte, Small+1)), Small+1, make([]byte, 1))
	require.NoError(t, err)
}
