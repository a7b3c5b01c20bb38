package rest

import (
	"crypto/subtle"
	"errors"
	"fmt"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"strings"

	"dynring/api/wire"
	"dynring/auth"
)

// guard decides who may ask at all.
type guard struct {
	users *auth.Users
	hosts []string
}

func newGuard(users *auth.Users, hosts []string) guard {
	return guard{users, append([]string{"localhost"}, hosts...)}
}

// lastLogin spares a connection the decoding and hashing of the same login for each request.
type lastLogin struct {
	header []byte
	login  auth.Login
}

// check fills c.login.
func (g guard) check(c *call, public bool) error {
	// A browser attaches a login that it remembers, so a password is no guard against other sites.
	if fromOtherSite(c) {
		return &httpError{http.StatusForbidden, wire.CodeForbidden, "a web page of another site may not use this node; call it from your server"}
	}
	if g.users.Open() {
		c.login = g.users.Admin()
		return g.checkHost(c.r.Host)
	}
	if public {
		return nil
	}
	last, header := &c.caller.last, []byte(c.header("Authorization"))
	if subtle.ConstantTimeCompare(header, last.header) == 1 && last.login.Valid() {
		c.login = last.login
		return nil
	}
	message := "this node needs a login; use HTTP Basic, or dynctl --password-file"
	if user, password, given := c.r.BasicAuth(); given {
		client, _ := netip.ParseAddrPort(c.r.RemoteAddr) // Those without an address count as one.
		var err error
		if c.login, err = g.users.LogIn(c.r.Context(), client.Addr(), user, password); !errors.Is(err, auth.ErrLogin) {
			*last = lastLogin{slices.Clone(header), c.login}
			return err
		}
		message = err.Error()
	}
	c.w.Header().Set("WWW-Authenticate", `Basic realm="dynring", charset="UTF-8"`)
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
