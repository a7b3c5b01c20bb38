package coordination

import (
	"context"
	"errors"
	"time"

	"dynring/coordination/tree"
)

// ErrInvalid is wrapped by the packages above this one to refuse a request as it stands.
var ErrInvalid = errors.New("bad request")

// ReadLatest is a linearizable Read. It gives up if no quorum confirms the leader within timeout.
func (s *Service) ReadLatest(ctx context.Context, timeout time.Duration, read func(View)) error {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	if err := s.Barrier(ctx); err != nil {
		return err
	}
	s.Read(read)
	return nil
}

// Freeze returns the tree with every change that was acknowledged before the call.
func (s *Service) Freeze(ctx context.Context) (*tree.Snapshot, error) {
	if err := s.Barrier(ctx); err != nil {
		return nil, err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.tree.Snapshot(), nil
}
