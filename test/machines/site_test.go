//go:build netns

package machines

import (
	"bufio"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"

	"dynring/test/harness"
)

func TestMain(m *testing.M) { harness.Isolate(m) }

// site is an operator's shell and some machines with dynring installed. Two programs are
// stand-ins: ssh enters a machine, and systemctl has the test restart dynd there.
type site struct {
	t        *testing.T
	dir      string // the shell's
	machines []harness.Machine
	input    io.Writer
	output   *bufio.Scanner

	mu       sync.Mutex
	services map[string]*harness.Process
}

const (
	bin       = "/run/bin"
	ssh       = `host=${1#root@}; shift; MACHINE=$host exec "` + bin + `/enter-$host" sh -c "$*"`
	systemctl = `exec curl -sS --fail-with-body --unix-socket /run/systemd "http://systemd/$1/$2/$MACHINE"`
)

func newSite(t *testing.T, hosts ...string) *site {
	s := &site{t: t, dir: t.TempDir(), machines: harness.Machines(t, hosts...), services: map[string]*harness.Process{}}
	s.install()
	s.serveSystemd()

	shell := harness.Command("bash", "-euo", "pipefail")
	shell.Dir, shell.Env = s.dir, []string{"PATH=" + bin + ":" + os.Getenv("PATH"), "GORACE=atexit_sleep_ms=0"}
	input, err := shell.StdinPipe()
	require.NoError(t, err)
	output, err := shell.StdoutPipe()
	require.NoError(t, err)
	shell.Stderr = shell.Stdout
	require.NoError(t, shell.Start())
	t.Cleanup(func() { _ = shell.Process.Kill(); _ = shell.Wait() })
	s.input, s.output = input, bufio.NewScanner(output)
	return s
}

func (s *site) install() {
	t := s.t
	dynd, err := harness.Binary("dynd")
	require.NoError(t, err)
	const script = `mkdir ` + bin + `; cp "$0/dynd" "$0/dynctl" ` + bin + `
		id dynring || echo dynring:x:4242:4242::/var/lib/dynring:/bin/false >> /etc/passwd`
	require.NoError(t, harness.Run(harness.Command("sh", "-ec", script, filepath.Dir(dynd))).Err())
	t.Cleanup(func() { require.NoError(t, os.RemoveAll(bin)) })
	for name, text := range map[string]string{"ssh": ssh, "systemctl": systemctl} {
		require.NoError(t, os.WriteFile(filepath.Join(bin, name), []byte("#!/bin/sh\n"+text+"\n"), 0o755))
	}
	for _, m := range s.machines {
		require.NoError(t, os.Symlink(m.Enter, bin+"/enter-"+m.Name))
		require.NoError(t, harness.Run(m.Command("chown", "dynring", "/var/lib/dynring")).Err())
	}
}

func (s *site) serveSystemd() {
	mux := http.NewServeMux()
	for _, m := range s.machines {
		mux.HandleFunc("/restart/dynring/"+m.Name, func(w http.ResponseWriter, _ *http.Request) {
			if err := s.restart(m); err != nil {
				http.Error(w, err.Error(), http.StatusInternalServerError)
			}
		})
	}
	listener, err := net.Listen("unix", "/run/systemd")
	require.NoError(s.t, err)
	go func() { _ = http.Serve(listener, mux) }()
	s.t.Cleanup(func() {
		listener.Close()
		for _, m := range s.machines {
			service := s.service(m)
			service.Kill()
			if s.t.Failed() {
				s.t.Logf("log of %s:\n%s", m.Name, service.Log())
			}
			require.NoError(s.t, harness.CheckLog(service.Log()))
		}
	})
}

func (s *site) service(m harness.Machine) *harness.Process {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.services[m.Name]
}

func (s *site) restart(m harness.Machine) (err error) {
	if old := s.service(m); old.Running() {
		if err := old.Stop(); err != nil {
			return err
		}
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.services[m.Name], err = harness.StartProcess(m.Command(
		"setpriv", "--reuid=dynring", "--pdeathsig=keep", bin+"/dynd", "--config=/etc/dynring/dynd.yaml", "--log-level=debug",
	), filepath.Join(s.dir, m.Name+".log"))
	return err
}

// run types commands into the shell, and returns what they print. All must succeed.
func (s *site) run(commands string) string {
	s.t.Helper()
	const done = "-- done --"
	_, err := fmt.Fprintf(s.input, "{\n%s\n} </dev/null\ntest $? = 0; echo; echo '%s'\n", commands, done)
	require.NoError(s.t, err)
	var printed strings.Builder
	for s.output.Scan() {
		if s.output.Text() == done {
			return printed.String()
		}
		printed.WriteString(s.output.Text() + "\n")
	}
	s.t.Fatalf("these commands failed:\n%s\nwith:\n%s", commands, printed.String())
	return ""
}

func (s *site) file(name string) string {
	text, err := os.ReadFile(filepath.Join(s.dir, name))
	require.NoError(s.t, err)
	return strings.TrimSpace(string(text))
}

// manual is the shell commands of a page under docs/, by heading.
type manual map[string]string

func readManual(t *testing.T, page string) manual {
	root, err := harness.Root()
	require.NoError(t, err)
	text, err := os.ReadFile(filepath.Join(root, "docs", page))
	require.NoError(t, err)
	m, heading := manual{}, ""
	for _, match := range regexp.MustCompile("(?m)^#+ (.*)$|(?s)^```sh\n(.*?)^```").FindAllStringSubmatch(string(text), -1) {
		if match[1] != "" {
			heading = match[1]
		} else {
			m[heading] += match[2]
		}
	}
	t.Cleanup(func() {
		if !t.Failed() {
			require.Empty(t, m, "%s has commands that the test did not run", page)
		}
	})
	return m
}

// follow runs the commands under a heading.
func (s *site) follow(m manual, heading string) string {
	s.t.Helper()
	require.Contains(s.t, m, heading)
	defer delete(m, heading)
	return s.run(m[heading])
}
