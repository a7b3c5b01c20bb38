// Package types holds CQL's data types: how they are spelled, and how their values are
// checked, read from constants and ordered. A value is always its bytes in version 4 of the
// native protocol. Nil is null; an empty value is not.
package types

import (
	"encoding/binary"
	"slices"
	"strings"

	"dynring/api/cql/syntax"
)

// Kind is the protocol's number for a type.
type Kind uint16

// The kinds.
const (
	KindAscii     Kind = 0x01 //nolint:revive // spelled as in CQL, like the rest
	KindBigint    Kind = 0x02
	KindBlob      Kind = 0x03
	KindBoolean   Kind = 0x04
	KindDecimal   Kind = 0x06
	KindDouble    Kind = 0x07
	KindFloat     Kind = 0x08
	KindInt       Kind = 0x09
	KindTimestamp Kind = 0x0B
	KindUUID      Kind = 0x0C
	KindText      Kind = 0x0D
	KindVarint    Kind = 0x0E
	KindTimeuuid  Kind = 0x0F
	KindInet      Kind = 0x10
	KindDate      Kind = 0x11
	KindTime      Kind = 0x12
	KindSmallint  Kind = 0x13
	KindTinyint   Kind = 0x14
	KindDuration  Kind = 0x15
	KindList      Kind = 0x20
	KindMap       Kind = 0x21
	KindSet       Kind = 0x22
	KindUDT       Kind = 0x30
	KindTuple     Kind = 0x31
)

// Type is a data type. It is immutable.
type Type struct {
	Kind     Kind
	Elems    []*Type // one for a list or set, two for a map, the fields of a tuple or a user's type
	Frozen   bool
	Keyspace string   // of a user's type
	Name     string   // of a scalar or a user's type
	Fields   []string // of a user's type
	size     int      // of every value, if that is fixed
}

// The scalar types.
var (
	Ascii     = &Type{Kind: KindAscii, Name: "ascii"} //nolint:revive // spelled as in CQL, like the rest
	Bigint    = &Type{Kind: KindBigint, Name: "bigint", size: 8}
	Blob      = &Type{Kind: KindBlob, Name: "blob"}
	Boolean   = &Type{Kind: KindBoolean, Name: "boolean", size: 1}
	Date      = &Type{Kind: KindDate, Name: "date", size: 4}
	Decimal   = &Type{Kind: KindDecimal, Name: "decimal"}
	Double    = &Type{Kind: KindDouble, Name: "double", size: 8}
	Duration  = &Type{Kind: KindDuration, Name: "duration"}
	Float     = &Type{Kind: KindFloat, Name: "float", size: 4}
	Inet      = &Type{Kind: KindInet, Name: "inet"}
	Int       = &Type{Kind: KindInt, Name: "int", size: 4}
	Smallint  = &Type{Kind: KindSmallint, Name: "smallint", size: 2}
	Text      = &Type{Kind: KindText, Name: "text"}
	Time      = &Type{Kind: KindTime, Name: "time", size: 8}
	Timestamp = &Type{Kind: KindTimestamp, Name: "timestamp", size: 8}
	Timeuuid  = &Type{Kind: KindTimeuuid, Name: "timeuuid", size: 16}
	Tinyint   = &Type{Kind: KindTinyint, Name: "tinyint", size: 1}
	UUID      = &Type{Kind: KindUUID, Name: "uuid", size: 16}
	Varint    = &Type{Kind: KindVarint, Name: "varint"}
)

// Scalars lists the scalar types.
var Scalars = []*Type{
	Ascii, Bigint, Blob, Boolean, Date, Decimal, Double, Duration, Float, Inet,
	Int, Smallint, Text, Time, Timestamp, Timeuuid, Tinyint, UUID, Varint,
}

// Scalar returns the scalar type of that name, or nil.
func Scalar(name string) *Type {
	if name == "varchar" {
		return Text
	}
	if i := slices.IndexFunc(Scalars, func(t *Type) bool { return t.Name == name }); i >= 0 {
		return Scalars[i]
	}
	return nil
}

// ListOf returns list<elem>.
func ListOf(elem *Type) *Type { return &Type{Kind: KindList, Elems: []*Type{elem}} }

// SetOf returns set<elem>.
func SetOf(elem *Type) *Type { return &Type{Kind: KindSet, Elems: []*Type{elem}} }

