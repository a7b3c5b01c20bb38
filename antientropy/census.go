package antientropy

import (
	"bytes"
	"slices"

	"dynring/record"
	"dynring/storage"
)

// censusPages is how many pages a census reads at once. Each time, it waits for a commit.
const censusPages = 4

// census reads a range of the store into new trees while writes go on. What is written
// behind its cursor is added as it happens, so in the end the trees are exact.
type census struct {
	trees                []*tree
	lower, cursor, upper []byte
	finished             bool
	damaged              int
}

func (c *census) follow(key record.Key, change tally) {
	behind := c.finished && c.upper == nil || bytes.Compare(key, c.cursor) < 0
	if behind && bytes.Compare(key, c.lower) >= 0 {
		c.add(key, change)
	}
}

func (c *census) add(key record.Key, change tally) {
	for _, t := range c.trees {
		t.add(key, change)
	}
}

func (x *index) beginCensus(lower, upper []byte, trees ...*tree) *census {
	c := &census{trees: trees, lower: lower, cursor: lower, upper: upper}
	x.locked(func() { x.censuses = append(x.censuses, c) })
	return c
}

// endCensus calls use before the census has missed any write, and while nobody cuts leaves.
func (x *index) endCensus(c *census, use func()) {
	x.shape.Take()
	defer x.shape.Release()
	x.locked(func() {
		x.forget(c)
		use()
	})
}

// forget stops a census. The caller holds mu.
func (x *index) forget(c *census) {
	x.censuses = slices.DeleteFunc(x.censuses, func(o *census) bool { return o == c })
}

// count moves a census on.
func (x *index) count(c *census) {
	from, to := c.cursor, x.lookAhead(c)
	var snapshot storage.Snapshot
	x.cfg.Store.BetweenCommits(func() {
		snapshot = x.cfg.Store.Snapshot()
		x.locked(func() {
			if c.cursor, c.finished = to, to == nil; c.finished {
				c.cursor = c.upper
			}
		})
	})
	defer snapshot.Close()
	for from != nil {
		from = x.walk(snapshot, from, c.cursor, pageWeight, everything, func(item storage.Item) {
			stored, err := item.Load()
			if err != nil {
				c.damaged++
			}
			if err != nil || stored.Doubtful {
				x.suspects.note(item.Key)
			}
			found := tallyOf(x.models[item.Key[0]], item.Key, stored)
			x.locked(func() { c.add(item.Key, found) })
		})
	}
}

// lookAhead returns where the next step ends, or nil, going by keys alone. On the way it cuts
// ordered spaces into leaves, which takes no reading while nothing past the cursor is counted.
func (x *index) lookAhead(c *census) []byte {
	to := c.cursor
	for range censusPages {
		if to = x.walkNow(to, c.upper, leafWeight, everything, func(storage.Item) {}); to == nil {
			break
		}
		x.locked(func() {
			for _, t := range c.trees {
				if key := record.Key(to); key.Valid() && t.leaves[key.Space()] != nil {
					l := t.leaves[key.Space()]
					l.list = append(l.list, &leaf{tally: nothing, start: to})
				}
			}
		})
	}
	return to
}
