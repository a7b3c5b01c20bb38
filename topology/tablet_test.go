package topology

import (
	"bytes"
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/require"

	"dynring/record"
	"dynring/ring"
)

var tableSpace = record.NewSpace(record.KindTable, "t")

func withTablets(t *testing.T, m *Map, tablets ...Tablet) *Map {
	m, err := m.Edit(func(m *Map) error { m.Spaces[tableSpace] = Space{N: 3, Tablets: tablets}; return nil })
	require.NoError(t, err)
	return m
}

func fiveMembers() *Map { return Found(1, 3, 3, []Member{{ID: 1}, {ID: 2}, {ID: 3}, {ID: 4}, {ID: 5}}) }

func TestSpansAtEitherEndAreTheLongestWithOnePlacement(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	tablets := []Tablet{{}}
	for start := 1; start < 256; start += 1 + random.IntN(8) {
		tablets = append(tablets, Tablet{Start: []byte{byte(start)}, Point: ring.Token(random.IntN(3) << 61)})
	}
	m := withTablets(t, fiveMembers(), tablets...)
	for _, s := range []Space{m.Spaces[tableSpace], {N: 3}} {
		for range 300 {
			start, end := []byte{byte(random.IntN(128))}[:random.IntN(2)], []byte{byte(128 + random.IntN(128))}
			if random.IntN(4) == 0 {
				end = nil
			}
			var spans []Span
			for _, span := range m.Spans(s) {
				if bytes.Compare(span.Start, start) <= 0 {
					span.Start = start
				}
				if end != nil && (span.End == nil || bytes.Compare(end, span.End) < 0) {
					span.End = end
				}
				if span.Contains(span.Start) {
					spans = append(spans, span)
				}
			}
			for want, got := range map[*Span]Span{&spans[0]: m.FirstSpan(s, start, end), new(spans[len(spans)-1]): m.LastSpan(s, start, end)} {
				require.Equal(t, []string{string(want.Start), string(want.End)}, []string{string(got.Start), string(got.End)})
				require.True(t, want.same(got.Placement))
			}
		}
	}
}

func TestATabletMovesJointlyAndMaySplitMeanwhile(t *testing.T) {
	m := fiveMembers()
	goal := ring.Token(0)
	for sameNodes(m.Ring().Owners(goal, 3), m.Ring().Owners(0, 3)) {
		goal += 1 << 56
	}
	m = withTablets(t, m, Tablet{Next: &goal})
	require.True(t, m.Moving())
	require.NotEmpty(t, m.Fetchers())
	key := record.NewKey(tableSpace, 1, []byte("z"))
	require.Equal(t, Placement{m.Ring().Owners(0, 3), m.Ring().Owners(goal, 3)}, m.Place(key))

	split := withTablets(t, m, Tablet{Next: &goal}, Tablet{Start: []byte("m"), Next: &goal})
	require.Equal(t, m.MoveEpoch, split.MoveEpoch)
	done, err := split.Edit(func(m *Map) error { m.FinishMove(); return nil })
	require.NoError(t, err)
	require.False(t, done.Moving())
	require.Equal(t, Placement{Owners: m.Ring().Owners(goal, 3)}, done.Place(key))
}
