package coordination

import (
	"context"
	"crypto/rand"
	"crypto/subtle"
	"encoding/binary"
	"errors"
	"math"
	"sync"
	"sync/atomic"
	"time"

	"dynring/coordination/jute"
	"dynring/coordination/tree"
	"dynring/coordination/zab"
)

// The writes of all sessions on this node that are not yet applied take at most
// maxBytesInFlight, each counting writeOverhead more than its size. That is half of what
// ZAB accepts, so sessions wait their turn and leave room for locks and the cluster map.
const (
	maxBytesInFlight = 16 << 20
	writeOverhead    = 512
)

// OpCloseSession is the write that ends its session. It has no body.
const OpCloseSession tree.OpCode = -11

// ErrSessionExpired says that the group has no session with that id and password.
var ErrSessionExpired = errors.New("the session has expired")

// ErrTooManySessions says that no session was opened.
var ErrTooManySessions = errors.New("the cluster has as many sessions as --memory allows")

// Client is the connection that a session is attached to. Its methods are called while the
// tree stands still. They must not block, or call the Service.
type Client interface {
	// Applied gives the results of the oldest unanswered write. Its events have been sent.
	Applied(v View, results []tree.Result)
	// Dropped says that nothing more will be answered: the session ended or moved, or this
	// node lost touch with the group. Unanswered writes may yet take effect, in order.
	Dropped()
}

// Session is a session's attachment to one connection on this node.
type Session struct {
	service    *Service
	client     Client
	id         tree.SessionID
	attachment int64
	touched    atomic.Bool
	writes     int64 // ever made

	mu        sync.Mutex
	unapplied [][]byte // the last of the writes
	proposed  int      // how many of those ZAB has accepted in term
	term      zab.Term
	detached  bool
}

// SessionTimeout returns the time-out granted to a client that asks for the given one.
func (s *Service) SessionTimeout(asked time.Duration) time.Duration {
	return min(max(asked, s.config.MinSessionTimeout), s.config.MaxSessionTimeout)
}

// DrawSession picks an id and password for a session. Nothing is stored until Open.
func DrawSession() tree.Session {
	var random [24]byte
	_, _ = rand.Read(random[:]) // It never fails.
	id := binary.BigEndian.Uint64(random[16:])%math.MaxInt64 + 1
	return tree.Session{ID: tree.SessionID(id), Password: [16]byte(random[:16])}
}

// Knows reports whether the session is open and has that password. Trust a "no" only after a Barrier.
func (v View) Knows(claimed tree.Session) bool {
	open, ok := v.Session(claimed.ID)
	return ok && subtle.ConstantTimeCompare(open.Password[:], claimed.Password[:]) == 1
}

// Open stores a session from DrawSession, and attaches it to client.
func (s *Service) Open(ctx context.Context, record tree.Session, client Client) (*Session, error) {
	return s.attach(ctx, kindOpen, record, client)
}

// Resume takes an open session from whatever connection had it, and attaches it to client.
func (s *Service) Resume(ctx context.Context, record tree.Session, client Client) (*Session, error) {
	return s.attach(ctx, kindResume, record, client)
}

