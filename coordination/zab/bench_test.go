package zab_test

import (
	"fmt"
	"io"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"

	"dynring/coordination/zab"
)

type discard struct{}

func (discard) Apply(zab.Txn) any                 { return nil }
func (discard) Snapshot() func(io.Writer) error   { return func(io.Writer) error { return nil } }
func (discard) Restore(zab.Zxid, io.Reader) error { return nil }

// benchmarkGroup starts three voters on real files and TCP, all in this process.
func benchmarkGroup(b *testing.B) *group {
	g := onLoopback(b, 3, 0)
	g.adjust = func(c *zab.Config) { c.App = discard{} }
	g.start(g.peers...)
	g.settle()
	return g
}

// benchmarkClients spreads clients over the nodes, beginning with a follower, and fails if
// their load breaks a term.
func benchmarkClients(b *testing.B, request func(*member) error) {
	for _, clients := range []int{1, 64} {
		b.Run(fmt.Sprint(clients, "-clients"), func(b *testing.B) {
			g := benchmarkGroup(b)
			leader := g.settle()
			nodes := append(g.others(leader), leader.id)
			var started atomic.Int64
			var done sync.WaitGroup
			b.ReportAllocs()
			b.ResetTimer()
			for i := range clients {
				done.Go(func() {
					for m := g.running[nodes[i%len(nodes)]]; started.Add(1) <= int64(b.N); {
						if err := request(m); err != nil {
							b.Error(err)
							return
						}
					}
				})
			}
			done.Wait()
			b.ReportMetric(float64(b.N)/b.Elapsed().Seconds(), "op/s")
		})
	}
}

func BenchmarkWrite(b *testing.B) {
	data := string(make([]byte, 1000))
	benchmarkClients(b, func(m *member) error { return m.write(data) })
}

func BenchmarkBarrier(b *testing.B) { benchmarkClients(b, (*member).sync) }

// BenchmarkFailover times from the leader's stop to the next acknowledged write.
func BenchmarkFailover(b *testing.B) {
	g := benchmarkGroup(b)
	for b.Loop() {
		b.StopTimer()
		leader := g.settle()
		survivor := g.running[g.others(leader)[0]]
		b.StartTimer()
		g.stop(leader.id)
		g.await("a write succeeds", func() bool { return survivor.write("x") == nil })
		b.StopTimer()
		require.NoError(b, g.open(leader.id))
		b.StartTimer()
	}
}
