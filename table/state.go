package table

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"math"
	"slices"

	"dynring/codec"
	"dynring/record"
)

// Field is a named value in a column.
type Field struct {
	Name, Value []byte
	Timestamp   int64
	Expires     record.Time // record.Never if it does not
}

// field is a Field as it is stored.
type field struct {
	Field
	rank uint32      // breaks ties between indivisible changes
	due  record.Time // once it has expired, it hides older writes until then
}

// marker hides the names in [start, end) up to its timestamp. In a column the names are
// those of fields, and in a row's head they are packed qualifiers. A nil end is no bound.
type marker struct {
	start, end []byte
	timestamp  int64
	// due is a server's time. The timestamp is the client's, and so says nothing about
	// whether all replicas have the marker.
	due record.Time
}

// state is one record. Its markers ascend, do not overlap, and differ where they touch.
// Its fields ascend, and none is hidden by its markers.
type state struct {
	markers []marker
	fields  []field
}

// A state is
//
//	version (1) | due | newest timestamp | count | { marker } | count | { field }
//	marker:  start | flags (1) | [ end ] | newest - timestamp | due
//	field:   name | flags (1) | newest - timestamp | [ rank ] | [ expires | due - expires ] | value
//
// in varints, with the first due counted from record.Never + 1 so that "never" takes one byte.
const stateVersion = 1

const (
	flagOneName = 1 << iota // the marker ends right after its start
	flagRanked
	flagExpires
)

// header is what can be known of a state without decoding it.
type header struct {
	due    record.Time
	newest int64
}

func (h *header) read(r *codec.Reader) {
	h.due, h.newest = record.Time(r.Uvarint()-1)&record.Never, r.Varint()
}

func readHeader(b []byte) (h header) {
	r := codec.NewReader(b)
	r.Byte()
	h.read(&r)
	return h
}

func (s *state) header() header {
	h := header{record.Never, math.MinInt64}
	for i := range s.markers {
		h = header{min(h.due, s.markers[i].due), max(h.newest, s.markers[i].timestamp)}
	}
	for i := range s.fields {
		h = header{min(h.due, s.fields[i].Expires), max(h.newest, s.fields[i].Timestamp)}
	}
	return h
}

// encode returns nil for an empty state.
func (s *state) encode() []byte {
	if len(s.markers)+len(s.fields) == 0 {
		return nil
	}
	size := 24
	for i := range s.markers {
		size += len(s.markers[i].start) + len(s.markers[i].end) + 16
	}
	for i := range s.fields {
		size += len(s.fields[i].Name) + len(s.fields[i].Value) + 24
	}
	h := s.header()
	b := binary.AppendUvarint(append(make([]byte, 0, size), stateVersion), uint64((h.due+1)&record.Never))
	b = binary.AppendUvarint(binary.AppendVarint(b, h.newest), uint64(len(s.markers)))
	for i := range s.markers {
		b = s.markers[i].append(b, h.newest)
	}
	b = binary.AppendUvarint(b, uint64(len(s.fields)))
	for i := range s.fields {
		b = s.fields[i].append(b, h.newest)
	}
	return b
}

// follows reports whether end is the first name after start.
func follows(end, start []byte) bool {
	return len(end) == len(start)+1 && end[len(start)] == 0 && bytes.HasPrefix(end, start)
}

func (m *marker) append(b []byte, newest int64) []byte {
	if b = codec.AppendBytes(b, m.start); follows(m.end, m.start) {
		b = append(b, flagOneName)
	} else {
		b = codec.AppendBytes(append(b, 0), m.end)
	}
	return binary.AppendUvarint(binary.AppendUvarint(b, uint64(newest-m.timestamp)), uint64(m.due))
}

func (m *marker) read(r *codec.Reader, newest int64) {
	if m.start = r.Bytes(); r.Byte() == flagOneName {
		m.end = record.After(m.start)
	} else {
		m.end = r.Bytes()
	}
	m.timestamp, m.due = newest-int64(r.Uvarint()), record.Time(r.Uvarint())
}

func (f *field) append(b []byte, newest int64) []byte {
	b = append(codec.AppendBytes(b, f.Name), 0)
	flags := len(b) - 1
	if b = binary.AppendUvarint(b, uint64(newest-f.Timestamp)); f.rank != 0 {
		b[flags] |= flagRanked
		b = binary.AppendUvarint(b, uint64(f.rank))
	}
	if f.Expires != record.Never {
		b[flags] |= flagExpires
		b = binary.AppendUvarint(binary.AppendUvarint(b, uint64(f.Expires)), uint64(f.due-f.Expires))
	}
	return codec.AppendBytes(b, f.Value)
}

func (f *field) read(r *codec.Reader, newest int64) {
	f.Name = r.Bytes()
	flags := r.Byte()
	f.Timestamp, f.rank, f.Expires, f.due = newest-int64(r.Uvarint()), 0, record.Never, 0
	if flags&flagRanked != 0 {
		f.rank = uint32(r.Uvarint())
	}
	if flags&flagExpires != 0 {
		f.Expires = record.Time(r.Uvarint())
		if f.due = f.Expires + record.Time(r.Uvarint()); f.Expires < 0 || f.Expires == record.Never || f.due < f.Expires {
			r.Fail()
		}
	}
	f.Value = r.Bytes()
}

// decodeState reads b into the room that s has, and points into b. Nil is the empty state.
func decodeState(b []byte, s state) (state, error) {
	s.markers, s.fields = s.markers[:0], s.fields[:0]
	if b == nil {
		return s, nil
	}
	r := codec.NewReader(b)
	if version := r.Byte(); version != stateVersion {
		return s, fmt.Errorf("a table's record has format version %d, and this dynd reads only version %d", version, stateVersion)
	}
	var h header
	h.read(&r)
	n := r.Count(4)
	s.markers = slices.Grow(s.markers, n)[:n]
	for i := range s.markers {
		m := &s.markers[i]
		if m.read(&r, h.newest); m.due < 0 || !before(m.start, m.end) || i > 0 && (before(m.start, s.markers[i-1].end) || m.continues(s.markers[i-1])) {
			r.Fail()
		}
	}
	n = r.Count(4)
	s.fields = slices.Grow(s.fields, n)[:n]
	for i := range s.fields {
		if s.fields[i].read(&r, h.newest); i > 0 && bytes.Compare(s.fields[i-1].Name, s.fields[i].Name) >= 0 {
			r.Fail()
		}
	}
	if err := r.Finish(); err != nil {
		return state{}, fmt.Errorf("read a table's record: %w", err)
	}
	return s, nil
}
