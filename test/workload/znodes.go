package workload

import (
	"context"
	"errors"
	"fmt"
	"net"
	"strconv"
	"strings"

	"github.com/go-zookeeper/zk"

	"dynring/client"
)

// Znodes is an EntryStore over ZooKeeper's protocol.
type Znodes struct {
	Conn    *zk.Conn
	Padding string // is stored after each value
}

// Get implements EntryStore.
func (z Znodes) Get(_ context.Context, key string) (value, version string, err error) {
	if _, err := z.Conn.Sync(key); err != nil {
		return "", "", ZooKeeperMeaning(err, client.ErrUnavailable)
	}
	data, stat, err := z.Conn.Get(key)
	if errors.Is(err, zk.ErrNoNode) {
		return "", "", nil
	} else if err != nil {
		return "", "", ZooKeeperMeaning(err, client.ErrUnavailable)
	}
	return strings.TrimSuffix(string(data), z.Padding), fmt.Sprint(stat.Version), nil
}

// Swap implements EntryStore.
func (z Znodes) Swap(_ context.Context, key, value, version string) (err error) {
	if number, absent := strconv.Atoi(version); absent != nil {
		_, err = z.Conn.Create(key, []byte(value+z.Padding), 0, zk.WorldACL(zk.PermAll))
	} else {
		_, err = z.Conn.Set(key, []byte(value+z.Padding), int32(number))
	}
	return ZooKeeperMeaning(err, client.ErrUnknownOutcome)
}

// ZooKeeperMeaning tells what an error of go-zookeeper means. unsure is the verdict on a request with no answer.
func ZooKeeperMeaning(err, unsure error) error {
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
