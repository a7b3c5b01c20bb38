package sim

import (
	"bytes"
	"maps"
	"sync"
	"time"

	"dynring/storage"
	"dynring/topology"
)

// What the nodes bring about themselves, as Happened names it.
const (
	Purged  = "purged"
	Split   = "tablets split"
	Shifted = "tablets moved"
	Joined  = "joined"
	Left    = "left"
)

// events counts what has really happened, so that a run that did nothing cannot pass.
type events struct {
	floorRaised chan struct{} // unbuffered

	mu      sync.Mutex
	counts  map[string]int
	newest  *topology.Map
	encoded []byte
}

func (e *events) count(what string) {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.counts[what]++
}

// Happened counts the faults that have struck, by name, and the changes of the cluster map.
func (c *Cluster) Happened() map[string]int {
	c.events.mu.Lock()
	defer c.events.mu.Unlock()
	return maps.Clone(c.events.counts)
}

// AwaitPurge returns at the moment that a purge begins, or else after limit.
func (c *Cluster) AwaitPurge(limit time.Duration) {
	select {
	case <-c.events.floorRaised:
	case <-time.After(limit):
	}
}

// newestMap returns the map of the highest epoch that any node has stored.
func (e *events) newestMap() *topology.Map {
	e.mu.Lock()
	defer e.mu.Unlock()
	return e.newest
}

// watchedDisk shows events the maps that a node stores.
type watchedDisk struct {
	*storage.MemoryDisk
	events *events
}

func (d watchedDisk) WriteNote(name string, data []byte) error {
	if name == "cluster-map" {
		d.events.sawMap(data)
	}
	return d.MemoryDisk.WriteNote(name, data)
}

func (e *events) sawMap(encoded []byte) {
	e.mu.Lock()
	defer e.mu.Unlock()
	if bytes.Equal(encoded, e.encoded) {
		return
	}
	m, err := topology.Decode(encoded)
	if err != nil || e.newest != nil && m.Epoch <= e.newest.Epoch {
		return
	}
	if e.newest != nil {
		e.countChanges(e.newest, m)
	}
	e.newest, e.encoded = m, encoded
}

func (e *events) countChanges(old, m *topology.Map) {
	note := func(what string, happened bool) {
		if happened {
			e.counts[what]++
		}
	}
	if m.Floor > old.Floor {
		select {
		case e.floorRaised <- struct{}{}:
		default:
		}
	}
	note(Purged, m.Horizon > old.Horizon)
	for name, space := range m.Spaces {
		before := old.Space(name).Tablets
		note(Split, len(before) > 0 && len(space.Tablets) > len(before))
		note(Shifted, len(before) > 0 && len(space.Tablets) == len(before) && !samePoints(before, space.Tablets))
	}
	for _, member := range m.Members {
		before := old.Member(member.ID)
		note(Joined, member.Owns() && (before == nil || !before.Owns()))
	}
	for _, member := range old.Members {
		note(Left, member.Owns() && m.Member(member.ID) == nil)
	}
}

func samePoints(a, b []topology.Tablet) bool {
	for i := range a {
		if a[i].Point != b[i].Point {
			return false
		}
	}
	return true
}
