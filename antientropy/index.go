package antientropy

import (
	"bytes"
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"dynring/record"
	"dynring/storage"
	"dynring/topology"
	"dynring/wait"
)

// index keeps a tree in step with the store. The tree lives in memory, and is built by
// reading the store after each start.
type index struct {
	*Repairer
	current gauge     // the newest epoch by whose classes the tree counts
	shape   wait.Turn // held while leaves are cut, and by whoever relies on their edges
	wake    wait.Signal
	scrubs  scrubs

	mu       sync.Mutex
	tree     *tree // nil until it is built
	censuses []*census
}

func (x *index) init(r *Repairer) { x.Repairer, x.shape, x.wake = r, wait.NewTurn(), wait.NewSignal() }

// observe runs for every write that the node commits.
func (x *index) observe(key []byte, before, after storage.Stored) {
	model := x.models[key[0]]
	if model == nil || !record.Key(key).Valid() {
		return
	}
	if after.Doubtful && !before.Doubtful {
		x.suspects.note(key)
	}
	change := tallyOf(model, key, after)
	if before.State != nil {
		change.sum -= before.Digest
		change.weight -= weigh(key, len(before.State))
	}
	x.mu.Lock()
	if x.tree != nil && x.tree.add(key, change) {
		x.wake.Raise()
	}
	for _, c := range x.censuses {
		c.follow(key, change)
	}
	x.mu.Unlock()
}

func (x *index) locked(f func()) {
	x.mu.Lock()
	defer x.mu.Unlock()
	f()
}

// maintain is the only goroutine that replaces the tree or changes its classes.
func (x *index) maintain() {
	for x.ctx.Err() == nil {
		m, changed := x.cfg.Maps.Watch()
		if x.tree != nil {
			if epoch, _ := x.current.watch(); epoch < m.Epoch && x.followClasses(m) == nil {
				x.current.raise(m.Epoch)
			}
			x.splitOversize()
		}
		if pause := x.scrubStep(m); pause > 0 {
			select {
			case <-time.After(pause):
			case <-changed:
			case <-x.wake:
			case <-x.ctx.Done():
			}
		}
	}
}

// followClasses recounts the spaces that the map has given another class.
func (x *index) followClasses(m *topology.Map) error {
	for _, name := range slices.AppendSeq(slices.Collect(maps.Keys(m.Spaces)), maps.Keys(x.tree.classes)) {
		space, was := m.Space(name), x.tree.classOf(name)
		// A dropped space is not worth reading. It is forgotten once it has been emptied.
		if classOf(space) == was || len(space.Shelves) == 0 && x.holds(name) {
			continue
		}
		from, to := newTree(x.tree.usual), newTree(x.tree.usual)
		from.setClass(name, was)
		to.setClass(name, classOf(space))
		c := x.beginCensus([]byte(name), record.PrefixEnd([]byte(name)), from, to)
		for !c.finished {
			start := time.Now()
			x.count(c)
			if err := x.pacer.rest(x.ctx, start); err != nil {
				return err
			}
		}
		x.endCensus(c, func() {
			x.tree.reclassify(name, from, to)
			x.scrubFollows(name, to)
		})
	}
	return nil
}

func (x *index) holds(space record.Space) (found bool) {
	x.cfg.Store.Scan([]byte(space), record.PrefixEnd([]byte(space)), func(storage.Item) bool { found = true; return false })
	return found
}

// splitOversize cuts the leaves that have grown down to size.
func (x *index) splitOversize() {
	for _, l := range x.tree.leaves {
		var oversize []*leaf
		x.locked(func() { oversize, l.oversize = l.oversize, nil })
		for _, leaf := range oversize {
			for x.trim(l, leaf) {
			}
		}
	}
}

// trim cuts a new leaf off the front of one that is oversize, and reports whether it did.
func (x *index) trim(l *leaves, leaf *leaf) bool {
	var r region
	x.locked(func() {
		if leaf.queued = false; leaf.weight >= 2*leafWeight {
			i := l.holding(leaf.start)
			r = l.region(i, i+1)
		}
	})
	if r.lower == nil {
		return false
	}
	start := time.Now()
	edge := x.walkNow(r.lower, r.upper, leafWeight, everything, func(storage.Item) {})
	if edge == nil || x.shape.TakeWithin(x.ctx) != nil {
		return false
	}
	x.cut(r.space(), edge)
	x.shape.Release()
	return x.pacer.rest(x.ctx, start) == nil
}

// cut makes a key the edge of a leaf, by reading the part before it, and reports whether it
// had to. The caller holds shape.
func (x *index) cut(space record.Space, key []byte) bool {
	var l *leaves
	x.locked(func() {
		if l = x.tree.leaves[space]; l != nil && l.hasEdge(key) {
			l = nil
		}
	})
	if l == nil {
		return false
	}
	var left, right *leaf
	var snapshot storage.Snapshot
	x.cfg.Store.BetweenCommits(func() {
		snapshot = x.cfg.Store.Snapshot()
		x.locked(func() { left, right = l.cut(bytes.Clone(key)) })
	})
	defer snapshot.Close()
	moved := nothing
	for from := left.start; from != nil; {
		from = x.walk(snapshot, from, key, pageWeight, everything, func(item storage.Item) {
			stored, _ := item.Load() // damage is the scrub's to settle
			moved.add(tallyOf(x.models[item.Key[0]], item.Key, stored))
		})
	}
	x.locked(func() {
		left.add(moved)
		right.add(moved.negated())
	})
	return true
}

// tallies sums up regions, once the tree counts by the classes of an epoch. It reads only
// where an ordered space has to be cut. If ctx ends, it returns the sums so far with its error.
func (x *index) tallies(ctx context.Context, epoch uint64, regions []region) ([]tally, error) {
	tallies, err := make([]tally, 0, len(regions)), x.current.await(ctx, epoch)
	for _, r := range regions {
		if err != nil {
			break
		}
		sum := func() { tallies = append(tallies, x.tree.tally(r)) }
		if r.class != ordered {
			x.locked(sum)
		} else if err = x.shape.TakeWithin(ctx); err == nil {
			start := time.Now()
			cutLower, cutUpper := x.cut(r.space(), r.lower), x.cut(r.space(), r.upper)
			x.locked(sum)
			if x.shape.Release(); cutLower || cutUpper {
				err = x.pacer.rest(ctx, start)
			}
		}
	}
	return tallies, err
}

func (x *index) split(r region) (parts []region) {
	x.locked(func() { parts = x.tree.split(r) })
	return parts
}

func (x *index) due() record.Time {
	x.mu.Lock()
	defer x.mu.Unlock()
	if x.tree == nil {
		return record.Never
	}
	return x.tree.total.due
}

func (x *index) takeDue(horizon record.Time) (regions []region) {
	x.locked(func() { regions = x.tree.takeDue(horizon) })
	return regions
}

func (x *index) noteDue(key record.Key, due record.Time) {
	if due != record.Never {
		x.locked(func() { x.tree.add(key, tally{due: due}) })
	}
}
