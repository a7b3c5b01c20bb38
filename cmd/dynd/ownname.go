package main

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/netip"
	"slices"

	"dynring/node"
	"dynring/transport"
)

// ownName is a network on which the node's name stands for the address that others know it by.
type ownName struct {
	transport.Network
	name    string
	address netip.Addr
}

func (n ownName) Resolve(ctx context.Context, host string) ([]netip.Addr, error) {
	if host == n.name {
		return []netip.Addr{n.address}, nil
	}
	return n.Network.Resolve(ctx, host)
}

// seenFromOutside undoes a habit of Debian and Ubuntu, whose /etc/hosts gives the machine's own
// name as 127.0.1.1. A node would gossip that address, and no other could reach it.
func seenFromOutside(ctx context.Context, network transport.Network, config node.Config, log *slog.Logger) (transport.Network, error) {
	if config.Listen.IsLoopback() || config.Advertise == "" || config.Advertise == "localhost" || net.ParseIP(config.Advertise) != nil {
		return network, nil
	}
	own, err := network.Resolve(ctx, config.Advertise)
	if err != nil || slices.ContainsFunc(own, isOutside) {
		return network, nil // the node reports a name that does not resolve
	}
	address := config.Listen
	if address.IsUnspecified() {
		address, err = addressTowards(ctx, network, config.Join)
	}
	switch {
	case address.IsValid():
		return ownName{network, config.Advertise, address}, nil
	case err != nil:
		return nil, fmt.Errorf("--advertise %s is %s on this machine, and no node of --join shows its real address; put that in /etc/hosts or --listen: %w", config.Advertise, own[0], err)
	}
	log.Warn("no other machine can join, since --advertise is a loopback address here; put the real one in /etc/hosts or --listen", "advertise", config.Advertise, "address", own[0])
	return network, nil
}

func isOutside(address netip.Addr) bool { return !address.IsLoopback() }

// addressTowards returns the address from which this machine would call the first seed on
// another. It sends nothing to the seed.
func addressTowards(ctx context.Context, network transport.Network, seeds []string) (_ netip.Addr, failures error) {
	for _, seed := range seeds {
		host, port, _ := net.SplitHostPort(seed) // the settings have checked it
		addresses, err := network.Resolve(ctx, host)
		failures = errors.Join(failures, err)
		for _, address := range addresses {
			if !isOutside(address) {
				continue
			}
			route, err := net.Dial("udp", net.JoinHostPort(address.String(), port))
			if failures = errors.Join(failures, err); err == nil {
				defer route.Close()
				return route.LocalAddr().(*net.UDPAddr).AddrPort().Addr().Unmap(), nil
			}
		}
	}
	return netip.Addr{}, failures
}
