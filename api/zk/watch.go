package zk

import (
	"dynring/coordination"
	"dynring/coordination/jute"
	"dynring/coordination/tree"
)

func (q query) watch(path string, mode coordination.WatchMode) {
	if !q.Watch(q.conn, path, mode) && !q.conn.closing {
		q.conn.server.Log.Warn("closing a ZooKeeper connection, since watches fill their share of --memory", "client", q.conn.socket.RemoteAddr())
		q.conn.beginClosing()
	}
}

// pickMode reads a path and an index into modes.
func pickMode(r jute.Reader, modes ...coordination.WatchMode) (string, coordination.WatchMode, tree.Code) {
	path, index := r.Text(), int(r.Int())
	switch {
	case r.Err() != nil:
		return "", 0, tree.Malformed
	case index < 0 || index >= len(modes) || modes[index] == 0 || !tree.ValidPath(path):
		return "", 0, tree.BadArguments
	}
	return path, modes[index], tree.OK
}

func (q query) addWatch(r jute.Reader, b []byte) ([]byte, tree.Code) {
	path, mode, code := pickMode(r, coordination.WatchPersistent, coordination.WatchRecursive)
	if code == tree.OK && !q.conn.rights.sees(path) {
		code = tree.NoAuth
	}
	if code == tree.OK {
		q.watch(path, mode)
	}
	return jute.AppendInt(b, tree.OK), code
}

func (q query) removeWatches(r jute.Reader, b []byte) ([]byte, tree.Code) {
	path, modes, code := pickMode(r, 0, coordination.WatchChildren, coordination.WatchData, coordination.WatchAny,
		coordination.WatchPersistent, coordination.WatchRecursive)
	switch {
	case code != tree.OK:
		return b, code
	case !q.Watching(q.conn, path, modes):
		return b, tree.NoWatcher
	case q.op == opRemoveWatches:
		q.Unwatch(q.conn, path, modes)
	}
	return b, tree.OK
}

// setWatches takes over the watches that a client held on its last connection, and fires
// those whose znodes have changed since the last zxid that it saw.
func (q query) setWatches(r jute.Reader) tree.Code {
	seen, data, absent, children := r.Long(), r.Strings(), r.Strings(), r.Strings()
	var persistent, recursive []string
	if q.op == opSetWatches2 {
		persistent, recursive = r.Strings(), r.Strings()
	}
	if r.Err() != nil {
		return tree.Malformed
	}
	renew := func(paths []string, mode coordination.WatchMode, change func(*tree.Node) tree.EventType) {
		for _, path := range paths {
			n, code := q.lookupSeen(path)
			if t := change(n); t != 0 && code != tree.NoAuth {
				q.conn.sendEvent(tree.Event{Type: t, Path: path, Zxid: -1})
			} else {
				q.watch(path, mode)
			}
		}
	}
	renew(data, coordination.WatchData, func(n *tree.Node) tree.EventType {
		return changeSince(n, tree.DataChanged, func(s tree.Stat) bool { return s.Mzxid > seen })
	})
	renew(children, coordination.WatchChildren, func(n *tree.Node) tree.EventType {
		return changeSince(n, tree.ChildrenChanged, func(s tree.Stat) bool { return s.Pzxid > seen })
	})
	renew(absent, coordination.WatchData, func(n *tree.Node) tree.EventType {
		if n != nil {
			return tree.Created
		}
		return 0
	})
	for _, path := range persistent {
		q.watch(path, coordination.WatchPersistent)
	}
	for _, path := range recursive {
		q.watch(path, coordination.WatchRecursive)
	}
	return tree.OK
}

// changeSince returns what happened to a znode that existed, or 0 for nothing.
func changeSince(n *tree.Node, change tree.EventType, changed func(tree.Stat) bool) tree.EventType {
	switch {
	case n == nil:
		return tree.Deleted
	case changed(n.Stat()):
		return change
	default:
		return 0
	}
}
