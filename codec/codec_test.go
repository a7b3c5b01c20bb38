package codec

import (
	"bytes"
	"encoding/base64"
	"encoding/binary"
	"math"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

func TestReaderReadsWhatWasAppended(t *testing.T) {
	b := AppendBytes(AppendBytes(AppendBool(nil, true), "text"), "")
	b = binary.AppendVarint(binary.AppendUvarint(binary.BigEndian.AppendUint64(b, 7), math.MaxUint64), math.MinInt64)
	fields := func(r *Reader) []any {
		return []any{r.Bool(), string(r.Bytes()), r.Bytes(), r.Uint64(), r.Uvarint(), r.Varint()}
	}
	r := NewReader(b)
	require.Equal(t, []any{true, "text", []byte(nil), uint64(7), uint64(math.MaxUint64), int64(math.MinInt64)}, fields(&r))
	require.NoError(t, r.Finish())

	for size := range len(b) + 2 {
		r := NewReader(append(b, 0)[:size])
		fields(&r)
		require.Equal(t, size == len(b), r.Finish() == nil, "%d bytes of %d", size, len(b))
	}
}

func TestCountRefusesMoreItemsThanWereSent(t *testing.T) {
	r := NewReader([]byte{3, 0, 0, 0, 0, 0})
	require.Zero(t, r.Count(2))
	require.ErrorIs(t, r.Finish(), ErrMalformed)
}

// everyShape holds each of msgpack's forms, at each width of length.
func everyShape() []any {
	values := []any{
		nil, true, false, 1, -1, float32(1.5), 2.5,
		uint8(200), uint16(1 << 9), uint32(1 << 17), uint64(1 << 33), int8(-100), int16(-1 << 9), int32(-1 << 17), int64(-1 << 33),
		time.Unix(1, 0), time.Unix(1, 1), time.Unix(1<<35, 1),
	}
	for _, size := range []int{0, 15, 32, 256, 1 << 16} {
		byName := map[string]bool{}
		for i := range size {
			byName[string(binary.AppendUvarint(nil, uint64(i)))] = true
		}
		values = append(values, strings.Repeat("s", size), make([]byte, size), make([]bool, size), byName)
	}
	return values
}

func TestUnmarshalTakesEveryShapeWholeAndNoneCutOrPadded(t *testing.T) {
	for _, value := range everyShape() {
		b := Marshal(value)
		require.NoError(t, Unmarshal(b, new(any)), "%T", value)
		require.ErrorIs(t, Unmarshal(b[:len(b)-1], new(any)), ErrMalformed, "%T", value)
		require.ErrorIs(t, Unmarshal(append(b, 0), new(any)), ErrMalformed, "%T", value)
	}
}

func TestUnmarshalAllocatesNothingForAClaimedLength(t *testing.T) {
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	for _, code := range []byte{0xc6, 0xc9, 0xdb, 0xdd, 0xdf} { // bytes, extension, string, array, map
		for _, into := range []any{new(any), new([]byte), new([]struct{ A, B int }), new(map[string]int)} {
			require.ErrorIs(t, Unmarshal([]byte{code, 0x7f, 0xff, 0xff, 0xff}, into), ErrMalformed)
		}
	}
	runtime.ReadMemStats(&after)
	require.Less(t, after.TotalAlloc-before.TotalAlloc, uint64(1<<20))
}

func TestUnmarshalRefusesDeepNesting(t *testing.T) {
	nested := func(depth int) []byte { return append(bytes.Repeat([]byte{0x91}, depth), 0) }
	require.NoError(t, Unmarshal(nested(maxDepth), new(any)))
	require.ErrorIs(t, Unmarshal(nested(maxDepth+1), new(any)), ErrMalformed)
	require.ErrorIs(t, Unmarshal(nested(8<<20), new(any)), ErrMalformed)
}

func FuzzUnmarshal(f *testing.F) {
	for _, value := range everyShape() {
		if b := Marshal(value); len(b) < 100 {
			f.Add(b)
		}
	}
	type message struct {
		Name  string             `msgpack:"n"`
		Data  []byte             `msgpack:"d"`
		Parts map[string][]int64 `msgpack:"p"`
	}
	f.Add(Marshal([]message{{"a", []byte("b"), map[string][]int64{"c": {1}}}}))
	f.Fuzz(func(t *testing.T, b []byte) {
		var messages []message
		if err := Unmarshal(b, &messages); err != nil {
			require.ErrorIs(t, err, ErrMalformed)
		}
		require.LessOrEqual(t, len(messages), len(b))
	})
}

func TestTokenOpensOnlyWholeAndInItsScope(t *testing.T) {
	scope, token := []byte("here"), Token([]byte("here"), []byte("payload"))
	payload, err := OpenToken(scope, token)
	require.NoError(t, err)
	require.Equal(t, "payload", string(payload))

	_, err = OpenToken([]byte("there"), token)
	require.ErrorIs(t, err, ErrMalformed)
	for i := range token {
		_, err = OpenToken(scope, token[:i])
		require.ErrorIs(t, err, ErrMalformed)
		for c := range byte(128) {
			_, err = OpenToken(scope, token[:i]+string(c)+token[i+1:])
			require.Equal(t, c == token[i], err == nil)
		}
	}
}

func TestTokenOfAnUnknownVersionIsRefusedByName(t *testing.T) {
	b := []byte{tokenVersion + 1}
	_, err := OpenToken(nil, base64.RawURLEncoding.EncodeToString(binary.BigEndian.AppendUint32(b, tokenSum(nil, b))))
	require.ErrorContains(t, err, "version 2")
}
