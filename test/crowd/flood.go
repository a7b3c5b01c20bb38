package crowd

import (
	"bytes"
	"context"
	"errors"
	"math/rand/v2"
	"net"
	"os"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"
)

// Manner is what the connections of a flood do.
type Manner string

// In the first two manners, every other connection to a client port gets through the handshake first.
const (
	Idle      Manner = "idle"      // they send nothing
	Dribbling Manner = "dribbling" // they begin a large request, and go on a byte at a time
	Deaf      Manner = "deaf"      // they ask for the key LargeKey, and do not read it
)

// LargeKey is what deaf connections ask for.
const LargeKey = "large"

const (
	dribbleEvery = 4 * time.Second
	dialTimeout  = time.Minute
)

// claimed is the value of a dribbled request. ZooKeeper takes none much larger.
var claimed = make([]byte, 1_000_000)

// Flood is connections to one port that get nothing done.
type Flood struct {
	Port, Address string
	Manner        Manner
	Count         int
	// Redials is how many of those that the node has closed come back in a second.
	Redials int
}

// Start returns once each connection has been opened. Until stop, those that the node closes come back.
func (f Flood) Start() (stop func(), err error) {
	ctx, cancel := context.WithCancel(context.Background())
	redial := time.NewTicker(time.Second / time.Duration(f.Redials))
	var holding sync.WaitGroup
	var opening errgroup.Group
	opening.SetLimit(16)
	for i := range f.Count {
		opening.Go(func() error {
			socket, rest, err := f.open(i)
			holding.Go(func() {
				for {
					if socket != nil {
						f.hold(ctx, socket, rest)
					}
					select {
					case <-redial.C:
						socket, rest, _ = f.open(i) // It tries again at its next turn.
					case <-ctx.Done():
						return
					}
				}
			})
			if failure, ok := errors.AsType[*net.OpError](err); ok && failure.Op == "dial" {
				return err
			}
			return nil // The node is free to hang up on a flood.
		})
	}
	stop = func() { cancel(); holding.Wait(); redial.Stop() }
	if err := opening.Wait(); err != nil {
		stop()
		return nil, err
	}
	return stop, nil
}

// open returns connection i, and what it is to dribble.
func (f Flood) open(i int) (socket net.Conn, rest []byte, err error) {
	at := slices.IndexFunc(Protocols, func(p *Protocol) bool { return p.Port == f.Port })
	if at < 0 || i%2 == 0 && f.Manner != Deaf {
		socket, err = net.DialTimeout("tcp", f.Address, dialTimeout)
		return socket, openings[f.Port], err
	}
	c, err := Protocols[at].Dial(f.Address, dialTimeout)
	if err != nil {
		return nil, nil, err
	}
	switch f.Manner {
	case Dribbling:
		_, _ = c.Write(c.put("dribbled", claimed)[0]) // If the node has hung up, hold finds out.
	case Deaf:
		_ = c.Conn.(*net.TCPConn).SetReadBuffer(4 << 10) // or the kernel would do the reading
		_, _ = c.Write(bytes.Repeat(bytes.Join(c.get(LargeKey), nil), 8))
	}
	return c.Conn, claimed, c.SetDeadline(time.Time{})
}

// openings are the starts of each port's first message, and never all of it.
var openings = map[string][]byte{
	"http":      []byte("GET /v1/status HTTP/1.1\r\nHost: localhost\r\n"),
	"cql":       {4, 0, 0, 0, 1, 0, 0, 0x10, 0},
	"zookeeper": {0, 0, 0x10, 0},
	"peer":      []byte("DYNR"),
	"gossip":    []byte("\xf4\x07dynring"),
}

// hold returns once the node has closed the socket, or ctx has ended.
func (f Flood) hold(ctx context.Context, socket net.Conn, rest []byte) {
	defer socket.Close()
	if f.Manner == Deaf {
		<-ctx.Done()
		return
	}
	defer context.AfterFunc(ctx, func() { _ = socket.Close() })()
	// The first pause is random, so that the bytes of a flood do not come in waves.
	for reply, pause := make([]byte, 1), rand.N(dribbleEvery); ; pause = dribbleEvery {
		if f.Manner == Dribbling && len(rest) > 0 {
			_, _ = socket.Write(rest[:1]) // If these fail, so does the read.
			_ = socket.SetReadDeadline(time.Now().Add(pause))
			rest = rest[1:]
		} else {
			_ = socket.SetReadDeadline(time.Time{})
		}
		if _, err := socket.Read(reply); !errors.Is(err, os.ErrDeadlineExceeded) {
			return
		}
	}
}
