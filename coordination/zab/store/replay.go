package store

import (
	"cmp"
	"fmt"
	"slices"

	"dynring/coordination/zab/protocol"
)

// replay folds batches into the one that would leave the same log.
type replay struct{ protocol.Batch }

// through returns how many entries lead up to z, if the log holds it.
func (r *replay) through(z protocol.Zxid) (int, bool) {
	i, found := slices.BinarySearchFunc(r.Entries, z, func(e protocol.Entry, z protocol.Zxid) int { return cmp.Compare(e.Zxid, z) })
	if found {
		return i + 1, true
	}
	return 0, z == r.After
}

func (r *replay) add(b protocol.Batch) {
	kept, held := r.through(b.After)
	if !held {
		r.After = b.After // only a snapshot can fill this gap
	}
	r.Epoch, r.Commit, r.Entries = b.Epoch, b.Commit, append(r.Entries[:kept], b.Entries...)
}

// onto joins the log to the snapshot.
func (r *replay) onto(s protocol.Snapshot) (protocol.Stored, error) {
	if r.After > s.Zxid {
		return protocol.Stored{}, damaged("the log", fmt.Sprintf("starts after %v, but no snapshot goes beyond %v", r.After, s.Zxid))
	}
	stored := protocol.Stored{Snapshot: s, Epoch: r.Epoch, Commit: s.Zxid}
	// A log that lacks the snapshot's entry ends before it, or holds what was never committed.
	if covered, held := r.through(s.Zxid); held {
		stored.Entries, stored.Commit = r.Entries[covered:], max(r.Commit, s.Zxid)
	}
	return stored, nil
}
