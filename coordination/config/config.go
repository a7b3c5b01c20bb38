// Package config keeps small values that all nodes agree on, with compare-and-set and watches.
//
// An entry is a znode under tree.ConfigPath whose hidden part is its version. Znodes without
// one are parents, which come and go with the entries below them.
package config

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"dynring/coordination"
	"dynring/coordination/jute"
	"dynring/coordination/tree"
)

// The limits of an entry, and of all together, since every node holds them in memory.
const (
	MaxValueSize = 1 << 20
	MaxPathSize  = 1024
	MaxTotalSize = 256 << 20 // where each name in a path counts as MaxPathSize
)

// Errors wrap one of these, lock.ErrNotHeld or one of package coordination's.
var (
	ErrPrecondition = errors.New("the precondition failed")
	ErrTooLarge     = errors.New("too large")
)

// commandWrite follows the ids that package lock uses in the log.
const commandWrite coordination.CommandID = 16

// Version names one write of an entry. No two writes have the same.
type Version uint64

const (
	// Absent is the version of an entry that does not exist.
	Absent Version = 0
	// Present, in a condition, matches every version but Absent.
	Present = ^Version(0)
)

// Entry is a value and its version.
type Entry struct {
	Path    string
	Value   []byte // read-only
	Version Version
}

// Service is one node's door to the configuration. All its operations are linearizable.
type Service struct {
	group   *coordination.Service
	timeout time.Duration
}

// New adds configuration to a group that has not been started. The timeout limits each
// exchange with the leader, and not a watch.
func New(group *coordination.Service, timeout time.Duration) *Service {
	group.Register(commandWrite, applyWrite)
	return &Service{group, timeout}
}

// Get reads an entry, whose version is Absent if there is none. For up to wait, it holds
// back one that known accepts.
func (s *Service) Get(ctx context.Context, path string, wait time.Duration, known func(Entry) bool) (entry Entry, err error) {
	if err := checkPath(path); err != nil {
		return Entry{}, err
	}
	err = s.watch(ctx, znodeOf(path), wait, func(v coordination.View) bool {
		entry = entryOf(path, v.Get(znodeOf(path)))
		return wait > 0 && known(entry)
	})
	return entry, err
}

// watch calls read, and again after each change at or below znode while it returns true. The
// last call comes once wait is over, so that "unchanged" is as fresh as any other answer.
func (s *Service) watch(ctx context.Context, znode string, wait time.Duration, read func(coordination.View) (unchanged bool)) error {
	var changed <-chan struct{}
	if wait > 0 {
		var stop func()
		changed, stop = s.group.Changes(znode)
		defer stop()
	}
	deadline := time.Now().Add(wait)
	for {
		left, unchanged := time.Until(deadline), false
		err := s.group.ReadLatest(ctx, s.timeout, func(v coordination.View) { unchanged = read(v) })
		if err != nil || !unchanged || left <= 0 {
			return err
		}
		select {
		case <-ctx.Done():
			return coordination.ErrUnavailable
		case <-changed:
		case <-time.After(time.Until(deadline)):
		}
	}
}

func znodeOf(path string) string { return tree.ConfigPath + "/" + path }

func entryOf(path string, n *tree.Node) Entry {
	if n == nil || n.Hidden() == "" {
		return Entry{Path: path}
	}
	return Entry{path, n.Data(), Version(hiddenNumber(n))}
}

func hiddenNumber(n *tree.Node) int64 {
	r := jute.NewReader([]byte(n.Hidden()))
	return r.Long()
}

func checkPath(path string) error {
	switch {
	case len(path) > MaxPathSize:
		return fmt.Errorf("%w: the path has %d bytes; the most is %d", coordination.ErrInvalid, len(path), MaxPathSize)
	case strings.HasPrefix(path, "/"):
		return fmt.Errorf("%w: %.80q starts with a slash; leave that out, as in app/limit", coordination.ErrInvalid, path)
	case !tree.ValidPath(znodeOf(path)):
		return fmt.Errorf(`%w: %.80q is not a path; join names with single slashes, as in app/limit, and use no ".", "..", control characters or emoji`,
			coordination.ErrInvalid, path)
	}
	return nil
}
