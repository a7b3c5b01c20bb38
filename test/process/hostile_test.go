package process

import (
	"bytes"
	"io"
	"math/rand/v2"
	"net"
	"net/http"
	"os"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"dynring/test/harness"
)

func hostileInputs() [][]byte {
	inputs := [][]byte{
		{},
		[]byte("GET / HTTP/1.1\r\nHost: localhost\r\n\r\n"),
		bytes.Repeat([]byte{0x00}, 1<<10),
		bytes.Repeat([]byte{0xff}, 1<<10), // any length prefix is huge
		bytes.Repeat([]byte{0x91}, 8<<20), // msgpack arrays, nested past any stack
	}
	random := rand.NewChaCha8([32]byte{})
	for first := range 256 { // each byte that could name a kind of message
		noise := make([]byte, 1+first*5)
		_, _ = random.Read(noise) // never fails
		noise[0] = byte(first)
		inputs = append(inputs, noise, []byte{byte(first), 0xdd, 0xff, 0xff, 0xff, 0xff}) // an array of 4 billion
	}
	return inputs
}

func TestHostileBytesOnTheInnerPortsChangeNothing(t *testing.T) {
	t.Parallel()
	c := harness.Start(t, harness.Options{Patient: true})
	target := c.Nodes[0]
	writeSample(t, target, "old", "")
	before := identity(t, target)
	datagrams, err := net.Dial("udp", target.Addr("gossip"))
	require.NoError(t, err)
	defer datagrams.Close()

	for _, port := range []string{"peer", "gossip"} {
		silent, err := net.Dial("tcp", target.Addr(port)) // must hold up nobody else
		require.NoError(t, err)
		defer silent.Close()
	}
	for _, input := range hostileInputs() {
		requireHangUp(t, target.Addr("peer"), input)
		requireHangUp(t, target.Addr("gossip"), input)
		_, err := datagrams.Write(input[:min(len(input), 1400)])
		require.NoError(t, err)
	}
	requireWhole(t, c, before)
}

func requireHangUp(t *testing.T, address string, input []byte) {
	t.Helper()
	conn, err := net.Dial("tcp", address)
	require.NoError(t, err)
	defer conn.Close()
	require.NoError(t, conn.SetDeadline(time.Now().Add(harness.Patience)))
	// These fail if the node has hung up already.
	_, _ = conn.Write(input)
	_ = conn.(*net.TCPConn).CloseWrite()
	_, err = io.Copy(io.Discard, conn)
	require.NotErrorIs(t, err, os.ErrDeadlineExceeded)
}

func TestANearlyFullDiskRefusesWritesAndServesReads(t *testing.T) {
	t.Parallel()
	c := harness.Start(t, harness.Options{Patient: true})
	restart := func(nodes []*harness.Node, flags ...string) {
		for _, n := range nodes {
			require.NoError(t, n.Stop())
			n.Flags = flags
			require.NoError(t, n.Start())
		}
	}
	const full = "--disk-reserve=1000PiB"

	restart(c.Nodes[:1], full)
	writeSample(t, c.Nodes[1], "old", "") // two of three still make a quorum

	restart(c.Nodes[1:], full)
	for _, n := range c.Nodes {
		require.Contains(t, expect(t, http.StatusInsufficientStorage, n, http.MethodPut, "key0", "refused"), "disk")
		requireSample(t, n, "old", "")
	}

	restart(c.Nodes)
	require.NoError(t, c.AwaitSettled())
	requireSample(t, c.Nodes[0], "old", "?r=all")
	writeSample(t, c.Nodes[0], "new", "?w=all")
}
