package protocol

import (
	"encoding/binary"
	"errors"

	"dynring/topology"
)

// Every number is an unsigned varint, and a list starts with its length:
//
//	entry:   kind zxid time origin length data
//	batch:   epoch after commit entries
//	message: kind phase epoch leader zxid commit round barrier history entries
//
// The log and the connection that carry these have the version. Decoded entries share the
// buffer that they came from.

// ErrMalformed is returned for bytes that no encoder wrote.
var ErrMalformed = errors.New("malformed ZAB data")

const minEntryBytes = 5

func appendNumbers(b []byte, numbers ...uint64) []byte {
	for _, n := range numbers {
		b = binary.AppendUvarint(b, n)
	}
	return b
}

func appendEntries(b []byte, entries []Entry) []byte {
	b = appendNumbers(b, uint64(len(entries)))
	for _, e := range entries {
		b = appendNumbers(b, uint64(e.Kind), uint64(e.Zxid), uint64(e.Time), uint64(e.Origin), uint64(len(e.Data)))
		b = append(b, e.Data...)
	}
	return b
}

// Append encodes the batch at the end of buf.
func (b Batch) Append(buf []byte) []byte {
	return appendEntries(appendNumbers(buf, uint64(b.Epoch), uint64(b.After), uint64(b.Commit)), b.Entries)
}

// DecodeBatch is the reverse of Batch.Append. It refuses a gap between entries.
func DecodeBatch(buf []byte) (Batch, error) {
	d := decoder{rest: buf}
	b := Batch{Epoch: uint32(d.upTo(MaxEpoch)), After: d.zxid(), Commit: d.zxid(), Entries: d.entries()}
	if !contiguous(b.After, b.Entries) || b.Commit > b.Last() {
		return Batch{}, ErrMalformed
	}
	return b, d.finish()
}

// Append encodes the message at the end of buf.
func (m Message) Append(buf []byte) []byte {
	buf = appendNumbers(buf, uint64(m.Kind), uint64(m.Phase), uint64(m.Epoch), uint64(m.Leader),
		uint64(m.Zxid), uint64(m.Commit), m.Round, m.Barrier, uint64(len(m.History)))
	for _, z := range m.History {
		buf = appendNumbers(buf, uint64(z))
	}
	return appendEntries(buf, m.Entries)
}

// DecodeMessage is the reverse of Message.Append.
func DecodeMessage(buf []byte) (Message, error) {
	d := decoder{rest: buf}
	m := Message{
		Kind:    Kind(d.upTo(uint64(KindAck))),
		Phase:   Phase(d.upTo(uint64(PhaseLeading))),
		Epoch:   uint32(d.upTo(MaxEpoch)),
		Leader:  topology.NodeID(d.number()),
		Zxid:    d.zxid(),
		Commit:  d.zxid(),
		Round:   d.number(),
		Barrier: d.number(),
	}
	for range d.length(1) {
		m.History = append(m.History, d.zxid())
	}
	m.Entries = d.entries()
	return m, d.finish()
}

// A decoder gives zeros from its first error on.
type decoder struct {
	rest []byte
	bad  bool
}

func (d *decoder) fail() uint64 {
	d.rest, d.bad = nil, true
	return 0
}

func (d *decoder) finish() error {
	if d.bad || len(d.rest) > 0 {
		return ErrMalformed
	}
	return nil
}

func (d *decoder) number() uint64 {
	n, size := binary.Uvarint(d.rest)
	if size <= 0 {
		return d.fail()
	}
	d.rest = d.rest[size:]
	return n
}

func (d *decoder) upTo(most uint64) uint64 {
	if n := d.number(); n <= most {
		return n
	}
	return d.fail()
}

func (d *decoder) zxid() Zxid { return Zxid(d.upTo(1<<63 - 1)) }

// length reads the length of a list whose items take at least itemBytes each.
func (d *decoder) length(itemBytes int) uint64 {
	if n := d.number(); n <= uint64(len(d.rest)/itemBytes) {
		return n
	}
	return d.fail()
}

func (d *decoder) entries() []Entry {
	count := d.length(minEntryBytes)
	if count == 0 {
		return nil
	}
	entries := make([]Entry, count)
	for i := range entries {
		e := Entry{Kind: EntryKind(d.upTo(255)), Zxid: d.zxid(), Time: int64(d.number()), Origin: topology.NodeID(d.number())}
		if n := d.length(1); n > 0 {
			e.Data, d.rest = d.rest[:n:n], d.rest[n:]
		}
		if !e.valid() {
			d.fail()
		}
		entries[i] = e
	}
	return entries
}
