package coordination

import (
	"context"
	"time"

	"dynring/coordination/zab"
)

// standing is this node's place in the group at one moment. A change makes a new one.
type standing struct {
	zab.Status
	node *zab.Node // nil before Start and after Close
	// cutOff is set once the node has had no leader for longer than an election takes. Until
	// then requests wait, so that clients ride out a change of leader; after, they fail at once.
	cutOff  bool
	changed chan struct{} // closed when a newer standing exists
}

func (s *Service) updateStanding(change func(*standing)) {
	s.standingMu.Lock()
	defer s.standingMu.Unlock()
	old := s.standing.Load()
	next := *old
	next.changed = make(chan struct{})
	change(&next)
	next.cutOff = next.cutOff && !next.serving()
	s.standing.Store(&next)
	close(old.changed)
}

func (st *standing) serving() bool { return st.node != nil && st.Serving }

func (s *Service) statusChanged(status zab.Status) {
	s.updateStanding(func(st *standing) { st.Status = status })
	s.mu.RLock()
	defer s.mu.RUnlock()
	for _, session := range s.attached {
		session.propose()
	}
}

// awaitTerm waits until the node serves in a term later than the given one.
func (s *Service) awaitTerm(ctx context.Context, after zab.Term) (*standing, error) {
	for {
		st := s.standing.Load()
		if st.cutOff || ctx.Err() != nil {
			return nil, ErrUnavailable
		}
		if st.serving() && st.Term > after {
			return st, nil
		}
		select {
		case <-st.changed:
		case <-ctx.Done():
		}
	}
}

// supervise follows the node's standing: it runs the leader's tasks while it leads, and
// sends its clients away when it is cut off.
func (s *Service) supervise(node *zab.Node) {
	var term zab.Term
	stopTasks := func() {}
	defer func() { stopTasks() }()
	var patience <-chan time.Time
	for {
		st := s.standing.Load()
		if st.Term != term {
			stopTasks()
			term, stopTasks = st.Term, s.startTasks(st)
		}
		if st.serving() || st.cutOff {
			patience = nil
		} else if patience == nil {
			patience = time.After(s.config.ElectionTimeout)
		}
		select {
		case <-s.ctx.Done():
			return
		case err := <-node.Failed():
			s.fail(err)
			return
		case <-st.changed:
		case <-patience:
			patience = nil
			s.updateStanding(func(st *standing) { st.cutOff = true })
			if s.standing.Load().cutOff {
				s.dropClients()
			}
		}
	}
}

func (s *Service) startTasks(st *standing) (stop func()) {
	ctx, cancel := context.WithCancel(s.ctx)
	if st.serving() && st.Role == zab.Leader {
		for _, task := range s.tasks {
			s.running.Go(func() { task(ctx, Leader{s, st}) })
		}
	}
	return cancel
}

// dropClients is for when this node can no longer vouch for what its clients have seen.
func (s *Service) dropClients() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.dropClientsLocked()
}

func (s *Service) dropClientsLocked() {
	for _, session := range s.attached {
		session.drop()
	}
	s.watches.wakeSignals()
}
