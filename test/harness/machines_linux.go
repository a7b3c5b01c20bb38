package harness

import (
	"errors"
	"fmt"
	"net/netip"
	"os"
	"os/exec"
	"path/filepath"
	"sync/atomic"
	"syscall"
	"testing"
)

const isolatedVariable = "HARNESS_ISOLATED"

// Isolate runs a package's tests in network and mount namespaces of their own, where they can
// make Machines. Call it from TestMain. It needs root and iproute2. The tests see a copy of
// /etc, an empty /run and no network, so they change nothing outside and leave nothing behind.
func Isolate(m *testing.M) {
	if os.Getenv(isolatedVariable) != "" {
		os.Exit(m.Run())
	}
	if _, err := build(); err != nil { // while modules can still be fetched
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	const prepare = `mount -t tmpfs tmpfs /run
		cp -a /etc /run/etc
		rm -f /run/etc/resolv.conf
		mount --bind /run/etc /etc
		ip link set lo up
		exec "$@"`
	cmd := Command("sh", append([]string{"-ec", prepare, "sh"}, os.Args...)...)
	cmd.Env = append(cmd.Env, isolatedVariable+"=1")
	cmd.Stdout, cmd.Stderr = os.Stdout, os.Stderr
	cmd.SysProcAttr.Unshareflags = syscall.CLONE_NEWNET | syscall.CLONE_NEWNS // Go also makes the mounts private.
	if err := cmd.Run(); err != nil {
		if !errors.As(err, new(*exec.ExitError)) {
			fmt.Fprintln(os.Stderr, "these tests need root, to make namespaces:", err)
		}
		os.Exit(1)
	}
}

// A Machine has a network namespace, a name in /etc/hosts, and its own /etc/dynring and /var/lib/dynring.
type Machine struct {
	Name string
	IP   netip.Addr
	// Enter is a program that runs its arguments on the machine.
	Enter string
}

// Command prepares a program to run on the machine.
func (m Machine) Command(args ...string) *exec.Cmd { return Command(m.Enter, args...) }

var bridges atomic.Int32

// Machines makes a machine of each name, for the length of the test, and joins them and the
// test by a bridge. The package must use Isolate.
func Machines(t testing.TB, names ...string) []Machine {
	t.Helper()
	if os.Getenv(isolatedVariable) == "" {
		t.Fatal("call harness.Isolate from TestMain")
	}
	shell := func(format string, args ...any) {
		t.Helper()
		if err := Run(Command("sh", "-ec", fmt.Sprintf(format, args...))).Err(); err != nil {
			t.Fatal(err)
		}
	}
	subnet := bridges.Add(1)
	bridge, ip := fmt.Sprint("bridge", subnet), netip.AddrFrom4([4]byte{10, 77, byte(subnet), 1})
	shell(`mkdir -p /etc/dynring; ip link add %[1]s type bridge; ip address add %s/24 dev %[1]s; ip link set %[1]s up`, bridge, ip)
	t.Cleanup(func() { shell(`ip link delete %s`, bridge) })

	machines := make([]Machine, len(names))
	for i, name := range names {
		ip = ip.Next()
		dir := t.TempDir()
		shell(`ip netns add %[1]s
			ip link add %[2]s type veth peer name eth0 netns %[1]s
			ip link set %[2]s master %[3]s up
			ip -n %[1]s address add %[4]s/24 dev eth0
			ip -n %[1]s link set eth0 up
			ip -n %[1]s link set lo up
			echo %[4]s %[1]s >> /etc/hosts
			mkdir -p '%[5]s/etc' '%[5]s/lib/dynring'`, name, fmt.Sprintf("veth%d-%d", subnet, i), bridge, ip, dir)
		t.Cleanup(func() {
			shell(`ip netns delete %s; grep -vxF '%s %[1]s' /etc/hosts > /run/hosts; cat /run/hosts > /etc/hosts`, name, machines[i].IP)
		})
		machines[i] = Machine{name, ip, filepath.Join(dir, "enter")}
		// "ip netns exec" gives each command a mount namespace too.
		script := fmt.Sprintf("#!/bin/sh\nexec ip netns exec %s sh -ec "+
			`'mount --bind "$0/etc" /etc/dynring; mount --bind "$0/lib" /var/lib; exec "$@"' '%s' "$@"`+"\n", name, dir)
		if err := os.WriteFile(machines[i].Enter, []byte(script), 0o700); err != nil {
			t.Fatal(err)
		}
	}
	return machines
}

// NewOn is New with one node on each machine. The cluster is Secure, as it must be off loopback.
func NewOn(t testing.TB, machines []Machine, o Options) *Cluster {
	t.Helper()
	ports, err := defaultPorts()
	if err != nil {
		t.Fatal(err)
	}
	o.Nodes, o.Secure, o.subnet = len(machines), true, machines[0].IP.Prev()
	c := New(t, o)
	for i, n := range c.Nodes {
		n.Address, n.Under = Address{machines[i].IP, ports}, []string{machines[i].Enter}
	}
	c.Join = c.Addrs("gossip")
	return c
}
