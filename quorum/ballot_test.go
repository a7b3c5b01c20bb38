package quorum

import (
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"dynring/topology"
)

// lacking is the naive twin of a ballot: how many more of a list must answer.
func lacking(list, answered []topology.NodeID, level Level) int {
	have := 0
	for _, id := range list {
		if slices.Contains(answered, id) {
			have++
		}
	}
	more := 0
	for ; have+more < len(list); more++ {
		if n := have + more; level > 0 && n >= int(level) || (level == Default || level == Majority) && 2*n > len(list) {
			break
		}
	}
	return more
}

func TestBallotAgreesWithCountingByHand(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	some := func(least int) (ids []topology.NodeID) {
		for _, i := range random.Perm(8)[:least+random.IntN(6-least)] {
			ids = append(ids, topology.NodeID(i+1))
		}
		return ids
	}
	for range 5000 {
		p, level, answered := topology.Placement{Owners: some(1), Next: some(0)}, All+Level(random.IntN(8)), some(0)
		short := func(answered []topology.NodeID) int {
			return lacking(p.Owners, answered, level) + lacking(p.Next, answered, level)
		}
		b := newBallot(p, level)
		var v votes
		for i, id := range b.nodes {
			if slices.Contains(answered, id) {
				v |= vote(i)
			}
		}
		require.Equal(t, short(answered) == 0, b.met(v), "%v at %v, from %v", p, level, answered)
		have, need := b.tally(v)
		require.Equal(t, b.met(v), have >= need)
		for i, id := range b.nodes {
			if !v.has(i) {
				require.Equal(t, short(append(answered, id)) < short(answered), b.helps(v, i))
			}
		}
	}
}

func TestLevelsAreReadAsUsersWriteThem(t *testing.T) {
	for text, want := range map[string]int{"": 3, "one": 1, "quorum": 3, "all": 5, "2": 2, "5": 5} {
		level, err := ParseLevel(text)
		require.NoError(t, err)
		require.NoError(t, level.Check(5))
		require.Equal(t, want, level.Of(5), text)
	}
	for _, text := range []string{"0", "-1", "+1", "1.5", " 1", "most", "99999999999999999999"} {
		_, err := ParseLevel(text)
		require.ErrorIs(t, err, ErrInvalid, text)
	}
	require.ErrorIs(t, Level(4).Check(3), ErrInvalid)
}