// MapOf returns map<key, value>.
func MapOf(key, value *Type) *Type { return &Type{Kind: KindMap, Elems: []*Type{key, value}} }

// TupleOf returns tuple<elems...>, which is always frozen.
func TupleOf(elems ...*Type) *Type { return (&Type{Kind: KindTuple, Elems: elems}).Freeze() }

// Freeze returns frozen<t>, whose values are written only as a whole.
func (t *Type) Freeze() *Type {
	if !t.MultiCell() {
		return t
	}
	frozen := *t
	frozen.Frozen, frozen.Elems = true, make([]*Type, len(t.Elems))
	for i, elem := range t.Elems {
		frozen.Elems[i] = elem.Freeze()
	}
	return &frozen
}

// IsCollection reports whether t is a list, set or map.
func (t *Type) IsCollection() bool { return KindList <= t.Kind && t.Kind <= KindSet }

// MultiCell reports whether each part of a value has its own timestamp and TTL.
func (t *Type) MultiCell() bool { return t.Kind >= KindList && !t.Frozen }

// Elem returns the type of the i-th part of a value. In a map, keys and values alternate.
func (t *Type) Elem(i int) *Type { return t.Elems[i%len(t.Elems)] }

// Has reports whether t or any type within it matches.
func (t *Type) Has(match func(*Type) bool) bool {
	return match(t) || slices.ContainsFunc(t.Elems, func(elem *Type) bool { return elem.Has(match) })
}

// Ordered reports whether values can be sorted. Durations cannot: a month may be more or less than 30 days.
func (t *Type) Ordered() bool { return !t.Has(func(t *Type) bool { return t == Duration }) }

// Same reports whether two types look the same to a client, which is not told what is frozen.
func (t *Type) Same(other *Type) bool {
	return t == other || t.Kind == other.Kind && t.Keyspace == other.Keyspace && t.Name == other.Name &&
		slices.Equal(t.Fields, other.Fields) && slices.EqualFunc(t.Elems, other.Elems, (*Type).Same)
}

// Accepts reports whether the bytes of a value of the other type can stand for one of t.
func (t *Type) Accepts(other *Type) bool {
	switch {
	case t == Blob, t.Same(other):
		return true
	case t == Text:
		return other == Ascii
	case t == UUID:
		return other == Timeuuid
	case t == Varint:
		return other == Int || other == Bigint || other == Timestamp
	case t == Bigint:
		return other == Timestamp
	case t == Timestamp, t == Time:
		return other == Bigint
	case t == Date:
		return other == Int
	}
	return false
}

var genericNames = map[Kind]string{KindList: "list", KindSet: "set", KindMap: "map", KindTuple: "tuple"}

// String spells the type as in CQL.
func (t *Type) String() string {
	name := t.Name
	if t.Kind == KindUDT {
		name = syntax.QuoteTypeName(name)
	} else if len(t.Elems) > 0 {
		elems := make([]string, len(t.Elems))
		for i, elem := range t.Elems {
			elems[i] = elem.String()
		}
		name = genericNames[t.Kind] + "<" + strings.Join(elems, ", ") + ">"
	}
	if t.Frozen {
		return "frozen<" + name + ">"
	}
	return name
}

// AppendOption appends the type's description in the metadata of a result.
func (t *Type) AppendOption(dst []byte) []byte {
	if t == Duration { // has no number before version 5
		return appendString(append(dst, 0, 0), "org.apache.cassandra.db.marshal.DurationType")
	}
	dst = binary.BigEndian.AppendUint16(dst, uint16(t.Kind))
	if t.Kind == KindUDT {
		dst = appendString(appendString(dst, t.Keyspace), t.Name)
	}
	if t.Kind >= KindUDT {
		dst = binary.BigEndian.AppendUint16(dst, uint16(len(t.Elems)))
	}
	for i, elem := range t.Elems {
		if t.Kind == KindUDT {
			dst = appendString(dst, t.Fields[i])
		}
		dst = elem.AppendOption(dst)
	}
	return dst
}

func appendString(dst []byte, s string) []byte {
	return append(binary.BigEndian.AppendUint16(dst, uint16(len(s))), s...)
}

// QuoteName spells a name so that it is read back as itself.
func QuoteName(name string) string { return syntax.QuoteName(name) }

// QuoteString spells a string constant.
func QuoteString(s string) string { return syntax.QuoteString(s) }
