package antientropy

import (
	"bytes"
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"dynring/record"
	"dynring/ring"
	"dynring/topology"
)

var seeds = flag.Uint64("seeds", 3, "random cases of each property")

// randomSpaces declares spaces of every class, and returns a maker of records for them.
func randomSpaces(w *world, random *rand.Rand) func() record.Record {
	tablets := []topology.Tablet{{Point: ring.Token(random.Uint64())}}
	for start := 100; start < 1000; start += 50 + random.IntN(400) {
		tablets = append(tablets, topology.Tablet{Start: fmt.Appendf(nil, "row%03d", start), Point: ring.Token(random.Uint64())})
	}
	hashed := record.NewSpace(record.KindTable, "hashed")
	w.declare(table, topology.Space{N: 3, Tablets: tablets}, 2)
	w.declare(hashed, topology.Space{N: 2}, 1)
	return func() record.Record {
		at := record.Time(1 + random.IntN(1000))
		switch random.IntN(4) {
		case 0:
			return record.Record{Key: record.NewKey(table, record.Shelf(1+random.IntN(2)), fmt.Appendf(nil, "row%03d", random.IntN(1000))), State: state(at, 24<<10*random.IntN(2))}
		case 1:
			return record.Record{Key: hashedKey(hashed, 3, random.IntN(500)), State: state(at, random.IntN(3))}
		}
		space := record.NewSpace(record.KindBucket, fmt.Sprint(random.IntN(1+random.IntN(200))))
		return record.Record{Key: hashedKey(space, 0, random.IntN(500)), State: state(at, random.IntN(3))}
	}
}

func (r region) holds(m *topology.Map, key record.Key) bool {
	if r.class == ordered {
		return bytes.Compare(r.lower, key) <= 0 && bytes.Compare(key, r.upper) < 0
	}
	return classOf(m.Space(key.Space())) == r.class && r.first <= cellOf(key) && cellOf(key) < r.end
}

func TestDiffAgreesWithComparingEveryRecord(t *testing.T) {
	for seed := range *seeds {
		inWorld(t, 3+int(seed%3), func(t *testing.T, w *world) {
			random := rand.New(rand.NewPCG(seed, 0))
			next := randomSpaces(w, random)
			m, lossRate := w.current(), []int{2, 50, 1000}[random.IntN(3)]
			var written []record.Record
			for range 2500 {
				r := next()
				for i, id := range m.Place(r.Key).Owners {
					if i == 0 || random.IntN(lossRate) > 0 {
						w.nodes[id-1].write(r)
					}
				}
				written = append(written, r)
			}

			a, b := w.nodes[0], w.nodes[1]
			shared := func(p topology.Placement) bool { return p.Includes(a.id) && p.Includes(b.id) }
			s := a.source(t.Context(), b.id, m)
			differing, _, err := s.diff(regionsOf(m, shared))
			s.hangUp()
			require.NoError(t, err)
			ours, theirs := a.contents(), b.contents()
			explained := make([]bool, len(differing))
			for _, r := range written {
				if key := string(r.Key); shared(m.Place(r.Key)) && ours[key] != theirs[key] {
					i := slices.IndexFunc(differing, func(d region) bool { return d.holds(m, r.Key) })
					require.True(t, i >= 0 || theirs[key] == 0, "seed %d: the diff misses %q", seed, key)
					if i >= 0 {
						explained[i] = true
					}
				}
			}
			require.NotContains(t, explained, false, "seed %d: the diff has a region that is equal", seed)

			for _, n := range w.nodes {
				require.NoError(t, n.Pass(t.Context()))
				require.Equal(t, n.share(written), n.contents(), "seed %d", seed)
			}

			// A move and a purge treat all classes alike.
			joiner, m := w.join()
			require.NoError(t, joiner.fill(t.Context(), m))
			w.change((*topology.Map).FinishMove)
			for _, horizon := range []record.Time{300, 600} {
				w.change(func(m *topology.Map) { m.Horizon = horizon })
				time.Sleep(time.Second)
				for _, n := range w.nodes {
					require.Equal(t, n.share(written), n.contents(), "seed %d", seed)
					require.GreaterOrEqual(t, n.Due(), horizon)
				}
			}
			for _, n := range w.nodes {
				require.NoError(t, n.Scrub(t.Context()))
				require.Zero(t, n.Stats.Damaged.Load(), "seed %d: the tree has not followed the writes", seed)
			}
		})
	}
}

