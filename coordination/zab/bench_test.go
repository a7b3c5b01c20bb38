package zab_test

import (
	"fmt"
	"io"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"dynring/coordination/zab"
)

// ballast is an application that does nothing, and whose state is so many records of 200 bytes.
type ballast int

func (ballast) Apply(zab.Txn) any                 { return nil }
func (ballast) Restore(zab.Zxid, io.Reader) error { return nil }

func (records ballast) Snapshot() func(io.Writer) error {
	return func(w io.Writer) (err error) {
		record := make([]byte, 200)
		for i := 0; i < int(records) && err == nil; i++ {
			_, err = w.Write(record)
		}
		return err
	}
}

// benchmarkGroup starts three voters on real files and TCP, all in this process.
func benchmarkGroup(b *testing.B, app ballast) *group {
	g := onLoopback(b, 3, 0)
	g.adjust = func(c *zab.Config) { c.App = app }
	g.start(g.peers...)
	g.settle()
	return g
}

// benchmarkClients spreads clients over the nodes, beginning with a follower, and fails if
// their load breaks a term.
func benchmarkClients(b *testing.B, app ballast, request func(*member) error) {
	for _, clients := range []int{1, 64} {
		b.Run(fmt.Sprint(clients, "-clients"), func(b *testing.B) {
			g := benchmarkGroup(b, app)
			leader := g.settle()
			nodes := append(g.others(leader), leader.id)
			var started atomic.Int64
			var done sync.WaitGroup
			worst := make([]time.Duration, clients)
			b.ReportAllocs()
			b.ResetTimer()
			for i := range clients {
				done.Go(func() {
					for m := g.running[nodes[i%len(nodes)]]; started.Add(1) <= int64(b.N); {
						start := time.Now()
						if err := request(m); err != nil {
							b.Error(err)
							return
						}
						worst[i] = max(worst[i], time.Since(start))
					}
				})
			}
			done.Wait()
			b.ReportMetric(float64(b.N)/b.Elapsed().Seconds(), "op/s")
			b.ReportMetric(slices.Max(worst).Seconds()*1000, "worst-ms")
		})
	}
}

var kilobyte = string(make([]byte, 1000))

func writeKilobyte(m *member) error { return m.write(kilobyte) }

func BenchmarkWrite(b *testing.B) { benchmarkClients(b, 0, writeKilobyte) }

// BenchmarkLargeSnapshots needs a -benchtime of several seconds to meet any.
func BenchmarkLargeSnapshots(b *testing.B) { benchmarkClients(b, 1_000_000, writeKilobyte) }

func BenchmarkBarrier(b *testing.B) { benchmarkClients(b, 0, (*member).sync) }

// BenchmarkFailover times from the leader's stop to the next acknowledged write.
func BenchmarkFailover(b *testing.B) {
	g := benchmarkGroup(b, 0)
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
