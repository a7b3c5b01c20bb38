package protocol

import (
	"slices"
	"sort"

	"dynring/topology"
)

// history is the recent end of the log, in memory. Slices of it are handed to other
// goroutines, so an element is never overwritten.
type history struct {
	base       Zxid // the entry before the first one held; committed
	baseOffset int64
	entries    []Entry
	pinned     int64         // bytes of forgotten entries that the array of entries still refers to
	offsets    []int64       // running total of the entries' sizes
	changes    []voterChange // the voters at base, then each change
}

type voterChange struct {
	zxid   Zxid
	voters []topology.NodeID
}

func historyFrom(s Snapshot) history {
	return history{base: s.Zxid, changes: []voterChange{{s.Zxid, s.Voters}}}
}

func contiguous(prev Zxid, entries []Entry) bool {
	for _, e := range entries {
		if !e.Zxid.Follows(prev) || e.Kind == EntryNote {
			return false
		}
		prev = e.Zxid
	}
	return true
}

// at returns the zxid at which the first n entries end.
func (h *history) at(n int) Zxid {
	if n == 0 {
		return h.base
	}
	return h.entries[n-1].Zxid
}

func (h *history) last() Zxid { return h.at(len(h.entries)) }

// count returns how many entries are at or before z.
func (h *history) count(z Zxid) int {
	if last := h.last(); z <= last && z.Epoch() == last.Epoch() {
		return max(0, len(h.entries)-int(last-z))
	}
	return sort.Search(len(h.entries), func(i int) bool { return h.entries[i].Zxid > z })
}

func (h *history) holds(z Zxid) bool { return h.at(h.count(z)) == z }

func (h *history) offset(z Zxid) int64 {
	if n := h.count(z); n > 0 {
		return h.offsets[n-1]
	}
	return h.baseOffset
}

// bytes returns the size of the entries in (from, to].
func (h *history) bytes(from, to Zxid) int64 { return h.offset(to) - h.offset(from) }

// between returns the entries in (from, to].
func (h *history) between(from, to Zxid) []Entry {
	end := h.count(to)
	return h.entries[h.count(from):end:end]
}

// reach returns the first zxid that lies so many bytes after from, or else the last one.
func (h *history) reach(from Zxid, bytes int64) Zxid {
	start := h.count(from)
	n, _ := slices.BinarySearch(h.offsets[start:], h.offset(from)+bytes)
	return h.at(min(start+n+1, len(h.entries)))
}

func (h *history) append(entries ...Entry) {
	offset := h.offset(h.last())
	for _, e := range entries {
		offset += e.Size()
		h.offsets = append(h.offsets, offset)
		if e.Kind == EntryVoters {
			h.changes = append(h.changes, voterChange{e.Zxid, e.voters()})
		}
	}
	h.entries = append(h.entries, entries...)
}

// truncate drops the entries after z.
func (h *history) truncate(z Zxid) {
	if n := h.count(z); n < len(h.entries) {
		h.entries, h.offsets = h.entries[:n:n], h.offsets[:n]
		h.changes = h.changes[:h.changeAt(z)+1]
	}
}

// forget drops the entries up to z.
func (h *history) forget(z Zxid) {
	n := h.count(z)
	h.pinned += h.bytes(h.base, z)
	h.base, h.baseOffset = h.at(n), h.offset(z)
	h.entries, h.offsets = h.entries[n:], h.offsets[n:]
	if h.pinned > h.bytes(h.base, h.last())/2 {
		h.entries, h.pinned = append([]Entry(nil), h.entries...), 0
	}
	h.changes = h.changes[h.changeAt(z):]
}

func (h *history) changeAt(z Zxid) int {
	i := len(h.changes) - 1
	for i > 0 && h.changes[i].zxid > z {
		i--
	}
	return i
}

func (h *history) votersAt(z Zxid) []topology.NodeID { return h.changes[h.changeAt(z)].voters }

func (h *history) latestChange() voterChange { return h.changes[len(h.changes)-1] }

// epochEnds returns the last zxid of each epoch from that of z on, latest first.
func (h *history) epochEnds(z Zxid) []Zxid {
	ends := []Zxid{h.last()}
	for end := h.last(); end.Epoch() > z.Epoch(); {
		end = h.at(h.count(FirstOf(end.Epoch()) - 1))
		ends = append(ends, end)
	}
	return ends
}

// shared returns the last zxid that this history has in common with one that has the given
// epoch ends. An epoch has one leader, so two logs that both hold a zxid agree up to it.
func (h *history) shared(ends []Zxid) (Zxid, bool) {
	for _, end := range ends {
		if z := h.at(h.count(end)); z <= end && z.Epoch() == end.Epoch() {
			return z, true
		}
	}
	return 0, false
}
