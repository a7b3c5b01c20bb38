package rest

import (
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/netip"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"dynring/kv"
	"dynring/transport/memnet"
)

func chunked(body string) string {
	return head("PUT", "/v1/kv/b/k", "Transfer-Encoding: chunked") + fmt.Sprintf("%x\r\n%s\r\n0\r\n\r\n", len(body), body)
}

func TestBodiesOfEverySizeArriveWhole(t *testing.T) {
	for _, size := range []int{1, smallBody, smallBody + 1, 3*stride + 1, kv.MaxValueSize} {
		store, body := holding(), strings.Repeat("0123456", size/7+1)[:size]
		s := serve(t, Config{KV: store, InFlightBytes: 1})
		require.Equal(t, 204, s.receive(s.open(chunked(body)), "PUT").status)
		require.Equal(t, 204, serve(t, Config{KV: store}).do("PUT", "/v1/kv/b/k", body).status)
		for _, op := range store.seen() {
			require.True(t, body == string(op.Value), "a body of %d bytes differs", size)
		}
	}
}

func TestAnOversizedBodyIsRefusedUnread(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		store, start := holding(), time.Now()
		s := serve(t, Config{KV: store})
		reply := s.receive(s.open(head("PUT", "/v1/kv/b/k", length(kv.MaxValueSize+1))), "PUT")
		require.Equal(t, 413, reply.status)
		require.Contains(t, reply.Message, "16777216")
		require.Equal(t, 400, s.receive(s.open(head("PUT", "/v1/kv/b/k?w=x", length(100))), "PUT").status)
		require.Equal(t, 413, s.receive(s.open(chunked(strings.Repeat("v", kv.MaxValueSize+1))), "PUT").status)
		require.Zero(t, time.Since(start))
		require.Empty(t, store.seen())
	})
}

func TestAClientThatSendsAllBeforeItReadsGetsItsRefusal(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		at := netip.MustParseAddrPort("127.0.0.1:7070")
		host := memnet.New(1, memnet.Route{}).Host(at.Addr())
		listener, err := host.Listen(at)
		require.NoError(t, err)
		_, drain := Serve(NewServer(New(Config{KV: holding()}), slog.New(slog.DiscardHandler)), listener)
		conn, err := host.Dial(t.Context(), at.String())
		require.NoError(t, err)
		_, err = io.WriteString(conn, head("PUT", "/v1/kv/b/k", length(kv.MaxValueSize+1))+strings.Repeat("v", kv.MaxValueSize+1))
		require.NoError(t, err)
		reply, _ := io.ReadAll(conn)
		require.Contains(t, string(reply), "too_large")
		require.NoError(t, errors.Join(conn.Close(), drain(t.Context())))
	})
}

func TestADribbledBodyIsCutOff(t *testing.T) {
	for _, start := range []string{
		head("PUT", "/v1/kv/b/k", length(100)),
		head("PUT", "/v1/kv/b/k", length(1<<20)),
		head("PUT", "/v1/kv/b/k", "Transfer-Encoding: chunked") + "ffff\r\n",
	} {
		synctest.Test(t, func(t *testing.T) {
			store, began := holding(), time.Now()
			s := serve(t, Config{KV: store})
			conn := s.open(start)
			for range 3 {
				time.Sleep(stallTimeout / 4)
				_, err := io.WriteString(conn, "v")
				require.NoError(t, err)
			}
			require.Contains(t, s.receive(conn, "PUT").Message, "too slowly")
			require.Equal(t, stallTimeout, time.Since(began))
			require.Empty(t, store.seen())
		})
	}
}

func TestASlowButSteadyBodyMayTakeLong(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := serve(t, Config{KV: holding()})
		conn := s.open(head("PUT", "/v1/kv/b/k", length(10*stride)))
		for range 10 {
			time.Sleep(stallTimeout / 2)
			_, err := conn.Write(make([]byte, stride))
			require.NoError(t, err)
		}
		require.Equal(t, 204, s.receive(conn, "PUT").status)
	})
}

func TestAClaimedLengthTakesNoMemory(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s, large := serve(t, Config{KV: holding(), InFlightBytes: 1 << 20}), strings.Repeat("v", 1<<20)
		for range 100 {
			s.open(head("PUT", "/v1/kv/b/k", length(len(large))) + "dribble")
		}
		synctest.Wait()
		require.Equal(t, 204, s.do("PUT", "/v1/kv/b/k", large).status)
	})
}

func TestMemoryForBodiesIsBounded(t *testing.T) {
	large := strings.Repeat("v", 600<<10)
	for name, stalled := range map[string]string{
		"a body that never ends":   head("PUT", "/v1/kv/b/k", length(len(large))) + large[1:],
		"a reply that is not read": head("GET", "/v1/kv/b/k"),
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				s := serve(t, Config{KV: holding(large), InFlightBytes: 1 << 20})
				s.open(stalled)
				synctest.Wait()
				require.Equal(t, 429, s.do("PUT", "/v1/kv/b/k", large).status)
				require.Equal(t, 429, s.receive(s.open(chunked(large)), "PUT").status)
				require.Equal(t, 429, s.do("GET", "/v1/kv/b/k", "").status)
				require.Contains(t, s.do("POST", "/v1/batch/b", `{"ops":[{"op":"get","key":"k"}]}`).body, `"status":429`)
				require.Equal(t, 204, s.do("PUT", "/v1/kv/b/k", "small").status)

				time.Sleep(stallTimeout + time.Second)
				require.Equal(t, 204, s.do("PUT", "/v1/kv/b/k", large).status)
			})
		})
	}
}
