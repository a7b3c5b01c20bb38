package types

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"unicode/utf8"
)

// MaxNumberSize bounds a varint or a decimal in bytes, and its constant in digits, because
// the time to convert between the two grows faster than their length.
const MaxNumberSize = 64 << 10

// Check validates a value from a client. It returns the value with all its sets and maps
// in order and without repeats.
func (t *Type) Check(value []byte) ([]byte, error) {
	if value == nil {
		return nil, nil
	}
	if len(t.Elems) == 0 {
		return value, t.checkScalar(value)
	}
	parts, ok := t.split(value)
	if !ok {
		return nil, fmt.Errorf("these %d bytes are not a %s", len(value), t)
	}
	for i, part := range parts {
		var err error
		if parts[i], err = t.Elem(i).Check(part); err != nil {
			return nil, err
		}
	}
	return t.Build(parts)
}

// Build is Join for parts in any order. Of equal keys in a map, the last one's value stays.
func (t *Type) Build(parts [][]byte) ([]byte, error) {
	if t.IsCollection() && slices.ContainsFunc(parts, func(part []byte) bool { return part == nil }) {
		return nil, errors.New("null is not supported inside collections")
	}
	if t.Kind != KindSet && t.Kind != KindMap {
		return t.Join(parts), nil
	}
	type entry struct {
		order []byte
		parts [][]byte
	}
	entries := make([]entry, 0, len(parts)/len(t.Elems))
	for chunk := range slices.Chunk(parts, len(t.Elems)) {
		entries = append(entries, entry{t.Elems[0].AppendKey(nil, chunk[0]), chunk})
	}
	slices.SortStableFunc(entries, func(a, b entry) int { return bytes.Compare(a.order, b.order) })
	sorted := make([][]byte, 0, len(parts))
	for i, e := range entries {
		if i == 0 || !bytes.Equal(e.order, entries[i-1].order) {
			sorted = append(sorted, e.parts...)
		} else if t.Kind == KindMap {
			sorted[len(sorted)-1] = e.parts[1]
		}
	}
	return t.Join(sorted), nil
}

func (t *Type) checkScalar(value []byte) error {
	// The types that are as old as Thrift take an empty value.
	if len(value) == 0 && t != Date && t != Time && t != Smallint && t != Tinyint && t != Duration {
		return nil
	}
	if t.size > 0 && len(value) != t.size {
		return fmt.Errorf("a value of type %s has %d bytes, not %d", t, t.size, len(value))
	}
	switch t.Kind {
	case KindAscii:
		if slices.ContainsFunc(value, func(b byte) bool { return b >= utf8.RuneSelf }) {
			return errors.New("it is not ASCII; the type text takes any character")
		}
	case KindText:
		if !utf8.Valid(value) {
			return errors.New("it is not UTF-8; the type blob takes any bytes")
		}
	case KindInet:
		if len(value) != 4 && len(value) != 16 {
			return fmt.Errorf("an address has 4 or 16 bytes, not %d", len(value))
		}
	case KindTimeuuid:
		if version := value[6] >> 4; version != 1 {
			return fmt.Errorf("a timeuuid is a UUID of version 1, not %d", version)
		}
	case KindDecimal, KindVarint:
		if t == Decimal && len(value) < 4 {
			return fmt.Errorf("a decimal has at least 4 bytes, not %d", len(value))
		}
		if len(value) > MaxNumberSize {
			return fmt.Errorf("a number can have at most %d bytes", MaxNumberSize)
		}
	case KindDuration:
		_, err := ReadSpan(value)
		return err
	}
	return nil
}
