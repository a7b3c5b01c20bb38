package ring

import (
	"encoding/hex"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestHashMatchesCassandra(t *testing.T) {
	for key, want := range map[string]Token{
		"68656c6c6f":             -3758069500696749310,
		"00000001":               -4069959284402364209,
		"ffffffff":               7297452126230313552,
		"c3a9":                   5461403030378599040,
		strings.Repeat("80", 17): -7492040465024918340,
		"0004000000010000016100": 6516349416904725244,
	} {
		b, err := hex.DecodeString(key)
		require.NoError(t, err)
		require.Equal(t, want, Hash(b), key)
	}
}

func TestNodeHoldsTheThreeRangesThatEndAtItsToken(t *testing.T) {
	u := []Token{-900, -400, 0, 10, 500, 800}
	var nodes []Node[int]
	for j, token := range u {
		nodes = append(nodes, Node[int]{ID: j, Tokens: []Token{token}})
	}
	r := New(nodes)
	probes := []Token{math.MinInt64, math.MaxInt64}
	for token := Token(-1000); token <= 1000; token++ {
		probes = append(probes, token)
	}
	for j, end := range u {
		start := u[(j+len(u)-3)%len(u)]
		for _, token := range probes {
			want := start < token && token <= end
			if start > end {
				want = start < token || token <= end
			}
			require.Equal(t, want, slices.Contains(r.Owners(token, 3), j), "node %d, token %d", j, token)
		}
	}
}

// grow adds nodes one at a time, spread over zones, and calls each after every one.
func grow(size, zones int, seed uint64, each func([]Node[int])) {
	var nodes []Node[int]
	for id := range size {
		zone := fmt.Sprint(id % zones)
		nodes = append(nodes, Node[int]{id, zone, ChooseTokens(nodes, zone, 3, nil, seed*1000+uint64(id))})
		each(nodes)
	}
}

func TestEqualNodesOwnNearEqualShares(t *testing.T) {
	for _, zones := range []int{1, 2, 3, 5} {
		grow(20, zones, 1, func(nodes []Node[int]) {
			require.Less(t, New(nodes).Imbalance(3), 0.1, "%d nodes in %d zones", len(nodes), zones)
		})
	}
}

func TestPreferenceListsHaveDistinctNodesAndZones(t *testing.T) {
	for _, zones := range []int{1, 2, 3, 4} {
		grow(6, zones, 2, func(nodes []Node[int]) {
			r := New(nodes)
			for _, token := range append(r.Tokens(), math.MinInt64, math.MaxInt64) {
				ids, inZones := map[int]bool{}, map[string]bool{}
				for _, id := range r.Owners(token, 3) {
					ids[id], inZones[nodes[id].Zone] = true, true
				}
				require.Len(t, ids, min(3, len(nodes)))
				require.Len(t, inZones, min(3, zones, len(nodes)))
			}
		})
	}
}

func TestPositionsSortAsTokensDo(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	for range 1000 {
		a, b := Token(random.Uint64()), Token(random.Uint64())
		require.Equal(t, a < b, string(a.Position()) < string(b.Position()))
		require.Equal(t, a, TokenOf(a.Position()))
		require.LessOrEqual(t, a, CellEnd(a.Cell()))
	}
}
