package table

import (
	"bytes"
	"cmp"
	"math"
	"slices"
	"sort"

	"dynring/record"
)

// model is the record.Model of tables.
type model struct{}

// Merge purges each side before it joins them, so that the result does not depend on
// whether a replica has got round to purging.
func (model) Merge(a, b []byte, horizon record.Time) ([]byte, error) {
	var room [3][4]field
	x, err := decodeState(a, state{fields: room[0][:0]})
	if err != nil {
		return nil, err
	}
	y, err := decodeState(b, state{fields: room[1][:0]})
	if err != nil {
		return nil, err
	}
	if a == nil && readHeader(b).due >= horizon {
		return b, nil
	}
	joined := join(x.purged(horizon), y.purged(horizon), room[2][:0])
	return joined.encode(), nil
}

func (model) Summary(b []byte) ([]byte, error) {
	s, err := decodeState(b, state{})
	for i := range s.fields {
		s.fields[i].Value = nil
	}
	return s.encode(), err
}

func (model) Due(b []byte) record.Time { return readHeader(b).due }

// purged drops the markers that are due, and leaves of an expired field at most a marker.
// It reuses the room of s.
func (s state) purged(horizon record.Time) state {
	var remains []marker
	s.fields = slices.DeleteFunc(s.fields, func(f field) bool {
		if f.Expires < horizon && f.due >= horizon {
			remains = append(remains, marker{f.Name, record.After(f.Name), f.Timestamp, f.due})
		}
		return f.Expires < horizon
	})
	s.markers = joinMarkers(slices.DeleteFunc(s.markers, func(m marker) bool { return m.due < horizon }), remains)
	return s
}

// join keeps the winner of each name. It appends the fields to room.
func join(x, y state, room []field) state {
	s := state{joinMarkers(x.markers, y.markers), room}
	for a, b := x.fields, y.fields; len(a)+len(b) > 0; {
		if len(a) == 0 || len(b) > 0 && compareFields(b[0], a[0]) < 0 {
			a, b = b, a
		}
		if a[0].Timestamp > hiddenUpTo(s.markers, a[0].Name) {
			s.fields = append(s.fields, a[0])
		}
		if len(b) > 0 && bytes.Equal(a[0].Name, b[0].Name) {
			b = b[1:]
		}
		a = a[1:]
	}
	return s
}

// compareFields sorts by name, and among equal names the winner first. Apart from the
// rank, the rules are Cassandra's: never the order of arrival.
func compareFields(a, b field) int {
	if c := cmp.Or(bytes.Compare(a.Name, b.Name), cmp.Compare(b.Timestamp, a.Timestamp), cmp.Compare(b.rank, a.rank)); c != 0 {
		return c
	}
	// Never wraps round to the least time: one that expires beats one that does not.
	return cmp.Or(cmp.Compare(b.Expires+1, a.Expires+1), bytes.Compare(b.Value, a.Value), cmp.Compare(b.due, a.due))
}

// before reports whether a name comes before an end, which is no bound if it is nil.
func before(name, end []byte) bool { return end == nil || bytes.Compare(name, end) < 0 }

// nothingHidden is below every timestamp.
const nothingHidden = math.MinInt64

// hiddenUpTo returns the timestamp up to which the markers hide a name.
func hiddenUpTo(markers []marker, name []byte) int64 {
	if len(markers) == 0 {
		return nothingHidden
	}
	i := sort.Search(len(markers), func(i int) bool { return before(name, markers[i].end) })
	if i == len(markers) || bytes.Compare(name, markers[i].start) < 0 {
		return nothingHidden
	}
	return markers[i].timestamp
}

func compareStrength(a, b marker) int {
	return cmp.Or(cmp.Compare(a.timestamp, b.timestamp), cmp.Compare(a.due, b.due))
}

// continues reports whether two markers are really one.
func (m *marker) continues(previous marker) bool {
	return bytes.Equal(previous.end, m.start) && compareStrength(previous, *m) == 0
}

// joinMarkers keeps the strongest marker over each name, and uses up a and b. A delete
// that covers earlier ones thus replaces them, and a queue's head stays small.
func joinMarkers(a, b []marker) (joined []marker) {
	if len(b) == 0 {
		return a
	}
	joined = make([]marker, 0, len(a)+len(b)+1)
	for len(a)+len(b) > 0 {
		if len(a) == 0 || len(b) > 0 && cmp.Or(bytes.Compare(b[0].start, a[0].start), compareStrength(a[0], b[0])) < 0 {
			a, b = b, a
		}
		// The piece lasts until the other list has a say.
		piece := a[0]
		if len(b) > 0 {
			edge := b[0].start
			if bytes.Equal(edge, piece.start) {
				edge = b[0].end
			}
			if edge != nil && before(edge, piece.end) {
				piece.end = edge
			}
		}
		if last := len(joined) - 1; last >= 0 && piece.continues(joined[last]) {
			joined[last].end = piece.end
		} else {
			joined = append(joined, piece)
		}
		if piece.end == nil {
			break
		}
		a, b = markersFrom(a, piece.end), markersFrom(b, piece.end)
	}
	return joined
}

// markersFrom cuts off what lies before a name, which is no later than the first marker's end.
func markersFrom(markers []marker, name []byte) []marker {
	switch {
	case len(markers) == 0:
	case !before(name, markers[0].end):
		return markers[1:]
	case bytes.Compare(markers[0].start, name) < 0:
		markers[0].start = name
	}
	return markers
}

// tidied makes a state of fields and markers in any order. It reuses the room of s.
func (s state) tidied() state {
	s.markers = joinEach(s.markers)
	slices.SortFunc(s.fields, compareFields)
	s.fields = slices.CompactFunc(s.fields, func(a, b field) bool { return bytes.Equal(a.Name, b.Name) })
	s.fields = slices.DeleteFunc(s.fields, func(f field) bool { return f.Timestamp <= hiddenUpTo(s.markers, f.Name) })
	return s
}

func joinEach(markers []marker) []marker {
	if len(markers) < 2 {
		return markers
	}
	return joinMarkers(joinEach(markers[:len(markers)/2]), joinEach(markers[len(markers)/2:]))
}