func (s *Service) attach(ctx context.Context, k kind, record tree.Session, client Client) (*Session, error) {
	txn := record.Append(s.newLimitedTxn(k, 0))
	attachment, err := s.commit(ctx, txn)
	for errors.Is(err, ErrUnknownOutcome) { // To attach twice does no harm.
		attachment, err = s.commit(ctx, txn)
	}
	if err != nil {
		return nil, err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	current, open := s.tree.Session(record.ID)
	if !open || attachment != current.Attachment || s.standing.Load().cutOff {
		return nil, ErrUnavailable
	}
	session := &Session{service: s, client: client, id: record.ID, attachment: current.Attachment}
	s.attached[record.ID] = session
	return session, nil
}

func (s *Service) applyAttach(txn *tree.Txn, record tree.Session, mayOpen bool) (attachment int64, err error) {
	_, exists := txn.Session(record.ID)
	if !s.view().Knows(record) && (exists || !mayOpen) {
		return 0, ErrSessionExpired
	}
	if !exists && !txn.RoomForSession() {
		return 0, ErrTooManySessions
	}
	s.attached[record.ID].drop()
	record.Attachment, record.Writes = txn.Zxid(), 0
	txn.PutSession(record)
	return record.Attachment, nil
}

// Touch notes that the client is alive.
func (s *Session) Touch() { s.touched.Store(true) }

// Write orders a request that tree.ParseRequest accepts, or OpCloseSession, after the
// session's earlier ones. It takes effect at most once, whatever happens to the leader.
// Write waits while the node has too much in flight, and keeps no reference to body.
// Only one goroutine may call it.
func (s *Session) Write(ctx context.Context, caller *tree.Caller, op tree.OpCode, body []byte) error {
	txn := s.encodeWrite(caller, op, body)
	if err := s.service.inFlight.Acquire(ctx, weight(txn)); err != nil {
		return err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.detached {
		s.service.inFlight.Release(weight(txn))
		return ErrUnavailable
	}
	s.writes++
	s.unapplied = append(s.unapplied, txn)
	s.proposeLocked()
	return nil
}

func (s *Session) encodeWrite(caller *tree.Caller, op tree.OpCode, body []byte) []byte {
	const usualHeaderBytes = 56
	txn := jute.AppendLong(jute.AppendLong(s.service.newLimitedTxn(kindWrite, usualHeaderBytes+len(body)), s.id), s.attachment)
	return append(jute.AppendInt(caller.Append(jute.AppendLong(txn, s.writes)), op), body...)
}

func weight(txn []byte) int64 { return int64(len(txn)) + writeOverhead }

// propose hands ZAB the writes that it has not accepted in the present term. Those of an
// earlier term may or may not have survived it; applyWrite ignores the second copy.
func (s *Session) propose() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.proposeLocked()
}

func (s *Session) proposeLocked() {
	st := s.service.standing.Load()
	if !st.serving() {
		return
	}
	if s.term != st.Term {
		s.term, s.proposed = st.Term, 0
	}
	for s.proposed < len(s.unapplied) && st.node.Propose(s.term, s.unapplied[s.proposed], nil) == nil {
		s.proposed++
	}
}

func (s *Service) applyWrite(txn *tree.Txn, r *jute.Reader) {
	id, attachment, position := tree.SessionID(r.Long()), r.Long(), r.Long()
	record, open := txn.Session(id)
	if !open || record.Attachment != attachment || record.Writes != position {
		return
	}
	record.Writes++
	txn.PutSession(record)
	caller, op := tree.ReadCaller(r), tree.OpCode(r.Int())
	var results []tree.Result
	if op == OpCloseSession {
		txn.CloseSession(id)
	} else {
		ops, _ := tree.ParseRequest(make([]tree.Op, 0, 1), op, r.Rest()) // Its origin has checked it.
		results = txn.Execute(id, &caller, ops)
	}
	s.watches.fire(txn.Events())
	if session := s.attached[id]; session != nil {
		session.applied()
		session.client.Applied(s.view(), results)
		if op == OpCloseSession {
			session.drop()
		}
	}
}

func (s *Session) applied() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.service.inFlight.Release(weight(s.unapplied[0]))
	s.unapplied[0] = nil
	s.unapplied, s.proposed = s.unapplied[1:], max(s.proposed-1, 0)
}

// Detach is for when the connection has gone. The session stays open until its time-out.
func (s *Session) Detach() {
	s.service.mu.Lock()
	defer s.service.mu.Unlock()
	s.drop()
}

// drop needs the service's lock. It does nothing to a nil or dropped session.
func (s *Session) drop() {
	if s == nil || s.service.attached[s.id] != s {
		return
	}
	delete(s.service.attached, s.id)
	if s.touched.Load() {
		s.service.parted = append(s.service.parted, s.id)
	}
	s.mu.Lock()
	for _, txn := range s.unapplied {
		s.service.inFlight.Release(weight(txn))
	}
	s.unapplied, s.proposed, s.detached = nil, 0, true
	s.mu.Unlock()
	s.client.Dropped()
}
