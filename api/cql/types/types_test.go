package types_test

import (
	"bytes"
	"cmp"
	"encoding/hex"
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"

	"dynring/api/cql/syntax"
	"dynring/api/cql/types"
)

func parse(t *types.Type, text string) ([]byte, error) {
	s, _, err := syntax.Parse("INSERT INTO t (k) VALUES (" + text + ")")
	if err != nil {
		return nil, err
	}
	return t.Parse(s.(*syntax.Write).Edits[0].Value.(*syntax.Literal))
}

func requireAscending(t *testing.T, typ *types.Type, values ...[]byte) {
	for i, a := range values {
		key := typ.AppendKey(nil, a)
		read, rest := typ.CutKey(append(key, "rest"...))
		require.Equal(t, "rest", string(rest), "%s %x", typ, a)
		if !typ.Lossy() {
			require.Equal(t, a, read, typ)
		}
		for j, b := range values {
			require.Equal(t, cmp.Compare(i, j), typ.Compare(read, b), "%s %x %x", typ, a, b)
			require.Equal(t, i == j, bytes.HasPrefix(typ.AppendKey(nil, b), key), "%s %x %x", typ, a, b)
		}
	}
}

func TestKeysSortAsCassandraSortsValues(t *testing.T) {
	for typ, texts := range map[*types.Type][]string{
		types.Int:     {"-2147483648", "-1", "0", "1", "256", "2147483647"},
		types.Tinyint: {"-128", "0", "127"},
		types.Boolean: {"false", "true"},
		types.Varint:  {"-99999999999999999999", "-129", "-128", "-1", "0", "127", "128", "99999999999999999999"},
		types.Decimal: {"-1e30", "-10", "-9.99", "-1.01", "-1", "-1e-30", "0.00", "1e-30", "0.1", "0.11", "1", "9.9", "10", "1e30"},
		types.Double:  {"-Infinity", "-1e300", "-1", "-0.0", "0", "5e-324", "1", "Infinity", "NaN"},
		types.Float:   {"-1", "-0.0", "0", "1.5", "NaN"},
		types.Blob:    {"0x00", "0x0000", "0x0001", "0x00ff", "0x01", "0xff", "0xff00"},
		types.Text:    {"'A'", "'a'", "'aa'", "'é'"},
		types.Date:    {"0", "'1969-12-31'", "'1970-01-01'", "4294967295"},
		types.Timeuuid: {
			"ffffffff-0000-1000-8000-000000000000", "00000000-0001-1000-8080-000000000000", "00000000-0001-1000-8000-000000000000",
			"00000000-0001-1000-7f00-000000000000", "00000000-0000-1001-8000-000000000000",
		},
		types.UUID: {
			"ffffffff-0000-1000-8000-000000000000", "00000000-0001-1000-7f00-000000000000", "00000000-0001-1000-8000-000000000000",
			"00000000-0001-4fff-8000-000000000000", "ffffffff-0000-4000-8000-000000000000", "00000000-0000-5000-8000-000000000000",
		},
	} {
		values := [][]byte{{}}
		for _, text := range texts {
			value, err := parse(typ, text)
			require.NoError(t, err, text)
			values = append(values, value)
		}
		t.Run(typ.Name, func(t *testing.T) { requireAscending(t, typ, values...) })
	}
}

func TestCompoundKeysSortByTheirParts(t *testing.T) {
	low, high := types.IntValue(-1), types.IntValue(1)
	list := types.ListValue
	requireAscending(t, types.ListOf(types.Int), list(), list(low), list(low, low), list(low, high), list(high))

	pair := types.TupleOf(types.Int, types.Int)
	tuple := func(parts ...[]byte) []byte { return pair.Join(parts) }
	requireAscending(t, pair, tuple(nil, nil), tuple(nil, high), tuple([]byte{}), tuple(low), tuple(low, low), tuple(high, nil))
	require.Zero(t, pair.Compare(tuple(low), tuple(low, nil)))
}

func TestConstants(t *testing.T) {
	const refused = "refused"
	for _, c := range []struct {
		typ        *types.Type
		text, want string
	}{
		{types.Smallint, "-2", "fffe"},
		{types.Smallint, "32768", refused},
		{types.Int, "1.0", refused},
		{types.Varint, "128", "0080"},
		{types.Varint, "-128", "80"},
		{types.Decimal, "1.50e-1", "000000030096"},
		{types.Decimal, "NaN", refused},
		{types.Double, "NaN", "7ff8000000000000"},
		{types.Float, "NaN", "7fc00000"},
		{types.Ascii, "'é'", refused},
		{types.Blob, "0x1", refused},
		{types.Inet, "'::ffff:10.0.0.1'", "0a000001"},
		{types.Inet, "'localhost'", refused},
		{types.Date, "'1970-01-02'", "80000001"},
		{types.Date, "'2023-02-29'", refused},
		{types.Time, "'00:00:01.5'", fmt.Sprintf("%016x", 1_500_000_000)},
		{types.Time, "'24:00:00'", refused},
		{types.Timestamp, "'1970-01-02'", fmt.Sprintf("%016x", 86_400_000)},
		{types.Timestamp, "'1970-01-01T01:00:00.5+0100'", fmt.Sprintf("%016x", 500)},
		{types.Timestamp, "'1970-01-01 00:00-00:30'", fmt.Sprintf("%016x", 1_800_000)},
		{types.Timestamp, "'1970-13-01'", refused},
		{types.Duration, "1y1w", "180e00"},
		{types.Duration, "-P1M2DT1S", "0103f0773593ff"},
		{types.Duration, "9223372036854775807ns", "0000fffffffffffffffffe"},
		{types.Duration, "1s1h", refused},
		{types.Duration, "2147483648d", refused},
	} {
		value, err := parse(c.typ, c.text)
		got := hex.EncodeToString(value)
		if err != nil {
			got = refused
		}
		require.Equal(t, c.want, got, "%s %s: %v", c.typ, c.text, err)
	}
}

// What Check lets through has a key that reads back, and no bytes make either panic.
func FuzzValue(f *testing.F) {
	all := append([]*types.Type{types.MapOf(types.Decimal, types.TupleOf(types.Text, types.SetOf(types.Varint)))}, types.Scalars...)
	for i := range all {
		f.Add(uint8(i), []byte{0, 0, 0, 0})
		f.Add(uint8(i), []byte{0xFF, 0, 0, 0, 0, 0, 0x10, 0})
	}
	f.Fuzz(func(t *testing.T, which uint8, b []byte) {
		typ := all[int(which)%len(all)]
		typ.CutKey(b)
		if value, err := typ.Check(b); err == nil && value != nil {
			read, rest := typ.CutKey(typ.AppendKey(nil, value))
			require.NotNil(t, read)
			require.Empty(t, rest)
			if typ != types.Decimal { // whose scale may not hold what its zeros add to it
				require.Zero(t, typ.Compare(value, read))
			}
		}
	})
}
