// Package layout maps CQL's rows to those of package table, and back.
//
//	row key     the partition key as Cassandra hashes it: one value, or for each, length (2) | value | 0
//	qualifier   for each clustering column, 0x40 | the value's key, inverted if it descends
//	field name  the column's number, as a uvarint; for a part of a collection or a user's type, then
//	              list   time (8) | index (4) | random (8)
//	              set    the element's key, and map likewise
//	              type   the field's index (2)
//	field value the value. Where a set's or map's key loses something, length (4) | that key comes first
//
// The statics of a partition are the column with no qualifier in their own family. Field 0 is the
// marker that INSERT leaves. Field 1 holds the clustering values if their keys lose something.
package layout

import (
	"bytes"
	"encoding/binary"
	"slices"

	"dynring/api/cql/fault"
	"dynring/api/cql/schema"
	"dynring/api/cql/types"
	"dynring/table"
)

const (
	markerNumber   = 0
	spellingNumber = 1
	separator      = 0x40
)

// Marker names the field that keeps an inserted row alive without any other.
var Marker = []byte{markerNumber}

// PartitionKey returns the row key for the values of a partition key.
func PartitionKey(values [][]byte) (key []byte, err error) {
	if len(values) == 1 {
		key = values[0]
	} else {
		size := 0
		for _, v := range values {
			size += len(v) + 3
		}
		key = make([]byte, 0, size)
		for _, v := range values {
			key = append(append(binary.BigEndian.AppendUint16(key, uint16(len(v))), v...), 0)
		}
	}
	if len(key) == 0 || len(key) > table.MaxKeySize {
		return nil, fault.Invalidf("a partition key must have 1 to %d bytes, and this one has %d", table.MaxKeySize, len(key))
	}
	return key, nil
}

// AppendClustering appends one clustering value to a qualifier.
func AppendClustering(qualifier []byte, c *schema.Column, value []byte) []byte {
	start := len(qualifier) + 1
	qualifier = c.Type.AppendKey(append(qualifier, separator), value)
	if c.Descending {
		types.Invert(qualifier[start:])
	}
	return qualifier
}

// Qualifier returns the qualifier, or its start, for the values of the first clustering columns.
func Qualifier(t *schema.Table, values [][]byte) []byte {
	size := 0
	for _, v := range values {
		size += len(v) + 3
	}
	qualifier := make([]byte, 0, size)
	for i, v := range values {
		qualifier = AppendClustering(qualifier, t.Clustering[i], v)
	}
	return qualifier
}

// After returns bytes that sort after every qualifier that starts with some whole values, and before the rest.
func After(prefix []byte) []byte { return append(slices.Clip(prefix), separator+1) }

// cutClustering reads the value at the start of a qualifier. It is nil if that is malformed.
func cutClustering(qualifier []byte, c *schema.Column) (value, rest []byte) {
	if len(qualifier) == 0 {
		return nil, nil
	}
	key := qualifier[1:]
	if c.Descending {
		key = slices.Clone(key)
		types.Invert(key)
	}
	value, rest = c.Type.CutKey(key)
	return value, qualifier[len(qualifier)-len(rest):]
}

// Spelling returns the field that a row needs so that its clustering values read back as they
// were written, or nil. One that expires has its own name, lest it replace one that does not.
func Spelling(t *schema.Table, values [][]byte, qualifier []byte, expires bool) (name, value []byte) {
	for i, c := range t.Clustering {
		var read []byte
		if read, qualifier = cutClustering(qualifier, c); !bytes.Equal(read, values[i]) {
			return append([]byte{spellingNumber}, types.BooleanValue(expires)...), types.ListValue(values...)
		}
	}
	return nil, nil
}

// Name returns the name of a column's field, or the start of the names of its parts.
func Name(c *schema.Column) []byte { return slices.Clip(binary.AppendUvarint(nil, uint64(c.Number))) }

// ElementName names the field of a set's element or a map's entry.
func ElementName(c *schema.Column, key []byte) []byte { return c.Type.Elems[0].AppendKey(Name(c), key) }

// FieldName names the field that holds a field of a user's type.
func FieldName(c *schema.Column, index int) []byte {
	return binary.BigEndian.AppendUint16(Name(c), uint16(index))
}

// ListPlace says where elements go in a list: by Time, which is negative to prepend.
type ListPlace struct {
	Time   int64
	Random uint64 // keeps apart those that two nodes add at the same time
}

// Parts calls put with the name and value of each field that holds the parts of a multi-cell value.
func Parts(c *schema.Column, parts [][]byte, place ListPlace, put func(name, value []byte)) {
	switch c.Type.Kind {
	case types.KindList:
		for i, part := range parts {
			name := binary.BigEndian.AppendUint64(slices.Grow(Name(c), 20), uint64(place.Time)^1<<63)
			put(binary.BigEndian.AppendUint64(binary.BigEndian.AppendUint32(name, uint32(i)), place.Random), part)
		}
	case types.KindUDT:
		for i, part := range parts {
			if part != nil {
				put(FieldName(c, i), part)
			}
		}
	default:
		lossy := c.Type.Elems[0].Lossy()
		for entry := range slices.Chunk(parts, len(c.Type.Elems)) {
			var value []byte
			if c.Type.Kind == types.KindMap {
				value = entry[1]
			}
			if lossy {
				value = append(types.AppendSized(nil, entry[0]), value...)
			}
			put(ElementName(c, entry[0]), value)
		}
	}
}
