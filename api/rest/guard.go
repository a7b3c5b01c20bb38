package rest

import (
	"crypto/sha256"
	"crypto/subtle"
	"fmt"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"strings"

	"dynring/api/wire"
)

// guard decides who may ask at all.
type guard struct {
	login []byte // the hash of "admin:PASSWORD"; nil on an open node
	hosts []string
}

func newGuard(password string, hosts []string) guard {
	g := guard{hosts: append([]string{"localhost"}, hosts...)}
	if password != "" {
		sum := hashLogin("admin", password)
		g.login = sum[:]
	}
	return g
}

// hashLogin gives every login one length, so that a comparison's time reveals nothing.
func hashLogin(user, password string) [sha256.Size]byte {
	return sha256.Sum256([]byte(user + ":" + password))
}

func (g guard) check(c *call, public bool) error {
	// A browser attaches a login that it remembers, so a password is no guard against other sites.
	if fromOtherSite(c) {
		return &httpError{http.StatusForbidden, wire.CodeForbidden, "a web page of another site may not use this node; call it from your server"}
	}
	if g.login == nil {
		return g.checkHost(c.r.Host)
	}
	if public {
		return nil
	}
	user, password, given := c.r.BasicAuth()
	if sum := hashLogin(user, password); subtle.ConstantTimeCompare(sum[:], g.login) == 1 {
		return nil
	}
	c.w.Header().Set("WWW-Authenticate", `Basic realm="dynring", charset="UTF-8"`)
	message := "this node needs a login; use HTTP Basic, or dynctl --password-file"
	if given {
		message = "the user name or the password is wrong"
	}
	return &httpError{http.StatusUnauthorized, wire.CodeUnauthorized, message}
}

// checkHost defeats DNS rebinding, where a page's own name is made to point at loopback.
func (g guard) checkHost(hostPort string) error {
	host := (&url.URL{Host: hostPort}).Hostname()
	if ip, err := netip.ParseAddr(host); err == nil && ip.IsLoopback() {
		return nil
	}
	// No browser leaves the Host out.
	if host == "" || slices.ContainsFunc(g.hosts, func(known string) bool { return strings.EqualFold(known, host) }) {
		return nil
	}
	return &httpError{http.StatusForbidden, wire.CodeForbidden, fmt.Sprintf(
		"a node without a password answers only as localhost or a loopback address, not as %.100q; use one of those, or set --admin-password-file", host)}
}

// fromOtherSite goes by the headers that a browser sets and a page cannot.
func fromOtherSite(c *call) bool {
	switch c.header("Sec-Fetch-Site") {
	case "same-origin", "none":
		return false
	case "":
		origin := c.header("Origin")
		return origin != "" && origin != "http://"+c.r.Host && origin != "https://"+c.r.Host
	}
	// Following a link shows the reply to the user alone.
	return c.r.Method != http.MethodGet || c.header("Sec-Fetch-Dest") != "document"
}
