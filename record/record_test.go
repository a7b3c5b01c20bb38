package record

import (
	"bytes"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"dynring/codec"
)

func TestKeyGivesItsPartsBack(t *testing.T) {
	for _, name := range []string{"", "b", "\x00\xff", strings.Repeat("n", MaxNameSize)} {
		k := NewKey(NewSpace(KindBucket, name), 7, []byte("to"), []byte("ken"))
		require.True(t, k.Valid())
		require.Equal(t, []any{KindBucket, name, Shelf(7), "token"}, []any{k.Kind(), k.Space().Name(), k.Shelf(), string(k.Position())})
		require.False(t, k[:len(k)-len("token")-1].Valid())
	}
	require.False(t, NewKey(NewSpace(KindBucket, "b"), 0, make([]byte, MaxKeySize)).Valid())
}

func TestBoundsEncloseOneShelf(t *testing.T) {
	var keys []Key
	for _, name := range []string{"a", "a\x00", "a\xff", "b"} {
		for _, shelf := range []Shelf{0, 1, 255, 1<<32 - 1} {
			for _, position := range []string{"", "\x00", "m", "\xff\xff"} {
				keys = append(keys, NewKey(NewSpace(KindBucket, name), shelf, []byte(position)))
			}
		}
	}
	for _, of := range keys {
		for _, end := range [][]byte{nil, []byte("m")} {
			lower, upper := Bounds(of.Space(), of.Shelf(), of.Position(), end)
			for _, k := range keys {
				want := k.Space() == of.Space() && k.Shelf() == of.Shelf() &&
					bytes.Compare(of.Position(), k.Position()) <= 0 && (end == nil || bytes.Compare(k.Position(), end) < 0)
				require.Equal(t, want, bytes.Compare(lower, k) <= 0 && bytes.Compare(k, upper) < 0, "%q from %q", k, of)
			}
		}
	}
}

func FuzzRead(f *testing.F) {
	key := NewKey(NewSpace(KindBucket, "b"), 1, []byte("position"))
	f.Add(Append(nil, []Record{{key, []byte("state")}, {key, nil}}))
	f.Add(Append(nil, []Record{{Key("k\xffshort"), nil}}))
	f.Add([]byte{0xff, 0xff, 0xff, 0xff, 0x0f})
	f.Fuzz(func(t *testing.T, b []byte) {
		r := codec.NewReader(b)
		records := Read(&r)
		require.LessOrEqual(t, len(records), len(b))
		if r.Finish() != nil {
			return
		}
		for _, rec := range records {
			require.Equal(t, rec.Key, NewKey(rec.Key.Space(), rec.Key.Shelf(), rec.Key.Position()))
		}
		again := codec.NewReader(Append(nil, records))
		require.Equal(t, records, Read(&again))
	})
}
