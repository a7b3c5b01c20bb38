package coordination

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/creack/pty"
	"github.com/stretchr/testify/require"

	"dynring/api/wire"
	"dynring/client"
	"dynring/test/harness"
)

func awaitOutput(t *testing.T, output func() string, text string) {
	t.Helper()
	eventually(t, func() error {
		if !strings.Contains(output(), text) {
			return fmt.Errorf("no %q in %q", text, output())
		}
		return nil
	})
}

func launch(t *testing.T, cmd *exec.Cmd) *harness.Process {
	p, err := harness.StartProcess(cmd, filepath.Join(t.TempDir(), "output"))
	require.NoError(t, err)
	t.Cleanup(p.Kill)
	return p
}

func requireStatus(t *testing.T, p *harness.Process, want int) {
	t.Helper()
	status, err := p.Wait()
	require.NoError(t, err)
	require.Equal(t, want, status, p.Log())
}

// stubborn runs, under a lock, a shell and its child that both ignore SIGTERM. Each keeps a
// named pipe open, which so tells whether either is alive. A tenth of the TTL is all the time
// that SIGKILL has, so a shorter one is at the mercy of a busy machine.
func stubborn(t *testing.T, n *harness.Node, name, then string) (p *harness.Process, alive func() bool) {
	path := filepath.Join(t.TempDir(), "pipe")
	require.NoError(t, syscall.Mkfifo(path, 0o600))
	pipe, err := syscall.Open(path, syscall.O_RDONLY|syscall.O_NONBLOCK|syscall.O_CLOEXEC, 0)
	require.NoError(t, err)
	t.Cleanup(func() { _ = syscall.Close(pipe) })
	p = launch(t, n.CtlCommand("lock", name, "--ttl=10s", "--", "sh", "-c", `trap "" TERM; exec 3>"$0"; sleep 200 & echo started; `+then, path))
	awaitOutput(t, p.Log, "started")
	return p, func() bool {
		_, err := syscall.Read(pipe, make([]byte, 1))
		return errors.Is(err, syscall.EAGAIN)
	}
}

func TestACommandIsGoneBeforeAnotherGetsItsLock(t *testing.T) {
	c := start(t, harness.Options{})
	leader, followers := roles(t, c.Nodes)
	db := connect(t, leader)
	cutOff, cutOffAlive := stubborn(t, followers[0], "cut-off", "wait")
	killed, killedAlive := stubborn(t, leader, "killed", "wait")
	frozen, frozenAlive := stubborn(t, leader, "frozen", "wait")
	healthy, healthyAlive := stubborn(t, leader, "healthy", "wait")
	finished, finishedAlive := stubborn(t, leader, "finished", "exit 7")
	var successors []func() (bool, error)
	for name, alive := range map[string]func() bool{"cut-off": cutOffAlive, "killed": killedAlive, "frozen": frozenAlive, "finished": finishedAlive} {
		successors = append(successors, inBackground(func() (bool, error) {
			_, err := db.Acquire(t.Context(), name, patiently)
			return alive(), err
		}))
	}
	require.NoError(t, followers[0].Freeze())
	killed.Kill()
	require.NoError(t, frozen.Freeze())
	for _, successor := range successors {
		overlapped, err := successor()
		require.NoError(t, err)
		require.False(t, overlapped)
	}
	require.NoError(t, frozen.Thaw())
	requireStatus(t, frozen, 1)
	requireStatus(t, cutOff, 1)
	require.Contains(t, cutOff.Log(), "the command was ended, because the lock is lost: it could not be renewed in time")
	requireStatus(t, finished, 7)

	require.True(t, healthyAlive())
	require.Contains(t, leader.Ctl("locks", "list", "heal").Stdout, fmt.Sprintf(":%d ", healthy.PID()))
	require.Equal(t, 1, leader.Ctl("locks", "break", "healthy").Status, "nobody said yes")
	require.NoError(t, leader.Ctl("locks", "break", "healthy", "--yes").Err())
	requireStatus(t, healthy, 1)
	require.Equal(t, 3, leader.Ctl("locks", "break", "healthy", "--yes").Status)
}

func TestACommandInheritsTheLoginToASecureCluster(t *testing.T) {
	n := start(t, harness.Options{Nodes: 1, Secure: true}).Nodes[0]
	require.NoError(t, n.Ctl("lock", "job", "--", n.CtlCommand().Path, "config", "set", "x", "1").Err())
	require.Equal(t, "1", n.Ctl("config", "get", "x").Stdout)
}

