package storage

import (
	"context"
	"math"
	"time"

	"dynring/wait"
)

const (
	reclaimPoll = 5 * time.Second
	// A store is calm once less than calmChurn bytes have been replaced or deleted in each of
	// calmPolls polls in a row. A shorter lull is likely to be followed by more of the same.
	calmChurn = 4 << 20
	calmPolls = 4

	// Garbage is forced out once it is a quarter of a calm store, or half of a busy one, where
	// Badger's own compactions find most of it. Below these sizes that is not worth the writes.
	leastGarbage     = 64 << 20
	leastBusyGarbage = 2 << 30
	// reclaimRoom is the free space that it takes to make more.
	reclaimRoom = 128 << 20
)

// reclaimer gives the space of replaced and deleted records back to the file system.
type reclaimer struct {
	disk      *Badger
	garbage   int64 // an estimate, not less than the truth
	unsettled int   // polls until the store is calm
}

func (s *Store) reclaimLoop(ctx context.Context, disk *Badger) {
	r := reclaimer{disk, math.MaxInt64 / 2, calmPolls} // nothing is known of the time before the start
	for wait.For(ctx, reclaimPoll) {
		if err := r.step(ctx, s.churn.Swap(0)); err != nil && ctx.Err() == nil {
			s.cfg.Log.Warn("cannot reclaim disk space", "error", err)
		}
	}
}

// step is told how many bytes have been replaced or deleted since the last.
func (r *reclaimer) step(ctx context.Context, churn int64) error {
	if r.unsettled = max(0, r.unsettled-1); churn >= calmChurn {
		r.unsettled = calmPolls
	}
	if r.garbage += churn; r.garbage < leastGarbage {
		return nil
	}
	free, err := r.disk.Free()
	if err != nil || free < reclaimRoom {
		return err
	}
	// A file that is nearly all garbage costs little to free.
	if err := r.disk.collect(ctx, 0.7); err != nil {
		return err
	}
	used := r.disk.Used()
	limit := max(leastGarbage, used/4)
	if r.unsettled > 0 {
		limit = max(leastBusyGarbage, used/2)
	}
	if limit = min(limit, max(leastGarbage, free/4)); r.garbage < limit {
		return nil
	}
	if r.garbage = r.disk.garbage(ctx); r.garbage < limit/2 {
		return nil
	}
	// What is left afterwards is spread too thinly to be worth another try.
	r.garbage = 0
	return r.disk.compact(ctx)
}
