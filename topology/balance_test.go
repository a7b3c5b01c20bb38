package topology

import (
	"fmt"
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/require"

	"dynring/ring"
)

// moveThrough makes a change and ends its move. It returns the map, and the share of all keys that was copied.
func moveThrough(t testing.TB, m *Map, change func(*Map)) (_ *Map, copied float64) {
	t.Helper()
	m, err := m.Edit(func(m *Map) error { change(m); return nil })
	require.NoError(t, err)
	for _, span := range m.Spans(Space{N: m.N}) {
		end := 1.0
		if span.End != nil {
			end = float64(ring.TokenOf(span.End).Cell()) / ring.Cells
		}
		for _, id := range span.Next {
			if !(Placement{Owners: span.Owners}).Includes(id) {
				copied += end - float64(ring.TokenOf(span.Start).Cell())/ring.Cells
			}
		}
	}
	m, err = m.Edit(func(m *Map) error { m.FinishMove(); return nil })
	require.NoError(t, err)
	return m, copied
}

func newcomer(random *rand.Rand, i, zones int) Member {
	return Member{ID: NodeID(random.Uint64()), Name: fmt.Sprint("node", i), Zone: fmt.Sprint("zone", i%zones)}
}

func joinTo(t testing.TB, m *Map, member Member) (*Map, float64) {
	t.Helper()
	return moveThrough(t, m, func(m *Map) {
		member.State, member.Tokens = Joining, m.ChooseTokens(member)
		m.Members = append(m.Members, member)
	})
}

func TestRingStaysEvenAsNodesComeAndGo(t *testing.T) {
	for _, zones := range []int{1, 2, 3, 5} {
		for seed := range uint64(4) {
			random := rand.New(rand.NewPCG(seed, 0))
			m := Found(ClusterID(seed), 3, 3, []Member{newcomer(random, 0, zones)})
			for i := 1; i < 12; i++ {
				member := newcomer(random, i, zones)
				var copied float64
				m, copied = joinTo(t, m, member)
				require.Less(t, m.Ring().Imbalance(3), 0.1, "%d nodes in %d zones", i+1, zones)
				require.Less(t, copied, 1.2*fairShare(m, member.Zone), "%d nodes in %d zones", i+1, zones)
			}
			for len(m.Members) > 3 {
				m, _ = moveThrough(t, m, func(m *Map) { m.Members[random.IntN(len(m.Members))].State = Leaving })
				require.Less(t, m.Ring().Imbalance(3), 0.1, "down to %d nodes in %d zones", len(m.Members), zones)
			}
		}
	}
}

// fairShare is the mean load in a zone.
func fairShare(m *Map, zone string) float64 {
	var sum, count float64
	loads := m.Ring().Loads(m.N)
	for _, member := range m.Members {
		if member.Zone == zone {
			sum, count = sum+loads[member.ID], count+1
		}
	}
	return sum / count
}

// BenchmarkTwoHundredNodes grows a cluster node by node, and times the placing of a key.
func BenchmarkTwoHundredNodes(b *testing.B) {
	for _, zones := range []int{1, 3, 5} {
		b.Run(fmt.Sprint("zones=", zones), func(b *testing.B) {
			random := rand.New(rand.NewPCG(1, 0))
			m, worst := Found(1, 3, 3, []Member{newcomer(random, 0, zones)}), 0.0
			for i := 1; i < 200; i++ {
				m, _ = joinTo(b, m, newcomer(random, i, zones))
				worst = max(worst, m.Ring().Imbalance(3))
			}
			for b.Loop() {
				m.PlaceIn(Space{N: 3}, ring.Token(random.Uint64()).Position())
			}
			b.ReportMetric(100*worst, "worst-%-off")
			b.ReportMetric(100*m.Ring().Imbalance(3), "final-%-off")
			b.ReportMetric(float64(len(m.Encode()))/1000, "map-kB")
		})
	}
}
