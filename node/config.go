package node

import (
	"cmp"
	"crypto/tls"
	"errors"
	"fmt"
	"math"
	"net/netip"
	"slices"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"dynring/coordination"
	"dynring/coordination/zab"
	"dynring/gossip"
	"dynring/table"
	"dynring/topology"
)

const (
	minMemory     = 64 << 20
	minSecretSize = 16

	minSessionTimeout = 200 * time.Millisecond
	maxSessionTimeout = 24 * time.Hour
)

// Config is a node's settings. Each is described under the flag of the same name.
type Config struct {
	Name, Zone, DataDir            string
	Listen                         netip.Addr
	Advertise                      string // "" is Listen
	HTTPPort, PeerPort, GossipPort int
	Join                           []string // HOST:PORT
	NewCluster                     bool
	Replicas, Voters               int // of a cluster that this node founds

	Secret        []byte
	SecondSecret  []byte
	AdminPassword string
	ClientTLS     *tls.Config
	Plaintext     bool
	// ZooKeeperAnonymous is --zk-anonymous.
	ZooKeeperAnonymous []netip.Prefix

	Memory, HintLimit, DiskReserve int64
	TabletSize                     int64
	RequestTimeout                 time.Duration

	CQLPort, ZooKeeperPort                                int
	ElectionTimeout, MinSessionTimeout, MaxSessionTimeout time.Duration
}

// DefaultConfig lacks only a name and a data folder.
func DefaultConfig() Config {
	return Config{
		Zone: "rack1", Listen: netip.AddrFrom4([4]byte{127, 0, 0, 1}),
		HTTPPort: 7070, PeerPort: 7071, GossipPort: 7072, CQLPort: 9042,
		Replicas: 3, Voters: 3,
		Memory: 512 << 20, HintLimit: 1 << 30, DiskReserve: 512 << 20,
		TabletSize: table.DefaultTabletSize, RequestTimeout: 5 * time.Second,

		ZooKeeperPort: 2181, ElectionTimeout: zab.DefaultElectionTimeout,
		MinSessionTimeout: coordination.DefaultMinSessionTimeout, MaxSessionTimeout: coordination.DefaultMaxSessionTimeout,
	}
}

func (c Config) host() string { return cmp.Or(c.Advertise, c.Listen.String()) }

func (c Config) at(port int) netip.AddrPort { return netip.AddrPortFrom(c.Listen, uint16(port)) }

// Validate names every setting that is wrong, or missing for the node to be safe.
func (c Config) Validate() error {
	var problems []error
	check := func(ok bool, format string, args ...any) {
		if !ok {
			problems = append(problems, fmt.Errorf(format, args...))
		}
	}
	check(isLabel(c.Name, gossip.MaxNameSize), "--name must have 1 to %d bytes, and no space, comma or slash", gossip.MaxNameSize)
	check(isLabel(c.Zone, gossip.MaxZoneSize), "--zone must have 1 to %d bytes, and no space, comma or slash", gossip.MaxZoneSize)
	check(c.DataDir != "", "--data-dir is empty")
	check(c.Listen.IsValid(), "--listen must be an IP address")
	advertised, notIP := netip.ParseAddr(c.host())
	check(!advertised.IsUnspecified(), "--listen %s needs --advertise, the host name or IP at which others reach this node", c.Listen)
	check(notIP == nil || isLabel(c.Advertise, gossip.MaxHostSize) && !strings.Contains(c.Advertise, ":"), "--advertise must be a host name or an IP, without a port")

	ports := []int{c.HTTPPort, c.PeerPort, c.GossipPort, c.ZooKeeperPort, c.CQLPort}
	for i, name := range []string{"http", "peer", "gossip", "zookeeper", "cql"} {
		check(ports[i] > 0 && ports[i] <= math.MaxUint16, "--%s-port must be from 1 to 65535", name)
		check(!slices.Contains(ports[:i], ports[i]), "--%s-port %d is taken by another of this node's ports", name, ports[i])
	}
	check(c.Replicas >= 1 && c.Replicas <= topology.MaxN, "--replicas must be from 1 to %d", topology.MaxN)
	check(c.Voters == 3 || c.Voters == 5, "--voters must be 3 or 5")
	check(c.Memory >= minMemory, "--memory must be at least %dMiB", minMemory>>20)
	check(c.HintLimit >= 0 && c.DiskReserve >= 0, "--hint-limit and --disk-reserve cannot be negative")
	check(c.TabletSize >= table.MinTabletSize, "--tablet-size must be at least %dKiB", table.MinTabletSize>>10)
	check(c.RequestTimeout >= 100*time.Millisecond, "--request-timeout must be at least 100ms")
	check(c.ElectionTimeout >= zab.MinElectionTimeout, "--election-timeout must be at least %v", zab.MinElectionTimeout)
	check(c.MinSessionTimeout >= minSessionTimeout, "--min-session-timeout must be at least %v", minSessionTimeout)
	check(c.MaxSessionTimeout >= c.MinSessionTimeout && c.MaxSessionTimeout <= maxSessionTimeout, "--max-session-timeout must be from --min-session-timeout (%v) to 24h", c.MinSessionTimeout)

	check(c.Secret == nil || len(c.Secret) >= minSecretSize, "the cluster secret (--secret-file) must have at least %d bytes; make one with: openssl rand -base64 32", minSecretSize)
	check(c.SecondSecret == nil || c.Secret != nil && len(c.SecondSecret) >= minSecretSize, "--second-secret-file needs --secret-file, and a secret of at least %d bytes", minSecretSize)
	check(c.ClientTLS == nil || !c.Plaintext, "--plaintext and --tls-cert rule each other out")
	if c.Listen.IsValid() && !c.Listen.IsLoopback() {
		const why = "other machines can reach --listen %s, so it needs "
		check(c.Secret != nil, why+"--secret-file, with a secret that all nodes share (dynctl setup writes all such files)", c.Listen)
		check(c.AdminPassword != "", why+"--admin-password-file", c.Listen)
		check(c.ClientTLS != nil || c.Plaintext, why+"--tls-cert and --tls-key, or else --plaintext", c.Listen)
	}
	return errors.Join(problems...)
}

func isLabel(s string, maxSize int) bool {
	return s != "" && len(s) <= maxSize && utf8.ValidString(s) &&
		!strings.ContainsFunc(s, func(r rune) bool { return r == ',' || r == '/' || r == ' ' || !unicode.IsPrint(r) })
}

// The shares of Memory that are handed out. They are limits, which few nodes reach all at once.
func (c Config) cacheSize() int64    { return c.Memory / 8 }
func (c Config) treeSize() int64     { return c.Memory / 2 }
func (c Config) watchSize() int64    { return c.Memory / 4 }
func (c Config) inFlightSize() int64 { return c.Memory / 8 }

// queueSize lets all that clients have in flight wait for the disk, or for one peer.
func (c Config) queueSize() int64 { return max(c.inFlightSize()*3/2, 40<<20) }
