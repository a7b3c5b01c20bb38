package coordination

import (
	"context"
	"slices"
	"sync"
	"time"

	"dynring/coordination/jute"
	"dynring/coordination/tree"
	"dynring/coordination/zab"
	"dynring/topology"
	"dynring/wait"
)

const (
	sweepInterval = time.Minute
	// One transaction removes at most so many containers or sessions, so as not to stall others.
	sweepLimit  = 2000
	expireLimit = 500
)

// tick is how often nodes report live sessions and the leader looks for dead ones. A session
// expires up to two ticks after its time-out.
func (s *Service) tick() time.Duration { return s.config.MinSessionTimeout / 8 }

// reportSessions tells the leader which sessions this node has heard from. A note is
// formatVersion and then their ids.
func (s *Service) reportSessions(node *zab.Node) {
	for wait.For(s.ctx, s.tick()) {
		if !s.standing.Load().serving() {
			continue
		}
		for ids := range slices.Chunk(s.takeTouched(), zab.MaxNoteSize/8-1) {
			note := []byte{formatVersion}
			for _, id := range ids {
				note = jute.AppendLong(note, id)
			}
			node.Note(note)
		}
	}
}

func (s *Service) takeTouched() []tree.SessionID {
	s.mu.Lock()
	defer s.mu.Unlock()
	ids := s.parted
	s.parted = nil
	for id, session := range s.attached {
		if session.touched.Swap(false) {
			ids = append(ids, id)
		}
		session.propose() // in case ZAB was too busy for a write
	}
	return ids
}

// heardSessions gathers the reports at the leader.
type heardSessions struct {
	mu  sync.Mutex
	ids map[tree.SessionID]bool
}

func (h *heardSessions) note(_ topology.NodeID, note []byte) {
	r := jute.NewReader(note)
	if r.Byte() != formatVersion {
		return
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.ids == nil {
		h.ids = map[tree.SessionID]bool{}
	}
	for len(r.Rest()) > 0 {
		h.ids[tree.SessionID(r.Long())] = true
	}
}

func (h *heardSessions) take() map[tree.SessionID]bool {
	h.mu.Lock()
	defer h.mu.Unlock()
	ids := h.ids
	h.ids = nil
	return ids
}

func (h *heardSessions) has(s tree.Session) bool {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.ids[s.ID]
}

// expireSessions ends the sessions that nobody has heard from. Each new leader grants them
// a full time-out. Silence is counted in ticks and not read from a clock, so that a leader
// that was paused does not hold the pause against its clients.
func (s *Service) expireSessions(ctx context.Context, l Leader) {
	var silence map[int64]time.Duration // by attachment, since attaching is a sign of life too
	for wait.For(ctx, s.tick()) {
		heard, before := s.heard.take(), silence
		silence = make(map[int64]time.Duration, len(before))
		var overdue []tree.Session
		s.Read(func(v View) {
			for session := range v.Sessions() {
				quiet, known := before[session.Attachment]
				if quiet += s.tick(); !known || heard[session.ID] {
					quiet = 0
				}
				if silence[session.Attachment] = quiet; quiet >= session.Timeout {
					overdue = append(overdue, session)
				}
			}
		})
		s.expire(ctx, l, overdue)
	}
}

// expire gives up at any failure; the next tick, or the next leader, tries again.
func (s *Service) expire(ctx context.Context, l Leader, overdue []tree.Session) {
	// Reports may be queued behind transactions. The barrier lets them through.
	if len(overdue) == 0 || l.standing.barrier(ctx) != nil {
		return
	}
	for sessions := range slices.Chunk(slices.DeleteFunc(overdue, s.heard.has), expireLimit) {
		if _, err := l.standing.commit(ctx, encodeExpire(sessions)); err != nil {
			return
		}
		s.config.Log.Info("ZooKeeper sessions expired", "count", len(sessions))
	}
}

func encodeExpire(sessions []tree.Session) []byte {
	txn := newTxn(kindExpire, 16*len(sessions))
	for _, session := range sessions {
		txn = jute.AppendLong(jute.AppendLong(txn, session.ID), session.Attachment)
	}
	return txn
}

func (s *Service) applyExpire(txn *tree.Txn, r *jute.Reader) {
	for len(r.Rest()) > 0 {
		id, attachment := tree.SessionID(r.Long()), r.Long()
		// A client that came back while this was on its way keeps its session.
		if session, open := txn.Session(id); open && session.Attachment == attachment {
			s.attached[id].drop()
			txn.CloseSession(id)
		}
	}
}

// sweepContainers deletes emptied containers. It does so rarely because recipes create a
// parent and then its child in two requests.
func (s *Service) sweepContainers(ctx context.Context, l Leader) {
	for wait.For(ctx, sweepInterval) {
		for left := s.Stats().EmptiedContainers; left > 0; left -= sweepLimit {
			if _, err := l.standing.commit(ctx, newTxn(kindSweep, 0)); err != nil {
				break
			}
		}
	}
}
