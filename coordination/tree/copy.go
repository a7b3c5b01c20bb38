package tree

import (
	"fmt"
	"iter"
	"strings"

	"dynring/coordination/jute"
)

// A tree is copied to another cluster in chunks. Each is a version byte and then znodes as a
// snapshot has them, without their lengths. Parents come first, in the same chunk or an earlier one.
const (
	chunkVersion = 1
	// fillingPath hides the name of the copy that a tree is being filled from.
	fillingPath = "/dynring"
)

// outlivesClients is false of what a session or a lease keeps alive.
func outlivesClients(e entry) bool {
	return !e.node.ephemeral() && !strings.HasPrefix(e.path, LocksPath+"/")
}

// Zxid returns the zxid of the snapshot's last transaction.
func (s *Snapshot) Zxid() int64 { return s.zxid }

// Chunks yields the znodes that need no session or lease. A chunk ends with the znode that
// takes it past size, and is good until the next.
func (s *Snapshot) Chunks(size int) iter.Seq[[]byte] {
	return func(yield func([]byte) bool) {
		chunk, acl, more := []byte{chunkVersion}, ACL{}, true
		s.nodes.Ascend(func(e entry) bool {
			if !outlivesClients(e) {
				return true
			}
			if chunk, acl = appendNode(chunk, e, acl), e.node.acl; len(chunk) >= size {
				more, chunk, acl = yield(chunk), chunk[:1], ACL{}
			}
			return more
		})
		if more && len(chunk) > 1 {
			yield(chunk)
		}
	}
}

// Chunk is some znodes of a copy.
type Chunk struct{ entries []entry }

// ReadChunk decodes what Snapshot.Chunks yielded.
func ReadChunk(b []byte) (c Chunk, err error) {
	r := jute.NewReader(b)
	if version := r.Byte(); version != chunkVersion {
		return c, fmt.Errorf("the znodes have format version %d, and this program knows only %d", version, chunkVersion)
	}
	for acl := (ACL{}); len(r.Rest()) > 0; {
		var e entry
		if e.path, e.node, err = readNode(&r, acl); err != nil {
			return c, err
		}
		if !outlivesClients(e) || builtIn(e.node) != IsBuiltIn(e.path) {
			return c, fmt.Errorf("znode %q cannot be part of a copy", e.path)
		}
		c.entries, acl = append(c.entries, e), e.node.acl
	}
	return c, nil
}

// Len counts the znodes that not every tree has.
func (c Chunk) Len() (n int) {
	for _, e := range c.entries {
		if !builtIn(e.node) {
			n++
		}
	}
	return n
}

// Filling returns what SetFilling last set.
func (t *Tree) Filling() string { return t.Get(fillingPath).hidden }

// SetFilling names the copy that the tree is being filled from, or with "" says that it is whole.
func (x *Txn) SetFilling(name string) { x.SetHidden(fillingPath, name) }

// Graft adds a chunk's znodes with the zxids, times and versions that they had. It passes over
// those that are there already, so it can be repeated.
func (x *Txn) Graft(c Chunk) error {
	for _, e := range c.entries {
		own := x.Get(e.path)
		switch {
		case own == nil:
			parent := x.Get(Parent(e.path))
			if parent == nil || parent.ephemeral() {
				return fmt.Errorf("znode %q has no parent that can hold it", e.path)
			}
			counted := *parent
			counted.children++
			x.store(e.path, e.node)
			x.store(Parent(e.path), &counted)
			x.emit(Created, e.path, e.node)
			x.emit(ChildrenChanged, Parent(e.path), parent)
		case builtIn(own):
			// The hidden parts of these lead with a big-endian counter, which must not fall.
			n := *e.node
			n.children, n.created, n.hidden = own.children, max(n.created, own.created), max(n.hidden, own.hidden)
			x.store(e.path, &n)
		}
	}
	return nil
}
