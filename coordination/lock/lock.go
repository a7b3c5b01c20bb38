// Package lock grants named locks with leases, fair waiting and fencing tokens.
//
// A held lock is a znode under tree.LocksPath, and its waiters are that znode's children in
// the order of their arrival. Holders and waiters alike have a claim, which lapses unless it
// is renewed: a holder's by its client, a waiter's by the node that it waits at.
package lock

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"dynring/coordination"
	"dynring/coordination/tree"
)

// The limits of a request, and of the whole cluster.
const (
	MinTTL       = time.Second
	MaxTTL       = 24 * time.Hour
	MaxNameSize  = 255
	MaxOwnerSize = 255
	MaxLocks     = 100_000
	MaxWaiters   = 10_000 // for one lock
)

// Errors wrap one of these or of package coordination's. Their messages are for users.
var (
	ErrHeld    = errors.New("the lock is held")
	ErrNotHeld = errors.New("the lease does not hold the lock")
	ErrFree    = errors.New("the lock is free")
	ErrLapsed  = errors.New("the place in the lock's queue lapsed while this node was out of touch with the others; ask again")
	ErrTooMany = errors.New("too many claims on locks")
)

var errLost = fmt.Errorf("%w: it lapsed, was released or broken, or is another lock's; stop the work that it guards", ErrNotHeld)

// The ids of this package's commands in the log.
const (
	commandAcquire coordination.CommandID = iota + 1
	commandRenew
	commandRelease
	commandBreak
	commandAge
)

// Service is one node's door to the locks. All its operations are linearizable.
type Service struct {
	group   *coordination.Service
	timeout time.Duration
	watches stopwatches
}

// New adds locks to a group that has not been started. The timeout limits each exchange
// with the leader, and not the wait for a lock.
func New(group *coordination.Service, timeout time.Duration) *Service {
	s := &Service{group: group, timeout: timeout}
	for id, apply := range map[coordination.CommandID]func(table, command) (outcome, error){
		commandAcquire: table.acquire,
		commandRenew:   table.renew,
		commandRelease: table.release,
		commandBreak:   table.breakLock,
	} {
		group.Register(id, func(txn *tree.Txn, args []byte) (any, error) {
			return apply(table{txn, &s.watches}, decodeCommand(args))
		})
	}
	group.Register(commandAge, func(txn *tree.Txn, args []byte) (any, error) {
		table{txn, &s.watches}.age(args)
		return nil, nil
	})
	group.WhileLeading(s.expire)
	return s
}

// Grant is what a holder knows.
type Grant struct {
	Lease string // a secret, which renews and releases the lock
	Token uint64 // above that of every earlier grant
	TTL   time.Duration
}

// Renew starts the lease's time afresh. A ttl other than zero replaces the one it had.
func (s *Service) Renew(ctx context.Context, name, lease string, ttl time.Duration) (Grant, error) {
	if err := checkName(name); err != nil {
		return Grant{}, err
	}
	if ttl != 0 {
		if err := checkTTL(ttl); err != nil {
			return Grant{}, err
		}
	}
	result, err := s.submit(ctx, commandRenew, command{name: name, secret: secretOf(lease, name), ttl: ttl})
	return Grant{lease, result.token, result.ttl}, err
}

// Release passes the lock to its first waiter, or frees it.
func (s *Service) Release(ctx context.Context, name, lease string) error {
	if err := checkName(name); err != nil {
		return err
	}
	_, err := s.submit(ctx, commandRelease, command{name: name, secret: secretOf(lease, name)})
	return err
}

// Break takes the lock from the holder with that token, who learns of it when it next renews.
func (s *Service) Break(ctx context.Context, name string, token uint64) error {
	if err := checkName(name); err != nil {
		return err
	}
	_, err := s.submit(ctx, commandBreak, command{name: name, token: token})
	return err
}

// submit sends a command once more if the leader changes under it, since each is harmless
// twice. If the second is refused, what the first did stays unknown.
func (s *Service) submit(ctx context.Context, id coordination.CommandID, c command) (outcome, error) {
	ctx, cancel := context.WithTimeout(ctx, s.timeout)
	defer cancel()
	var applied int64
	s.group.Read(func(v coordination.View) { applied = v.Zxid() })
	value, err := s.group.Submit(ctx, id, c.encode())
	if errors.Is(err, coordination.ErrUnknownOutcome) {
		c.resent = applied + 1
		if value, err = s.group.Submit(ctx, id, c.encode()); err != nil {
			err = coordination.ErrUnknownOutcome
		}
	}
	result, _ := value.(outcome)
	return result, err
}

func checkName(name string) error {
	if name == "" || len(name) > MaxNameSize || !tree.ValidPath(pathOf(name)) {
		return fmt.Errorf(`%w: %.80q cannot name a lock; use 1 to %d bytes of text without control characters or emoji, other than "." and ".."`,
			coordination.ErrInvalid, name, MaxNameSize)
	}
	return nil
}

func checkTTL(ttl time.Duration) error {
	if ttl < MinTTL || ttl > MaxTTL {
		return fmt.Errorf("%w: a lease cannot last %s; give a ttl from 1s to 24h", coordination.ErrInvalid, ttl)
	}
	return nil
}

func checkOwner(owner string) error {
	if len(owner) > MaxOwnerSize || !utf8.ValidString(owner) || strings.ContainsFunc(owner, unicode.IsControl) {
		return fmt.Errorf("%w: the owner must be at most %d bytes of text without control characters", coordination.ErrInvalid, MaxOwnerSize)
	}
	return nil
}
