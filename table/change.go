package table

import (
	"bytes"
	"cmp"
	"math"
	"slices"

	"github.com/cespare/xxhash/v2"

	"dynring/quorum"
	"dynring/record"
)

// Now, as a timestamp, stands for the server's time. Zero is a time like any other.
const Now int64 = math.MinInt64

// Kind says what an Op does. A delete hides all at or before its timestamp.
type Kind uint8

// The kinds of Op, with the parts of it that each reads.
const (
	Set          Kind = iota // Family, Qualifier, Field, Value, Expires
	DeleteField              // Family, Qualifier, Field
	DeleteFields             // Family, Qualifier, and the fields whose names start with Field
	DeleteColumn             // Family, Qualifier
	DeleteRange              // Family, and the qualifiers in [Qualifier, End); an empty End is no bound
	DeleteFamily             // Family
	DeleteRow
)

// Op is one step of a Change.
type Op struct {
	Kind           Kind
	Family         string
	Qualifier, End []byte
	Field, Value   []byte
	// Timestamp counts microseconds. With Now, a change's deletes come just before its sets.
	Timestamp int64
	// Expires is zero for what the family's TTL says, or record.Never.
	Expires record.Time
}

// Change is what is done to one row as a unit. The order of its Ops means nothing:
// timestamps decide, and a delete wins a tie.
type Change struct {
	Table *Table
	Row   []byte
	Ops   []Op
	// Indivisible makes one of two changes win all the fields that both set at one
	// timestamp. Otherwise each field goes to the greater value, as in Cassandra.
	Indivisible bool
}

func checkRow(row []byte) error {
	if len(row) == 0 {
		return invalid("the row key is empty")
	}
	return checkKeySize(row, nil)
}

func checkKeySize(row, qualifier []byte) error {
	if size := len(row) + len(qualifier); size > MaxKeySize {
		return invalid("the row key and the column's qualifier have %d bytes together, and the limit is %d", size, MaxKeySize)
	}
	return nil
}

// checkRange allows the end the one byte more that it takes to include the longest qualifier.
func checkRange(row, start, end []byte) error {
	return cmp.Or(checkKeySize(row, start), checkKeySize(row, bytes.TrimSuffix(end, []byte{0})))
}

func (op *Op) check(t *Table, row []byte) error {
	if op.Kind == DeleteRow {
		return nil
	}
	f, err := t.family(op.Family)
	switch {
	case err != nil:
		return err
	case op.Kind > DeleteRow:
		return invalid("unknown kind of change %d", op.Kind)
	case op.Kind == DeleteRange && len(op.End) > 0 && bytes.Compare(op.Qualifier, op.End) > 0:
		return invalid("the range of columns starts at %.100q, after its end %.100q", op.Qualifier, op.End)
	case len(op.Value) > MaxValueSize:
		return quorum.Errorf(ErrTooLarge, "the value of column %s:%.100q has %d bytes, and the limit is %d", f.Name, op.Qualifier, len(op.Value), MaxValueSize)
	case op.Expires < 0:
		return invalid("a field cannot expire before 1970")
	case f.versioned && len(op.Field) > 0:
		return invalid("family %q keeps versions, so its columns cannot have named fields", f.Name)
	}
	return checkRange(row, op.Qualifier, op.End)
}

// draft turns a change into records.
type draft struct {
	table  *Table
	head   []byte
	now    record.Time // by the hybrid clock
	floor  record.Time // of the cluster map
	due    record.Time // of its deletes
	rank   uint32
	timed  bool // the result depends on the clock
	keys   []record.Key
	states []state        // beside keys
	index  map[string]int // of keys, once there are many
}

