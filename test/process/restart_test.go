package process

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"strconv"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"dynring/test/harness"
)

func TestARollingRestartFailsNoRequest(t *testing.T) {
	c := harness.Start(t, harness.Options{Patient: true})
	// Like a load balancer, the test takes a node out of use before it stops it. It never retries.
	inUse := make([]sync.RWMutex, len(c.Nodes))
	var rounds atomic.Int64
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	load, ctx := errgroup.WithContext(ctx)
	for worker := range 6 {
		load.Go(func() error {
			for turn := worker; ctx.Err() == nil; turn++ {
				if i := turn % len(c.Nodes); inUse[i].TryRLock() {
					err := writeAndRead(c.Nodes[i], fmt.Sprintf("/v1/kv/test/%d-%d", worker, turn%20), strconv.Itoa(turn))
					inUse[i].RUnlock()
					if err != nil {
						return err
					}
					rounds.Add(1)
				}
			}
			return nil
		})
	}
	awaitProgress := func() {
		goal := rounds.Load() + 50
		require.NoError(t, harness.Await(func() error {
			if rounds.Load() < goal && ctx.Err() == nil {
				return errors.New("the load has stalled")
			}
			return nil
		}))
	}

	awaitProgress()
	for turn := range 2 * len(c.Nodes) {
		i := turn % len(c.Nodes)
		inUse[i].Lock()
		require.NoError(t, c.Nodes[i].Stop())
		awaitProgress()
		require.NoError(t, c.Nodes[i].Start())
		inUse[i].Unlock()
	}
	awaitProgress()
	stop()
	require.NoError(t, load.Wait())
	require.NoError(t, c.AwaitSettled())
}

func writeAndRead(n *harness.Node, path, value string) error {
	if reply, err := n.Request(http.MethodPut, path, value); err != nil || reply.Status != http.StatusNoContent {
		return errors.Join(err, fmt.Errorf("PUT %s through %s: %d %s", path, n.Name, reply.Status, reply.Body))
	}
	if reply, err := n.Request(http.MethodGet, path, ""); err != nil || reply.Body != value {
		return errors.Join(err, fmt.Errorf("GET %s through %s: %d %s, want %s", path, n.Name, reply.Status, reply.Body, value))
	}
	return nil
}

func TestAcknowledgedWritesOutliveAKillOfEveryNode(t *testing.T) {
	t.Parallel()
	c := harness.Start(t, harness.Options{Patient: true})
	writeSample(t, c.Nodes[0], "kept", "")
	for _, n := range c.Nodes {
		n.Kill()
	}
	require.NoError(t, c.Start())
	requireSample(t, c.Nodes[1], "kept", "")
}

// It is not Patient, since a request that waited for the frozen node must fail.
func TestRequestsPassAFrozenNode(t *testing.T) {
	t.Parallel()
	c := harness.Start(t, harness.Options{})
	require.NoError(t, c.Nodes[2].Freeze())
	writeSample(t, c.Nodes[0], "missed", "")
	requireSample(t, c.Nodes[1], "missed", "")
	require.NoError(t, c.Nodes[2].Thaw())
	require.NoError(t, c.AwaitSettled())
	requireSample(t, c.Nodes[2], "missed", "?r=all")
}

// beginDrain sends SIGTERM while the node waits for the four-byte body of a PUT, and returns once it drains.
func beginDrain(t *testing.T, n *harness.Node) (net.Conn, *bufio.Reader) {
	t.Helper()
	conn, err := net.Dial("tcp", n.Addr("http"))
	require.NoError(t, err)
	t.Cleanup(func() { conn.Close() })
	require.NoError(t, conn.SetDeadline(time.Now().Add(harness.Patience)))
	fmt.Fprintf(conn, "PUT /v1/kv/test/slow HTTP/1.1\r\nHost: %s\r\nContent-Length: 4\r\nExpect: 100-continue\r\n\r\n", n.Addr("http"))
	replies := bufio.NewReader(conn)
	require.Equal(t, http.StatusContinue, readStatus(t, replies))

	require.NoError(t, n.Signal(syscall.SIGTERM))
	require.NoError(t, harness.Await(func() error {
		if reply, _ := n.Request(http.MethodGet, "/readyz", ""); reply.Status == http.StatusOK {
			return errors.New("still ready")
		}
		return nil
	}))
	return conn, replies
}

func readStatus(t *testing.T, replies *bufio.Reader) int {
	t.Helper()
	reply, err := http.ReadResponse(replies, nil)
	require.NoError(t, err)
	defer reply.Body.Close()
	return reply.StatusCode
}

func TestSIGTERMFinishesRequestsInFlight(t *testing.T) {
	t.Parallel()
	c := harness.Start(t, harness.Options{Patient: true})
	conn, replies := beginDrain(t, c.Nodes[0])
	_, err := io.WriteString(conn, "late")
	require.NoError(t, err)
	require.Equal(t, http.StatusNoContent, readStatus(t, replies))
	status, err := c.Nodes[0].Wait()
	require.NoError(t, err)
	require.Zero(t, status)
	require.Equal(t, "late", expect(t, http.StatusOK, c.Nodes[1], http.MethodGet, "slow", ""))
}

func TestASecondSignalCutsTheDrainShort(t *testing.T) {
	t.Parallel()
	n := harness.Start(t, harness.Options{Patient: true, Nodes: 1}).Nodes[0]
	beginDrain(t, n)
	require.NoError(t, n.Signal(syscall.SIGINT))
	status, err := n.Wait()
	require.NoError(t, err)
	require.Equal(t, 1, status)
	require.Contains(t, n.Log(), "second signal")
}
