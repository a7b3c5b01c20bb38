package backups

import (
	"context"
	"errors"

	"golang.org/x/sync/semaphore"

	"dynring/client"
	"dynring/cmd/dynctl/bulk"
)

// pagesAtOnce bounds memory, and how much of the cluster's time is taken from its clients.
const pagesAtOnce = 8

// sender repeats the requests of one run while the cluster's trouble may pass.
type sender struct {
	retrier bulk.Retrier
	turns   *semaphore.Weighted
}

func newSender(o Options) *sender {
	return &sender{bulk.Retrier{Patience: o.RetryFor, Progress: o.Progress}, semaphore.NewWeighted(pagesAtOnce)}
}

// do has a request that met an overloaded node go alone from then on. A page with a very large
// record would otherwise never find room beside the others.
func (s *sender) do(ctx context.Context, attempt func() error) error {
	turns := int64(1)
	return s.retrier.Do(ctx, func() error {
		if err := s.turns.Acquire(ctx, turns); err != nil {
			return err
		}
		defer s.turns.Release(turns)
		err := attempt()
		if errors.Is(err, client.ErrOverloaded) {
			turns = pagesAtOnce
		}
		return err
	})
}
