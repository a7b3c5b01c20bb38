package main

import (
	"crypto/rand"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"dynring/test/harness"
)

// shared is three real nodes for the tests that break none. Each test takes buckets of its own.
var shared *harness.Cluster

func TestMain(m *testing.M) {
	if err := runWithCluster(m); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func runWithCluster(m *testing.M) error {
	dir, err := os.MkdirTemp("", "dynctl-test")
	if err != nil {
		return err
	}
	defer func() { _ = os.RemoveAll(dir) }()
	if shared, err = harness.NewCluster(dir, harness.Options{Patient: true}); err != nil {
		return err
	}
	if err = shared.Start(); err == nil {
		err = shared.AwaitSettled()
	}
	if err == nil {
		m.Run()
	}
	return errors.Join(err, shared.Close())
}

func newBucket() string { return rand.Text() }

// invoke runs dynctl in this process.
func invoke(t *testing.T, env map[string]string, stdin string, args ...string) harness.Output {
	var stdout, stderr strings.Builder
	a := &app{stdin: strings.NewReader(stdin), stdout: &stdout, stderr: &stderr, getenv: func(name string) string { return env[name] }}
	status := a.main(t.Context(), args)
	return harness.Output{Stdout: stdout.String(), Stderr: stderr.String(), Status: status}
}

func viaNode(i int) map[string]string {
	return map[string]string{"DYNRING_ADDR": shared.Nodes[i].Addr("http")}
}

// ctl runs a command that must succeed on the shared cluster, and returns its output.
func ctl(t *testing.T, args ...string) string {
	t.Helper()
	return ctlExits(t, 0, args...).Stdout
}

func ctlExits(t *testing.T, status int, args ...string) harness.Output {
	t.Helper()
	out := invoke(t, viaNode(0), "", args...)
	require.Equal(t, status, out.Status, "dynctl %q: %s", args, out.Stderr)
	return out
}

func tempFile(t *testing.T, name, text string) string {
	path := filepath.Join(t.TempDir(), name)
	require.NoError(t, os.WriteFile(path, []byte(text), 0o600))
	return path
}

func TestMisuseExitsWith2(t *testing.T) {
	for command, message := range map[string]string{
		"stats":                                 "status",
		"get b":                                 "usage: dynctl get BUCKET KEY",
		"get b k --w 1":                         "unknown flag",
		"get b k --r 9":                         "quorum of 9",
		"put b k v --ttl 30":                    "unit",
		"put b k v --context-file=":             "empty",
		"put b k v --context-file missing":      "dynctl get --context-file",
		"list --prefix a":                       "need a bucket",
		"status --addr host:port":               "HOST[:PORT]",
		"status --user bob":                     "needs a password",
		"table craete":                          "has alter, create,",
		"completion bsh":                        "has bash, fish, powershell, zsh",
		"put b k -5":                            "put -- before a value",
		"status --password x":                   "--password-file",
		"setup db1.example.com db2.example.com": "the folder to write comes first",
		"bench --reads 50":                      "from 0 to 1",
	} {
		out := ctlExits(t, exitMisuse, strings.Fields(command)...)
		require.Contains(t, out.Stderr, message)
		require.Empty(t, out.Stdout)
	}
}

func TestEveryCommandsHelpShowsAnExample(t *testing.T) {
	for _, cmd := range new(app).newRootCommand().Commands() {
		if !cmd.HasSubCommands() && !cmd.Hidden {
			require.Contains(t, ctl(t, cmd.Name(), "--help"), "Examples:\n  dynctl ", cmd.Name())
		}
	}
}

func TestALostReplyExitsWith5ForAWriteAnd1ForARead(t *testing.T) {
	dying := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }))
	defer dying.Close()
	require.Contains(t, ctlExits(t, exitUnknown, "--addr", dying.URL, "put", "b", "k", "v").Stderr, "may have happened")
	require.Contains(t, ctlExits(t, exitFailed, "--addr", dying.URL, "get", "b", "k").Stderr, "no answer")
	ctl(t, "--addr", dying.URL+","+shared.Nodes[1].Addr("http"), "status")
}

func TestLoginFromFlagsAndEnvironment(t *testing.T) {
	c := harness.Start(t, harness.Options{Patient: true, Nodes: 1, Secure: true})
	env := map[string]string{"DYNRING_ADDR": c.Nodes[0].Addr("http"), "DYNRING_CA": c.Credentials.CAFile}
	require.Contains(t, invoke(t, env, "", "status").Stderr, "needs a login")

	env["DYNRING_PASSWORD"] = c.Credentials.Password
	require.NoError(t, invoke(t, env, "", "status").Err())

	env["DYNRING_PASSWORD_FILE"] = tempFile(t, "stale", "an old password")
	require.Contains(t, invoke(t, env, "", "status").Stderr, "is wrong")

	fromNotepad := tempFile(t, "password.txt", "\ufeff"+c.Credentials.Password+"\r\n")
	require.NoError(t, invoke(t, env, "", "status", "--password-file", fromNotepad).Err())

	delete(env, "DYNRING_CA")
	require.Contains(t, invoke(t, env, "", "status").Stderr, "HTTPS")
}

func TestPercentilesAreWithinOnePercent(t *testing.T) {
	var l latencies
	for i := 1; i <= 1000; i++ {
		l.add(time.Duration(i) * time.Millisecond)
	}
	s := l.summary(2 * time.Second)
	require.InEpsilonSlice(t, []float64{500, 500, 990, 999}, []float64{s.PerSecond, s.P50, s.P99, s.P999}, 0.01)
}
