// Package tree is ZooKeeper's data model as a deterministic state machine: znodes, their
// ACLs, and the sessions that own ephemeral ones. It has no locks, clocks or I/O of its
// own; equal transactions on equal trees give equal trees, results and events.
//
// Znodes are immutable values in a copy-on-write B-tree, so a snapshot is exact and costs
// nothing to take, however large the tree.
package tree

import (
	"iter"
	"strings"

	"github.com/google/btree"
)

// btreeDegree trades the depth of a look-up against the bytes copied after a snapshot.
const btreeDegree = 32

// Tree holds all znodes and sessions. Any number of goroutines may read it, while none changes it.
type Tree struct {
	nodes    *btree.BTreeG[entry]
	sessions map[SessionID]Session
	zxid     int64

	// The rest follows from nodes; put keeps it so.
	ephemerals map[SessionID]map[string]struct{}
	emptied    map[string]struct{} // containers that had children and have none
	bytes      int64
	weight     int64

	txn      Txn // reused, so that a transaction allocates only what it stores
	readOnly ACL
}

// entry sorts by depth and then by path, which puts a znode's children side by side, and
// after their parent.
type entry struct {
	depth int
	path  string
	node  *Node
}

func (a entry) less(b entry) bool {
	if a.depth != b.depth {
		return a.depth < b.depth
	}
	return a.path < b.path
}

func empty() *Tree {
	return &Tree{
		nodes:      btree.NewG(btreeDegree, entry.less),
		sessions:   map[SessionID]Session{},
		ephemerals: map[SessionID]map[string]struct{}{},
		emptied:    map[string]struct{}{},
		readOnly:   worldACL(Read),
	}
}

// New returns a tree that holds only the root, /dynring and /zookeeper.
func New() *Tree {
	t := empty()
	t.put("/", &Node{data: []byte{}, acl: worldACL(AllRights)})
	txn := t.Begin(0, 0)
	for _, path := range builtInPaths() {
		txn.Create(path, []byte{})
	}
	return t
}

// Zxid returns the zxid of the last transaction.
func (t *Tree) Zxid() int64 { return t.zxid }

// Get returns the znode at path, or nil.
func (t *Tree) Get(path string) *Node {
	e, _ := t.nodes.Get(entry{depth: depth(path), path: path})
	return e.node
}

// Lookup returns the znode at path if the caller has one of the rights to it.
func (t *Tree) Lookup(path string, c *Caller, rights Rights) (*Node, Code) {
	n := t.Get(path)
	switch {
	case n == nil:
		return nil, NoNode
	case !n.acl.Allows(c, rights):
		return nil, NoAuth
	}
	return n, OK
}

// Children yields the children of path by name, in order. The tree must not change meanwhile.
func (t *Tree) Children(path string) iter.Seq2[string, *Node] {
	return func(yield func(string, *Node) bool) {
		prefix := childPrefix(path)
		t.level(depth(path)+1, prefix, func(e entry) bool { return yield(e.path[len(prefix):], e.node) })
	}
}

// Descendants yields all znodes below path by their full paths, level by level. The tree
// must not change meanwhile.
func (t *Tree) Descendants(path string) iter.Seq2[string, *Node] {
	return func(yield func(string, *Node) bool) {
		prefix := childPrefix(path)
		for d, more := depth(path)+1, true; more; d++ {
			more = false
			t.level(d, prefix, func(e entry) bool {
				more = yield(e.path, e.node)
				return more
			})
		}
	}
}

// level visits the znodes of one depth whose paths start with prefix.
func (t *Tree) level(depth int, prefix string, visit func(entry) bool) {
	t.nodes.AscendGreaterOrEqual(entry{depth: depth, path: prefix}, func(e entry) bool {
		return e.depth == depth && strings.HasPrefix(e.path, prefix) && visit(e)
	})
}

// Size says how much a tree holds.
type Size struct {
	Nodes, Sessions, Ephemerals int
	EmptiedContainers           int   // that Txn.Sweep would delete
	Bytes                       int64 // of paths and data
	Weight                      int64 // about the memory of all znodes
}

// Size counts what the tree holds.
func (t *Tree) Size() Size {
	s := Size{Nodes: t.nodes.Len(), Sessions: len(t.sessions), EmptiedContainers: len(t.emptied), Bytes: t.bytes, Weight: t.weight}
	for _, paths := range t.ephemerals {
		s.Ephemerals += len(paths)
	}
	return s
}

// put stores n at path, or removes the znode there if n is nil, and returns what was there.
func (t *Tree) put(path string, n *Node) *Node {
	e := entry{depth(path), path, n}
	if n == nil {
		e, _ = t.nodes.Delete(e)
	} else {
		e, _ = t.nodes.ReplaceOrInsert(e)
	}
	if e.node != nil {
		t.unindex(path, e.node)
	}
	if n != nil {
		t.index(path, n)
	}
	return e.node
}

func (t *Tree) index(path string, n *Node) {
	t.bytes += int64(len(path) + len(n.data))
	t.weight += weightOf(path, n)
	switch {
	case n.ephemeral():
		if t.ephemerals[n.owner] == nil {
			t.ephemerals[n.owner] = map[string]struct{}{}
		}
		t.ephemerals[n.owner][path] = struct{}{}
	case n.emptiedContainer():
		t.emptied[path] = struct{}{}
	}
}

func (t *Tree) unindex(path string, n *Node) {
	t.bytes -= int64(len(path) + len(n.data))
	t.weight -= weightOf(path, n)
	switch {
	case n.ephemeral():
		delete(t.ephemerals[n.owner], path)
		if len(t.ephemerals[n.owner]) == 0 {
			delete(t.ephemerals, n.owner)
		}
	case n.emptiedContainer():
		delete(t.emptied, path)
	}
}
