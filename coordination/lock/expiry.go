package lock

import (
	"context"
	"slices"
	"sync"
	"time"

	"dynring/coordination"
	"dynring/coordination/jute"
	"dynring/coordination/tree"
)

const (
	// expiryStep gathers the claims that lapse at about the same time into one transaction.
	expiryStep = 50 * time.Millisecond
	// One transaction holds at most so many readings, so as not to stall others.
	readingsLimit = 500
	// A leader logs all ages when it starts, and again each time its term has doubled in length,
	// within these bounds. Half of a short term is so on record, and a long one costs little.
	firstRecord, slowestRecord = 125 * time.Millisecond, time.Minute
)

// stopwatches time every claim on this node's monotonic clock, from when the node applied
// its last renewal. That is after the client sent it, so no claim is thought older than it
// is, whatever the wall clocks say. Followers keep them too, so an election resets nothing;
// and since a restart does, leaders write the ages to the log now and then.
type stopwatches struct {
	mu     sync.Mutex
	byPath map[string]stopwatch
}

type stopwatch struct {
	renewal int64
	started time.Time
	life    time.Duration
}

// reading says that a claim has gone unrenewed for at least so long.
type reading struct {
	path    string
	renewal int64
	age     time.Duration
}

func (w *stopwatches) follow(path string, c claim) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.byPath == nil {
		w.byPath = map[string]stopwatch{}
	}
	w.byPath[path] = w.byPath[path].following(c)
}

// following keeps the earlier start, if both times are of the same renewal.
func (s stopwatch) following(c claim) stopwatch {
	started := time.Now().Add(-c.age)
	if s.renewal == c.renewal && s.started.Before(started) {
		started = s.started
	}
	return stopwatch{c.renewal, started, c.life}
}

func (w *stopwatches) stop(path string) {
	w.mu.Lock()
	defer w.mu.Unlock()
	delete(w.byPath, path)
}

func (w *stopwatches) move(from, to string) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if watch, running := w.byPath[from]; running {
		w.byPath[to] = watch
		delete(w.byPath, from)
	}
}

// match catches up with the changes that reached the tree in a snapshot.
func (w *stopwatches) match(v coordination.View) {
	w.mu.Lock()
	defer w.mu.Unlock()
	before := w.byPath
	w.byPath = make(map[string]stopwatch, len(before))
	for path, n := range v.Descendants(tree.LocksPath) {
		w.byPath[path] = before[path].following(claimOf(n))
	}
}

// read returns the claims that have lapsed, or all, and when to look again. No claim made
// meanwhile can lapse sooner than MinTTL.
func (w *stopwatches) read(all bool) (readings []reading, again time.Time) {
	w.mu.Lock()
	defer w.mu.Unlock()
	now, soonest := time.Now(), MinTTL
	for path, watch := range w.byPath {
		age := now.Sub(watch.started)
		if soonest = min(soonest, watch.life-age); all || age >= watch.life {
			readings = append(readings, reading{path, watch.renewal, age})
		}
	}
	return readings, now.Add(max(soonest, expiryStep))
}

// expire ends lapsed claims for as long as this node leads.
func (s *Service) expire(ctx context.Context, leader coordination.Leader) {
	s.group.Read(s.watches.match)
	began := time.Now()
	nextRecord := began
	for {
		record := !time.Now().Before(nextRecord)
		if record {
			nextRecord = time.Now().Add(min(max(time.Since(began), firstRecord), slowestRecord))
		}
		readings, again := s.watches.read(record)
		for some := range slices.Chunk(readings, readingsLimit) {
			var args []byte
			for _, r := range some {
				args = jute.AppendLong(jute.AppendLong(jute.AppendString(args, r.path), r.renewal), r.age)
			}
			if _, err := leader.Submit(ctx, commandAge, args); err != nil {
				break // The next round, or the next leader, tries again.
			}
		}
		select {
		case <-ctx.Done():
			return
		case <-time.After(min(time.Until(again), time.Until(nextRecord))):
		}
	}
}
