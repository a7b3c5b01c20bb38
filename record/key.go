package record

import (
	"bytes"
	"encoding/binary"
	"slices"

	"dynring/codec"
)

// Kind says which model a key belongs to.
type Kind byte

// The models.
const (
	KindBucket Kind = 'k'
	KindTable  Kind = 't'
)

// Limits on keys. Badger takes 65,000 bytes, and a hint puts 9 before the key.
const (
	MaxNameSize = 255
	MaxKeySize  = 64900
	minKeySize  = 6
)

// Space names a bucket or a table, the unit that has its own N and placement:
//
//	kind (1) | name length (1) | name
type Space string

// NewSpace takes a name of at most MaxNameSize bytes.
func NewSpace(kind Kind, name string) Space {
	return Space(string([]byte{byte(kind), byte(len(name))}) + name)
}

// Kind returns the model that the space belongs to.
func (s Space) Kind() Kind { return Kind(s[0]) }

// Name returns the name that users gave it.
func (s Space) Name() string { return string(s[2:]) }

// Shelf numbers a part of a space that is stored and dropped as a whole: a bucket's
// contents, or a column family. A number is never used again.
type Shelf uint32

// Key sorts records by space, shelf and position:
//
//	space | shelf (4) | position
//
// The position alone decides where a record is placed. In a hashed space it starts
// with a token.
type Key []byte

// NewKey joins the parts of a key. With no position, it is the prefix of the shelf's keys.
func NewKey(space Space, shelf Shelf, position ...[]byte) Key {
	size := len(space) + 4
	for _, part := range position {
		size += len(part)
	}
	return AppendKey(make([]byte, 0, size), space, shelf, position...)
}

// AppendKey is NewKey in the room that the empty dst has.
func AppendKey(dst []byte, space Space, shelf Shelf, position ...[]byte) Key {
	k := binary.BigEndian.AppendUint32(append(dst, space...), uint32(shelf))
	for _, part := range position {
		k = append(k, part...)
	}
	return k
}

// Valid reports whether the key has all its parts. The other methods assume so.
func (k Key) Valid() bool {
	return len(k) >= minKeySize && len(k) >= minKeySize+int(k[1]) && len(k) <= MaxKeySize
}

// ReadKey decodes a key behind its length, and fails r if it is not valid.
func ReadKey(r *codec.Reader) Key {
	k := Key(r.Bytes())
	if !k.Valid() {
		r.Fail()
	}
	return k
}

// Kind returns the model that the key belongs to.
func (k Key) Kind() Kind { return Kind(k[0]) }

// Space returns the bucket or table that the key belongs to.
func (k Key) Space() Space { return Space(k[:2+int(k[1])]) }

// Shelf returns the part of its space that the key belongs to.
func (k Key) Shelf() Shelf { return Shelf(binary.BigEndian.Uint32(k[2+int(k[1]):])) }

// Position returns what follows the shelf.
func (k Key) Position() []byte { return k[minKeySize+int(k[1]):] }

// After returns the first byte string that sorts after b.
func After(b []byte) []byte { return append(bytes.Clone(b), 0) }

// PrefixEnd returns the first byte string that sorts after all those that start with
// prefix, or nil if there is none.
func PrefixEnd(prefix []byte) []byte {
	for i, b := range slices.Backward(prefix) {
		if b != 0xff {
			return append(bytes.Clone(prefix[:i]), b+1)
		}
	}
	return nil
}

// Bounds returns the keys that enclose the positions [start, end) of a shelf. A nil end
// is the end of the shelf.
func Bounds(space Space, shelf Shelf, start, end []byte) (lower, upper []byte) {
	if end == nil {
		return NewKey(space, shelf, start), PrefixEnd(NewKey(space, shelf))
	}
	return NewKey(space, shelf, start), NewKey(space, shelf, end)
}
