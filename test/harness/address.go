package harness

import (
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"net"
	"net/netip"
	"regexp"
	"strconv"
	"sync"
	"syscall"
)

// An Address is where one node listens.
type Address struct {
	IP    netip.Addr
	Ports map[string]int // by flag, without "-port": "http", "peer", "gossip"...
}

// Addr returns HOST:PORT of the port that has the flag --NAME-port.
func (a Address) Addr(name string) string {
	return net.JoinHostPort(a.IP.String(), strconv.Itoa(a.Ports[name]))
}

// Flags returns the arguments that make dynd listen here.
func (a Address) Flags() []string {
	flags := []string{"--listen=" + a.IP.String()}
	for name, port := range a.Ports {
		flags = append(flags, fmt.Sprintf("--%s-port=%d", name, port))
	}
	return flags
}

var portFlag = regexp.MustCompile(`--([a-z-]+)-port int .*\(default (\d+)\)`)

// defaultPorts asks dynd, so that a new port needs no change here.
var defaultPorts = sync.OnceValues(func() (map[string]int, error) {
	dynd, err := Binary("dynd")
	if err != nil {
		return nil, err
	}
	help := Run(Command(dynd, "--help"))
	ports := map[string]int{}
	for _, match := range portFlag.FindAllStringSubmatch(help.Stdout, -1) {
		ports[match[1]], _ = strconv.Atoi(match[2]) // the pattern admits only digits
	}
	return ports, help.Err()
})

var localhost = netip.MustParseAddr("127.0.0.1")

// randomSubnet returns 127.X.Y.0, away from the addresses that people use.
func randomSubnet() netip.Addr {
	return netip.AddrFrom4([4]byte{127, byte(2 + rand.IntN(253)), byte(rand.IntN(256)), 0})
}

// claimPort is held at a subnet's address 0, which tells the clusters of all processes that it is taken.
const claimPort = 7069

// claimSubnet draws subnets until it finds one that no other cluster has, and keeps that until release.
func claimSubnet(draw func() netip.Addr) (subnet netip.Addr, release func(), err error) {
	for range 100 {
		subnet = draw()
		claim, err := net.Listen("tcp", netip.AddrPortFrom(subnet, claimPort).String())
		if err == nil {
			return subnet, func() { _ = claim.Close() }, nil
		}
		if !errors.Is(err, syscall.EADDRINUSE) {
			return subnet, func() {}, nil // not an address of this machine, so there is nothing to share
		}
	}
	return subnet, nil, fmt.Errorf("port %d is in use at every loopback address; stop what listens there", claimPort)
}

// NewAddress returns an address that the cluster has not used. Assign it to a stopped node to move that.
func (c *Cluster) NewAddress() (Address, error) {
	defaults, err := defaultPorts()
	if err != nil {
		return Address{}, err
	}
	c.lastIP = c.lastIP.Next()
	address := Address{c.lastIP, maps.Clone(defaults)}
	if probe, err := net.Listen("tcp", netip.AddrPortFrom(address.IP, 0).String()); err == nil {
		return address, probe.Close()
	}
	// macOS has only 127.0.0.1.
	address.IP = localhost
	for name := range address.Ports {
		listener, err := net.Listen("tcp", netip.AddrPortFrom(localhost, 0).String())
		if err != nil {
			return Address{}, err
		}
		defer listener.Close() // held, so that the next port differs
		address.Ports[name] = listener.Addr().(*net.TCPAddr).Port
	}
	return address, nil
}
