package types

import (
	"encoding/hex"
	"errors"
	"fmt"
	"math"
	"math/big"
	"net/netip"
	"slices"
	"strconv"
	"strings"

	"gopkg.in/inf.v0"

	"dynring/api/cql/syntax"
)

var literalTypes = map[syntax.LiteralKind][]*Type{
	syntax.String:   {Text, Ascii, Inet, Date, Time, Timestamp},
	syntax.Integer:  {Int, Bigint, Smallint, Tinyint, Varint, Decimal, Double, Float, Date, Time, Timestamp},
	syntax.Float:    {Double, Float, Decimal},
	syntax.Boolean:  {Boolean},
	syntax.UUID:     {UUID, Timeuuid},
	syntax.Hex:      {Blob},
	syntax.Duration: {Duration},
}

// Takes reports whether constants of that form can have the type.
func (t *Type) Takes(kind syntax.LiteralKind) bool {
	return kind == syntax.Null || slices.Contains(literalTypes[kind], t)
}

// Natural returns the type that a constant has where nothing else decides. Null has none.
func Natural(l *syntax.Literal) *Type {
	switch l.Kind {
	case syntax.Null:
		return nil
	case syntax.Integer:
		if n, err := strconv.ParseInt(l.Text, 10, 64); err != nil {
			return Varint
		} else if int64(int32(n)) != n {
			return Bigint
		}
	}
	return literalTypes[l.Kind][0]
}

// Parse returns the value of a constant.
func (t *Type) Parse(l *syntax.Literal) ([]byte, error) {
	switch {
	case l.Kind == syntax.Null:
		return nil, nil
	case !t.Takes(l.Kind):
		return nil, fmt.Errorf("the type %s takes no %s constant", t, l.Kind)
	case l.Text == "" && (t == Inet || t == Timestamp):
		return []byte{}, nil
	case (t == Varint || t == Decimal) && len(l.Text) > MaxNumberSize:
		return nil, fmt.Errorf("a number can have at most %d digits", MaxNumberSize)
	}
	value, err := t.parse(l.Text)
	if err != nil {
		return nil, err
	}
	return value, t.checkScalar(value)
}

func (t *Type) parse(text string) ([]byte, error) {
	switch t.Kind {
	case KindTinyint, KindSmallint, KindInt, KindBigint:
		n, err := strconv.ParseInt(text, 10, 8*t.size)
		if err != nil {
			return nil, fmt.Errorf("it is out of the range of %s", t)
		}
		return t.FromInt64(n), nil
	case KindVarint:
		n, _ := new(big.Int).SetString(text, 10) // the lexer has seen only digits
		return VarintValue(n), nil
	case KindDecimal:
		return ParseDecimal(text)
	case KindFloat, KindDouble:
		if strings.HasSuffix(text, "NaN") {
			return t.FromFloat64(math.NaN()), nil
		}
		f, _ := strconv.ParseFloat(text, 8*t.size) // out of range is infinity
		return t.FromFloat64(f), nil
	case KindBoolean:
		return BooleanValue(text == "true"), nil
	case KindUUID, KindTimeuuid:
		return hex.DecodeString(strings.ReplaceAll(text, "-", ""))
	case KindBlob:
		if len(text)%2 != 0 {
			return nil, errors.New("a blob has an even number of hex digits")
		}
		return hex.AppendDecode([]byte{}, []byte(text[2:]))
	case KindInet:
		address, err := netip.ParseAddr(text)
		if err != nil {
			return nil, errors.New("it is not an IPv4 or IPv6 address")
		}
		return address.Unmap().AsSlice(), nil
	case KindDate:
		return parseDate(text)
	case KindTime:
		return parseTime(text)
	case KindTimestamp:
		return parseTimestamp(text)
	case KindDuration:
		return parseDuration(text)
	default:
		return []byte(text), nil
	}
}

// ParseDecimal reads a number that may have a point and an exponent, keeping its scale.
func ParseDecimal(text string) ([]byte, error) {
	digits, exponent, found := strings.Cut(strings.ToLower(text), "e")
	if !found {
		exponent = "0"
	}
	d, ok := new(inf.Dec).SetString(digits)
	shift, err := strconv.ParseInt(exponent, 10, 32)
	if ok && err == nil {
		if scale := int64(d.Scale()) - shift; scale <= math.MaxInt32 {
			return DecimalValue(d.SetScale(inf.Scale(scale))), nil
		}
	}
	return nil, errors.New("it is out of the range of decimal")
}
