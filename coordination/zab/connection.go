package zab

import (
	"bufio"
	"context"
	"errors"
	"io"
	"net"

	"dynring/coordination/zab/protocol"
	"dynring/coordination/zab/store"
	"dynring/topology"
	"dynring/wait"
)

const (
	readBufferBytes = 64 << 10
	chunkBytes      = 256 << 10
)

// connection carries one link, with a goroutine for each direction.
type connection struct {
	*Node
	link   *protocol.Link
	alive  context.Context
	hangUp context.CancelFunc
	wake   wait.Signal
}

// Accept takes over an authenticated connection that a peer has dialed, and returns at once.
func (n *Node) Accept(from topology.NodeID, conn net.Conn) {
	var link *protocol.Link
	n.step(func() {
		if link = n.machine.Accept(from); link != nil && n.ctx.Err() == nil {
			n.connect(link, func(context.Context) (net.Conn, error) { return conn, nil })
		} else {
			link = nil
		}
	})
	if link == nil {
		_ = conn.Close()
	}
}

// attend does, under the lock, what a changed link needs.
func (n *Node) attend(link *protocol.Link) {
	switch c := n.connections[link]; {
	case c != nil && link.Closed():
		c.hangUp()
		delete(n.connections, link)
	case c != nil:
		c.wake.Raise()
	case !link.Closed():
		n.connect(link, func(ctx context.Context) (net.Conn, error) { return n.config.Dial(ctx, link.Peer) })
	}
}

func (n *Node) connect(link *protocol.Link, open func(context.Context) (net.Conn, error)) {
	c := &connection{Node: n, link: link, wake: wait.NewSignal()}
	c.alive, c.hangUp = context.WithCancel(n.ctx)
	n.connections[link] = c
	n.workers.Go(func() {
		conn, err := open(c.alive)
		if err != nil {
			c.end(err)
			return
		}
		n.workers.Go(func() { c.end(c.receive(conn)) })
		n.workers.Go(func() { c.end(c.send(conn)) })
		<-c.alive.Done()
		_ = conn.Close()
	})
}

func (c *connection) end(err error) {
	switch {
	case c.alive.Err() != nil:
	case errors.Is(err, errVersion), errors.Is(err, protocol.ErrMalformed):
		c.config.Log.Warn("coordination cannot understand a peer", "peer", c.link.Peer, "error", err)
	default:
		c.config.Log.Debug("coordination has lost a connection", "peer", c.link.Peer, "error", err)
	}
	c.step(func() { c.machine.Drop(c.link) })
}

func (c *connection) send(conn net.Conn) error {
	var messages []protocol.Message
	buf := []byte(greeting)
	for {
		clear(messages)
		c.mu.Lock()
		messages = c.machine.Outgoing(c.link, messages[:0])
		c.mu.Unlock()
		for _, m := range messages {
			if m.Kind == protocol.KindSnapshot {
				if err := c.sendSnapshot(conn, buf); err != nil {
					return err
				}
				buf = buf[:0]
			}
			buf = appendFrame(buf, m)
		}
		if len(buf) == 0 {
			if !await(c.alive, c.wake) {
				return nil
			}
			continue
		}
		if _, err := conn.Write(buf); err != nil {
			return err
		}
		if buf = buf[:0]; cap(buf) > chunkBytes {
			buf = nil // a leader has many connections
		}
	}
}

// sendSnapshot sends buf, and then the latest snapshot. If the file has rotted, the peer would
// refuse it for ever, so a new one is asked for.
func (c *connection) sendSnapshot(conn net.Conn, buf []byte) error {
	err := c.store.Snapshots.Copy(make([]byte, chunkBytes), func(chunk []byte) error {
		buf = appendFrame(buf, protocol.Message{Kind: protocol.KindChunk, Entries: []protocol.Entry{{Data: chunk}}})
		_, err := conn.Write(buf)
		buf = buf[:0]
		return err
	})
	if errors.Is(err, store.ErrDamaged) {
		c.config.Log.Warn("coordination is replacing its damaged snapshot")
		c.step(c.machine.SnapshotLost)
	}
	return err
}

func (c *connection) receive(conn net.Conn) error {
	r := bufio.NewReaderSize(conn, readBufferBytes)
	if err := readGreeting(r); err != nil {
		return err
	}
	draft := c.store.Snapshots.NewDraft()
	defer func() { draft.Discard() }()
	for {
		m, err := readFrame(r)
		if err != nil {
			return err
		}
		switch {
		case m.Kind == protocol.KindChunk && len(m.Entries) == 1:
			if _, err = draft.Write(m.Entries[0].Data); err != nil {
				c.step(func() { c.report(&c.problems.snapshot, err) })
			}
		case m.Kind == protocol.KindSnapshot:
			err = c.install(draft)
			draft.Discard()
			draft = c.store.Snapshots.NewDraft()
		}
		if err != nil {
			return err
		}
		c.mu.Lock()
		c.machine.Receive(c.link, m)
		closed := c.link.Closed()
		c.unlock()
		if closed {
			return io.EOF
		}
	}
}

func (c *connection) install(draft *store.Draft) error {
	stored, err := draft.Publish()
	if errors.Is(err, store.ErrDamaged) {
		return errors.Join(protocol.ErrMalformed, errors.New("a snapshot fails its checksum"))
	}
	c.step(func() {
		if c.report(&c.problems.snapshot, err); err == nil {
			c.machine.SnapshotStored(stored)
		}
	})
	return err
}
