// Package client talks to a dynring cluster over HTTP.
//
// A Client stays with one node and moves to the next when that one fails it. It repeats
// a request only when that is safe: any read, and a write that is known not to have
// happened. A write that may have happened fails with ErrUnknownOutcome.
package client

import (
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/base64"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"time"
)

const (
	defaultPort    = "7070"
	defaultTimeout = 15 * time.Second
	connectTimeout = 3 * time.Second
)

// Config says where the cluster is and how to log in.
type Config struct {
	// Addrs lists nodes as HOST[:PORT], or with http:// or https:// in front. The default is 127.0.0.1:7070.
	Addrs []string
	// User ("admin" by default) and Password are sent when Password is set.
	User, Password string
	// CA holds the PEM certificates that the nodes' own must chain to. Setting it turns on
	// HTTPS; without it, an https:// address is checked against the system's roots.
	CA []byte
	// Timeout is how long one node may take to answer, on top of the time that a large
	// body needs. Keep it above the nodes' own request time-out. The default is 15 s.
	Timeout time.Duration
	// Dial replaces the system's dialer.
	Dial func(ctx context.Context, network, address string) (net.Conn, error)
}

// Client is safe for concurrent use.
type Client struct {
	nodes     []url.URL
	preferred atomic.Int32 // index of the node to try first
	login     []string     // the Authorization header, if any
	timeout   time.Duration
	transport *http.Transport
}

// New checks the configuration. It opens no connection.
func New(config Config) (*Client, error) {
	c := &Client{
		timeout: cmp.Or(config.Timeout, defaultTimeout),
		transport: &http.Transport{
			DialContext:           config.Dial,
			TLSHandshakeTimeout:   connectTimeout,
			ExpectContinueTimeout: time.Second,
			IdleConnTimeout:       time.Minute, // below the server's, or a write could meet a closing connection
			MaxIdleConnsPerHost:   1024,
			DisableCompression:    true,
		},
	}
	if config.Password != "" {
		c.login = []string{"Basic " + base64.StdEncoding.EncodeToString([]byte(cmp.Or(config.User, "admin")+":"+config.Password))}
	}
	if config.Dial == nil {
		c.transport.DialContext = (&net.Dialer{Timeout: connectTimeout}).DialContext
	}
	if config.CA != nil {
		roots := x509.NewCertPool()
		if !roots.AppendCertsFromPEM(config.CA) {
			return nil, errors.New("the CA holds no PEM certificate")
		}
		c.transport.TLSClientConfig = &tls.Config{RootCAs: roots, MinVersion: tls.VersionTLS12}
	}
	if len(config.Addrs) == 0 {
		config.Addrs = []string{"127.0.0.1"}
	}
	for _, address := range config.Addrs {
		node, err := parseAddress(strings.TrimSpace(address), config.CA != nil)
		if err != nil {
			return nil, err
		}
		c.nodes = append(c.nodes, node)
	}
	return c, nil
}

// With returns a client that has the same login and connections, and more nodes, given as
// HOST:PORT, to go on to.
func (c *Client) With(addresses []string) *Client {
	wider := &Client{nodes: slices.Clone(c.nodes), login: c.login, timeout: c.timeout, transport: c.transport}
	for _, address := range addresses {
		wider.nodes = append(wider.nodes, url.URL{Scheme: c.nodes[0].Scheme, Host: address})
	}
	return wider
}

// Close drops the idle connections.
func (c *Client) Close() { c.transport.CloseIdleConnections() }

func parseAddress(address string, hasCA bool) (url.URL, error) {
	scheme, host, hasScheme := strings.Cut(address, "://")
	if !hasScheme {
		scheme, host = "http", address
		if hasCA {
			scheme = "https"
		}
	}
	if hasCA && scheme == "http" {
		return url.URL{}, fmt.Errorf("the address %q would not use the CA; drop http:// or the CA", address)
	}
	if strings.Contains(host, "@") {
		return url.URL{}, errors.New("an address must not hold a login; give the user and password apart from it")
	}
	host = strings.TrimSuffix(host, "/")
	if strings.Contains(host, ":") && net.ParseIP(host) != nil {
		host = "[" + host + "]"
	}
	bad := fmt.Errorf("the address %q is not of the form HOST[:PORT]", address)
	parsed, err := url.Parse("//" + host)
	if err != nil || parsed.Host != host || parsed.Hostname() == "" || scheme != "http" && scheme != "https" {
		return url.URL{}, bad
	}
	port := cmp.Or(parsed.Port(), defaultPort)
	if _, err := strconv.ParseUint(port, 10, 16); err != nil {
		return url.URL{}, bad
	}
	return url.URL{Scheme: scheme, Host: net.JoinHostPort(parsed.Hostname(), port)}, nil
}
