package harness

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"net/netip"
	"path/filepath"
	"strconv"
)

// Options shape a cluster. The zero value gives three small nodes.
type Options struct {
	Nodes         int      // 0 means 3
	Flags         []string // for every node; they beat the harness's own
	Secure        bool     // a secret, a password and TLS for clients
	DefaultMemory bool     // dynd's own --memory, not the least it takes
	Patient       bool     // time-outs for requests and elections that outlast a stall of a busy machine

	subnet netip.Addr // the address before the first node's; by default a random one on loopback
}

// A Cluster is a set of dynd processes. Its methods and fields are for one goroutine,
// but requests and dynctl may be run from many.
type Cluster struct {
	Nodes []*Node
	// Join is what a starting node gets as --join: at first, the gossip addresses of the founders.
	Join []string
	// Credentials is nil unless the cluster is Secure.
	Credentials *Credentials

	options Options
	dir     string
	lastIP  netip.Addr
	release func() // gives up the subnet
	http    *http.Client
}

// NewCluster lays out a cluster in dir and starts nothing. The caller must Close it.
func NewCluster(dir string, o Options) (_ *Cluster, err error) {
	c := &Cluster{options: o, dir: dir, lastIP: o.subnet, release: func() {}}
	if !o.subnet.IsValid() {
		if c.lastIP, c.release, err = claimSubnet(randomSubnet); err != nil {
			return nil, err
		}
	}
	defer func() {
		if err != nil {
			c.release()
		}
	}()
	transport := &http.Transport{MaxIdleConnsPerHost: 64}
	if o.Secure {
		if c.Credentials, err = newCredentials(dir, c.lastIP); err != nil {
			return nil, err
		}
		transport.TLSClientConfig = c.Credentials.TLS.Clone()
	}
	c.http = &http.Client{Transport: transport, Timeout: Patience}
	for range cmp.Or(o.Nodes, 3) {
		if _, err := c.Add(); err != nil {
			return nil, err
		}
	}
	c.Join = c.Addrs("gossip")
	return c, nil
}

// Add lays out one more node, named n1, n2... in turn, and does not start it.
func (c *Cluster) Add() (*Node, error) {
	address, err := c.NewAddress()
	if err != nil {
		return nil, err
	}
	name := "n" + strconv.Itoa(len(c.Nodes)+1)
	n := &Node{Address: address, Name: name, DataDir: filepath.Join(c.dir, name), cluster: c}
	c.Nodes = append(c.Nodes, n)
	return n, nil
}

// Addrs returns every node's HOST:PORT for the named port, such as "http".
func (c *Cluster) Addrs(port string) (addresses []string) {
	for _, n := range c.Nodes {
		addresses = append(addresses, n.Addr(port))
	}
	return addresses
}

// Start starts the nodes that are not running, and waits until all are ready.
func (c *Cluster) Start() error {
	for _, n := range c.Nodes {
		if !n.Running() {
			if err := n.Launch(); err != nil {
				return err
			}
		}
	}
	for _, n := range c.Nodes {
		if err := n.AwaitReady(); err != nil {
			return err
		}
	}
	return nil
}

// AwaitSettled waits until every running node reports that the cluster has settled.
func (c *Cluster) AwaitSettled() error {
	return Await(func() error {
		for _, n := range c.Nodes {
			if !n.Running() {
				continue
			}
			report, err := n.Status()
			if err != nil {
				return err
			}
			if !report.Settled {
				return fmt.Errorf("%s is not settled: %+v", n.Name, report)
			}
		}
		return nil
	})
}

// Close kills every node, and reports any race or panic in their logs.
func (c *Cluster) Close() error {
	var faults []error
	for _, n := range c.Nodes {
		n.Kill()
		if err := CheckLog(n.Log()); err != nil {
			faults = append(faults, fmt.Errorf("%s: %w", n.Name, err))
		}
	}
	c.http.CloseIdleConnections()
	c.release()
	return errors.Join(faults...)
}
