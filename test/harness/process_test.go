package harness

import (
	"errors"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestCheckLogFindsRacesAndPanics(t *testing.T) {
	require.NoError(t, CheckLog("level=INFO msg=\"no panic: all is well\"\n"))
	require.ErrorContains(t, CheckLog("ok\n==================\nWARNING: DATA RACE\nWrite at 0x1\n"), "Write at")
	require.ErrorContains(t, CheckLog("ok\npanic: boom\n"), "boom")
}

func TestStopReportsAnUncleanExit(t *testing.T) {
	cmd := Command("sh", "-c", `trap "exit 3" TERM; echo up; while :; do sleep 0.05; done`)
	p, err := StartProcess(cmd, filepath.Join(t.TempDir(), "log"))
	require.NoError(t, err)
	defer p.Kill()
	require.NoError(t, Await(func() error {
		if !strings.Contains(p.Log(), "up") {
			return errors.New("no output yet")
		}
		return nil
	}))
	require.ErrorContains(t, p.Stop(), "exit status 3")
	require.False(t, p.Running())
}

func TestCommandsIgnoreTheUsersSettings(t *testing.T) {
	t.Setenv("DYNRING_ZONE", "mine")
	require.Equal(t, Output{Stdout: "[]\n"}, Run(Command("sh", "-c", `echo "[$DYNRING_ZONE]"`)))
}
