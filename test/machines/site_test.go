//go:build netns

package machines

import (
	"fmt"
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

// site is an operator's shell and some Debian machines, each with its own /etc, /usr and /var. Two
// programs are stand-ins: ssh enters a machine, and "systemctl restart" has the test run the unit there.
type site struct {
	*shell
	machines []harness.Machine
	standIns string

	mu       sync.Mutex
	services map[string]*harness.Process
}

const (
	ssh = `host=${1#root@}; shift; exec "${0%/*}/enter-$host" sh -c "$*"`
	// The machine's folder is %[1]s. Entering it is a login, with none of the caller's variables.
	enter = `exec %[2]s sh -ec 'for dir in etc usr var; do mount --bind %[1]s/$dir /$dir; done; cd %[1]s
		exec env -i MACHINE=%[3]s PATH="$0" "$@"' "${0%%/*}:` + systemPath + `" "$@"`
	systemctl = `test "$1" = restart || exec /usr/bin/systemctl "$@"
		exec curl -sS --fail-with-body --unix-socket "${0%/*}/systemd" "http://systemd/$2/$MACHINE"`
)

func newSite(t *testing.T, hosts ...string) *site {
	s := &site{machines: harness.Machines(t, hosts...), standIns: scratch(t), services: map[string]*harness.Process{}}
	s.shell = newShell(t, freshClone(t), s.standIns)
	programs := map[string]string{"ssh": ssh, "systemctl": systemctl}
	for _, m := range s.machines {
		root := scratch(t)
		for _, dir := range []string{"/etc", "/usr", "/var"} {
			overlay(t, dir, root+dir)
		}
		// As Debian's installer leaves it, the machine's own name is a loopback address.
		script(t, `rm -rf $1/etc/dynring $1/var/lib/dynring; sed -i "s/^$2 /127.0.1.1 /" $1/etc/hosts`, root, m.IP.String())
		programs["enter-"+m.Name] = fmt.Sprintf(enter, root, m.Enter, m.Name)
	}
	for name, text := range programs {
		require.NoError(t, os.WriteFile(filepath.Join(s.standIns, name), []byte("#!/bin/sh\n"+text+"\n"), 0o755))
	}
	s.serveSystemd()
	return s
}

func (s *site) serveSystemd() {
	mux := http.NewServeMux()
	for _, m := range s.machines {
		mux.HandleFunc("/dynring/"+m.Name, func(w http.ResponseWriter, _ *http.Request) {
			if err := s.restart(m); err != nil {
				http.Error(w, err.Error(), http.StatusInternalServerError)
			}
		})
	}
	listener, err := net.Listen("unix", filepath.Join(s.standIns, "systemd"))
	require.NoError(s.t, err)
	go func() { _ = http.Serve(listener, mux) }()
	s.t.Cleanup(func() {
		listener.Close()
		for _, m := range s.machines {
			endService(s.t, m.Name, s.service(m))
		}
	})
}

func endService(t *testing.T, name string, service *harness.Process) {
	service.Kill()
	if t.Failed() {
		t.Logf("log of %s:\n%s", name, service.Log())
	}
	require.NoError(t, harness.CheckLog(service.Log()))
}

func (s *site) service(m harness.Machine) *harness.Process {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.services[m.Name]
}

var commandAndUser = regexp.MustCompile(`(?m)^ExecStart=(.*)\nUser=(.*)$`)

// restart runs the command of the unit that is installed on the machine, as its user.
func (s *site) restart(m harness.Machine) (err error) {
	enter := filepath.Join(s.standIns, "enter-"+m.Name)
	unit := harness.Run(harness.Command(enter, "cat", "/etc/systemd/system/multi-user.target.wants/dynring.service"))
	found := commandAndUser.FindStringSubmatch(unit.Stdout)
	if found == nil {
		return fmt.Errorf("no unit with a command and a user is enabled: %+v", unit)
	}
	if old := s.service(m); old.Running() {
		if err := old.Stop(); err != nil {
			return err
		}
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	asUser := []string{
		"env", "--chdir=/", "DYNRING_LOG_LEVEL=debug",
		"setpriv", "--reuid=" + found[2], "--regid=" + found[2], "--init-groups", "--no-new-privs", "--pdeathsig=keep",
	}
	s.services[m.Name], err = harness.StartProcess(
		harness.Command(enter, append(asUser, strings.Fields(found[1])...)...), filepath.Join(s.home, m.Name+".log"))
	return err
}
