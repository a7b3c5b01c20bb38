package tree

import (
	"bytes"
	"maps"
	"slices"
)

// EventType is numbered as ZooKeeper numbers it.
type EventType int32

// The kinds of event.
const (
	Created EventType = iota + 1
	Deleted
	DataChanged
	ChildrenChanged
)

// Event reports one change to watchers.
type Event struct {
	Type EventType
	Path string
	Zxid int64
	ACL  ACL // of the znode: only those who may read it are told
}

// Txn changes a tree under one zxid. Changes show at once; Rollback takes them back. A
// method that does not return OK has changed nothing.
//
// Create, SetData, SetHidden and Delete are for the server's own use and consult no ACL.
// Clients' requests go through Execute.
type Txn struct {
	*Tree
	time    int64
	undo    []entry
	events  []Event
	results []Result

	limit, weightBefore int64
}

// Begin starts the transaction with the given zxid, at the leader's time in Unix
// milliseconds. It ends the one before, whose events and results are overwritten.
func (t *Tree) Begin(zxid, time int64) *Txn {
	t.zxid = zxid
	x := &t.txn
	*x = Txn{Tree: t, time: time, weightBefore: t.weight, undo: recycle(x.undo), events: recycle(x.events), results: recycle(x.results)}
	return x
}

// recycle empties s, and lets go of one that a large transaction left behind.
func recycle[T any](s []T) []T {
	if cap(s) > 1024 {
		return nil
	}
	clear(s)
	return s[:0]
}

// Time returns the leader's time for this transaction, in Unix milliseconds.
func (x *Txn) Time() int64 { return x.time }

// Events lists what has changed, in order.
func (x *Txn) Events() []Event { return x.events }

// Rollback takes back every change to znodes, and the events with them.
func (x *Txn) Rollback() {
	for _, e := range slices.Backward(x.undo) {
		x.put(e.path, e.node)
	}
	x.undo, x.events = recycle(x.undo), recycle(x.events)
}

// Create adds a persistent znode that clients can read and cannot change.
func (x *Txn) Create(path string, data []byte) Code {
	parent := x.Get(Parent(path))
	if parent == nil {
		return NoNode
	}
	_, code := x.create(path, parent, data, x.readOnly, 0)
	return code
}

// SetData replaces a znode's value with a copy of data.
func (x *Txn) SetData(path string, data []byte) Code {
	n := x.Get(path)
	if n == nil {
		return NoNode
	}
	x.setData(path, *n, data)
	return OK
}

// SetHidden stores bytes beside a znode's value. Clients see no change, and no event.
func (x *Txn) SetHidden(path, hidden string) Code {
	n := x.Get(path)
	if n == nil {
		return NoNode
	}
	changed := *n
	changed.hidden = hidden
	x.store(path, &changed)
	return OK
}

// Delete removes a znode that has no children.
func (x *Txn) Delete(path string) Code {
	n := x.Get(path)
	switch {
	case n == nil:
		return NoNode
	case builtIn(n):
		return BadArguments
	case n.children > 0:
		return NotEmpty
	}
	x.store(path, nil)
	x.emit(Deleted, path, n)
	parent := *x.Get(Parent(path))
	parent.children--
	x.childrenChanged(Parent(path), &parent)
	return OK
}

// Sweep deletes up to limit containers that once had a child and now have none.
func (x *Txn) Sweep(limit int) {
	if x.Filling() != "" { // their children may be yet to come
		return
	}
	paths := slices.Sorted(maps.Keys(x.emptied))
	for _, path := range paths[:min(limit, len(paths))] {
		x.Delete(path)
	}
}

func builtIn(n *Node) bool { return n.czxid == 0 }

func (x *Txn) create(path string, parent *Node, data []byte, acl ACL, owner SessionID) (*Node, Code) {
	switch {
	case !ValidPath(path):
		return nil, BadArguments
	case x.Get(path) != nil:
		return nil, NodeExists
	case parent.ephemeral():
		return nil, EphemeralParent
	}
	n := &Node{
		data: bytes.Clone(data), acl: acl, owner: owner,
		czxid: x.zxid, mzxid: x.zxid, pzxid: x.zxid, ctime: x.time, mtime: x.time,
	}
	x.store(path, n)
	x.emit(Created, path, n)
	changed := *parent
	changed.created++
	changed.children++
	x.childrenChanged(Parent(path), &changed)
	return n, OK
}

func (x *Txn) childrenChanged(path string, parent *Node) {
	parent.pzxid = x.zxid
	x.store(path, parent)
	x.emit(ChildrenChanged, path, parent)
}

func (x *Txn) setData(path string, n Node, data []byte) *Node {
	n.data, n.mzxid, n.mtime = bytes.Clone(data), x.zxid, x.time
	n.version++
	x.store(path, &n)
	x.emit(DataChanged, path, &n)
	return &n
}

func (x *Txn) store(path string, n *Node) {
	x.undo = append(x.undo, entry{path: path, node: x.put(path, n)})
}

func (x *Txn) emit(t EventType, path string, n *Node) {
	x.events = append(x.events, Event{t, path, x.zxid, n.acl})
}
