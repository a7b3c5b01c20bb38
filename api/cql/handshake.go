package cql

import (
	"errors"
	"net/netip"
	"strings"
	"time"

	"dynring/api/cql/fault"
	"dynring/api/cql/frame"
	"dynring/api/cql/system"
	"dynring/auth"
	"dynring/quorum"
)

// stage is how far a connection's handshake has come.
type stage int

const (
	fresh stage = iota
	loggingIn
	open
)

// readyWait is how long STARTUP waits for a node that is not ready. Drivers come as soon as
// a peer tells them of it, and after a refusal they stay away for a while.
const readyWait = 1500 * time.Millisecond

// converse answers all that is not a statement.
func (c *conn) converse(r *request) error {
	if err := r.open(); err != nil {
		return err
	}
	switch {
	case r.Op == frame.OpOptions:
		r.reply(frame.OpSupported, appendSupported(r.out))
		return nil
	case r.Op == frame.OpStartup && c.stage == fresh:
		return c.startup(r)
	case r.Op == frame.OpAuthResponse && c.stage == loggingIn:
		return c.logIn(r)
	case r.Op == frame.OpRegister && c.stage == open:
		return c.register(r)
	}
	expected := [...]string{fresh: "STARTUP or OPTIONS", loggingIn: "AUTH_RESPONSE: this node needs a login", open: "a query"}
	return fault.Errorf(fault.Protocol, "unexpected opcode 0x%02X; expecting %s", byte(r.Op), expected[c.stage])
}

func appendSupported(dst []byte) []byte {
	dst = frame.AppendShort(dst, 3)
	dst = frame.AppendStrings(frame.AppendString(dst, "CQL_VERSION"), system.CQLVersion)
	dst = frame.AppendStrings(frame.AppendString(dst, "COMPRESSION"), frame.CompressionNames...)
	return frame.AppendStrings(frame.AppendString(dst, "PROTOCOL_VERSIONS"), "4/v4")
}

func (c *conn) startup(r *request) error {
	options := map[string]string{}
	for range r.in.Count() {
		name := r.in.Text()
		options[strings.ToUpper(name)] = r.in.Text()
	}
	if err := r.in.Err(); err != nil {
		return err
	}
	if version := options["CQL_VERSION"]; !strings.HasPrefix(version, "3.") {
		return fault.Errorf(fault.Protocol, "STARTUP has CQL_VERSION %q; this node speaks %s", version, system.CQLVersion)
	}
	if name, given := options["COMPRESSION"]; given {
		if c.compression = frame.CompressionNamed(strings.ToLower(name)); c.compression == nil {
			return fault.Errorf(fault.Protocol, "unknown compression %q; there are %v", name, frame.CompressionNames)
		}
	}
	if c.server.Users.Open() {
		c.login = c.server.Users.Admin()
		return c.welcome(r, frame.OpReady, nil)
	}
	c.stage = loggingIn
	r.reply(frame.OpAuthenticate, frame.AppendString(r.out, "org.apache.cassandra.auth.PasswordAuthenticator"))
	return nil
}

// logIn checks a SASL PLAIN token: an identity, which is ignored, the user and the password, with zero bytes between.
func (c *conn) logIn(r *request) (err error) {
	_, given, _ := strings.Cut(string(r.in.Bytes()), "\x00")
	user, password, _ := strings.Cut(given, "\x00")
	client, _ := netip.ParseAddrPort(c.socket.RemoteAddr().String()) // Those without an address count as one.
	switch c.login, err = c.server.Users.LogIn(c.server.ctx, client.Addr(), user, password); {
	case errors.Is(err, auth.ErrLogin):
		return fault.Errorf(fault.BadCredentials, "%v", err)
	case errors.Is(err, quorum.ErrOverloaded):
		return fault.Errorf(fault.Overloaded, "%v", err)
	case err != nil:
		return fault.Errorf(fault.Bootstrapping, "%v", err)
	}
	c.unwatch = c.login.Watch(c.login.Valid, c.outbox.finish)
	return c.welcome(r, frame.OpAuthSuccess, frame.AppendBytes(r.out, nil))
}

// welcome ends the handshake, if the node is fit to be used.
func (c *conn) welcome(r *request, op frame.Opcode, body []byte) error {
	const pause = 20 * time.Millisecond
	err := c.server.ready()
	for waited := time.Duration(0); err != nil && waited < readyWait && !c.server.draining.Load(); waited += pause {
		time.Sleep(pause)
		err = c.server.ready()
	}
	if err != nil {
		return fault.Errorf(fault.Bootstrapping, "%v", err)
	}
	c.stage = open
	c.pass.Welcome()
	_ = c.socket.SetReadDeadline(time.Time{}) // If this fails, so does the next read.
	r.reply(op, body)
	return nil
}

func (s *Server) ready() error {
	if err := s.Ready(); err != nil || s.watching.Load() {
		return err
	}
	return errors.New("this node is starting")
}
