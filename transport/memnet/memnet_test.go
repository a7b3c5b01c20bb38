package memnet

import (
	"context"
	"io"
	"net"
	"net/netip"
	"os"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/net/nettest"
)

var (
	addrA = netip.MustParseAddr("127.0.0.1")
	addrB = netip.MustParseAddr("127.0.0.2")
	portA = netip.AddrPortFrom(addrA, 80)
	portB = netip.AddrPortFrom(addrB, 80)
)

// pair is two hosts and a stream that a has dialled to b.
type pair struct {
	*Network
	a, b     *Host
	atA, atB net.Conn
}

func connect(t *testing.T, healthy Route) pair {
	p := pair{Network: New(1, healthy)}
	p.a, p.b = p.Host(addrA), p.Host(addrB)
	l, err := p.b.Listen(portB)
	require.NoError(t, err)
	p.atA, err = p.a.Dial(t.Context(), portB.String())
	require.NoError(t, err)
	p.atB, err = l.Accept()
	require.NoError(t, err)
	return p
}

func say(t *testing.T, c net.Conn, text string) {
	_, err := io.WriteString(c, text)
	require.NoError(t, err)
}

// hear returns what comes within a minute.
func hear(c net.Conn) (string, error) {
	_ = c.SetReadDeadline(time.Now().Add(time.Minute))
	b := make([]byte, 100)
	n, err := c.Read(b)
	return string(b[:n]), err
}

func requireHears(t *testing.T, c net.Conn, want string) {
	got, err := hear(c)
	require.NoError(t, err)
	require.Equal(t, want, got)
}

func requireSilent(t *testing.T, c net.Conn) {
	_, err := hear(c)
	require.ErrorIs(t, err, os.ErrDeadlineExceeded)
}

func TestStreamsKeepTheContractOfNetConn(t *testing.T) {
	nettest.TestConn(t, func() (_, _ net.Conn, stop func(), _ error) {
		p := connect(t, Route{})
		return p.atA, p.atB, func() { p.a.Kill(); p.b.Kill() }, nil
	})
}

func TestCutHoldsOneDirectionUntilItHeals(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := connect(t, Route{})
		p.SetRoute(addrA, addrB, Route{Cut: true})
		say(t, p.atA, "held")
		require.NoError(t, p.atA.Close())
		requireSilent(t, p.atB)

		ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
		defer cancel()
		_, err := p.b.Dial(ctx, portA.String())
		require.ErrorIs(t, err, context.DeadlineExceeded, "not even a refusal gets back")

		time.AfterFunc(time.Second, p.Heal)
		requireHears(t, p.atB, "held")
		_, err = hear(p.atB)
		require.ErrorIs(t, err, io.EOF)
	})
}

func TestDelayKeepsAStreamInOrder(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := connect(t, Route{Delay: time.Second, Jitter: time.Second})
		start := time.Now()
		for _, letter := range "in good order" {
			say(t, p.atA, string(letter))
		}
		require.NoError(t, p.atA.Close())
		got, err := io.ReadAll(p.atB)
		require.NoError(t, err)
		require.Equal(t, "in good order", string(got))
		require.WithinRange(t, time.Now(), start.Add(time.Second), start.Add(2*time.Second))
	})
}

func TestWritesWaitForTheReader(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := connect(t, Route{})
		require.NoError(t, p.atA.SetWriteDeadline(time.Now().Add(time.Second)))
		n, err := p.atA.Write(make([]byte, 2*window))
		require.ErrorIs(t, err, os.ErrDeadlineExceeded)
		require.Equal(t, window, n)
	})
}

func TestKilledHostResetsAndRefuses(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := connect(t, Route{Delay: time.Millisecond})
		say(t, p.atB, "last words")
		p.b.Kill()
		requireHears(t, p.atA, "last words")
		_, err := hear(p.atA)
		require.ErrorIs(t, err, syscall.ECONNRESET)
		_, err = p.a.Dial(t.Context(), portB.String())
		require.ErrorIs(t, err, syscall.ECONNREFUSED)
		_, err = p.b.Listen(portB)
		require.Error(t, err)
		_, err = p.Host(addrB).Listen(portB)
		require.NoError(t, err)
	})
}

func TestFrozenHostReadsOnWaking(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := connect(t, Route{})
		p.b.Freeze()
		_, err := p.a.Dial(t.Context(), portB.String())
		require.NoError(t, err, "the kernel still accepts")
		say(t, p.atA, "stale")
		say(t, p.atB, "late")
		requireSilent(t, p.atA)

		start := time.Now()
		time.AfterFunc(time.Hour, p.b.Thaw)
		requireHears(t, p.atB, "stale")
		require.Equal(t, time.Hour, time.Since(start))
		requireHears(t, p.atA, "late")
	})
}

func TestNamesAreResolvedAtEachDial(t *testing.T) {
	p := connect(t, Route{})
	_, err := p.a.Dial(t.Context(), "db:80")
	require.ErrorContains(t, err, "no such host")
	p.SetName("db", addrB)
	c, err := p.a.Dial(t.Context(), "db:80")
	require.NoError(t, err)
	require.Equal(t, portB.String(), c.RemoteAddr().String())
}

func TestPacketsAreLostOnBadRoutes(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := connect(t, Route{})
		from, err := p.a.ListenPacket(portA)
		require.NoError(t, err)
		to, err := p.b.ListenPacket(portB)
		require.NoError(t, err)
		arriving := func(r Route) (count int) {
			p.SetRoute(addrA, addrB, r)
			for range 200 {
				_, err := from.WriteTo([]byte("ping"), to.LocalAddr())
				require.NoError(t, err)
			}
			p.Heal()
			require.NoError(t, to.SetDeadline(time.Now().Add(time.Minute)))
			for ; ; count++ {
				_, sender, err := to.ReadFrom(make([]byte, 10))
				if err != nil {
					return count
				}
				require.Equal(t, from.LocalAddr(), sender)
			}
		}
		require.Equal(t, 200, arriving(Route{Jitter: time.Second}))
		require.InDelta(t, 100, arriving(Route{Loss: 0.5}), 30)
		require.Zero(t, arriving(Route{Cut: true}))
	})
}
