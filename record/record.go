// Package record defines all that the replication layer knows about data: a sorted key,
// and a state that its model can merge. Quorums, hints, repair and moves are written
// once, over records.
package record

import (
	"encoding/binary"
	"math"
	"time"

	"dynring/codec"
)

// Record is a key and its state. A nil state is no record. States are never changed in place.
type Record struct {
	Key   Key
	State []byte
}

// Time counts microseconds since 1970.
type Time int64

// Never is later than any other time.
const Never Time = math.MaxInt64

// TimeOf converts a wall time.
func TimeOf(t time.Time) Time { return Time(t.UnixMicro()) }

// Wall converts to a wall time.
func (t Time) Wall() time.Time { return time.UnixMicro(int64(t)).UTC() }

// Model gives states their meaning.
type Model interface {
	// Merge joins two states, either of which may be nil. It is commutative, associative
	// and idempotent, and equal results have equal bytes. It leaves out tombstones and
	// other history from before horizon, and returns nil if nothing else remains.
	Merge(a, b []byte, horizon Time) ([]byte, error)
	// Summary returns the state without its values. Summaries merge like states.
	Summary(state []byte) ([]byte, error)
	// Due returns a time such that a horizon past it lets Merge free space in the state,
	// the earliest such, or Never. It runs for each write, so it must be cheap.
	Due(state []byte) Time
}

// Models finds the model of each kind of key.
type Models map[Kind]Model

// Append encodes a list of records:
//
//	count | { key length | key | state length | state }
func Append(dst []byte, records []Record) []byte {
	if dst = AppendFront(dst, records); len(records) > 0 {
		dst = append(dst, records[len(records)-1].State...)
	}
	return dst
}

// AppendFront is Append, up to where the bytes of the last state start.
func AppendFront(dst []byte, records []Record) []byte {
	dst = binary.AppendUvarint(dst, uint64(len(records)))
	for i, r := range records {
		if dst = binary.AppendUvarint(codec.AppendBytes(dst, r.Key), uint64(len(r.State))); i < len(records)-1 {
			dst = append(dst, r.State...)
		}
	}
	return dst
}

// Read decodes what Append wrote.
func Read(r *codec.Reader) []Record {
	records := make([]Record, r.Count(minKeySize+2))
	for i := range records {
		records[i] = Record{ReadKey(r), r.Bytes()}
	}
	return records
}

// Size returns the bytes in the records' keys and states.
func Size(records []Record) (bytes int) {
	for _, r := range records {
		bytes += len(r.Key) + len(r.State)
	}
	return bytes
}
