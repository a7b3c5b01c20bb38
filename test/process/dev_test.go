package process

import (
	"net"
	"path/filepath"
	"regexp"
	"strconv"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"dynring/client"
	"dynring/test/harness"
)

var devNodeLine = regexp.MustCompile(`(?m)^(n\d) +(http://\S+) +pid (\d+)`)

// A devRun is one "dynd dev", known only by what it prints.
type devRun struct {
	*harness.Process
	t *testing.T
}

func startDev(t *testing.T, at harness.Address, dir string, flags ...string) devRun {
	t.Helper()
	dynd, err := harness.Binary("dynd")
	require.NoError(t, err)
	args := append([]string{"dev", "--memory=64MiB", "--request-timeout=1m", "--data-dir=" + dir}, append(at.Flags(), flags...)...)
	p, err := harness.StartProcess(harness.Command(dynd, args...), filepath.Join(t.TempDir(), "dev.log"))
	require.NoError(t, err)
	t.Cleanup(p.Kill)
	return devRun{p, t}
}

// node returns a client for the named node, and its latest process id.
func (d devRun) node(name string) (db *client.Client, pid int) {
	d.t.Helper()
	url := ""
	for _, line := range devNodeLine.FindAllStringSubmatch(d.Log(), -1) {
		if line[1] == name {
			url = line[2]
			pid, _ = strconv.Atoi(line[3]) // digits only
		}
	}
	require.Positive(d.t, pid, "no %s in:\n%s", name, d.Log())
	db, err := client.New(client.Config{Addrs: []string{url}})
	require.NoError(d.t, err)
	d.t.Cleanup(db.Close)
	return db, pid
}

// interrupt is Ctrl-C, which must leave no node behind.
func (d devRun) interrupt(names ...string) {
	d.t.Helper()
	require.NoError(d.t, d.Signal(syscall.SIGINT))
	status, err := d.Wait()
	require.NoError(d.t, err)
	require.Zero(d.t, status, d.Log())
	for _, name := range names {
		_, pid := d.node(name)
		require.ErrorIs(d.t, syscall.Kill(pid, 0), syscall.ESRCH)
		require.Contains(d.t, d.Log(), name+" has stopped.") // a race would have spoilt its exit status
	}
}

func TestDevRunsRestartsAndReopensACluster(t *testing.T) {
	t.Parallel()
	at, dir := harness.New(t, harness.Options{Nodes: 1}).Nodes[0].Address, t.TempDir()
	dev := startDev(t, at, dir, "--nodes=4")
	awaitLog(t, dev.Process, "The cluster is ready", 1)
	first, _ := dev.node("n1")
	last, pid := dev.node("n4")

	require.NoError(t, syscall.Kill(pid, syscall.SIGKILL))
	awaitLog(t, dev.Process, "kill -USR1 "+strconv.Itoa(dev.PID()), 2)
	_, err := first.Put(t.Context(), "demo", "greeting", []byte("hello"), client.WriteOptions{})
	require.NoError(t, err)
	require.NoError(t, dev.Signal(syscall.SIGUSR1))
	require.NoError(t, harness.Await(func() error { return last.Ready(t.Context()) }))
	dev.interrupt("n1", "n2", "n3", "n4")

	dev = startDev(t, at, dir)
	awaitLog(t, dev.Process, "The cluster is ready", 1)
	last, _ = dev.node("n4")
	found, err := last.Get(t.Context(), "demo", "greeting", client.ReadOptions{})
	require.NoError(t, err)
	require.Equal(t, "hello", string(found.Values[0].Data))
	dev.interrupt("n1", "n2", "n3", "n4")
}

func TestDevSaysWhyANodeCannotStart(t *testing.T) {
	t.Parallel()
	at := harness.New(t, harness.Options{Nodes: 1}).Nodes[0].Address
	for _, port := range []string{"http", "peer"} {
		taken, err := net.Listen("tcp", at.Addr(port))
		require.NoError(t, err)
		dev := startDev(t, at, t.TempDir())
		status, err := dev.Wait()
		require.NoError(t, err)
		require.NoError(t, taken.Close())
		require.Equal(t, 1, status)
		require.Contains(t, dev.Log(), at.Addr(port)+": bind: address already in use")
	}
}
