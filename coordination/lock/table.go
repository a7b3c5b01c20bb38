package lock

import (
	"fmt"
	"time"

	"dynring/coordination"
	"dynring/coordination/jute"
	"dynring/coordination/tree"
)

// step says what an acquire command is to do if another holds the lock.
type step byte

const (
	stepTake step = iota // fail, and leave the queue
	stepJoin             // join the queue
	stepStay             // keep the place in the queue; it never starts a lease
)

// command holds the arguments of every command but commandAge. Each uses those it needs.
type command struct {
	name, secret, owner string
	place               string // the path of the waiter's znode, once it has one
	ttl                 time.Duration
	token               uint64
	step                step
	resent              int64 // if an earlier copy may have been applied, the lowest zxid that it can have
}

func (c command) encode() []byte {
	b := make([]byte, 0, 128)
	for _, s := range [...]string{c.name, c.secret, c.owner, c.place} {
		b = jute.AppendString(b, s)
	}
	return jute.AppendLong(append(jute.AppendLong(jute.AppendLong(b, c.ttl), c.token), byte(c.step)), c.resent)
}

func decodeCommand(args []byte) command {
	r := jute.NewReader(args)
	return command{
		name: r.Text(), secret: r.Text(), owner: r.Text(), place: r.Text(),
		ttl: time.Duration(r.Long()), token: uint64(r.Long()), step: step(r.Byte()), resent: r.Long(),
	}
}

// outcome is a command's result: a lease, a place in the queue, or neither.
type outcome struct {
	token  uint64
	ttl    time.Duration
	place  string
	holder string // the owner that stands in the way
}

// table is the locks as one transaction sees them. A method that fails has changed nothing.
// The stopwatches follow its changes and never influence them, so all nodes stay equal.
type table struct {
	*tree.Txn
	watches *stopwatches
}

func (t table) acquire(c command) (outcome, error) {
	path := pathOf(c.name)
	lock := t.Get(path)
	switch {
	case c.step == stepStay:
		return t.stay(path, c)
	case claimedWith(lock, c.secret): // handed over, or sent twice
		return t.renew(c)
	case c.resent != 0 && c.resent <= countersOf(t.Tree).revocation && t.placeOf(path, c.secret) == "":
		// The earlier copy may have held the lock and lost it. One request must not hold it twice.
		return outcome{}, coordination.ErrUnknownOutcome
	case lock == nil && t.Get(tree.LocksPath).Stat().NumChildren >= MaxLocks:
		return outcome{}, fmt.Errorf("%w: %d locks are held, which is the limit; release some", ErrTooMany, MaxLocks)
	case lock == nil:
		holder := claim{secret: c.secret, owner: c.owner, ttl: c.ttl, token: NextToken(t.Txn), since: t.Time()}
		t.Create(path, holder.public())
		t.refresh(path, holder, c.ttl)
		return outcome{token: holder.token, ttl: c.ttl}, nil
	case c.step == stepJoin:
		return t.join(path, c)
	}
	if claimedWith(t.Get(c.place), c.secret) {
		t.remove(c.place)
	}
	return outcome{holder: claimOf(lock).owner}, nil
}

func (t table) join(path string, c command) (outcome, error) {
	if place := t.placeOf(path, c.secret); place != "" {
		return outcome{place: place}, nil
	}
	if t.Get(path).Stat().NumChildren >= MaxWaiters {
		return outcome{}, fmt.Errorf("%w: %d wait for this one, which is the limit; try again later", ErrTooMany, MaxWaiters)
	}
	place := fmt.Sprintf("%s/%016x", path, uint64(t.Zxid()))
	waiter := claim{secret: c.secret, owner: c.owner, ttl: c.ttl}
	t.Create(place, waiter.public())
	t.refresh(place, waiter, placeLife)
	return outcome{place: place}, nil
}

func (t table) placeOf(path, secret string) string {
	for name, waiter := range t.Children(path) {
		if claimedWith(waiter, secret) {
			return path + "/" + name
		}
	}
	return ""
}

func (t table) stay(path string, c command) (outcome, error) {
	if waiter := t.Get(c.place); claimedWith(waiter, c.secret) {
		t.refresh(c.place, claimOf(waiter), placeLife)
	} else if !claimedWith(t.Get(path), c.secret) {
		return outcome{}, ErrLapsed
	}
	return outcome{place: c.place}, nil
}

func (t table) renew(c command) (outcome, error) {
	path := pathOf(c.name)
	lock := t.Get(path)
	if !claimedWith(lock, c.secret) {
		return outcome{}, errLost
	}
	holder := claimOf(lock)
	if c.ttl != 0 {
		holder.ttl = c.ttl
	}
	t.refresh(path, holder, holder.ttl)
	return outcome{token: holder.token, ttl: holder.ttl}, nil
}

// release also serves a waiter that gives up, and cannot know whether its turn has come.
func (t table) release(c command) (outcome, error) {
	path := pathOf(c.name)
	if !claimedWith(t.Get(path), c.secret) {
		if path = t.placeOf(path, c.secret); path == "" {
			return outcome{}, errLost
		}
	}
	t.remove(path)
	return outcome{}, nil
}

func (t table) breakLock(c command) (outcome, error) {
	path := pathOf(c.name)
	lock := t.Get(path)
	if lock == nil {
		return outcome{}, ErrFree
	}
	if token := claimOf(lock).token; token != c.token {
		return outcome{}, fmt.Errorf("%w with the token %d, not %d; look at its holder again", ErrHeld, token, c.token)
	}
	t.revoke(path)
	return outcome{}, nil
}

// age takes the leader's readings: path, renewal and age, repeated. One that a renewal has
// overtaken is void, so no reading, however late, ends a lease that is being renewed.
func (t table) age(readings []byte) {
	for r := jute.NewReader(readings); len(r.Rest()) > 0; {
		path, renewal, age := r.Text(), r.Long(), time.Duration(r.Long())
		n := t.Get(path)
		if n == nil {
			continue
		}
		switch c := claimOf(n); {
		case c.renewal != renewal:
		case age >= c.life:
			t.revoke(path)
		case age > c.age:
			c.age = age
			t.store(path, c)
		}
	}
}

// revoke ends a claim without its owner's word.
func (t table) revoke(path string) {
	counted := countersOf(t.Tree)
	counted.revocation = t.Zxid()
	counted.store(t.Txn)
	t.remove(path)
}

// remove ends a claim. A lock goes to its first waiter, which keeps the short life of its
// place until its node takes the lock up: a dead waiter must not hold it for a whole ttl.
func (t table) remove(path string) {
	var place string
	for name := range t.Children(path) {
		place = path + "/" + name
		break
	}
	if place == "" {
		t.Delete(path)
		t.watches.stop(path)
		return
	}
	next := claimOf(t.Get(place))
	next.token, next.since = NextToken(t.Txn), t.Time()
	t.Delete(place)
	t.SetData(path, next.public())
	t.watches.move(place, path)
	t.store(path, next)
}

func (t table) refresh(path string, c claim, life time.Duration) {
	c.renewal, c.life, c.age = t.Zxid(), life, 0
	t.store(path, c)
}

func (t table) store(path string, c claim) {
	t.SetHidden(path, c.encode())
	t.watches.follow(path, c)
}
