//go:build netns

package machines

import (
	"bufio"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"dynring/test/harness"
)

func TestMain(m *testing.M) { harness.Isolate(m) }

// script runs a shell script, which finds the arguments in $1 and so on, and returns what it prints.
func script(t *testing.T, text string, args ...string) string {
	t.Helper()
	out := harness.Run(harness.Command("sh", append([]string{"-ec", text, "sh"}, args...)...))
	require.NoError(t, out.Err(), text)
	return strings.TrimSpace(out.Stdout)
}

// scratch returns a folder that every user can enter, and that ends with the tests' namespace.
func scratch(t *testing.T) string {
	return script(t, `dir=$(mktemp -d -p /run); chmod 755 $dir; echo $dir`)
}

// overlay mounts at target a copy of lower, which costs nothing until it is changed.
func overlay(t *testing.T, lower, target string) {
	script(t, `mkdir -p "$2" $3/upper $3/work; mount -t overlay -o "lowerdir=$1,upperdir=$3/upper,workdir=$3/work" overlay "$2"`, lower, target, scratch(t))
	t.Cleanup(func() { script(t, `umount --lazy "$1"`, target) })
}

// freshClone lets a test build and run in the repository without leaving anything there. The path
// stays the same, and so Go's build cache is of use.
func freshClone(t *testing.T) string {
	root, err := harness.Root()
	require.NoError(t, err)
	overlay(t, root, root)
	script(t, `cd "$1"; rm -rf dist dynring-data`, root)
	return root
}

// shell is a terminal of somebody who has Go, a new home folder and nothing of dynring's.
type shell struct {
	t      *testing.T
	home   string
	group  int // of its processes
	input  io.WriteCloser
	output *bufio.Scanner
}

// newShell starts in dir. The programs in the folder standIns come before the system's.
func newShell(t *testing.T, dir, standIns string) *shell {
	s := &shell{t: t, home: t.TempDir()}
	cmd := harness.Command("bash", "-euo", "pipefail")
	cmd.Dir, cmd.SysProcAttr.Setpgid = dir, true
	cmd.Env = []string{"HOME=" + s.home, "PATH=" + standIns + ":" + script(t, "go env GOROOT") + "/bin:" + systemPath, "GOPROXY=off"}
	for _, name := range []string{"GOCACHE", "GOMODCACHE", "GOFLAGS"} {
		cmd.Env = append(cmd.Env, name+"="+script(t, "go env $1", name))
	}
	input, err := cmd.StdinPipe()
	require.NoError(t, err)
	output, err := cmd.StdoutPipe()
	require.NoError(t, err)
	cmd.Stderr = cmd.Stdout
	require.NoError(t, cmd.Start())
	s.group, s.input, s.output = cmd.Process.Pid, input, bufio.NewScanner(output)
	t.Cleanup(func() { s.signal(syscall.SIGKILL); _ = cmd.Wait() })
	s.run("go telemetry off") // or it may write to the home folder while that is being deleted
	return s
}

const systemPath = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"

func (s *shell) signal(signal syscall.Signal) { _ = syscall.Kill(-s.group, signal) } // fails only if all have ended

// run types commands, and returns what they print. All must succeed.
func (s *shell) run(commands string) string {
	s.t.Helper()
	return s.runUntil(commands, done)
}

const done = "-- done --"

// andList matches a line such as "a && b", where "set -e" would pass over the failure of a.
var andList = regexp.MustCompile(`(?m)^.* && .*$`)

// runUntil is run for commands that go on after printing a line that starts with last.
func (s *shell) runUntil(commands, last string) string {
	s.t.Helper()
	_, err := fmt.Fprintf(s.input, "{\n%s\n} </dev/null\necho; echo '%s'\n", andList.ReplaceAllString(commands, "$0\n(exit $$?)"), done)
	require.NoError(s.t, err)
	limit := time.AfterFunc(2*harness.Patience, func() { s.signal(syscall.SIGKILL) })
	defer limit.Stop()
	var printed strings.Builder
	for s.output.Scan() {
		if strings.HasPrefix(s.output.Text(), last) {
			return printed.String()
		}
		printed.WriteString(s.output.Text() + "\n")
	}
	s.t.Fatalf("these commands failed:\n%s\nwith:\n%s", commands, printed.String())
	return ""
}

// file returns the text of a file in the home folder.
func (s *shell) file(name string) string {
	return strings.TrimSpace(readFile(s.t, filepath.Join(s.home, name)))
}

// readFile takes a path that is not absolute from the repository's root.
func readFile(t *testing.T, path string) string {
	if !filepath.IsAbs(path) {
		root, err := harness.Root()
		require.NoError(t, err)
		path = filepath.Join(root, path)
	}
	text, err := os.ReadFile(path)
	require.NoError(t, err)
	return string(text)
}

// manual is the blocks of shell commands on a page, by heading. The test must take them all.
type manual map[string][]string

func readManual(t *testing.T, page string) manual {
	m, heading := manual{}, ""
	for _, match := range regexp.MustCompile("(?m)^#+ (.*)$|(?s)^```sh\n(.*?)^```").FindAllStringSubmatch(readFile(t, page), -1) {
		if match[1] != "" {
			heading = match[1]
		} else {
			m[heading] = append(m[heading], match[2])
		}
	}
	t.Cleanup(func() {
		if !t.Failed() {
			require.Empty(t, m, "%s has commands that the test did not run", page)
		}
	})
	return m
}

func (m manual) take(t *testing.T, heading string) []string {
	t.Helper()
	require.Contains(t, m, heading)
	defer delete(m, heading)
	return m[heading]
}

// follow runs the commands under a heading.
func (s *shell) follow(m manual, heading string) string {
	s.t.Helper()
	return s.run(strings.Join(m.take(s.t, heading), ""))
}
