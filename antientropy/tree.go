package antientropy

import (
	"dynring/record"
	"dynring/ring"
	"dynring/storage"
	"dynring/topology"
)

// class says how a space is hashed. All hashed spaces with the same N are placed alike, so
// they share one grid, however many there are; their class is that N.
type class byte

// ordered is the class of a space in tablets, which has leaves of its own.
const ordered class = 0

func classOf(s topology.Space) class {
	if s.Ordered() {
		return ordered
	}
	return class(s.N)
}

// recordOverhead makes many small records weigh more than their bytes, as they cost more.
const recordOverhead = 256

func weigh(key []byte, stateSize int) int64 { return int64(len(key) + stateSize + recordOverhead) }

// tally sums up records. It also stands for the difference that a write makes.
type tally struct {
	sum    uint64 // of their digests
	weight int64
	// due is no later than the Due of any of them. Only a sweep raises it.
	due record.Time
}

var nothing = tally{due: record.Never}

func tallyOf(model record.Model, key []byte, stored storage.Stored) tally {
	if stored.State == nil {
		return nothing
	}
	return tally{stored.Digest, weigh(key, len(stored.State)), model.Due(stored.State)}
}

func (t *tally) add(o tally) {
	t.sum += o.sum
	t.weight += o.weight
	t.due = min(t.due, o.due)
}

func (t tally) negated() tally { return tally{-t.sum, -t.weight, record.Never} }
func (t tally) empty() bool    { return t.sum == 0 && t.weight == 0 }

// tree tallies records by leaf.
type tree struct {
	usual   class
	classes map[record.Space]class // of the spaces that are not usual
	grids   [topology.MaxN + 1]*grid
	leaves  map[record.Space]*leaves
	total   tally
}

func newTree(usual class) *tree {
	return &tree{usual: usual, classes: map[record.Space]class{}, leaves: map[record.Space]*leaves{}, total: nothing}
}

func (t *tree) classOf(space record.Space) class {
	if c, ok := t.classes[space]; ok {
		return c
	}
	return t.usual
}

// setClass decides where records are counted from now on. Those already in a grid stay there.
func (t *tree) setClass(space record.Space, c class) {
	delete(t.classes, space)
	delete(t.leaves, space)
	if c != t.usual {
		t.classes[space] = c
	}
	if c == ordered {
		t.leaves[space] = newLeaves(space)
	}
}

func (t *tree) grid(c class) *grid {
	if t.grids[c] == nil {
		t.grids[c] = &grid{}
	}
	return t.grids[c]
}

func cellOf(key record.Key) int { return ring.TokenOf(key.Position()).Cell() }

// add reports whether the key's leaf is due to be split.
func (t *tree) add(key record.Key, change tally) (oversize bool) {
	t.total.add(change)
	c := t.usual
	if len(t.classes) > 0 {
		c = t.classOf(key.Space())
	}
	if c == ordered {
		return t.leaves[key.Space()].add(key, change)
	}
	t.grid(c).add(cellOf(key), change)
	return false
}

// tally sums up a region. One of keys must start and end on the edges of leaves.
func (t *tree) tally(r region) tally {
	if r.class != ordered {
		return t.grid(r.class).tally(r.first, r.end)
	}
	if l := t.leaves[r.space()]; l != nil {
		return l.tally(r.lower, r.upper)
	}
	return nothing
}

// split cuts a region into smaller ones, or returns none if it is a leaf.
func (t *tree) split(r region) (parts []region) {
	if r.class != ordered {
		for step := (r.end - r.first + fanOut - 1) / fanOut; r.end-r.first > 1 && len(parts)*step < r.end-r.first; {
			first := r.first + len(parts)*step
			parts = append(parts, region{class: r.class, first: first, end: min(first+step, r.end)})
		}
	} else if l := t.leaves[r.space()]; l != nil {
		parts = l.split(r.lower, r.upper)
	}
	return parts
}

// takeDue returns the leaves that a horizon frees space in, and marks them as never due.
// The caller adds the due time of each record that it leaves there.
func (t *tree) takeDue(horizon record.Time) (regions []region) {
	t.total.due = record.Never
	take := func(leaf *tally, r region) {
		if leaf.due < horizon {
			leaf.due, regions = record.Never, append(regions, r)
		}
		t.total.due = min(t.total.due, leaf.due)
	}
	for c, g := range t.grids {
		for cell, leaf := range g.all() {
			take(leaf, region{class: class(c), first: cell, end: cell + 1})
		}
	}
	for _, l := range t.leaves {
		for i, leaf := range l.list {
			take(&leaf.tally, l.region(i, i+1))
		}
	}
	return regions
}

// differences counts the cells and the ordered spaces whose hashes differ in the two trees.
func (t *tree) differences(o *tree) (count int) {
	for c := range t.grids {
		difference := &grid{}
		difference.merge(t.grids[c], func(leaf tally) tally { return leaf })
		difference.merge(o.grids[c], tally.negated)
		for _, leaf := range difference.all() {
			if !leaf.empty() {
				count++
			}
		}
	}
	for _, l := range t.leaves {
		if whole := l.region(0, len(l.list)); t.tally(whole).sum != o.tally(whole).sum {
			count++
		}
	}
	return count
}

// reclassify moves a space to another class, given trees that hold that space alone: one
// under the class that it has, and one under the class that it gets.
func (t *tree) reclassify(space record.Space, from, to *tree) {
	t.setClass(space, to.classOf(space))
	t.total.due = min(t.total.due, to.total.due)
	if l := to.leaves[space]; l != nil {
		t.leaves[space] = l
	}
	for c := range t.grids {
		if from.grids[c] != nil {
			t.grid(class(c)).merge(from.grids[c], tally.negated)
		}
		if to.grids[c] != nil {
			t.grid(class(c)).merge(to.grids[c], func(leaf tally) tally { return leaf })
		}
	}
}
