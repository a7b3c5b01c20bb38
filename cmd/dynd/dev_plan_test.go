package main

import (
	"net/netip"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"dynring/node"
)

// planned returns the settings that each node of a development cluster would start with.
func planned(t *testing.T, bindable bool, args ...string) (configs []node.Config) {
	t.Helper()
	s, err := load(append(args, "--data-dir", t.TempDir())...)
	require.NoError(t, err)
	nodes, err := planDev(s, 3, func(netip.Addr) bool { return bindable })
	require.NoError(t, err)
	for _, n := range nodes {
		configs = append(configs, mustLoad(t, n.args...))
	}
	return configs
}

func TestDevGivesEachNodeAnAddressAndTheUsersFlags(t *testing.T) {
	last := planned(t, true, "--memory=100000001B", "--http-port=8080")[2]
	require.Equal(t, "n3", last.Name)
	require.Equal(t, "127.0.0.3", last.Listen.String())
	require.Equal(t, 8080, last.HTTPPort)
	require.Equal(t, int64(100000001), last.Memory)
	require.Equal(t, []string{"127.0.0.1:7072", "127.0.0.2:7072", "127.0.0.3:7072"}, last.Join)
}

func TestDevStepsPortsWhereOnlyOneAddressCanBeBound(t *testing.T) {
	last := planned(t, false)[2]
	require.Equal(t, "127.0.0.1", last.Listen.String())
	require.Equal(t, []int{7090, 7091, 7092}, []int{last.HTTPPort, last.PeerPort, last.GossipPort})
	require.Equal(t, []string{"127.0.0.1:7072", "127.0.0.1:7082", "127.0.0.1:7092"}, last.Join)
}

func TestDevAndASingleNodeShareNoFolder(t *testing.T) {
	dir := t.TempDir()
	s, err := load("--data-dir", filepath.Join(dir, "n1"))
	require.NoError(t, err)
	require.NoError(t, os.Mkdir(s.node.DataDir, 0o700))
	require.NoError(t, os.WriteFile(filepath.Join(s.node.DataDir, "identity"), nil, 0o600))

	require.ErrorContains(t, checkDev(s, 3), "holds the data of a single node")
	require.NoError(t, checkNotDev(s.node.DataDir))
	require.ErrorContains(t, checkNotDev(dir), "holds the nodes of dynd dev")
}

func TestDevRefusesToLeaveOutNodesOfItsFolder(t *testing.T) {
	dir := t.TempDir()
	for _, name := range []string{"n1", "n2", "n3"} {
		require.NoError(t, os.Mkdir(filepath.Join(dir, name), 0o700))
	}
	s, err := load("--data-dir", dir)
	require.NoError(t, err)
	_, err = planDev(s, 2, canBind)
	require.ErrorContains(t, err, "holds a cluster of 3 nodes")
}