func TestOneDifferenceMovesOneValueAndThenNone(t *testing.T) {
	inWorld(t, 3, func(t *testing.T, w *world) {
		const size = 100_000
		records := sample(100_000, 1, 10)
		for i, n := range w.nodes {
			rand.New(rand.NewPCG(uint64(i), 0)).Shuffle(len(records), func(i, j int) { records[i], records[j] = records[j], records[i] })
			n.write(records...)
		}
		n := w.nodes[0]
		w.nodes[1].write(sample(1, 2, size)...)
		traffic := func() int64 {
			before := n.Stats.BytesReceived.Load() + n.Stats.BytesSent.Load()
			require.NoError(t, n.Pass(t.Context()))
			return n.Stats.BytesReceived.Load() + n.Stats.BytesSent.Load() - before
		}
		require.InDelta(t, size, traffic(), size/4)
		require.EqualValues(t, 1, n.Stats.Mended.Load())
		require.NoError(t, w.nodes[2].Pass(t.Context()))
		require.Less(t, traffic(), int64(100))
	})
}

func TestAHugeRowGoesInBoundedPages(t *testing.T) {
	inWorld(t, 3, func(t *testing.T, w *world) {
		var row []record.Record
		for i := range 600 {
			row = append(row, record.Record{Key: record.NewKey(bucket, 0, ring.Token(7).Position(), fmt.Append(nil, i)), State: state(1, 10<<10)})
		}
		source, n := w.nodes[1], w.nodes[0]
		source.write(row...)
		n.write(row[:450]...)
		q, sent := request{selection: selections([]region{{class: 3, end: ring.Cells}})[0]}, 0
		for from := firstKey; from != nil; {
			p := source.readPage(w.current(), n.id, from, q)
			require.LessOrEqual(t, record.Size(p.records), pageWeight)
			from, sent = p.next, sent+len(p.records)
		}
		require.Equal(t, len(row), sent)

		require.NoError(t, n.Pass(t.Context()))
		require.Equal(t, n.share(row), n.contents())
		require.Less(t, n.Stats.BytesReceived.Load(), int64(record.Size(row[440:])))
	})
}

func TestATombstoneBelowTheHorizonIsNotSent(t *testing.T) {
	inWorld(t, 3, func(t *testing.T, w *world) {
		n := w.nodes[0]
		n.write(sample(2, 5, 0)[0], sample(2, 10, 0)[1])
		m, err := w.current().Edit(func(m *topology.Map) error { m.Horizon = 10; return nil })
		require.NoError(t, err)
		p := n.readPage(m, 2, firstKey, request{})
		require.Equal(t, sample(2, 10, 0)[1:], p.records)
	})
}

func TestAPageFromBeforeAPurgeDoesNotReviveAKey(t *testing.T) {
	inWorld(t, 3, func(t *testing.T, w *world) {
		n, source := w.nodes[0], w.nodes[1]
		source.write(sample(1, 1, 10)...)
		s := n.source(t.Context(), source.id, w.current())
		defer s.hangUp()
		f := fetcher{source: s, progress: func(int64) {}, written: make(chan error, maxWriting)}
		require.NoError(t, s.ask(request{kind: askRecords, selection: selection{lower: firstKey}}))
		time.Sleep(10 * time.Millisecond) // the page waits in the socket

		w.spread(sample(1, 2, 0)...)
		w.change(func(m *topology.Map) { m.Horizon = 3 })
		time.Sleep(10 * time.Millisecond)
		_, err := f.takePage()
		require.ErrorIs(t, err, errStalePage)
		require.Empty(t, n.contents())
	})
}

func TestBackgroundWorkRestsOnlyUnderLoad(t *testing.T) {
	inWorld(t, 1, func(t *testing.T, w *world) {
		p := &w.nodes[0].pacer
		restAt := func(requests int) time.Duration {
			time.Sleep(longestRest)
			p.owed(0)
			for range requests {
				lease, err := p.maps.Lease()
				require.NoError(t, err)
				lease.Release()
			}
			time.Sleep(time.Second)
			return p.owed(10 * time.Millisecond)
		}
		require.Zero(t, restAt(0))
		full := time.Duration(busyRest() * float64(10*time.Millisecond))
		require.Equal(t, full/2, restAt(busyRate/2))
		require.Equal(t, full, restAt(10*busyRate))
		require.Equal(t, 2*full, p.owed(10*time.Millisecond), "workers share one allowance")
	})
}
