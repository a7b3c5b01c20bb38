//go:build netns

package faults

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"net"
	"path"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/go-zookeeper/zk"

	"dynring/client"
	"dynring/test/harness"
	"dynring/test/workload"
)

const sessionTimeout = 4 * time.Second

var open = zk.WorldACL(zk.PermAll)

// inTurn has go-zookeeper try the nodes in order, from the first.
type inTurn struct {
	addresses []string
	tries     int
	connected int // the value of tries at the last success
}

func (*inTurn) Init([]string) error { return nil }
func (h *inTurn) Len() int          { return len(h.addresses) }
func (h *inTurn) Connected()        { h.connected = h.tries }

func (h *inTurn) Next() (address string, allTried bool) {
	failed := h.tries - h.connected
	h.tries++
	return h.addresses[(h.tries-1)%len(h.addresses)], failed > 0 && failed%len(h.addresses) == 0
}

// zookeeperLink opens sessions that start at one node, and move on when that fails them.
type zookeeperLink struct {
	cluster *harness.Cluster
	first   int
}

func (l zookeeperLink) connect() (*zk.Conn, error) {
	all := l.cluster.Addrs("zookeeper")
	conn, _, err := zk.Connect(all, sessionTimeout, zk.WithDialer(l.cluster.DialZooKeeper), zk.WithLogger(log.New(io.Discard, "", 0)),
		zk.WithHostProvider(&inTurn{addresses: slices.Concat(all[l.first:], all[:l.first])}))
	if err == nil {
		if err = conn.AddAuth("digest", []byte("admin:"+l.cluster.Credentials.Password)); err != nil {
			conn.Close()
		}
	}
	return conn, err
}

// meaning tells what an error of go-zookeeper means. unsure is the verdict on a request with no answer.
func meaning(err, unsure error) error {
	is := func(kind error) bool { return errors.Is(err, kind) }
	switch {
	case is(zk.ErrNoServer):
		return fmt.Errorf("%w: %w", client.ErrUnavailable, err)
	case is(zk.ErrBadVersion), is(zk.ErrNodeExists), is(zk.ErrNoNode):
		return fmt.Errorf("%w: %w", client.ErrConflict, err)
	case is(zk.ErrConnectionClosed), is(zk.ErrClosing), is(zk.ErrSessionExpired), is(zk.ErrSessionMoved), errors.As(err, new(net.Error)):
		return fmt.Errorf("%w: %w", unsure, err)
	}
	return err
}

// znodes is a workload.EntryStore.
type znodes struct{ conn *zk.Conn }

// padding fills ZAB's log, so that snapshots are taken, and sent to nodes that were away.
var padding = strings.Repeat(" ", 16<<10)

func (z znodes) Get(_ context.Context, key string) (value, version string, err error) {
	if _, err := z.conn.Sync(key); err != nil {
		return "", "", meaning(err, client.ErrUnavailable)
	}
	data, stat, err := z.conn.Get(key)
	if errors.Is(err, zk.ErrNoNode) {
		return "", "", nil
	} else if err != nil {
		return "", "", meaning(err, client.ErrUnavailable)
	}
	return strings.TrimSuffix(string(data), padding), fmt.Sprint(stat.Version), nil
}

func (z znodes) Swap(_ context.Context, key, value, version string) (err error) {
	if number, absent := strconv.Atoi(version); absent != nil {
		_, err = z.conn.Create(key, []byte(value+padding), 0, open)
	} else {
		_, err = z.conn.Set(key, []byte(value+padding), int32(number))
	}
	return meaning(err, client.ErrUnknownOutcome)
}

// Acquire is ZooKeeper's lock recipe: the oldest of the ephemeral, sequential children holds the
// lock, and each other watches the one before it. Its zxid is the fencing token. Each try has its
// own session, which cannot expire within its time-out of being asked for.
func (l zookeeperLink) Acquire(_ context.Context, name string) (workload.Hold, error) {
	until := time.Now().Add(sessionTimeout)
	conn, err := l.connect()
	if err != nil {
		return workload.Hold{}, meaning(err, client.ErrUnavailable)
	}
	mine, token, err := queue(conn, name)
	if err != nil {
		conn.Close()
		return workload.Hold{}, meaning(err, client.ErrUnknownOutcome)
	}
	return workload.Hold{Token: token, Until: until, Release: func(context.Context) error {
		defer conn.Close()
		return meaning(conn.Delete(mine, -1), client.ErrUnknownOutcome)
	}}, nil
}

func queue(conn *zk.Conn, name string) (mine string, token uint64, err error) {
	if _, err := conn.Create(name, nil, 0, open); err != nil && !errors.Is(err, zk.ErrNodeExists) {
		return "", 0, err
	}
	if mine, err = conn.Create(name+"/turn-", nil, zk.FlagEphemeralSequential, open); err != nil {
		return "", 0, err
	}
	for patience := time.After(3 * workload.Beat); ; {
		turns, _, err := conn.Children(name)
		if err != nil {
			return "", 0, err
		}
		slices.Sort(turns)
		place := slices.Index(turns, path.Base(mine))
		if place <= 0 { // first, or expired
			_, stat, err := conn.Get(mine)
			if err != nil {
				return "", 0, err
			}
			return mine, uint64(stat.Czxid), nil
		}
		there, _, gone, err := conn.ExistsW(name + "/" + turns[place-1])
		if err != nil {
			return "", 0, err
		}
		if there {
			select {
			case <-gone:
			case <-patience:
				return "", 0, client.ErrConflict
			}
		}
	}
}
