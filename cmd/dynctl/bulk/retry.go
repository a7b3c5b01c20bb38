package bulk

import (
	"context"
	"fmt"
	"math/rand/v2"
	"sync"
	"time"

	"dynring/client"
)

// Retrier repeats work that is harmless to do twice, while the cluster's trouble may pass.
type Retrier struct {
	Patience time.Duration // how long one piece of work may keep failing
	Progress Progress
	warned   sync.Once
}

// Do calls attempt until it succeeds, fails for good, or has used up the patience.
func (r *Retrier) Do(ctx context.Context, attempt func() error) error {
	start := time.Now()
	for pause := 20 * time.Millisecond; ; pause = min(2*pause, time.Second) {
		err := attempt()
		if !client.Temporary(err) || ctx.Err() != nil || time.Since(start) >= r.Patience {
			return err
		}
		r.warned.Do(func() { r.Progress.Warn(fmt.Sprintf("trying again for up to %v: %v", r.Patience, err)) })
		select {
		case <-time.After(pause/2 + rand.N(pause)):
		case <-ctx.Done():
			return err
		}
	}
}
