package antientropy

import (
	"bytes"
	"context"
	"sync/atomic"
	"time"

	"dynring/record"
	"dynring/status"
	"dynring/topology"
)

const (
	scrubInterval = 24 * time.Hour
	// A routine scrub rests this many times as long as it reads.
	routineRest = 19
	// damagePoll is how soon a scrub follows a read that met damage.
	damagePoll = 5 * time.Second
	// After a scrub that found damage, further damage starts another only once damageRest
	// and ten times its length have passed: a record that no replica can restore is met again and again.
	damageRest = time.Minute
)

// scrubs is the state of scrubbing. A scrub is a census of the whole store, whose tree is
// compared with the one that followed the writes, and then replaces it. So it finds what
// has silently vanished or gone back to an older state, which no checksum shows.
// The first, after the start, builds the tree.
type scrubs struct {
	served     gauge         // the last request whose scrub has ended
	damageSeen atomic.Uint64 // the store's count when the last one ended

	// These are guarded by the index's mu.
	running   *scrub
	requested uint64
	verified  time.Time

	// These belong to the maintaining goroutine.
	ended, calmUntil time.Time
}

type scrub struct {
	*census
	request uint64
	urgent  bool
	began   time.Time
}

// Scrub rereads all of this node's records now. A Pass afterwards restores those that it
// found damaged or missing.
func (r *Repairer) Scrub(ctx context.Context) error {
	ctx, leave := r.enter(ctx)
	defer leave()
	x := &r.index
	var request uint64
	x.locked(func() {
		x.scrubs.requested++
		request = x.scrubs.requested
	})
	x.wake.Raise()
	return x.scrubs.served.await(ctx, request)
}

// scrubStep does a little of whatever scrubbing is called for, and returns how long to pause.
func (x *index) scrubStep(m *topology.Map) time.Duration {
	s := x.scrubToRun(m)
	if s == nil {
		return damagePoll
	}
	start, damaged := time.Now(), s.damaged
	x.count(s.census)
	if s.damaged > damaged {
		x.cfg.Store.DropCache() // a good copy there would keep the bad one from being rewritten
		x.locked(func() { s.urgent = true })
	}
	switch {
	case s.finished:
		x.finishScrub(s)
		return 0
	case s.urgent:
		return x.pacer.owed(time.Since(start))
	}
	return routineRest * time.Since(start)
}

func (x *index) scrubToRun(m *topology.Map) *scrub {
	x.mu.Lock()
	running, requested := x.scrubs.running, x.scrubs.requested
	x.mu.Unlock()
	served, _ := x.scrubs.served.watch()
	damage := x.cfg.Store.Damaged() > x.scrubs.damageSeen.Load() && !time.Now().Before(x.scrubs.calmUntil)
	urgent := x.tree == nil || requested > served || damage
	switch {
	case running != nil && (running.urgent || !urgent):
		return running
	case running == nil && !urgent && time.Since(x.scrubs.ended) < scrubInterval:
		return nil
	}

	t := newTree(class(m.N))
	if x.tree == nil {
		for name, space := range m.Spaces {
			t.setClass(name, classOf(space))
		}
	} else {
		for name, c := range x.tree.classes {
			t.setClass(name, c)
		}
	}
	s := &scrub{x.beginCensus(firstKey, nil, t), requested, urgent, time.Now()}
	x.locked(func() { x.replaceScrub(s) })
	return s
}

// replaceScrub calls off the scrub under way, if any. The caller holds mu.
func (x *index) replaceScrub(s *scrub) {
	if running := x.scrubs.running; running != nil {
		x.forget(running.census)
	}
	x.scrubs.running = s
}

// scrubFollows gives a space its new class in the scrub under way, which starts again if it
// has counted the space's records already. The caller holds mu.
func (x *index) scrubFollows(space record.Space, counted *tree) {
	switch s := x.scrubs.running; {
	case s == nil:
	case counted.total.empty() || bytes.Compare(s.cursor, []byte(space)) <= 0:
		s.trees[0].setClass(space, counted.classOf(space))
	default:
		x.replaceScrub(nil)
	}
}

func (x *index) finishScrub(s *scrub) {
	found := s.damaged
	x.endCensus(s.census, func() {
		if x.tree != nil {
			found = max(found, x.tree.differences(s.trees[0]))
		}
		if found > 0 {
			x.cfg.Store.NextGeneration()
		}
		x.tree, x.scrubs.running, x.scrubs.verified = s.trees[0], nil, x.cfg.Now()
	})
	x.scrubs.ended = time.Now()
	x.scrubs.damageSeen.Store(x.cfg.Store.Damaged())
	if found > 0 {
		x.scrubs.calmUntil = time.Now().Add(damageRest + 10*time.Since(s.began))
		x.cfg.Store.DropCache()
		x.Stats.Damaged.Add(int64(found))
		x.cfg.Log.Error("the disk has lost or damaged records; they will be restored from other replicas, but check the disk", "records", found)
		x.passes.noteMissed()
	}
	x.scrubs.served.raise(s.request)
}

func (x *index) report(report *status.Repair) {
	x.mu.Lock()
	defer x.mu.Unlock()
	report.Verified = x.scrubs.verified
	switch s := x.scrubs.running; {
	case x.tree == nil:
		report.Task, report.Progress = status.TaskIndexing, 0
	case s != nil && (s.urgent || report.Task == ""):
		report.Task, report.Progress = status.TaskScrubbing, share(s.trees[0].total.weight, x.tree.total.weight)
	}
}

func share(done, total int64) float64 { return max(0, min(1, float64(done)/float64(max(1, total)))) }
