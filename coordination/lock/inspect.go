package lock

import (
	"context"
	"strings"
	"time"

	"dynring/coordination"
	"dynring/coordination/tree"
)

const (
	// PageSize is the most locks that one call of List returns.
	PageSize = 1000
	// MaxQueueShown is the most waiters that Get names.
	MaxQueueShown = 100
)

// Info describes a held lock to anybody. It leaves out the lease.
type Info struct {
	Name, Owner string
	Token       uint64
	TTL         time.Duration
	Since       time.Time
	Waiters     int
	Queue       []string // the owners of the first waiters, in turn; List leaves it out
}

func infoOf(name string, n *tree.Node) Info {
	c := claimOf(n)
	return Info{Name: name, Owner: c.owner, Token: c.token, TTL: c.ttl, Since: time.UnixMilli(c.since), Waiters: int(n.Stat().NumChildren)}
}

// NameAt returns the name of the lock that a znode stands for, or is a waiter of.
func NameAt(path string) (name string, ok bool) {
	if name, ok = strings.CutPrefix(path, tree.LocksPath+"/"); !ok {
		return "", false
	}
	name, _, _ = strings.Cut(name, "/")
	return unescaper.Replace(name), true
}

// Get describes a lock, or returns ErrFree.
func (s *Service) Get(ctx context.Context, name string) (info Info, err error) {
	if err := checkName(name); err != nil {
		return Info{}, err
	}
	err = s.group.ReadLatest(ctx, s.timeout, func(v coordination.View) {
		lock := v.Get(pathOf(name))
		if lock == nil {
			return
		}
		info = infoOf(name, lock)
		for _, waiter := range v.Children(pathOf(name)) {
			if info.Queue = append(info.Queue, claimOf(waiter).owner); len(info.Queue) == MaxQueueShown {
				break
			}
		}
	})
	if err == nil && info.Token == 0 {
		err = ErrFree
	}
	return info, err
}

// List returns the held locks whose names start with prefix, from after the one named after.
func (s *Service) List(ctx context.Context, prefix, after string) (locks []Info, more bool, err error) {
	prefix, after = escaper.Replace(prefix), escaper.Replace(after)
	err = s.group.ReadLatest(ctx, s.timeout, func(v coordination.View) {
		for name, lock := range v.Children(tree.LocksPath) {
			if name <= after || !strings.HasPrefix(name, prefix) {
				continue
			}
			if more = len(locks) == PageSize; more {
				break
			}
			locks = append(locks, infoOf(unescaper.Replace(name), lock))
		}
	})
	return locks, more, err
}
