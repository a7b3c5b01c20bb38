package transport

import (
	"context"
	"crypto/tls"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net"
	"time"

	"dynring/admit"
	"dynring/codec"
	"dynring/topology"
)

// Every connection starts, inside TLS if there is a secret, with a hello from each side,
// the dialler's first:
//
//	"DYNR" | version (1) | service (1) | cluster (8) | from (8) | to (8)
//
// Each side checks the other's, so a stranger at a member's address is sent nothing else.
const (
	magic            = "DYNR"
	protocolVersion  = 1
	helloSize        = 30
	handshakeTimeout = 3 * time.Second
)

var errRefused = errors.New("refused")

type hello struct {
	service  Service
	cluster  topology.ClusterID
	from, to topology.NodeID
}

func (t *Transport) sendHello(conn net.Conn, service Service, to topology.NodeID) error {
	b := append([]byte(magic), protocolVersion, byte(service))
	for _, n := range []uint64{t.cluster.Load(), uint64(t.cfg.Self), uint64(to)} {
		b = binary.BigEndian.AppendUint64(b, n)
	}
	_, err := conn.Write(b)
	return err
}

func readHello(conn net.Conn) (hello, error) {
	var b [helloSize]byte
	if _, err := io.ReadFull(conn, b[:]); err != nil {
		return hello{}, err
	}
	if string(b[:len(magic)]) != magic {
		return hello{}, fmt.Errorf("%w: not a dynring node, or only one side has a cluster secret", errRefused)
	}
	r := codec.NewReader(b[len(magic):])
	if version := r.Byte(); version != protocolVersion {
		return hello{}, fmt.Errorf("%w: the peer speaks protocol version %d, and this node only %d", errRefused, version, protocolVersion)
	}
	return hello{Service(r.Byte()), topology.ClusterID(r.Uint64()), topology.NodeID(r.Uint64()), topology.NodeID(r.Uint64())}, nil
}

// errForming is no refusal: it passes by itself.
var errForming = errors.New("one side has not joined a cluster yet")

func (t *Transport) checkHello(h hello) error {
	ours := topology.ClusterID(t.cluster.Load())
	switch {
	case h.cluster != 0 && ours != 0 && h.cluster != ours:
		return fmt.Errorf("%w: the peer belongs to cluster %s, and this node to %s", errRefused, h.cluster, ours)
	case h.to != t.cfg.Self:
		return fmt.Errorf("%w: the peer wants node %s, and this is %s", errRefused, h.to, t.cfg.Self)
	case h.service != ServiceJoin && (h.cluster == 0 || ours == 0):
		return errForming
	}
	return nil
}

// OpenStream returns a connection of its own to a node's service, for traffic that is
// ordered or bulky.
func (t *Transport) OpenStream(ctx context.Context, to topology.NodeID, service Service) (net.Conn, error) {
	address := t.cfg.Address(to)
	if address == "" {
		return nil, fmt.Errorf("gossip has not found node %s", to)
	}
	ctx, cancel := context.WithTimeout(ctx, handshakeTimeout)
	defer cancel()
	raw, err := t.cfg.Network.Dial(ctx, address)
	if err != nil {
		return nil, err
	}
	conn := raw
	if t.tls != nil {
		conn = tls.Client(raw, t.tls)
	}
	stop := context.AfterFunc(ctx, func() { _ = raw.Close() })
	if err = t.greet(conn, to, service); !stop() {
		err = ctx.Err()
	}
	if err != nil {
		_ = raw.Close()
		return nil, fmt.Errorf("greet %s: %w", address, err)
	}
	return conn, nil
}

func (t *Transport) greet(conn net.Conn, to topology.NodeID, service Service) error {
	if err := t.sendHello(conn, service, to); err != nil {
		return err
	}
	h, err := readHello(conn)
	if err == nil {
		err = t.checkHello(h)
	}
	if err == nil && h.from != to {
		err = fmt.Errorf("%w: node %s answers at the address of %s", errRefused, h.from, to)
	}
	return err
}

func (t *Transport) acceptLoop() {
	for {
		raw, err := t.listener.Accept()
		if err != nil {
			return
		}
		t.tasks.Go(func() { t.receive(raw) })
	}
}

func (t *Transport) receive(raw net.Conn) {
	conn, h, err := t.answer(raw)
	if err != nil {
		t.cfg.Log.Debug("turned a connection away", "address", raw.RemoteAddr(), "error", err)
		_ = raw.Close()
		return
	}
	admit.Of(raw).Leave()
	if h.service == serviceCalls {
		t.peer(h.from).attach(conn)
	} else if serve := t.services[h.service].Load(); serve != nil {
		go (*serve)(h.from, conn)
	} else {
		_ = raw.Close()
	}
}

func (t *Transport) answer(raw net.Conn) (net.Conn, hello, error) {
	ctx, cancel := context.WithTimeout(t.ctx, handshakeTimeout)
	defer cancel()
	defer context.AfterFunc(ctx, func() { _ = raw.Close() })()
	conn := raw
	if t.tls != nil {
		conn = tls.Server(raw, t.tls)
	}
	h, err := readHello(conn)
	if err != nil {
		return nil, h, err
	}
	// Our hello goes out even so, for the dialler to learn what is wrong.
	return conn, h, errors.Join(t.checkHello(h), t.sendHello(conn, h.service, h.from))
}