// records checks a change and returns its records, which keep nothing of it.
func (c Change) records(t *Table, now int64, floor record.Time) (_ []record.Record, timed bool, err error) {
	if err := checkRow(c.Row); err != nil {
		return nil, false, err
	}
	if len(c.Ops) > MaxOps {
		return nil, false, quorum.Errorf(ErrTooLarge, "a change has at most %d steps, and this one has %d; send it in parts", MaxOps, len(c.Ops))
	}
	size := 0
	for i := range c.Ops {
		op := &c.Ops[i]
		if err := op.check(t, c.Row); err != nil {
			return nil, false, err
		}
		size += len(op.Field) + len(op.Value) + len(op.Qualifier) + len(op.End) + len(c.Row)
	}
	if size > MaxChangeSize {
		return nil, false, quorum.Errorf(ErrTooLarge, "a change has at most %d bytes, and this one has %d; send it in parts", MaxChangeSize, size)
	}

	d := draft{table: t, head: t.head(c.Row), now: record.Time(now), floor: floor, due: record.Time(now + t.Grace.Microseconds()), rank: c.rank()}
	for i := range c.Ops {
		d.add(&c.Ops[i])
	}
	records := make([]record.Record, len(d.keys))
	for i, key := range d.keys {
		s := d.states[i].tidied()
		records[i] = record.Record{Key: key, State: s.encode()}
	}
	return records, d.timed, quorum.CheckSize(records)
}

// rank is a hash of what an indivisible change sets, whatever the order. A single value
// needs none.
func (c Change) rank() uint32 {
	if !c.Indivisible || len(c.Ops) < 2 {
		return 0
	}
	var sum, sets uint64
	for i := range c.Ops {
		if op := &c.Ops[i]; op.Kind == Set {
			sum += (xxhash.Sum64String(op.Family) + 3*xxhash.Sum64(op.Qualifier) + 5*xxhash.Sum64(op.Field) | 1) * xxhash.Sum64(op.Value)
			sets++
		}
	}
	if sets < 2 {
		return 0
	}
	return uint32(sum>>36) | 1
}

func (d *draft) add(op *Op) {
	timestamp := op.Timestamp
	if timestamp == Now {
		if d.timed, timestamp = true, int64(d.now); op.Kind != Set {
			timestamp--
		}
	}
	for i := range d.table.families {
		switch f := &d.table.families[i]; {
		case op.Kind != DeleteRow && op.Family != f.Name:
		case op.Kind == Set:
			d.set(f, op, timestamp)
		default:
			d.delete(f, op, marker{timestamp: timestamp, due: d.due})
		}
	}
}

func (d *draft) set(f *family, op *Op, timestamp int64) {
	set := field{Field: Field{op.Field, op.Value, timestamp, cmp.Or(op.Expires, record.Never)}, rank: d.rank}
	if op.Expires == 0 && f.TTL != 0 {
		d.timed, set.Expires = true, d.now+record.Time(f.TTL.Microseconds())
	}
	if set.Expires != record.Never {
		// No time in a new write may be so early that a horizon could overtake it.
		set.Expires = max(set.Expires, d.floor)
		set.due = max(set.Expires, d.due)
	}
	var version []byte
	if f.versioned {
		version = versionOf(timestamp)
	}
	s := d.state(f, pack(op.Qualifier), version)
	s.fields = append(s.fields, set)
}

func (d *draft) delete(f *family, op *Op, m marker) {
	var column []byte // none is the head
	switch op.Kind {
	case DeleteField:
		column, m.start, m.end = pack(op.Qualifier), op.Field, record.After(op.Field)
	case DeleteFields:
		column, m.start, m.end = pack(op.Qualifier), op.Field, record.PrefixEnd(op.Field)
	case DeleteColumn:
		column = pack(op.Qualifier)
	case DeleteRange:
		r := packRange(op.Qualifier, op.End)
		if m.start, m.end = r.Start, r.End; r.Empty() {
			return
		}
	}
	s := d.state(f, column, nil)
	s.markers = append(s.markers, m)
}

func packRange(start, end []byte) quorum.Range {
	if len(end) == 0 {
		return quorum.Range{Start: pack(start)}
	}
	return quorum.Range{Start: pack(start), End: pack(end)}
}

// state returns the state in the making of a record.
func (d *draft) state(f *family, column, version []byte) *state {
	const few = 8
	var room [128]byte
	key := record.AppendKey(room[:0], d.table.space, f.shelf, d.head, column, version)
	if i := slices.IndexFunc(d.keys[:min(few, len(d.keys))], func(k record.Key) bool { return bytes.Equal(k, key) }); i >= 0 {
		return &d.states[i]
	}
	if i, ok := d.index[string(key)]; ok {
		return &d.states[i]
	}
	if len(d.keys) == few {
		d.index = map[string]int{}
	}
	if d.index != nil {
		d.index[string(key)] = len(d.keys)
	}
	d.keys, d.states = append(d.keys, bytes.Clone(key)), append(d.states, state{})
	return &d.states[len(d.states)-1]
}
