package rest

import (
	"bufio"
	"context"
	"io"
	"log/slog"
	"net"
	"net/http"
	"net/netip"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"dynring/transport/memnet"
)

func TestADrainAnswersTheRequestThatWasOnItsWay(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		at := netip.MustParseAddrPort("127.0.0.1:7070")
		host := memnet.New(1, memnet.Route{}).Host(at.Addr())
		listener, err := host.Listen(at)
		require.NoError(t, err)
		failed, drain := Serve(NewServer(New(Config{KV: holding("v")}), slog.New(slog.DiscardHandler)), listener)
		dial := func() net.Conn {
			conn, err := host.Dial(t.Context(), at.String())
			require.NoError(t, err)
			t.Cleanup(func() { conn.Close() })
			return conn
		}
		isLast := func(conn net.Conn) bool {
			_, err := io.WriteString(conn, head("PUT", "/v1/kv/b/k", length(0)))
			require.NoError(t, err)
			reply, err := http.ReadResponse(bufio.NewReader(conn), nil)
			require.NoError(t, err)
			defer reply.Body.Close()
			require.Equal(t, http.StatusNoContent, reply.StatusCode)
			return reply.Close
		}
		busy, idle := dial(), dial()
		require.False(t, isLast(busy) || isLast(idle))

		drained := make(chan error)
		go func() { drained <- drain(context.Background()) }()
		time.Sleep(quietTime / 2)
		require.True(t, isLast(busy))
		require.NoError(t, <-drained)
		require.Empty(t, failed)
		_, err = idle.Read(make([]byte, 1))
		require.ErrorIs(t, err, io.EOF)
	})
}