func TestDynctl(t *testing.T) {
	n := start(t, harness.Options{Nodes: 1}).Nodes[0]
	db := connect(t, n)
	dynctl := n.CtlCommand().Path

	t.Run("a command gets its token, its lease and its cluster", func(t *testing.T) {
		out := n.Ctl("lock", "a", "--", "sh", "-c", `"$0" config set a "$DYNRING_FENCING_TOKEN" && "$0" locks list a --json && echo "$DYNRING_LEASE" >&2`, dynctl)
		require.NoError(t, out.Err())
		var page wire.LockPage
		require.NoError(t, json.Unmarshal([]byte(out.Stdout), &page))
		require.Equal(t, fmt.Sprint(page.Locks[0].Token), n.Ctl("config", "get", "a").Stdout)
		late := n.CtlCommand("config", "set", "a", "late")
		late.Env = append(late.Env, "DYNRING_LEASE="+strings.TrimSpace(out.Stderr))
		require.ErrorContains(t, harness.Run(late).Err(), "does not hold the lock")
	})

	t.Run("exit statuses", func(t *testing.T) {
		require.NoError(t, n.Ctl("lock", "cron", "--hold-at-least=1h", "--", "true").Err())
		for command, status := range map[string]int{
			"lock cron -- true": 75, "lock cron --wait=200ms -- true": 75, "lock b -- false": 1, "lock b -- ./no-such-command": 127,
			"lock b -- /": 126, "lock b true": 2, "lock b --": 2, "lock b --ttl=0s -- true": 2, "lock b --ttl=5 -- true": 2, "lock .. -- true": 2,
			"config get nothing": 3, "config set /a 1": 2, "config": 2, "config st a 1": 2, "config watch a//b": 2,
		} {
			require.Equal(t, status, n.Ctl(strings.Fields(command)...).Status, command)
		}
		_, err := db.LockHolder(t.Context(), "b")
		require.ErrorIs(t, err, client.ErrNotFound)
	})

	t.Run("a signal ends a wait, or is passed on", func(t *testing.T) {
		holder := launch(t, n.CtlCommand("lock", "c", "--", "sh", "-c", "echo started; exec sleep 200"))
		awaitOutput(t, holder.Log, "started")
		waiter := launch(t, n.CtlCommand("lock", "c", "--wait=1h", "--", "true"))
		awaitWaiters(t, db, "c", 1)
		require.NoError(t, waiter.Signal(syscall.SIGTERM))
		requireStatus(t, waiter, 1)
		awaitWaiters(t, db, "c", 0)
		require.NoError(t, holder.Signal(syscall.SIGTERM))
		requireStatus(t, holder, 128+int(syscall.SIGTERM))
		require.NoError(t, n.Ctl("lock", "c", "--", "true").Err())
	})

	t.Run("the terminal is lent and taken back", func(t *testing.T) {
		script := `"$@" lock d -- sh -c 'read x; echo "got $x"; read x'; echo "status $?"; read y; echo "then $y"`
		shell := harness.Command("sh", append([]string{"-c", script, "sh"}, n.CtlCommand().Args...)...)
		terminal, err := pty.Start(shell)
		require.NoError(t, err)
		defer terminal.Close()
		screen, err := os.Create(filepath.Join(t.TempDir(), "screen"))
		require.NoError(t, err)
		defer screen.Close()
		go func() { _, _ = io.Copy(screen, terminal) }()
		for _, turn := range [][2]string{{"one\n", "got one"}, {"\x1a", "cannot be suspended"}, {"\x03", "status 130"}, {"two\n", "then two"}} {
			_, err := terminal.WriteString(turn[0])
			require.NoError(t, err)
			awaitOutput(t, func() string { text, _ := os.ReadFile(screen.Name()); return string(text) }, turn[1])
		}
		require.NoError(t, shell.Wait())
	})

	t.Run("configuration is compared, set, listed and watched", func(t *testing.T) {
		require.NoError(t, n.Ctl("config", "set", "app/x", "1", "--if-absent").Err())
		one, all := launch(t, n.CtlCommand("config", "watch", "app/x")), launch(t, n.CtlCommand("config", "watch", "--prefix", "app/", "--json"))
		shown := func(line, asJSON string) {
			awaitOutput(t, one.Log, line)
			awaitOutput(t, all.Log, asJSON)
		}
		shown("set app/x 1\n", `"value":"1"`)
		var entry wire.ConfigEntry
		require.NoError(t, json.Unmarshal([]byte(n.Ctl("config", "get", "app/x", "--json").Stdout), &entry))
		require.NoError(t, n.Ctl("config", "set", "app/x", "2\n", "--if-match", strings.Trim(entry.ETag, `"`)).Err())
		require.Equal(t, 1, n.Ctl("config", "set", "app/x", "3", "--if-match", entry.ETag).Status)
		require.Equal(t, 1, n.Ctl("config", "set", "app/x", "3", "--if-absent").Status)
		shown(`set app/x "2\n"`, `"value":"2\n"`)
		require.Equal(t, "app/x\n", n.Ctl("config", "list", "app/").Stdout)

		require.NoError(t, n.Stop())
		require.NoError(t, n.Start())
		require.NoError(t, n.AwaitCoordination())
		require.NoError(t, n.Ctl("config", "delete", "app/x").Err())
		shown("deleted app/x\n", `{"path":"app/x"}`)
		require.Equal(t, 2, strings.Count(one.Log(), "set app/x"))
		require.NoError(t, one.Stop())
	})
}
