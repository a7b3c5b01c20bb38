package gossip

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"sync"
	"time"

	"github.com/hashicorp/memberlist"

	"dynring/admit"
	"dynring/transport"
)

// sockets gives memberlist the node's Network.
type sockets struct {
	ctx       context.Context // ends before Shutdown
	network   transport.Network
	advertise netip.AddrPort
	packets   net.PacketConn
	listener  net.Listener
	packetCh  chan *memberlist.Packet
	streamCh  chan net.Conn
	loops     sync.WaitGroup
}

func openSockets(ctx context.Context, cfg Config) (*sockets, error) {
	addrs, err := cfg.Network.Resolve(ctx, cfg.Self.Host)
	if err != nil {
		return nil, fmt.Errorf("resolve --advertise: %w", err)
	}
	// Of a name's addresses, prefer the one that we listen on, then one of its family.
	best := slices.Index(addrs, cfg.Listen)
	if best < 0 {
		best = max(0, slices.IndexFunc(addrs, func(a netip.Addr) bool { return a.Is4() == cfg.Listen.Is4() }))
	}
	s := &sockets{
		ctx: ctx, network: cfg.Network, advertise: netip.AddrPortFrom(addrs[best], cfg.Self.GossipPort),
		packetCh: make(chan *memberlist.Packet), streamCh: make(chan net.Conn),
	}
	at := netip.AddrPortFrom(cfg.Listen, cfg.Self.GossipPort)
	if s.listener, err = cfg.Network.Listen(at); err != nil {
		return nil, fmt.Errorf("open the gossip port: %w", err)
	}
	if s.packets, err = cfg.Network.ListenPacket(at); err != nil {
		return nil, errors.Join(fmt.Errorf("open the gossip port: %w", err), s.listener.Close())
	}
	s.listener = admit.NewGate(cmp.Or(cfg.MaxStrangers, 256), cfg.Log).Guard(s.listener)
	s.loops.Go(func() { pump(ctx, s.streamCh, s.accept) })
	s.loops.Go(func() {
		buffer := make([]byte, 64<<10)
		pump(ctx, s.packetCh, func() (*memberlist.Packet, error) {
			n, from, err := s.packets.ReadFrom(buffer)
			return &memberlist.Packet{Buf: bytes.Clone(buffer[:n]), From: from, Timestamp: time.Now()}, err
		})
	})
	return s, nil
}

// pump hands what next returns to memberlist, until the socket is closed.
func pump[T any](ctx context.Context, out chan<- T, next func() (T, error)) {
	for {
		v, err := next()
		if errors.Is(err, net.ErrClosed) {
			return
		}
		if err != nil {
			time.Sleep(10 * time.Millisecond)
			continue
		}
		select {
		case out <- v:
		case <-ctx.Done():
			return
		}
	}
}

func (s *sockets) accept() (net.Conn, error) {
	conn, err := s.listener.Accept()
	if err != nil {
		return nil, err
	}
	return s.bind(conn), nil
}

// bind ends a connection with the node, so that a silent peer cannot hold up Close.
func (s *sockets) bind(conn net.Conn) net.Conn {
	return boundConn{conn, context.AfterFunc(s.ctx, func() { _ = conn.Close() })}
}

type boundConn struct {
	net.Conn
	unbind func() bool
}

func (c boundConn) Close() error {
	c.unbind()
	return c.Conn.Close()
}

func (s *sockets) FinalAdvertiseAddr(string, int) (net.IP, int, error) {
	return s.advertise.Addr().AsSlice(), int(s.advertise.Port()), nil
}

func (s *sockets) WriteTo(b []byte, address string) (time.Time, error) {
	to, err := netip.ParseAddrPort(address)
	if err == nil {
		_, err = s.packets.WriteTo(b, net.UDPAddrFromAddrPort(to))
	}
	return time.Now(), err
}

func (s *sockets) DialTimeout(address string, timeout time.Duration) (net.Conn, error) {
	ctx, cancel := context.WithTimeout(s.ctx, timeout)
	defer cancel()
	conn, err := s.network.Dial(ctx, address)
	if err != nil {
		return nil, err
	}
	return s.bind(conn), nil
}

func (s *sockets) PacketCh() <-chan *memberlist.Packet { return s.packetCh }
func (s *sockets) StreamCh() <-chan net.Conn           { return s.streamCh }

func (s *sockets) Shutdown() error {
	err := errors.Join(s.listener.Close(), s.packets.Close())
	s.loops.Wait()
	return err
}
