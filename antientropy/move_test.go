package antientropy

import (
	"context"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"dynring/record"
	"dynring/topology"
)

func TestFillCopiesEachRecordOnceAndReportsProgress(t *testing.T) {
	inWorld(t, 3, func(t *testing.T, w *world) {
		records := sample(3000, 1, 1000)
		w.spread(records...)
		// Some writes have reached only two owners, and some only one.
		late := sample(60, 2, 1000)
		for i, r := range late {
			w.nodes[i%3].write(r)
			w.nodes[i%2].write(r)
		}
		n, m := w.join()
		var shares []float64
		require.NoError(t, n.Fill(t.Context(), m, func(done, total float64) { shares = append(shares, done/max(1, total)) }))
		require.Equal(t, n.share(slices.Concat(records, late)), n.contents())
		received := n.Stats.BytesReceived.Load()
		require.Less(t, received, int64(len(n.contents())*1200))
		require.Less(t, shares[0], 0.9)
		require.EqualValues(t, 1, shares[len(shares)-1])

		require.NoError(t, n.fill(t.Context(), m))
		require.Less(t, n.Stats.BytesReceived.Load()-received, received/20)
	})
}

func TestFillOutlivesADeadSourceAndChangesOfTheMap(t *testing.T) {
	inWorld(t, 3, func(t *testing.T, w *world) {
		records := sample(2000, 1, 4000)
		w.spread(records...)
		n, m := w.join()
		pages := 0
		require.NoError(t, n.Fill(t.Context(), m, func(float64, float64) {
			if pages++; pages == 1 {
				w.nodes[0].host.Kill()
			}
			w.change(func(*topology.Map) {})
		}))
		require.Equal(t, n.share(records), n.contents())
	})
}

func TestFillWaitsForAMajorityOfTheOwnersThatAreNotLost(t *testing.T) {
	inWorld(t, 3, func(t *testing.T, w *world) {
		records := sample(100, 1, 10)
		w.spread(records...)
		n, m := w.join()
		w.nodes[0].stop()
		w.nodes[1].stop()
		ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
		defer cancel()
		require.ErrorIs(t, n.fill(ctx, m), context.DeadlineExceeded)

		lost := w.change(func(m *topology.Map) {
			for i := range 2 {
				m.Members[i].State, m.Members[i].Lost = topology.Leaving, true
			}
		})
		require.ErrorIs(t, n.fill(t.Context(), m), errMoved)
		require.NoError(t, n.fill(t.Context(), lost))
		require.Len(t, n.contents(), len(records))
	})
}

func TestFillTakesAWriteThatWasUnderWayBeforeTheMove(t *testing.T) {
	inWorld(t, 1, func(t *testing.T, w *world) {
		lease, err := w.nodes[0].cfg.Maps.Lease()
		require.NoError(t, err)
		n, m := w.join()
		time.AfterFunc(10*time.Second, func() {
			defer lease.Release()
			w.nodes[0].write(sample(1, 1, 10)...)
		})
		require.NoError(t, n.fill(t.Context(), m))
		require.Len(t, n.contents(), 1)
	})
}

func TestAChangeOfNMovesOnlyThatSpace(t *testing.T) {
	inWorld(t, 5, func(t *testing.T, w *world) {
		records := sample(500, 1, 10)
		for i := range 500 {
			records = append(records, record.Record{Key: hashedKey(record.NewSpace(record.KindBucket, "other"), 0, i), State: state(1, 10)})
		}
		w.spread(records...)
		for _, copies := range []int{5, 1, 3} {
			m := w.change(func(m *topology.Map) {
				s := m.Space(bucket)
				s.NextN = copies
				m.Spaces[bucket] = s
			})
			for _, n := range w.nodes {
				require.NoError(t, n.fill(t.Context(), m))
			}
			w.change((*topology.Map).FinishMove)
			time.Sleep(3 * passGap)
			for _, n := range w.nodes {
				require.Equal(t, n.share(records), n.contents())
				before := n.Stats.BytesSent.Load()
				require.NoError(t, n.Pass(t.Context()))
				require.Less(t, n.Stats.BytesSent.Load()-before, int64(cellSetSize), "equal replicas differ in their hashes")
			}
		}
	})
}

func TestCleanupKeepsWhatIsOnItsWayIn(t *testing.T) {
	inWorld(t, 3, func(t *testing.T, w *world) {
		records := sample(500, 1, 10)
		w.spread(records...)
		w.declare(table, topology.Space{N: 3}, 1)
		dropped := record.Record{Key: hashedKey(table, 1, 0), State: state(1, 10)}
		w.spread(dropped)
		n, m := w.join()
		require.NoError(t, n.fill(t.Context(), m))
		generation := w.nodes[0].cfg.Store.Generation()

		w.change(func(m *topology.Map) { delete(m.Spaces, table) })
		time.Sleep(time.Second)
		for _, n := range w.nodes {
			require.Equal(t, n.share(records), n.contents())
		}
		require.NotEmpty(t, n.contents())
		require.Greater(t, w.nodes[0].cfg.Store.Generation(), generation)
	})
}

func TestAShelfThatCameAndWentUnseenIsDropped(t *testing.T) {
	before := topology.Found(1, 3, 3, []topology.Member{{ID: 1}})
	created, err := before.Edit(func(m *topology.Map) error {
		m.LastShelf++
		m.Spaces[table] = topology.Space{N: 3, Shelves: []record.Shelf{m.LastShelf}}
		return nil
	})
	require.NoError(t, err)
	dropped, err := created.Edit(func(m *topology.Map) error { delete(m.Spaces, table); return nil })
	require.NoError(t, err)
	require.Equal(t, ownershipOf(before), ownershipOf(created))
	require.NotEqual(t, ownershipOf(before), ownershipOf(dropped))
}
