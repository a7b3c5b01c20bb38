package main

import (
	"fmt"
	"log/slog"
	"net"
	"net/netip"
	"os"
	"strconv"
	"strings"

	"github.com/spf13/pflag"

	"dynring/node"
)

// settings holds all that a user can set. Each flag writes straight into its field, and
// variables and the file go through the same flags, so every source has one parser.
type settings struct {
	flags *pflag.FlagSet
	node  node.Config

	file                          string
	secretFile, adminPasswordFile string
	tlsCert, tlsKey               string
	logLevel                      slog.Level
	logJSON                       bool
	secondSecretFile              string
	zooKeeperAnonymous            []string
}

func defaultSettings() *settings {
	s := &settings{flags: pflag.NewFlagSet("dynd", pflag.ContinueOnError), node: node.DefaultConfig()}
	f, c := s.flags, &s.node
	host, _ := os.Hostname() // without one, validation asks for --name

	// One line makes a flag, a variable and a key in the file. "dynd dev" steps those named *-port.
	f.StringVar(&s.file, "config", "", "settings `file`: .yaml, .toml or .json")
	f.StringVar(&c.Name, "name", host, "this node's name, unique in its cluster")
	f.StringVar(&c.Zone, "zone", c.Zone, "rack or availability zone; a key's copies go to different ones")
	f.StringVar(&c.DataDir, "data-dir", "dynring-data", "`folder` for this node's data")
	f.Var(ipValue{&c.Listen}, "listen", "`IP` address to bind")
	f.StringVar(&c.Advertise, "advertise", c.Advertise, "`host` name or IP at which others reach this node (default: --listen)")
	f.Var(whole(&c.HTTPPort), "http-port", "port for clients")
	f.Var(whole(&c.PeerPort), "peer-port", "port for calls between nodes")
	f.Var(whole(&c.GossipPort), "gossip-port", "port for gossip, TCP and UDP")
	f.Var(whole(&c.CQLPort), "cql-port", "port for Cassandra clients")
	f.Var(whole(&c.ZooKeeperPort), "zookeeper-port", "port for ZooKeeper clients")
	f.StringSliceVar(&c.Join, "join", nil, "`HOST[:PORT],...` of the gossip ports of the first nodes, the same list on every node")
	f.BoolVar(&c.NewCluster, "new-cluster", false, "let a fresh node with nobody to join found a cluster of one, off loopback")
	f.Var(whole(&c.Replicas), "replicas", "copies of each key (N) in a new cluster")
	f.Var(whole(&c.Voters), "voters", "nodes of a new cluster that vote on coordination: 3 or 5")
	f.StringVar(&s.secretFile, "secret-file", "", "`file` with the secret that all nodes share (or set "+secretVariable+")")
	f.StringVar(&s.secondSecretFile, "second-secret-file", "", "`file` with another secret to accept from nodes, while the secret is being changed (or set "+secondSecretVariable+")")
	f.StringVar(&s.adminPasswordFile, "admin-password-file", "", "`file` with the password of user admin (or set "+passwordVariable+")")
	f.StringVar(&s.tlsCert, "tls-cert", "", "PEM `file` with the certificate chain shown to clients")
	f.StringVar(&s.tlsKey, "tls-key", "", "PEM `file` with that certificate's key")
	f.BoolVar(&c.Plaintext, "plaintext", false, "serve clients without TLS, off loopback")
	f.StringSliceVar(&s.zooKeeperAnonymous, "zk-anonymous", nil, "`CIDR,...` from which ZooKeeper clients need no login, and act as user anonymous")
	f.Var(size(&c.Memory), "memory", "memory that the node keeps within")
	f.Var(size(&c.HintLimit), "hint-limit", "most disk for writes kept for nodes that are down; 0 keeps none")
	f.Var(size(&c.DiskReserve), "disk-reserve", "free disk below which writes are refused")
	f.Var(size(&c.TabletSize), "tablet-size", "size at which a tablet of an ordered table splits; the same on all nodes")
	f.DurationVar(&c.RequestTimeout, "request-timeout", c.RequestTimeout, "how long a request waits for its quorum")
	f.DurationVar(&c.ElectionTimeout, "election-timeout", c.ElectionTimeout, "silence after which the coordination leader is given up; the same on all nodes")
	f.DurationVar(&c.MinSessionTimeout, "min-session-timeout", c.MinSessionTimeout, "shortest time-out granted to a ZooKeeper session")
	f.DurationVar(&c.MaxSessionTimeout, "max-session-timeout", c.MaxSessionTimeout, "longest time-out granted to a ZooKeeper session")
	f.TextVar(&s.logLevel, "log-level", slog.LevelInfo, "least `level` logged: debug, info, warn or error")
	f.BoolVar(&s.logJSON, "log-json", false, "log in JSON")
	return s
}

// load completes the parsed flags from the environment and the files, and checks the result.
func (s *settings) load() error {
	if err := s.readSources(); err != nil {
		return err
	}
	if err := s.readCredentials(); err != nil {
		return err
	}
	seeds, err := seedAddresses(s.node.Join)
	if err != nil {
		return err
	}
	s.node.Join = seeds
	if s.node.ZooKeeperAnonymous, err = parseNetworks(s.zooKeeperAnonymous); err != nil {
		return err
	}
	return s.node.Validate()
}

// parseNetworks refuses 10.1.2.3/8, which may be meant as one machine and would admit millions.
func parseNetworks(entries []string) (networks []netip.Prefix, err error) {
	for _, entry := range entries {
		if entry = strings.TrimSpace(entry); entry == "" {
			continue
		}
		network, err := netip.ParsePrefix(entry)
		if err != nil || network != network.Masked() || network.Addr().Is4In6() {
			return nil, fmt.Errorf("--zk-anonymous: %q is not a network such as 10.1.0.0/16, or 10.1.2.3/32 for one machine", entry)
		}
		networks = append(networks, network)
	}
	return networks, nil
}

// seedAddresses gives every entry of --join a port.
func seedAddresses(entries []string) (seeds []string, err error) {
	for _, entry := range entries {
		if entry = strings.TrimSpace(entry); entry == "" {
			continue
		}
		host, port, err := net.SplitHostPort(entry)
		if err != nil {
			host, port = strings.Trim(entry, "[]"), strconv.Itoa(node.DefaultConfig().GossipPort)
		}
		_, notIP := netip.ParseAddr(host)
		number, badPort := strconv.ParseUint(port, 10, 16)
		if host == "" || notIP != nil && strings.ContainsAny(host, " \t\r\n:/;@") || badPort != nil || number == 0 {
			return nil, fmt.Errorf("--join: %q is not HOST or HOST:PORT; separate entries with commas", entry)
		}
		seeds = append(seeds, net.JoinHostPort(host, strconv.FormatUint(number, 10)))
	}
	return seeds, nil
}
