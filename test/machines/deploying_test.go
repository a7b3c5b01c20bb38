//go:build netns

package machines

import (
	"fmt"
	"runtime"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestTheOperatorsManualWordForWord(t *testing.T) {
	hosts := []string{"db1.example.com", "db2.example.com", "db3.example.com"}
	s, manual := newSite(t, append(hosts, "db4.example.com")...), readManual(t, "docs/deploying.md")

	build := strings.ReplaceAll(manual.take(t, "1. Build")[0], "amd64", runtime.GOARCH)
	s.run(build)
	s.run("deploy/release.sh 0.1.1 linux/" + runtime.GOARCH) // for the upgrade
	s.run(`cd dist; sha256sum --check dynring_0.1.0.sha256; tar -xf dynring_0.1.0_linux_*.tar.gz -C ~; ~/dynring_0.1.0_*/dynd --version`)
	s.follow(manual, "2. Name the machines")
	printed := s.follow(manual, "3. Start")
	for _, host := range hosts {
		require.Regexp(t, host+` .*active`, printed)
	}
	require.Empty(t, strings.TrimSpace(s.run(`ssh root@db1.example.com systemd-analyze verify /usr/lib/systemd/system/dynring.service 2>&1 | sed -n /dynring/p`)))
	require.Contains(t, s.run(`ssh root@db1.example.com 'bash -c ". /usr/share/bash-completion/completions/dynctl; complete -p dynctl"'`), "__start_dynctl")

	followSecurityManual(s, hosts, func() {
		t.Log("upgrading")
		s.run("DEB=${DEB/0.1.0_/0.1.1_}")
		s.follow(manual, "Upgrading node by node")
		for _, m := range s.machines[:len(hosts)] {
			require.Contains(t, s.run(fmt.Sprintf("/proc/%d/exe --version", s.service(m).PID())), "dynd version 0.1.1 ")
		}
	})

	t.Log("adding a machine, and uninstalling")
	s.follow(manual, "Adding a machine")
	require.Regexp(t, `db4.example.com .*active`, s.run("dynctl --addr db4.example.com status"))
	s.run(`until [[ $(dynctl status) == *", settled"* ]]; do sleep 0.1; done`)
	s.follow(manual, "Uninstalling")
	status, err := s.service(s.machines[3]).Wait()
	require.NoError(t, err)
	require.Zero(t, status, "systemd would start it again")

	// With the package purged from every machine, the data is still there for the next.
	for _, m := range s.machines[:len(hosts)] {
		require.NoError(t, s.service(m).Stop())
		s.run(`ssh root@` + m.Name + ` 'dpkg --purge dynring && ! command -v dynd'`)
	}
	printed = s.run(`HOSTS="` + strings.Join(hosts, " ") + `"; each unpack && each restart && each await; dynctl get carts alice`)
	require.Contains(t, printed, `["book"]`)
}

func TestTheReadmeWordForWord(t *testing.T) {
	clone, standIns := freshClone(t), scratch(t)
	blocks := readManual(t, "README.md").take(t, "Start")
	require.Len(t, blocks, 4)
	start, use, install, test := blocks[0], blocks[1], blocks[2], blocks[3]
	require.Equal(t, "go test ./...\n", test, "CI runs that itself")

	first, second := newShell(t, clone, standIns), newShell(t, clone, standIns)
	first.runUntil(start, "The cluster is ready")
	require.Regexp(t, `(?s)hello.*settled.*n3 .*active`, second.run(use))
	first.signal(syscall.SIGINT)
	require.NoError(t, first.input.Close()) // a shell in the background ignores that signal
	var farewell strings.Builder
	for first.output.Scan() {
		farewell.WriteString(first.output.Text())
	}
	require.Equal(t, 3, strings.Count(farewell.String(), "has stopped."), farewell.String())

	// Installed, the programs need nothing from the clone.
	second.run(install + `mv dynring-data ~; cd ~; mount -t tmpfs tmpfs "$OLDPWD"`)
	t.Cleanup(func() { script(t, `umount "$1"`, clone) })
	require.Contains(t, second.run("dynd dev >dev.log & dynctl ready --wait 3m; until dynctl get greetings en; do sleep 0.1; done"), "hello")
	second.run("kill %1; wait %1")
}
