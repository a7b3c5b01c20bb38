package table

import (
	"bytes"
	"slices"

	"dynring/record"
	"dynring/storage"
)

// sweep finds the garbage among a family's records, which it visits in order.
//
// Garbage is not deleted, since a replica that had yet to sweep would hand it back. It
// gets a tombstone of its own: a write like any other, which frees its values at once
// and is purged like any other.
type sweep struct {
	*family
	horizon    record.Time
	markersDue record.Time // the earliest of those that hide other records
	metHead    bool

	markers []marker // of the row at hand

	// These are of the column at hand, in a family that keeps versions.
	qualifier []byte
	hidden    int64
	versions  int
	oldValue  []byte // the key of its own record, if that holds one

	keys [][]byte // of garbage
	upTo []int64  // beside keys
	cost int
}

func (w *sweep) beginRow() { w.markers, w.qualifier = nil, w.qualifier[:0] }

// visit looks at a record, given what follows the head in its position.
func (w *sweep) visit(item storage.Item, column []byte) error {
	qualifier, version := splitColumn(column)
	if len(qualifier) == 0 {
		head, err := w.load(item)
		w.markers, w.metHead = w.noted(head.markers), true
		return err
	}
	hidden := hiddenUpTo(w.markers, qualifier)
	if !w.versioned {
		return w.hide(item, hidden)
	}
	if !bytes.Equal(qualifier, w.qualifier) {
		w.qualifier, w.hidden, w.versions, w.oldValue = append(w.qualifier[:0], qualifier...), hidden, 0, nil
	}
	if version == nil {
		own, err := w.load(item)
		if w.hidden = max(hidden, hiddenUpTo(w.noted(own.markers), nil)); own.hasFieldsUpTo(hidden) {
			w.add(bytes.Clone(item.Key), hidden)
		} else if len(own.fields) > 0 {
			w.oldValue = bytes.Clone(item.Key)
		}
		return err
	}
	timestamp := timestampOf(version)
	if w.versions++; w.versions == w.MaxVersions && w.oldValue != nil {
		w.add(w.oldValue, timestamp-1)
	}
	if w.versions > w.MaxVersions || timestamp <= w.hidden {
		return w.hide(item, timestamp)
	}
	return nil
}

func (w *sweep) load(item storage.Item) (state, error) {
	stored, err := item.Load()
	if err != nil {
		return state{}, err
	}
	s, err := decodeState(stored.State, state{})
	return s.purged(w.horizon), err
}

func (w *sweep) noted(markers []marker) []marker {
	for _, m := range markers {
		w.markersDue = min(w.markersDue, m.due)
	}
	return markers
}

func (s state) hasFieldsUpTo(timestamp int64) bool {
	return slices.ContainsFunc(s.fields, func(f field) bool { return f.Timestamp <= timestamp })
}

func (w *sweep) hide(item storage.Item, upTo int64) error {
	if upTo == nothingHidden {
		return nil
	}
	s, err := w.load(item)
	if s.hasFieldsUpTo(upTo) {
		w.add(bytes.Clone(item.Key), upTo)
	}
	return err
}

func (w *sweep) add(key []byte, upTo int64) {
	w.keys, w.upTo, w.cost = append(w.keys, key), append(w.upTo, upTo), w.cost+storage.Cost(len(key), storage.MaxStateSize)
}

// bury gives the garbage found so far its tombstones. They are due at the floor, which is
// the same on all replicas and needs one more horizon to pass.
func (w *sweep) bury(store *storage.Store, floor record.Time) error {
	keys, upTo := w.keys, w.upTo
	w.keys, w.upTo, w.cost = nil, nil, 0
	return store.UpdateAndWait(keys, func(i int, stored storage.Stored) ([]byte, error) {
		s, err := decodeState(stored.State, state{})
		if err != nil || !s.hasFieldsUpTo(upTo[i]) {
			return stored.State, err
		}
		s = join(s, state{markers: []marker{{timestamp: upTo[i], due: floor}}}, nil)
		return s.encode(), nil
	})
}
