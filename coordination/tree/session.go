package tree

import (
	"iter"
	"maps"
	"slices"
	"time"
)

// SessionID names a session. It is positive.
type SessionID int64

// Session is a client's claim on its ephemeral znodes. It outlives connections.
type Session struct {
	ID       SessionID
	Password [16]byte
	Timeout  time.Duration
	// Attachment is the zxid at which the session's present connection took it over.
	// Requests of an earlier connection are void.
	Attachment int64
	// Writes counts that connection's writes so far, so that one sent again is known.
	Writes int64
}

// Session returns the open session with that id.
func (t *Tree) Session(id SessionID) (Session, bool) {
	s, ok := t.sessions[id]
	return s, ok
}

// Sessions yields the open sessions in no fixed order.
func (t *Tree) Sessions() iter.Seq[Session] { return maps.Values(t.sessions) }

// Ephemerals returns the paths of a session's ephemeral znodes, in order.
func (t *Tree) Ephemerals(id SessionID) []string { return slices.Sorted(maps.Keys(t.ephemerals[id])) }

// PutSession opens a session or replaces its record.
func (x *Txn) PutSession(s Session) { x.sessions[s.ID] = s }

// CloseSession ends a session and deletes its ephemeral znodes.
func (x *Txn) CloseSession(id SessionID) {
	for _, path := range x.Ephemerals(id) {
		x.Delete(path)
	}
	delete(x.sessions, id)
}
