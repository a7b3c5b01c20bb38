package zk

import (
	"encoding/binary"
	"fmt"
	"io"
	"log/slog"
	"net"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"dynring/auth"
	"dynring/coordination/coordtest"
	"dynring/coordination/jute"
	"dynring/coordination/tree"
)

// port is a ZooKeeper server on an in-memory listener.
type port struct {
	*Server
	t        *testing.T
	accepted chan net.Conn
	closed   chan struct{}
	from     net.Addr // of the next client, if it matters
}

func listen(t *testing.T, n *coordtest.Node, password string) *port {
	p := &port{t: t, accepted: make(chan net.Conn), closed: make(chan struct{})}
	p.Server = Serve(pipeListener{p}, Config{Service: n.Service, ID: n.ID, Users: auth.New(auth.Options{AdminPassword: password}), Log: slog.New(slog.DiscardHandler)})
	t.Cleanup(func() { require.NoError(t, p.Close()) })
	return p
}

func alone(t *testing.T) *port {
	return listen(t, coordtest.Start(t, coordtest.Options{Nodes: 1}).Leader(), "")
}

type pipeListener struct{ *port }

func (l pipeListener) Addr() net.Addr { return &net.TCPAddr{} }
func (l pipeListener) Close() error   { close(l.closed); return nil }
func (l pipeListener) Accept() (net.Conn, error) {
	select {
	case conn := <-l.accepted:
		return conn, nil
	case <-l.closed:
		return nil, net.ErrClosed
	}
}

type addressedConn struct {
	net.Conn
	from net.Addr
}

func (c addressedConn) RemoteAddr() net.Addr { return c.from }

func (p *port) dial() net.Conn {
	near, far := net.Pipe()
	if p.from != nil {
		far = addressedConn{far, p.from}
	}
	p.accepted <- far
	p.t.Cleanup(func() { near.Close() })
	return near
}

// client speaks the protocol field by field, so that tests can send what no real client would.
type client struct {
	t       *testing.T
	socket  net.Conn
	frames  chan []byte // closed when the server hangs up
	xid     int32
	session tree.Session
}

func encode(fields ...any) (b []byte) {
	for _, field := range fields {
		switch v := field.(type) {
		case int:
			b = jute.AppendCount(b, v)
		case tree.OpCode:
			b = jute.AppendInt(b, v)
		case int64:
			b = jute.AppendLong(b, v)
		case bool:
			b = jute.AppendBool(b, v)
		case string:
			b = jute.AppendString(b, v)
		case []string:
			b = jute.AppendStrings(b, v)
		case []byte: // already encoded
			b = append(b, v...)
		default:
			panic(fmt.Sprintf("cannot encode %T", v))
		}
	}
	return b
}

func frame(fields ...any) []byte { return jute.AppendString(nil, string(encode(fields...))) }

func greet(lastZxid int64, s tree.Session) []byte {
	return encode(0, lastZxid, int(s.Timeout.Milliseconds()), int64(s.ID), string(s.Password[:]))
}

// rawClient has sent greeting, and read nothing.
func (p *port) rawClient(greeting []byte) *client {
	c := &client{t: p.t, socket: p.dial(), frames: make(chan []byte, 10000)}
	go func() {
		defer close(c.frames)
		for {
			var size int32
			if binary.Read(c.socket, binary.BigEndian, &size) != nil {
				return
			}
			body := make([]byte, size)
			if _, err := io.ReadFull(c.socket, body); err != nil {
				return
			}
			c.frames <- body
		}
	}()
	_, _ = c.socket.Write(frame(greeting))
	return c
}

func (p *port) resume(s tree.Session) *client {
	c := p.rawClient(greet(0, s))
	r := jute.NewReader(<-c.frames)
	require.Zero(p.t, r.Int())
	c.session.Timeout, c.session.ID = time.Duration(r.Int())*time.Millisecond, tree.SessionID(r.Long())
	copy(c.session.Password[:], r.Buffer())
	require.NoError(p.t, r.Err())
	return c
}

func (p *port) connect() *client { return p.resume(tree.Session{Timeout: time.Minute}) }

func (c *client) send(op tree.OpCode, fields ...any) {
	c.xid++
	_, _ = c.socket.Write(frame(int(c.xid), op, encode(fields...))) // A failure shows in the reply.
}

type message struct {
	jute.Reader
	xid  int32
	zxid int64
	code tree.Code
}

func (c *client) next() *message {
	c.t.Helper()
	body, open := <-c.frames
	require.True(c.t, open, "the server hung up")
	m := &message{Reader: jute.NewReader(body)}
	m.xid, m.zxid, m.code = m.Int(), m.Long(), tree.Code(m.Int())
	return m
}

// call returns the reply, which must be the next frame and have the given code.
func (c *client) call(code tree.Code, op tree.OpCode, fields ...any) *message {
	c.t.Helper()
	c.send(op, fields...)
	m := c.next()
	require.Equal(c.t, c.xid, m.xid)
	require.Equal(c.t, code, m.code)
	return m
}

func (c *client) ok(op tree.OpCode, fields ...any) *message {
	c.t.Helper()
	return c.call(tree.OK, op, fields...)
}

// events returns the events that arrive before the reply to a new request.
func (c *client) events(op tree.OpCode, fields ...any) (events []string) {
	c.t.Helper()
	c.send(op, fields...)
	for m := c.next(); m.xid == eventXid; m = c.next() {
		name := []string{"", "created", "deleted", "changed", "children"}[m.Int()]
		require.Equal(c.t, connectedState, m.Int())
		events = append(events, name+" "+m.Text())
	}
	return events
}

func (c *client) requireHangUp() {
	c.t.Helper()
	body, open := <-c.frames
	require.False(c.t, open, "got %x", body)
}

func znode(path, data string, mode tree.Mode) []byte {
	return encode(path, data, 1, int(tree.AllRights), "world", "anyone", int(mode))
}

func step(op tree.OpCode, fields ...any) []byte { return encode(op, false, -1, encode(fields...)) }
func lastStep() []byte                          { return encode(-1, true, -1) }
