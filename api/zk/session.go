package zk

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"dynring/coordination"
	"dynring/coordination/jute"
	"dynring/coordination/tree"
	"dynring/quorum"
)

const (
	protocolVersion = 0
	// Every write carries its connection's logins, so they are few and short.
	maxLogins    = 16
	maxUserBytes = 255
)

// greeting is a connection's first frame.
type greeting struct {
	lastZxid int64
	session  tree.Session // with ID 0 to ask for a new one
	// Older clients end the frame before the read-only flag, and expect the same of the reply.
	hasReadOnlyFlag bool
}

func parseGreeting(frame []byte) (greeting, error) {
	r := jute.NewReader(frame)
	version := r.Int()
	g := greeting{lastZxid: r.Long()}
	g.session.Timeout = time.Duration(r.Int()) * time.Millisecond
	g.session.ID = tree.SessionID(r.Long())
	copy(g.session.Password[:], r.Buffer())
	g.hasReadOnlyFlag = len(r.Rest()) > 0
	if version != protocolVersion {
		return g, fmt.Errorf("unknown protocol version %d", version)
	}
	return g, r.Err()
}

// handshake closes without a word on any failure but expiry: the client then tries another
// node, whereas on hearing that its session has expired it gives up its locks.
func (c *conn) handshake() error {
	frame, err := c.readFrame()
	if err != nil {
		return err
	}
	g, err := parseGreeting(frame)
	if err != nil {
		return err
	}
	var granted tree.Session // Zero tells the client that its session has expired.
	if err = c.establish(g); err == nil {
		granted = c.record
	} else if !errors.Is(err, coordination.ErrSessionExpired) {
		return err
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.send(func(b []byte) []byte {
		b, start := jute.BeginFrame(b)
		b = jute.AppendInt(jute.AppendCount(b, protocolVersion), int32(granted.Timeout.Milliseconds()))
		b = jute.AppendBuffer(jute.AppendLong(b, granted.ID), granted.Password[:])
		if g.hasReadOnlyFlag {
			b = jute.AppendBool(b, false)
		}
		jute.EndFrame(b, start)
		return b
	})
	return err
}

func (c *conn) establish(g greeting) error {
	service, record := c.server.Service, g.session
	if record.ID == 0 {
		record = coordination.DrawSession()
	}
	record.Timeout = service.SessionTimeout(g.session.Timeout)
	ctx, cancel := context.WithTimeout(c.ctx, record.Timeout)
	defer cancel()
	if err := service.Barrier(ctx); err != nil {
		return err
	}
	var zxid int64
	var known bool
	service.Read(func(v coordination.View) { zxid, known = v.Zxid(), v.Knows(record) })
	if g.lastZxid > zxid {
		return fmt.Errorf("the client has seen zxid %#x, which this cluster has not reached", g.lastZxid)
	}
	if c.resuming = g.session.ID != 0; c.resuming && !known {
		return coordination.ErrSessionExpired
	}
	c.mu.Lock()
	c.record = record
	c.mu.Unlock()
	if err := c.admitUnasked(); err != nil || len(c.rights) == 0 {
		return err // The login attaches the session, so that a stranger writes nothing.
	}
	return c.attach()
}

func (c *conn) attach() (err error) {
	attach := c.server.Service.Open
	if c.resuming {
		attach = c.server.Service.Resume
	}
	ctx, cancel := context.WithTimeout(c.ctx, c.record.Timeout)
	defer cancel()
	if c.session, err = attach(ctx, c.record, c); err != nil {
		if errors.Is(err, coordination.ErrTooManySessions) { // The protocol cannot tell the client.
			c.server.Log.Warn("refused a ZooKeeper session", "client", c.socket.RemoteAddr(), "error", err)
		}
		return err
	}
	c.pass.Welcome()
	c.mu.Lock()
	defer c.mu.Unlock()
	if !c.closing { // From here on, the session's expiry ends a silent connection.
		return c.socket.SetDeadline(time.Time{})
	}
	return nil
}

func (c *conn) closeSession(req request) error {
	if c.session == nil {
		c.replyBare(req, tree.OK)
	} else if err := c.write(req, req.op, nil); err != nil {
		return err
	}
	c.awaitAnswers()
	return errEnded
}

func (c *conn) authenticate(req request) error {
	r := jute.NewReader(req.body)
	r.Int() // a type, always 0
	scheme, credentials := r.Text(), r.Text()
	c.awaitAnswers() // Earlier requests keep the rights that they were made with.
	err := r.Err()
	switch {
	case err != nil, scheme == "ip":
	case scheme != "digest":
		err = errors.New("unknown authentication scheme")
	default:
		err = c.logIn(credentials)
	}
	if err != nil {
		if !errors.Is(err, quorum.ErrOverloaded) { // Told that it failed, a client never tries again.
			c.replyBare(req, tree.AuthFailed)
		}
		return err
	}
	if c.session == nil && len(c.rights) > 0 {
		if err := c.attach(); err != nil {
			return err
		}
	}
	c.replyBare(req, tree.OK)
	return nil
}

func (c *conn) addDigest(id string) error {
	if slices.Contains(c.caller.Digests, id) {
		return nil
	}
	if len(c.caller.Digests) >= maxLogins || strings.IndexByte(id, ':') > maxUserBytes {
		return errors.New("too many logins, or too long a user name")
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.caller.Digests = append(c.caller.Digests, id)
	return nil
}
