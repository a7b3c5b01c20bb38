package table

import (
	"bytes"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"dynring/record"
)

var someNames = [][]byte{nil, {0}, {'a'}, {'a', 0}, {'a', 'b'}, {'b'}, {0xff}}

// randomParts draws from few names and times, so that ties and overlaps are common.
func randomParts(r *rand.Rand) (s state) {
	timestamp := func() int64 { return []int64{math.MinInt64 + 1, -1, 0, 1, 2, math.MaxInt64}[r.IntN(6)] }
	for range r.IntN(4) {
		i := r.IntN(len(someNames))
		ends := append(slices.Clone(someNames[i+1:]), nil)
		s.markers = append(s.markers, marker{someNames[i], ends[r.IntN(len(ends))], timestamp(), record.Time(r.IntN(5))})
	}
	for range r.IntN(5) {
		f := field{Field: Field{someNames[r.IntN(len(someNames))], someNames[r.IntN(3)], timestamp(), record.Never}, rank: r.Uint32N(2)}
		if r.IntN(2) == 0 {
			f.Expires = record.Time(r.IntN(4))
			f.due = f.Expires + record.Time(r.IntN(3))
		}
		s.fields = append(s.fields, f)
	}
	return s
}

func randomState(r *rand.Rand) []byte {
	s := randomParts(r).tidied()
	return s.encode()
}

func TestMergeIsCommutativeAssociativeAndIdempotent(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 1))
	for range 10000 {
		a, b, c, horizon := randomState(r), randomState(r), randomState(r), record.Time(r.IntN(2)*r.IntN(7))
		merge := func(x, y []byte) []byte {
			merged, err := model{}.Merge(x, y, horizon)
			require.NoError(t, err)
			return merged
		}
		ab := merge(a, b)
		require.Equal(t, ab, merge(b, a))
		require.Equal(t, merge(ab, c), merge(a, merge(b, c)))
		require.Equal(t, ab, merge(ab, a))
		require.Equal(t, merge(a, nil), merge(a, a))
		require.Equal(t, merge(a, nil), merge(nil, a))
		if a != nil {
			require.Equal(t, model{}.Due(a) >= horizon, bytes.Equal(a, merge(a, nil)), "a state changes just when it is due")
		}
	}
}

func TestJoinedMarkersHideWhatTheirPartsDo(t *testing.T) {
	r := rand.New(rand.NewPCG(2, 2))
	for range 5000 {
		parts := slices.Concat(randomParts(r).markers, randomParts(r).markers)
		joined := joinEach(slices.Clone(parts))
		for _, name := range someNames {
			want := int64(nothingHidden)
			for _, m := range parts {
				if bytes.Compare(m.start, name) <= 0 && before(name, m.end) {
					want = max(want, m.timestamp)
				}
			}
			require.Equal(t, want, hiddenUpTo(joined, name))
		}
	}
}

func TestFieldsWinByCassandrasRules(t *testing.T) {
	value := func(timestamp int64, expires record.Time, value string) state {
		return state{fields: []field{{Field: Field{nil, []byte(value), timestamp, expires}, due: expires}}}
	}
	// Each beats all before it.
	ladder := []state{
		value(1, record.Never, "a"), value(1, record.Never, "\xff"), value(1, 50, "z"), value(1, 60, "a"),
		{markers: []marker{{timestamp: 1}}}, value(2, record.Never, ""),
	}
	for i, winner := range ladder {
		for _, loser := range ladder[:i] {
			require.Equal(t, winner.fields, join(loser, winner, nil).fields)
		}
	}
}

func TestAnExpiredFieldHidesOlderOnesUntilItIsDue(t *testing.T) {
	expired := state{fields: []field{{Field: Field{Value: []byte("gone"), Timestamp: 2, Expires: 10}, due: 20}}}
	older := state{fields: []field{{Field: Field{Value: []byte("older"), Timestamp: 1, Expires: record.Never}}}}
	merged, err := model{}.Merge(expired.encode(), older.encode(), 20)
	require.NoError(t, err)
	require.NotContains(t, string(merged), "gone")
	require.NotContains(t, string(merged), "older")
	merged, err = model{}.Merge(merged, nil, 21)
	require.NoError(t, err)
	require.Nil(t, merged)
}

func TestAnUnknownStateVersionIsRefusedByName(t *testing.T) {
	_, err := model{}.Merge([]byte{9, 0, 0, 0, 0}, nil, 0)
	require.ErrorContains(t, err, "format version 9")
}

func FuzzState(f *testing.F) {
	r := rand.New(rand.NewPCG(3, 3))
	for range 20 {
		f.Add(randomState(r), randomState(r), int64(r.IntN(5)))
	}
	f.Fuzz(func(t *testing.T, a, b []byte, horizon int64) {
		model{}.Due(a)
		ab, err := model{}.Merge(a, b, record.Time(horizon))
		if err != nil || a == nil || b == nil {
			return
		}
		ba, err := model{}.Merge(b, a, record.Time(horizon))
		require.NoError(t, err)
		require.Equal(t, ab, ba)
		again, err := model{}.Merge(ab, ab, record.Time(horizon))
		require.NoError(t, err)
		require.Equal(t, ab, again)
	})
}

func FuzzPacking(f *testing.F) {
	for _, size := range []int{0, 1, 7, 8, 9, 16, 17, 500, MaxKeySize} {
		for _, b := range []byte{0, 8, 0xff} {
			f.Add(bytes.Repeat([]byte{b}, size), bytes.Repeat([]byte{b}, size+1))
		}
	}
	f.Fuzz(func(t *testing.T, a, b []byte) {
		unpack(a)
		splitColumn(a)
		require.Equal(t, bytes.Compare(a, b), bytes.Compare(pack(a), pack(b)))
		require.Equal(t, len(pack(a)), packedSize(append(pack(a), b...)))
		require.Equal(t, string(a), string(unpack(pack(a))))
	})
}

func TestTheLongestKeysFitARecord(t *testing.T) {
	var packedSizes []int // by length
	for packed := 0; len(packedSizes) <= MaxKeySize+1; packed += groupSize(packed) + 1 {
		for range groupSize(packed) + 1 - min(1, packed) {
			packedSizes = append(packedSizes, packed+groupSize(packed)+1)
		}
	}
	require.Len(t, pack(make([]byte, MaxKeySize)), packedSizes[MaxKeySize])
	fixed := len(record.NewKey(record.NewSpace(record.KindTable, string(make([]byte, MaxNameSize))), 0)) + 8 + versionSize
	longest := 0
	for row := range MaxKeySize + 1 {
		longest = max(longest, fixed+packedSizes[row]+packedSizes[MaxKeySize+1-row])
	}
	require.Less(t, longest, record.MaxKeySize)
}
