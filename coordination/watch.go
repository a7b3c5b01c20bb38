package coordination

import (
	"sync"

	"dynring/coordination/tree"
	"dynring/wait"
)

// WatchMode is a set of the ways in which a watcher follows one path. Each is independent.
type WatchMode uint8

// The first two fire once.
const (
	WatchData       WatchMode = 1 << iota // the znode is created, changed or deleted
	WatchChildren                         // a child comes or goes, or the znode is deleted
	WatchPersistent                       // both of those
	WatchRecursive                        // the znode or any below it is created, changed or deleted
	WatchAny        = WatchData | WatchChildren | WatchPersistent | WatchRecursive
)

const (
	// watchOverhead is what a watch takes beside its path.
	watchOverhead = 200
	// Every watcher may hold fewWatchBytes, however much the others do.
	fewWatchBytes = 4 << 10
)

// Watcher receives each event once, however many of its watches match. Notify is called
// while the tree stands still. It must not block, or call the Service.
type Watcher interface{ Notify(tree.Event) }

// Watch sets a watch on all changes after this view. It fails if the node has too many, unless w has few.
func (v View) Watch(w Watcher, path string, mode WatchMode) bool {
	v.watches.mu.Lock()
	defer v.watches.mu.Unlock()
	_, internal := w.(signal) // Their number is bounded where they are asked for.
	if !internal && !v.watches.hasRoom(w, path) {
		return false
	}
	v.watches.set(w, path, v.watches.byPath[path][w]|mode)
	return true
}

// Watching reports whether w watches path in any of the modes.
func (v View) Watching(w Watcher, path string, modes WatchMode) bool {
	v.watches.mu.Lock()
	defer v.watches.mu.Unlock()
	return v.watches.byPath[path][w]&modes != 0
}

// Unwatch removes w's watches of those modes from path.
func (v View) Unwatch(w Watcher, path string, modes WatchMode) {
	v.watches.mu.Lock()
	defer v.watches.mu.Unlock()
	v.watches.set(w, path, v.watches.byPath[path][w]&^modes)
}

// Forget removes all of w's watches.
func (s *Service) Forget(w Watcher) {
	s.watches.mu.Lock()
	defer s.watches.mu.Unlock()
	if held := s.watches.held[w]; held != nil {
		for path := range held.paths {
			s.watches.set(w, path, 0)
		}
	}
}

// Changes is a watch for code in this process. The channel is signalled when a znode at or
// below path may have changed, and when this node loses the group. Signals merge: take the
// channel, Read, wait, and Read again.
func (s *Service) Changes(path string) (changed <-chan struct{}, stop func()) {
	w := make(signal, 1)
	s.Read(func(v View) { v.Watch(w, path, WatchRecursive) })
	return w, func() { s.Forget(w) }
}

type signal wait.Signal

// Notify implements Watcher.
func (s signal) Notify(tree.Event) { wait.Signal(s).Raise() }

// watches holds this node's watches, which are not replicated.
type watches struct {
	limit int64

	mu        sync.Mutex
	bytes     int64
	byPath    map[string]map[Watcher]WatchMode
	held      map[Watcher]*holding
	recursive int // while there are none, an event need not look at its path's ancestors
}

type holding struct {
	paths map[string]struct{}
	bytes int
}

func (t *watches) hasRoom(w Watcher, path string) bool {
	size := len(path) + watchOverhead
	if t.bytes+int64(size) <= t.limit || t.byPath[path][w] != 0 {
		return true
	}
	if held := t.held[w]; held != nil {
		size += held.bytes
	}
	return size <= fewWatchBytes
}

// set makes modes the ways in which w watches path.
func (t *watches) set(w Watcher, path string, modes WatchMode) {
	before := t.byPath[path][w]
	if before&WatchRecursive != 0 {
		t.recursive--
	}
	if modes&WatchRecursive != 0 {
		t.recursive++
	}
	if modes == 0 {
		if before != 0 {
			t.remove(w, path)
		}
		return
	}
	if before == 0 {
		t.add(w, path)
	}
	t.byPath[path][w] = modes
}

func (t *watches) add(w Watcher, path string) {
	if t.byPath == nil {
		t.byPath, t.held = map[string]map[Watcher]WatchMode{}, map[Watcher]*holding{}
	}
	if t.byPath[path] == nil {
		t.byPath[path] = map[Watcher]WatchMode{}
	}
	if t.held[w] == nil {
		t.held[w] = &holding{paths: map[string]struct{}{}}
	}
	t.held[w].paths[path] = struct{}{}
	t.held[w].bytes += len(path) + watchOverhead
	t.bytes += int64(len(path) + watchOverhead)
}

func (t *watches) remove(w Watcher, path string) {
	if delete(t.byPath[path], w); len(t.byPath[path]) == 0 {
		delete(t.byPath, path)
	}
	held := t.held[w]
	held.bytes -= len(path) + watchOverhead
	t.bytes -= int64(len(path) + watchOverhead)
	if delete(held.paths, path); len(held.paths) == 0 {
		delete(t.held, w)
	}
}

func (t *watches) fire(events []tree.Event) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if len(t.byPath) == 0 {
		return
	}
	for _, e := range events {
		var told map[Watcher]bool
		if t.recursive > 0 && e.Type != tree.ChildrenChanged {
			told = t.fireRecursive(e)
		}
		once := firedOnce(e.Type)
		for w, modes := range t.byPath[e.Path] {
			if modes&(once|WatchPersistent) != 0 && !told[w] {
				w.Notify(e)
			}
			t.set(w, e.Path, modes&^once)
		}
	}
}

func (t *watches) fireRecursive(e tree.Event) (told map[Watcher]bool) {
	for path := e.Path; ; path = tree.Parent(path) {
		for w, modes := range t.byPath[path] {
			if modes&WatchRecursive != 0 && !told[w] {
				if told == nil {
					told = map[Watcher]bool{}
				}
				told[w] = true
				w.Notify(e)
			}
		}
		if path == "/" {
			return told
		}
	}
}

// firedOnce returns the one-shot watches that an event uses up.
func firedOnce(t tree.EventType) WatchMode {
	switch t {
	case tree.ChildrenChanged:
		return WatchChildren
	case tree.Deleted:
		return WatchData | WatchChildren
	default:
		return WatchData
	}
}

func (t *watches) wakeSignals() {
	t.mu.Lock()
	defer t.mu.Unlock()
	for w := range t.held {
		if s, ok := w.(signal); ok {
			s.Notify(tree.Event{})
		}
	}
}
