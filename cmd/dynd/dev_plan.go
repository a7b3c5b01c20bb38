package main

import (
	"errors"
	"fmt"
	"net"
	"net/netip"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/spf13/pflag"
)

const (
	maxDevNodes = 32
	// portStep separates the nodes' ports where they must share one address.
	portStep = 10
)

// A devNode is one process of a development cluster.
type devNode struct {
	name string
	http string // HOST:PORT
	log  string
	args []string
}

func devNodeName(i int) string { return "n" + strconv.Itoa(i+1) }

// countDevNodes returns how many nodes an earlier run left in the folder.
func countDevNodes(dir string) (count int) {
	for ; ; count++ {
		if _, err := os.Stat(filepath.Join(dir, devNodeName(count))); err != nil {
			return count
		}
	}
}

func holdsNode(dir string) bool {
	_, err := os.Stat(filepath.Join(dir, "identity"))
	return err == nil
}

// checkNotDev keeps a node from starting empty beside the data that its user is looking for.
func checkNotDev(dir string) error {
	if holdsNode(filepath.Join(dir, devNodeName(0))) && !holdsNode(dir) {
		return fmt.Errorf("%s holds the nodes of dynd dev; run that, or choose another --data-dir", dir)
	}
	return nil
}

// planDev gives each node the next address after --listen or, where those cannot be bound, the next ports.
func planDev(s *settings, count int, canBind func(netip.Addr) bool) ([]devNode, error) {
	if err := checkDev(s, count); err != nil {
		return nil, err
	}
	addresses, step := []netip.Addr{s.node.Listen}, 0
	for len(addresses) < count {
		next := addresses[len(addresses)-1].Next()
		if !next.IsLoopback() || !canBind(next) {
			step = portStep
		}
		addresses = append(addresses, next)
	}
	nodes := make([]devNode, count)
	var seeds []string
	for i, address := range addresses {
		if step > 0 {
			address = s.node.Listen
		}
		at := func(port int) string { return net.JoinHostPort(address.String(), strconv.Itoa(port+i*step)) }
		name := devNodeName(i)
		dir := filepath.Join(s.node.DataDir, name)
		args := append(sharedArguments(s.flags, i*step), "--name="+name, "--data-dir="+dir, "--listen="+address.String())
		nodes[i] = devNode{name: name, http: at(s.node.HTTPPort), log: dir + ".log", args: args}
		seeds = append(seeds, at(s.node.GossipPort))
	}
	for i := range nodes {
		nodes[i].args = append(nodes[i].args, "--join="+strings.Join(seeds, ","))
	}
	return nodes, nil
}

func checkDev(s *settings, count int) error {
	switch found := countDevNodes(s.node.DataDir); {
	case count < 1 || count > maxDevNodes:
		return fmt.Errorf("--nodes must be from 1 to %d", maxDevNodes)
	case found == 0 && holdsNode(s.node.DataDir):
		return fmt.Errorf("%s holds the data of a single node; run dynd without dev, or choose another --data-dir", s.node.DataDir)
	case count < found:
		return fmt.Errorf("%s holds a cluster of %d nodes; leave out --nodes, or choose another --data-dir", s.node.DataDir, found)
	case !s.node.Listen.IsLoopback() || s.node.ClientTLS != nil:
		return errors.New("dynd dev runs on loopback, without TLS; for anything else, start each node with dynd")
	case len(s.node.Join) > 0 || s.node.Advertise != "" || s.flags.Changed("name"):
		return errors.New("dynd dev chooses --name, --advertise and --join itself; leave them out")
	}
	return nil
}

// sharedArguments repeats the user's flags, and every port raised by offset.
// The nodes read the variables and the settings file themselves.
func sharedArguments(flags *pflag.FlagSet, offset int) (args []string) {
	flags.VisitAll(func(f *pflag.Flag) {
		if port, ok := f.Value.(*wholeValue); ok && strings.HasSuffix(f.Name, "-port") && *port != 0 {
			args = append(args, fmt.Sprintf("--%s=%d", f.Name, int(*port)+offset))
		} else if list, ok := f.Value.(pflag.SliceValue); ok && f.Changed {
			args = append(args, fmt.Sprintf("--%s=%s", f.Name, strings.Join(list.GetSlice(), ",")))
		} else if f.Changed {
			args = append(args, fmt.Sprintf("--%s=%s", f.Name, f.Value))
		}
	})
	return args
}

func tryListen(address string) error {
	listener, err := net.Listen("tcp", address)
	if err != nil {
		return err
	}
	return listener.Close()
}

func canBind(address netip.Addr) bool {
	return tryListen(netip.AddrPortFrom(address, 0).String()) == nil
}
