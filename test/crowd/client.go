// Package crowd plays a node's many clients, over each of its protocols: those that work, and
// those that only hold a connection. It speaks the bare protocols, since drivers hide refusals
// and lost connections.
package crowd

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"net"
	"slices"
	"sync"
	"time"
)

const sendBuffer = 128 << 10

// ErrRefused wraps a node's clear answer that it did nothing, for load or for a limit.
var ErrRefused = errors.New("refused")

// Protocol is how to store values through one client port.
type Protocol struct {
	Port string // as test/harness names it

	// setUp runs once on a cluster, and greet on each connection.
	setUp, greet func(*Client) error
	// put and get return requests, as parts to be sent in order.
	put func(key string, value []byte) net.Buffers
	get func(key string) net.Buffers
	// create makes a key that put can write, if the protocol needs that.
	create func(key string, value []byte) net.Buffers
	// receive reads a reply, and returns the size of its body.
	receive func(*Client) (int, error)
}

// Protocols are those of the client ports.
var Protocols = []*Protocol{HTTP, CQL, ZooKeeper}

// Client is one connection, for one goroutine.
type Client struct {
	*Protocol
	net.Conn
	in       *bufio.Reader
	patience time.Duration
	sending  sync.WaitGroup // the rest of a request that has had its answer
}

// Dial connects, and gives up on this and on each request after patience.
func (p *Protocol) Dial(address string, patience time.Duration) (*Client, error) {
	socket, err := net.DialTimeout("tcp", address, patience)
	if err != nil {
		return nil, err
	}
	// On loopback, the kernel would take in megabytes of each request that is about to be
	// refused, and spend the node's CPU on that.
	_ = socket.(*net.TCPConn).SetWriteBuffer(sendBuffer)
	c := &Client{Protocol: p, Conn: socket, in: bufio.NewReader(socket), patience: patience}
	if err := p.greet(c); err != nil {
		return nil, errors.Join(err, c.Close())
	}
	return c, nil
}

// SetUp readies a fresh cluster for Create.
func (c *Client) SetUp() error { return c.setUp(c) }

// Create stores the first value of a key.
func (c *Client) Create(key string, value []byte) error { return c.do(c.create(key, value)) }

// Put replaces the value of a key.
func (c *Client) Put(key string, value []byte) error { return c.do(c.put(key, value)) }

// Get fails unless the reply has room for a value of that size.
func (c *Client) Get(key string, size int) error {
	got, err := c.call(c.get(key))
	if err == nil && got < size {
		err = fmt.Errorf("the reply for %s has %d bytes, and its value %d", key, got, size)
	}
	return err
}

func (c *Client) do(request net.Buffers) error {
	_, err := c.call(request)
	return err
}

func (c *Client) call(request net.Buffers) (int, error) {
	c.Flush()
	if err := c.SetDeadline(time.Now().Add(c.patience)); err != nil {
		return 0, err
	}
	if len(slices.MaxFunc(request, func(a, b []byte) int { return len(a) - len(b) })) > 64<<10 {
		// A refusal may come before all is sent. If the write fails, so does this read or the next.
		c.sending.Go(func() { _, _ = request.WriteTo(c.Conn) })
	} else if _, err := request.WriteTo(c.Conn); err != nil {
		return 0, err
	}
	return c.receive(c)
}

// Flush returns once all of the last request has been sent, or cannot be.
func (c *Client) Flush() { c.sending.Wait() }

var scratch = sync.Pool{New: func() any { return new([256 << 10]byte) }}

// skip drops size bytes, in few system calls.
func skip(r io.Reader, size int) (int, error) {
	buffer := scratch.Get().(*[256 << 10]byte)
	defer scratch.Put(buffer)
	for left := size; left > 0; left -= len(buffer) {
		if _, err := io.ReadFull(r, buffer[:min(left, len(buffer))]); err != nil {
			return 0, err
		}
	}
	return size, nil
}
