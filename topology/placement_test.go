package topology

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"dynring/record"
	"dynring/ring"
)

var bucket = record.NewSpace(record.KindBucket, "b")

func edited(t *testing.T, m *Map, change func(*Map)) *Map {
	next, err := m.Edit(func(m *Map) error { change(m); return nil })
	require.NoError(t, err)
	return next
}

// eachMap checks maps at rest and in each kind of move, of several sizes and zones.
func eachMap(t *testing.T, check func(*testing.T, *Map)) {
	for _, shape := range []struct{ size, zones int }{{1, 1}, {2, 1}, {3, 3}, {5, 1}, {6, 2}} {
		var members []Member
		for i := range shape.size {
			members = append(members, Member{ID: NodeID(i + 1), Name: fmt.Sprint("n", i), Zone: fmt.Sprint(i % shape.zones)})
		}
		join := func(m *Map) {
			newcomer := Member{ID: 99, Zone: "0", State: Joining}
			newcomer.Tokens = m.ChooseTokens(newcomer)
			m.Members = append(m.Members, newcomer)
		}
		founded := Found(1, 3, 3, members)
		for name, change := range map[string]func(*Map){
			"rest":    func(*Map) {},
			"join":    join,
			"replace": func(m *Map) { m.Members[0].State = Leaving; join(m) },
			"more":    func(m *Map) { m.Spaces[bucket] = Space{N: 3, NextN: 5} },
			"fewer":   func(m *Map) { m.Spaces[bucket] = Space{N: 3, NextN: 1} },
		} {
			t.Run(fmt.Sprint(name, shape), func(t *testing.T) { check(t, edited(t, founded, change)) })
		}
	}
}

// probes returns keys at and beside every token, at the ends of the ring and at random.
func probes(m *Map) (keys []record.Key) {
	tokens := []ring.Token{math.MinInt64, math.MaxInt64}
	random := rand.New(rand.NewPCG(1, 1))
	for _, token := range slices.Concat(m.Ring().Tokens(), m.NextRing().Tokens()) {
		tokens = append(tokens, token, token+1, ring.Token(random.Uint64()))
	}
	for _, token := range tokens {
		keys = append(keys, record.NewKey(bucket, 0, token.Position(), []byte("\xffkey")))
	}
	return keys
}

func sorted(ids []NodeID) []NodeID { return slices.Sorted(slices.Values(ids)) }

func TestEveryKeyLiesInOneSpanWhichHasItsOwners(t *testing.T) {
	eachMap(t, func(t *testing.T, m *Map) {
		spans := m.Spans(m.Space(bucket))
		for _, key := range probes(m) {
			holding := slices.DeleteFunc(slices.Clone(spans), func(s Span) bool { return !s.Contains(key.Position()) })
			require.Len(t, holding, 1)
			p := m.Place(key)
			require.Equal(t, sorted(p.Owners), sorted(holding[0].Owners))
			require.Equal(t, sorted(p.Next), sorted(holding[0].Next))
			require.Equal(t, holding[0].End, m.SpanFrom(m.Space(bucket), key.Position()).End)
			require.Len(t, slices.Compact(sorted(append(m.StandIns(key), p.Nodes()...))), len(m.StandIns(key))+len(p.Nodes()))
		}
	})
}

func TestMoveEndsWithTheOwnersItAnnouncedAndWaitsForAllNewOnes(t *testing.T) {
	eachMap(t, func(t *testing.T, m *Map) {
		after, fetchers := edited(t, m, (*Map).FinishMove), m.Fetchers()
		require.False(t, after.Moving())
		require.Empty(t, after.Fetchers())
		for _, key := range probes(m) {
			p := m.Place(key)
			want := p.Next
			if want == nil {
				want = p.Owners
			}
			require.Equal(t, sorted(want), sorted(after.Place(key).Owners))
			for _, id := range want {
				require.True(t, slices.Contains(p.Owners, id) || slices.Contains(fetchers, id))
			}
		}
	})
}

func TestEditLeavesTheOldMapAndDatesOnlyANewGoal(t *testing.T) {
	m := Found(1, 3, 3, []Member{{ID: 1}, {ID: 2}})
	before := m.Encode()
	moving := edited(t, m, func(m *Map) { m.Members[0].State = Leaving })
	require.Equal(t, before, m.Encode())
	require.Equal(t, moving.Epoch, moving.MoveEpoch)
	later := edited(t, moving, func(m *Map) { m.Floor = 5 })
	require.Equal(t, []uint64{3, 2}, []uint64{later.Epoch, later.MoveEpoch})
}

func TestDecodeRefusesAnUnknownVersionByName(t *testing.T) {
	b := Found(1, 3, 3, []Member{{ID: 1}}).Encode()
	_, err := Decode(b[:len(b)-1])
	require.Error(t, err)
	b[0] = 9
	_, err = Decode(b)
	require.ErrorContains(t, err, "version 9")
}
