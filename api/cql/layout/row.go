package layout

import (
	"bytes"
	"encoding/binary"
	"slices"

	"dynring/api/cql/schema"
	"dynring/api/cql/types"
	"dynring/table"
)

// Row reads one CQL row after another out of stored fields, decoding only what is asked for.
// What is malformed reads as null.
type Row struct {
	table     *schema.Table
	columns   []cell // beside table.Columns
	key       []byte
	qualifier []byte
	spelling  []byte
}

// cell is what a row has of a column: the value of one in the key once it is decoded, or else its fields.
type cell struct {
	value  []byte
	fields []table.Field
}

// NewRow returns a row that is all null.
func NewRow(t *schema.Table) Row { return Row{table: t, columns: make([]cell, len(t.Columns))} }

// Clone returns a row that stays as it is.
func (r *Row) Clone() Row {
	clone := *r
	clone.columns = slices.Clone(r.columns)
	return clone
}

// SetPartition makes the row null, but for its partition key.
func (r *Row) SetPartition(key []byte) {
	clear(r.columns)
	r.key, r.qualifier, r.spelling = key, nil, nil
}

// SetStatics sets the static columns of the partition, and reports whether any has a value.
func (r *Row) SetStatics(fields []table.Field) bool { return r.index(fields) }

// SetRow sets the clustering and regular columns, and reports whether the row exists.
func (r *Row) SetRow(qualifier []byte, fields []table.Field) bool {
	for i, c := range r.table.Columns {
		if c.Kind == schema.Clustering || c.Kind == schema.Regular {
			r.columns[i] = cell{}
		}
	}
	r.qualifier, r.spelling = qualifier, nil
	return r.index(fields)
}

// index hands each column its fields.
func (r *Row) index(fields []table.Field) (alive bool) {
	for len(fields) > 0 {
		number, size := binary.Uvarint(fields[0].Name)
		count := 1
		for size > 0 && count < len(fields) && bytes.HasPrefix(fields[count].Name, fields[0].Name[:size]) {
			count++
		}
		own := fields[:count]
		fields = fields[count:]
		switch c := r.table.Numbered(number); {
		case size <= 0:
		case number == markerNumber:
			alive = true
		case number == spellingNumber:
			r.spelling = own[0].Value
		case c != nil:
			if c.Predecessor != nil {
				own = slices.DeleteFunc(slices.Clone(own), func(f table.Field) bool { return f.Timestamp <= c.Predecessor.Time })
			}
			r.columns[c.Index].fields, alive = own, alive || len(own) > 0
		}
	}
	return alive
}

// Fields returns the fields of a column that is no part of the key, in the order of its parts.
func (r *Row) Fields(c *schema.Column) []table.Field { return r.columns[c.Index].fields }

// Value returns the value of a column.
func (r *Row) Value(c *schema.Column) []byte {
	own := &r.columns[c.Index]
	switch {
	case len(own.fields) > 0 && c.Type.MultiCell():
		return assemble(c, own.fields)
	case len(own.fields) > 0:
		return notNull(own.fields[0].Value)
	case own.value != nil:
	case c.Kind == schema.PartitionKey:
		r.decodeKey()
	case c.Kind == schema.Clustering:
		r.decodeQualifier()
	}
	return own.value
}

func notNull(value []byte) []byte {
	if value == nil {
		return []byte{}
	}
	return value
}

func (r *Row) decodeKey() {
	if len(r.table.PartitionKey) == 1 {
		r.columns[0].value = r.key
		return
	}
	for i, rest := 0, r.key; i < len(r.table.PartitionKey) && len(rest) >= 2; i++ {
		end := 2 + int(binary.BigEndian.Uint16(rest))
		if end >= len(rest) {
			return
		}
		r.columns[i].value, rest = rest[2:end], rest[end+1:]
	}
}

var spellingType = types.ListOf(types.Blob)

func (r *Row) decodeQualifier() {
	spelled, rest := spellingType.Split(r.spelling), r.qualifier
	for i, c := range r.table.Clustering {
		if i < len(spelled) {
			r.columns[c.Index].value = spelled[i]
		} else {
			r.columns[c.Index].value, rest = cutClustering(rest, c)
		}
	}
}

// Prefix returns the part of the qualifier that stands for the first n clustering columns.
func (r *Row) Prefix(n int) []byte {
	rest := r.qualifier
	for _, c := range r.table.Clustering[:n] {
		_, rest = cutClustering(rest, c)
	}
	return r.qualifier[:len(r.qualifier)-len(rest)]
}

// FieldIndex returns which field of a user's type a stored field holds, or -1.
func FieldIndex(c *schema.Column, f table.Field) int {
	if path := pathOf(f); len(path) == 2 && int(binary.BigEndian.Uint16(path)) < len(c.Type.Elems) {
		return int(binary.BigEndian.Uint16(path))
	}
	return -1
}

// pathOf returns a field's name without the number of its column.
func pathOf(f table.Field) []byte {
	_, size := binary.Uvarint(f.Name)
	return f.Name[size:]
}

// assemble undoes Parts.
func assemble(c *schema.Column, fields []table.Field) []byte {
	t := c.Type
	if t.Kind == types.KindUDT {
		parts := make([][]byte, len(t.Elems))
		for _, f := range fields {
			if i := FieldIndex(c, f); i >= 0 {
				parts[i] = notNull(f.Value)
			}
		}
		return t.Join(parts)
	}
	parts, lossy := make([][]byte, 0, len(fields)*len(t.Elems)), t.Elems[0].Lossy()
	for _, f := range fields {
		value := f.Value
		if t.Kind != types.KindList {
			var key []byte
			if lossy {
				key, value, _ = types.CutSized(value)
			} else {
				key, _ = t.Elems[0].CutKey(pathOf(f))
			}
			parts = append(parts, key)
		}
		if t.Kind != types.KindSet {
			parts = append(parts, notNull(value))
		}
	}
	return t.Join(parts)
}
