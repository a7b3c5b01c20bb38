package antientropy

import (
	"bytes"
	"slices"

	"dynring/record"
)

// leafWeight is what a leaf of an ordered space is cut to, once it has grown to twice that.
// Smaller leaves would take more memory, and larger ones more reading for each difference.
const leafWeight = 1 << 20

// leaves cuts the keys of an ordered space into ranges. Each replica cuts as its writes
// came, and again wherever a peer asks for a hash.
type leaves struct {
	list     []*leaf // by start; the first starts with the space
	end      []byte
	oversize []*leaf
}

type leaf struct {
	tally
	start  []byte
	queued bool // it is in oversize
}

func newLeaves(space record.Space) *leaves {
	return &leaves{list: []*leaf{{tally: nothing, start: []byte(space)}}, end: record.PrefixEnd([]byte(space))}
}

// search returns the first leaf that starts at or after key, and whether it starts there.
func (l *leaves) search(key []byte) (int, bool) {
	return slices.BinarySearchFunc(l.list, key, func(leaf *leaf, key []byte) int { return bytes.Compare(leaf.start, key) })
}

// holding returns the leaf that a key of the space belongs to.
func (l *leaves) holding(key []byte) int {
	i, found := l.search(key)
	if found {
		return i
	}
	return i - 1
}

func (l *leaves) hasEdge(key []byte) bool {
	_, found := l.search(key)
	return found || bytes.Compare(key, l.end) >= 0
}

// add reports whether the key's leaf has just become oversize.
func (l *leaves) add(key []byte, change tally) bool {
	leaf := l.list[l.holding(key)]
	leaf.add(change)
	if leaf.queued || change.weight <= 0 || leaf.weight < 2*leafWeight {
		return false
	}
	leaf.queued, l.oversize = true, append(l.oversize, leaf)
	return true
}

// cut makes a new edge. All that was counted goes to its right: the caller must read what
// is in the leaf on the left, and move it there.
func (l *leaves) cut(key []byte) (left, right *leaf) {
	i := l.holding(key)
	right = l.list[i]
	left = &leaf{tally: nothing, start: right.start}
	right.start = key
	l.list = slices.Insert(l.list, i, left)
	return left, right
}

// region returns the keys of the leaves [first, end).
func (l *leaves) region(first, end int) region {
	r := region{lower: l.list[first].start, upper: l.end}
	if end < len(l.list) {
		r.upper = l.list[end].start
	}
	return r
}

func (l *leaves) tally(lower, upper []byte) tally {
	first, _ := l.search(lower)
	end, _ := l.search(upper)
	total := nothing
	for _, leaf := range l.list[first:end] {
		total.add(leaf.tally)
	}
	return total
}

func (l *leaves) split(lower, upper []byte) (parts []region) {
	first := l.holding(lower)
	end, _ := l.search(upper)
	if end-first < 2 {
		return nil
	}
	for step := (end - first + fanOut - 1) / fanOut; first < end; first += step {
		parts = append(parts, l.region(first, min(first+step, end)))
	}
	parts[0].lower, parts[len(parts)-1].upper = lower, upper
	return parts
}
