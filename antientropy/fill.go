package antientropy

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"dynring/topology"
	"dynring/wait"
)

// fillRetry is how long Fill waits when no owner that it needs has answered.
const fillRetry = 500 * time.Millisecond

// Fill fetches all that this node must have before the move of m can end. It copies each
// region from one old owner, and then takes whatever the others have beyond that. It needs a
// majority of them without damage, or all that are not lost, and takes every other one that is up.
//
// It waits for as long as that takes, and fails only when ctx ends or the move changes its
// goal. Calling it again fetches nothing twice. progress is given rough numbers of bytes.
func (r *Repairer) Fill(ctx context.Context, m *topology.Map, progress func(done, total float64)) error {
	ctx, leave := r.enter(ctx)
	defer leave()
	f := filler{Repairer: r, m: m, progress: progress, failures: map[topology.NodeID]int{}}
	for _, p := range regionsOf(m, func(p topology.Placement) bool { return p.MustFetch(r.cfg.Self) }) {
		f.wanted = append(f.wanted, &wanted{placed: p, left: slices.DeleteFunc(slices.Clone(p.Owners), func(id topology.NodeID) bool {
			return m.Member(id).Lost
		})})
	}
	for {
		if err := ctx.Err(); err != nil {
			return err
		}
		if r.cfg.Maps.Current().MoveEpoch != m.MoveEpoch {
			return errMoved
		}
		plan, done := f.plan()
		if done {
			return nil
		}
		if !f.round(ctx, plan) {
			wait.For(ctx, fillRetry)
		}
	}
}

type filler struct {
	*Repairer
	m           *topology.Map
	wanted      []*wanted
	failures    map[topology.NodeID]int
	progress    func(done, total float64)
	done, total int64
}

// wanted is a region that this node has to fetch.
type wanted struct {
	placed
	left  []topology.NodeID // the old owners that have yet to be fetched from
	taken int
	// damaged are those left that have sent all they have, which may not be all they had.
	damaged []topology.NodeID
}

func (w *wanted) take(id topology.NodeID, whole bool) {
	switch i := slices.Index(w.left, id); {
	case i < 0:
	case whole:
		w.left, w.taken = slices.Delete(w.left, i, i+1), w.taken+1
	case !slices.Contains(w.damaged, id):
		w.damaged = append(w.damaged, id)
	}
}

// plan picks one more source for each region that has one in reach.
func (f *filler) plan() (plan map[topology.NodeID][]*wanted, done bool) {
	plan, done = map[topology.NodeID][]*wanted{}, true
	for _, w := range f.wanted {
		w.take(f.cfg.Self, f.whole())
		up := slices.DeleteFunc(slices.Clone(w.left), func(id topology.NodeID) bool { return !f.cfg.Transport.Connected(id) })
		tried := func(id topology.NodeID) bool { return slices.Contains(w.damaged, id) }
		if untried := slices.DeleteFunc(slices.Clone(up), tried); len(untried) > 0 {
			up = untried
		} else if w.taken > len(w.Owners)/2 || len(slices.DeleteFunc(slices.Clone(w.left), tried)) == 0 {
			continue
		}
		if done = false; len(up) == 0 {
			continue
		}
		// An owner that is giving the region up has the least else to do with it.
		stays := func(id topology.NodeID) int { return min(1, slices.Index(w.Next, id)+1) }
		best := slices.MinFunc(up, func(a, b topology.NodeID) int {
			return cmp.Or(cmp.Compare(f.failures[a], f.failures[b]), cmp.Compare(stays(a), stays(b)), cmp.Compare(len(plan[a]), len(plan[b])))
		})
		plan[best] = append(plan[best], w)
	}
	return plan, done
}

// round carries out a plan, and reports whether any source served its part.
func (f *filler) round(ctx context.Context, plan map[topology.NodeID][]*wanted) (served bool) {
	// Comparing with all of them first gives the total to report progress against.
	differing, weights := map[topology.NodeID][]region{}, map[topology.NodeID]int64{}
	for _, id := range slices.Sorted(maps.Keys(plan)) {
		var roots []placed
		for _, w := range plan[id] {
			roots = append(roots, w.placed)
		}
		s := f.source(ctx, id, f.m)
		regions, weight, err := s.diff(roots)
		if s.hangUp(); !f.failed(ctx, id, err) {
			differing[id], weights[id] = regions, weight
			f.total += weight
		}
	}
	for _, id := range slices.Sorted(maps.Keys(differing)) {
		end := f.done + weights[id]
		s := f.source(ctx, id, f.m)
		err := s.fetch(differing[id], func(weight int64) {
			f.done = min(f.done+weight, end)
			f.progress(float64(f.done), float64(f.total))
		})
		whole := false
		if err == nil {
			whole, err = s.isWhole()
		}
		if s.hangUp(); f.failed(ctx, id, err) {
			f.total -= end - f.done
			continue
		}
		for _, w := range plan[id] {
			w.take(id, whole)
		}
		f.done, served = end, served || whole
		f.progress(float64(f.done), float64(f.total))
	}
	return served
}

func (f *filler) failed(ctx context.Context, id topology.NodeID, err error) bool {
	if err != nil && ctx.Err() == nil && !errors.Is(err, errMoved) {
		// Log the first failure, the second, the fourth...
		if f.failures[id]++; f.failures[id]&(f.failures[id]-1) == 0 {
			f.cfg.Log.Warn("cannot fetch records from an owner; trying again", "peer", f.m.Name(id), "error", err)
		}
	}
	return err != nil
}
