package antientropy

import (
	"fmt"
	"math/rand/v2"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"dynring/record"
	"dynring/storage"
	"dynring/topology"
)

func TestScrubFindsAndRestoresWhatTheDiskLost(t *testing.T) {
	faults := map[string]func(disk *storage.MemoryDisk, key, old []byte) error{
		"flipped":  func(disk *storage.MemoryDisk, key, _ []byte) error { disk.FlipBit(key); return nil },
		"vanished": func(disk *storage.MemoryDisk, key, _ []byte) error { return disk.Commit([]storage.Entry{{Key: key}}) },
		"reverted": func(disk *storage.MemoryDisk, key, old []byte) error {
			return disk.Commit([]storage.Entry{{Key: key, Value: old}})
		},
	}
	for name, strike := range faults {
		t.Run(name, func(t *testing.T) {
			inWorld(t, 3, func(t *testing.T, w *world) {
				w.declare(table, topology.Space{N: 3, Tablets: []topology.Tablet{{}}}, 1)
				n, keys := w.nodes[0], []record.Key{hashedKey(bucket, 0, 0), record.NewKey(table, 1, []byte("row"))}
				for _, key := range keys {
					w.spread(record.Record{Key: key, State: state(1, 10)})
					old, err := n.disk.Get(key)
					require.NoError(t, err)
					w.spread(record.Record{Key: key, State: state(2, 10)})
					time.Sleep(time.Second)
					require.NoError(t, strike(n.disk, key, old)) // and the cache still has it
				}
				before, generation := n.Report(), n.cfg.Store.Generation()

				require.NoError(t, n.Scrub(t.Context()))
				time.Sleep(2 * passGap)
				require.Equal(t, w.nodes[1].contents(), n.contents())
				require.EqualValues(t, len(keys), n.Report().Damaged)
				require.Greater(t, n.cfg.Store.Generation(), generation)
				require.True(t, n.Report().Verified.After(before.Verified))

				require.NoError(t, n.Scrub(t.Context()))
				require.EqualValues(t, len(keys), n.Report().Damaged)
			})
		})
	}
}

func TestScrubRunsUnasked(t *testing.T) {
	inWorld(t, 1, func(t *testing.T, w *world) {
		n, records := w.nodes[0], sample(1, 1, 10)
		n.write(records...)
		require.NoError(t, n.disk.Commit([]storage.Entry{{Key: records[0].Key}}))
		time.Sleep(scrubInterval + time.Minute)
		require.EqualValues(t, 1, n.Report().Damaged)
	})
}

func TestADamagedRecordGoesOnlyIfAQuorumHasNothing(t *testing.T) {
	inWorld(t, 3, func(t *testing.T, w *world) {
		records := sample(2, 1, 10)
		alone, everywhere := records[0], records[1]
		n := w.nodes[0]
		n.write(alone)
		n.disk.FlipBit(alone.Key)
		require.NoError(t, n.Scrub(t.Context()))
		require.NoError(t, n.Pass(t.Context()))
		require.Empty(t, n.contents())

		w.spread(everywhere)
		for _, n := range w.nodes {
			n.disk.FlipBit(everywhere.Key)
			require.NoError(t, n.Scrub(t.Context()))
			n.cfg.Store.DropCache()
		}
		require.NoError(t, n.Pass(t.Context()))
		require.Equal(t, map[string]uint64{string(everywhere.Key): 0}, n.contents())
	})
}

func TestTreeStaysExactWhileWritesRaceWithScrubsCutsAndNewClasses(t *testing.T) {
	inWorld(t, 1, func(t *testing.T, w *world) {
		n := w.nodes[0]
		n.disk.BeforeCommit(func() error { time.Sleep(time.Millisecond); return nil })
		var writers sync.WaitGroup
		for writer := range uint64(4) {
			writers.Go(func() {
				random := rand.New(rand.NewPCG(writer, 0))
				for i := range 400 {
					key := record.NewKey(table, 1, fmt.Append(nil, random.IntN(1000)))
					n.write(record.Record{Key: key, State: state(record.Time(i), random.IntN(32<<10))})
				}
			})
		}
		w.declare(table, topology.Space{N: 3}, 1)
		for i := range 12 {
			if i%4 == 1 {
				w.change(func(m *topology.Map) {
					s := m.Spaces[table]
					if s.Tablets = nil; i != 5 {
						s.Tablets = []topology.Tablet{{}}
					}
					m.Spaces[table] = s
				})
			}
			require.NoError(t, n.Scrub(t.Context()))
			time.Sleep(20 * time.Millisecond)
			lower, upper := record.Bounds(table, 1, fmt.Append(nil, i), nil)
			_, err := n.index.tallies(t.Context(), w.current().Epoch, []region{{lower: lower, upper: upper}})
			require.NoError(t, err)
		}
		writers.Wait()
		time.Sleep(time.Second)

		var leaves []region
		n.index.locked(func() {
			l := n.index.tree.leaves[table]
			for i := range l.list {
				leaves = append(leaves, l.region(i, i+1))
			}
		})
		tallies, err := n.index.tallies(t.Context(), 1, leaves)
		require.NoError(t, err)
		require.Greater(t, len(leaves), 5)
		contents := n.contents()
		for i, leaf := range leaves {
			var sum uint64
			for key, digest := range contents {
				if leaf.holds(w.current(), record.Key(key)) {
					sum += digest
				}
			}
			require.Equal(t, sum, tallies[i].sum)
			require.Less(t, tallies[i].weight, int64(2*leafWeight))
		}
		require.Zero(t, n.Report().Damaged)
	})
}
