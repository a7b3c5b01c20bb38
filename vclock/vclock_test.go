package vclock

import (
	"maps"
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/require"

	"dynring/codec"
)

const actors, counters = 4, 8

// history is the naive twin of a Clock: every dot, spelt out.
type history map[Dot]bool

func randomClock(random *rand.Rand) (Clock, history) {
	var c Clock
	h := history{}
	for range random.IntN(6) {
		d := Dot{Actor(random.IntN(actors)), 1 + random.Uint64N(counters)}
		switch random.IntN(3) {
		case 0:
			c, h[d] = c.Include(d), true
		case 1:
			for c = c.Advance(d); d.Counter > 0; d.Counter-- {
				h[d] = true
			}
		default:
			c = c.Touch(d.Actor, random.Int64N(100))
		}
	}
	return c, h
}

func spellOut(c Clock) history {
	h := history{}
	for actor := range Actor(actors) {
		for n := range uint64(counters + 1) {
			if d := (Dot{actor, n + 1}); c.Covers(d) {
				h[d] = true
			}
		}
	}
	return h
}

func TestMergeIsTheUnionOfHistories(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	for range 2000 {
		a, union := randomClock(random)
		b, other := randomClock(random)
		require.Equal(t, union, spellOut(a))
		for _, e := range b {
			if a.CoversEntry(e) {
				require.Subset(t, union, spellOut(Clock{e}))
			}
			require.True(t, Merge(a, b).CoversEntry(e))
		}
		maps.Copy(union, other)
		require.Equal(t, union, spellOut(Merge(a, b)))
	}
}

func TestMergeGivesTheSameBytesInAnyOrderAndChangesNoInput(t *testing.T) {
	random := rand.New(rand.NewPCG(2, 2))
	for range 2000 {
		a, _ := randomClock(random)
		b, _ := randomClock(random)
		c, _ := randomClock(random)
		before := a.Append(nil)
		require.Equal(t, Merge(a, b).Append(nil), Merge(b, a).Append(nil))
		require.Equal(t, Merge(Merge(a, b), c).Append(nil), Merge(a, Merge(b, c)).Append(nil))
		require.Equal(t, before, Merge(a, a).Append(nil))
		require.False(t, a.Without(func(e Entry) bool { return e.Actor == 0 }).Covers(Dot{0, 1}))
		require.Equal(t, before, a.Append(nil))
	}
}

func TestReadRefusesDisorder(t *testing.T) {
	for _, c := range []Clock{
		{{Actor: 2}, {Actor: 1}},
		{{Actor: 1}, {Actor: 1}},
		{{Actor: 1, Counter: 5, Beyond: []uint64{5}}},
		{{Actor: 1, Beyond: []uint64{3, 2}}},
	} {
		r := codec.NewReader(c.Append(nil))
		Read(&r)
		require.ErrorIs(t, r.Finish(), codec.ErrMalformed, c)
	}
}

func FuzzRead(f *testing.F) {
	random := rand.New(rand.NewPCG(3, 3))
	for range 20 {
		c, _ := randomClock(random)
		f.Add(c.Append(nil))
	}
	f.Fuzz(func(t *testing.T, b []byte) {
		r := codec.NewReader(b)
		if c := Read(&r); r.Finish() == nil {
			again := codec.NewReader(Merge(c, c).Append(nil))
			require.Equal(t, c, Read(&again))
			require.NoError(t, again.Finish())
		}
	})
}
