package lock

import (
	"crypto/subtle"
	"encoding/base64"
	"encoding/json"
	"strings"
	"time"

	"dynring/coordination/jute"
	"dynring/coordination/tree"
)

// secretSize is the length of what rand.Text returns.
const secretSize = 26

// claim is a holder's or a waiter's record. It is the hidden part of its znode: the secret,
// and then the other fields in package jute's encoding.
type claim struct {
	secret string
	owner  string
	ttl    time.Duration // that the client asked for
	token  uint64        // zero while waiting
	since  int64         // the leader's Unix milliseconds at the grant; only ever shown

	renewal int64         // the zxid that last renewed it
	life    time.Duration // how long after that it lapses
	age     time.Duration // how much of that is known to have passed
}

func (c claim) encode() string {
	b := jute.AppendString([]byte(c.secret), c.owner)
	b = jute.AppendLong(jute.AppendLong(jute.AppendLong(b, c.ttl), c.token), c.since)
	return string(jute.AppendLong(jute.AppendLong(jute.AppendLong(b, c.renewal), c.life), c.age))
}

func claimOf(n *tree.Node) claim {
	r := jute.NewReader([]byte(n.Hidden()[secretSize:]))
	return claim{
		secret: n.Hidden()[:secretSize], owner: r.Text(),
		ttl: time.Duration(r.Long()), token: uint64(r.Long()), since: r.Long(),
		renewal: r.Long(), life: time.Duration(r.Long()), age: time.Duration(r.Long()),
	}
}

// public is the znode's value, which ZooKeeper clients read.
func (c claim) public() []byte {
	value, _ := json.Marshal(struct { // These types always encode.
		Owner string `json:"owner"`
		Token uint64 `json:"token,omitempty"`
	}{c.owner, c.token})
	return value
}

// claimedWith reports whether there is a znode, and its claim has that secret.
func claimedWith(n *tree.Node, secret string) bool {
	return n != nil && subtle.ConstantTimeCompare([]byte(n.Hidden()[:secretSize]), []byte(secret)) == 1
}

// A lock is one znode even if its name has slashes, since its children are its waiters.
var (
	escaper   = strings.NewReplacer("%", "%25", "/", "%2F")
	unescaper = strings.NewReplacer("%25", "%", "%2F", "/")
)

func pathOf(name string) string { return tree.LocksPath + "/" + escaper.Replace(name) }

// A lease bears its lock's name, so that it alone can guard a write.
func leaseOf(name, secret string) string {
	return secret + "." + base64.RawURLEncoding.EncodeToString([]byte(name))
}

// secretOf returns "", which no claim has, unless the lease is one of that lock.
func secretOf(lease, name string) string {
	if len(lease) < secretSize || lease != leaseOf(name, lease[:secretSize]) {
		return ""
	}
	return lease[:secretSize]
}

// CheckLease returns ErrNotHeld unless the lease holds its lock. Called within a command, it
// fences that command's writes.
func CheckLease(t *tree.Tree, lease string) error {
	_, encoded, _ := strings.Cut(lease, ".")
	name, err := base64.RawURLEncoding.DecodeString(encoded)
	if err != nil || !claimedWith(t.Get(pathOf(string(name))), secretOf(lease, string(name))) {
		return errLost
	}
	return nil
}

// NextToken returns a number above all that it returned before. It keeps up with the leader's
// clock, in microseconds, so that it also grows past those that a cluster restored from a
// backup has forgotten. That still fits the 53 bits that every JSON reader keeps.
func NextToken(txn *tree.Txn) uint64 {
	c := countersOf(txn.Tree)
	c.token = max(c.token+1, txn.Time()*1000)
	c.store(txn)
	return uint64(c.token)
}

// counters are the hidden part of the locks' root.
type counters struct {
	token      int64 // the last one given out
	revocation int64 // the zxid at which a claim last lapsed or was broken
}

func countersOf(t *tree.Tree) counters {
	r := jute.NewReader([]byte(t.Get(tree.LocksPath).Hidden()))
	return counters{r.Long(), r.Long()}
}

func (c counters) store(txn *tree.Txn) {
	txn.SetHidden(tree.LocksPath, string(jute.AppendLong(jute.AppendLong(nil, c.token), c.revocation)))
}
