package storage

import (
	"bytes"

	"github.com/google/btree"
)

// overlay is a snapshot with newer entries laid over it. Those without a value hide a key.
type overlay struct {
	DiskSnapshot
	entries *btree.BTreeG[Entry]
}

func (o overlay) Get(key []byte) ([]byte, error) {
	if e, ok := o.entries.Get(Entry{Key: key}); ok {
		return e.Value, nil
	}
	return o.DiskSnapshot.Get(key)
}

func (o overlay) Scan(lower, upper []byte, reverse bool, visit func([]byte, int, func() ([]byte, error)) bool) {
	newer := entryCursor{tree: o.entries, lower: lower, upper: upper, reverse: reverse}
	var current Entry
	value := func() ([]byte, error) { return current.Value, nil }
	going := true
	// catchUp visits the newer entries up to key, or all, and reports whether one replaces key.
	catchUp := func(key []byte) (replaced bool) {
		for going && !replaced && newer.valid() {
			if current = newer.ahead[0]; key != nil {
				order := bytes.Compare(current.Key, key)
				if replaced = order == 0; !replaced && order > 0 != reverse {
					break
				}
			}
			newer.ahead = newer.ahead[1:]
			going = current.Value == nil || visit(current.Key, len(current.Value), value)
		}
		return replaced
	}
	o.DiskSnapshot.Scan(lower, upper, reverse, func(key []byte, size int, value func() ([]byte, error)) bool {
		if replaced := catchUp(key); going && !replaced {
			going = visit(key, size, value)
		}
		return going
	})
	catchUp(nil)
}

// entryCursor steps through a range of a tree, which can only be walked by callback.
type entryCursor struct {
	tree         *btree.BTreeG[Entry]
	lower, upper []byte // of what is still to be fetched
	reverse      bool
	ahead        []Entry
	fetch        int
	exhausted    bool
}

// valid reports whether ahead has an entry.
func (c *entryCursor) valid() bool {
	if len(c.ahead) > 0 || c.exhausted {
		return len(c.ahead) > 0
	}
	c.fetch, c.exhausted = min(2*c.fetch+4, 256), true
	walkEntries(c.tree, c.lower, c.upper, c.reverse, func(e Entry) bool {
		if len(c.ahead) < c.fetch {
			c.ahead = append(c.ahead, e)
			return true
		}
		if c.exhausted = false; c.reverse {
			c.upper = c.ahead[len(c.ahead)-1].Key
		} else {
			c.lower = e.Key
		}
		return false
	})
	return len(c.ahead) > 0
}

// walkEntries visits the entries in [lower, upper) until visit returns false.
func walkEntries(tree *btree.BTreeG[Entry], lower, upper []byte, reverse bool, visit func(Entry) bool) {
	step := func(e Entry) bool {
		if upper != nil && bytes.Compare(e.Key, upper) >= 0 {
			return reverse
		}
		return bytes.Compare(e.Key, lower) >= 0 && visit(e)
	}
	switch {
	case !reverse:
		tree.AscendGreaterOrEqual(Entry{Key: lower}, step)
	case upper == nil:
		tree.Descend(step)
	default:
		tree.DescendLessOrEqual(Entry{Key: upper}, step)
	}
}
