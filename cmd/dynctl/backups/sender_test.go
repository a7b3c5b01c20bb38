package backups

import (
	"context"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"dynring/client"
	"dynring/cmd/dynctl/bulk"
)

type silent struct{ bulk.Progress }

func (silent) Warn(string) {}

func TestARequestThatNeedsANodeToItselfGetsIt(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newSender(Options{RetryFor: time.Minute, Progress: silent{}})
		var others sync.WaitGroup
		defer others.Wait()
		ctx, cancel := context.WithCancel(t.Context())
		defer cancel()
		var underWay atomic.Int32
		for range pagesAtOnce - 1 {
			others.Go(func() {
				for ctx.Err() == nil {
					_ = s.do(ctx, func() error {
						underWay.Add(1)
						defer underWay.Add(-1)
						time.Sleep(time.Second)
						return nil
					})
				}
			})
		}
		synctest.Wait()
		require.NoError(t, s.do(ctx, func() error {
			if underWay.Load() > 0 {
				return client.ErrOverloaded
			}
			return nil
		}))
	})
}
