//go:build netns

package faults

import (
	"context"
	"errors"
	"io"
	"log"
	"path"
	"slices"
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

// padding fills ZAB's log, so that snapshots are taken, and sent to nodes that were away.
var padding = strings.Repeat(" ", 16<<10)

// Acquire is ZooKeeper's lock recipe: the oldest of the ephemeral, sequential children holds the
// lock, and each other watches the one before it. Its zxid is the fencing token. Each try has its
// own session, which cannot expire within its time-out of being asked for.
func (l zookeeperLink) Acquire(_ context.Context, name string) (workload.Hold, error) {
	until := time.Now().Add(sessionTimeout)
	conn, err := l.connect()
	if err != nil {
		return workload.Hold{}, workload.ZooKeeperMeaning(err, client.ErrUnavailable)
	}
	mine, token, err := queue(conn, name)
	if err != nil {
		conn.Close()
		return workload.Hold{}, workload.ZooKeeperMeaning(err, client.ErrUnknownOutcome)
	}
	return workload.Hold{Token: token, Until: until, Release: func(context.Context) error {
		defer conn.Close()
		return workload.ZooKeeperMeaning(conn.Delete(mine, -1), client.ErrUnknownOutcome)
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
