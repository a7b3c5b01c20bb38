package test

import (
	"flag"
	"fmt"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"dynring/node"
	"dynring/test/sim"
	"dynring/test/workload"
)

var (
	seeds     = flag.Uint64("seeds", 3, "how many seeded runs each simulation makes")
	firstSeed = flag.Uint64("first-seed", 1, "the seed of the first")
)

// simulate has each seed pick a cluster and its faults, under the traffic of fresh workloads.
// Once the faults end, the cluster must settle unaided, and the workloads give their verdict.
func simulate(t *testing.T, length time.Duration, faults []sim.Fault, traffic func() []workload.Workload, more ...sim.Fault) {
	for seed := *firstSeed; seed < *firstSeed+*seeds; seed++ {
		o := sim.Options{Seed: seed, Nodes: []int{3, 5}[seed%2], Zones: int(seed % 3), Names: seed%4 < 2, Latency: time.Millisecond}
		if seed%10 == 2 {
			o.Configure = func(c *node.Config) { c.Secret = []byte("a secret of the whole cluster") }
		}
		t.Run(fmt.Sprint("seed=", seed), func(t *testing.T) {
			t.Parallel()
			t.Logf("again: go test ./test -run '%s' -first-seed %d -seeds 1", t.Name(), seed)
			sim.Run(t, o, func(t *testing.T, c *sim.Cluster) {
				workloads := traffic()
				var running sync.WaitGroup
				for i, w := range workloads {
					running.Go(func() { workload.Run(t.Context(), w, 8/len(workloads), length, seed<<8+uint64(i), c.AnyClient) })
				}
				c.Torment(length, faults, more)
				running.Wait()
				c.WaitSettled()
				m := c.Running()[0].Map()
				t.Logf("epoch %d, %d members, purged: %v", m.Epoch, len(m.Members), m.Horizon > 0)
				for _, w := range workloads {
					t.Logf("%T: %+v", w, w.Counts())
					require.NotZero(t, w.Counts().Done)
					require.NoError(t, w.Check(t.Context(), c.Running()[0].Client))
				}
			})
		})
	}
}

func TestPlainRequestsAreLinearizableUnderFaults(t *testing.T) {
	simulate(t, 20*time.Second, sim.Faults, func() []workload.Workload {
		return []workload.Workload{&workload.Registers{Bucket: "plain"}}
	})
}

func TestSetsKeepEveryAcknowledgedElementUnderFaults(t *testing.T) {
	simulate(t, 15*time.Second, sim.Faults, func() []workload.Workload {
		return []workload.Workload{&workload.Set{Bucket: "strict", Keys: 4}, &workload.Set{Bucket: "sloppy", Keys: 4, Sloppy: true}}
	})
}

// The run is long enough for deletes to be purged in the middle of it.
func TestPromisesHoldWhileMembersComeAndGoUnderFaults(t *testing.T) {
	simulate(t, time.Minute, sim.Faults, func() []workload.Workload {
		return []workload.Workload{&workload.Registers{Bucket: "plain"}, &workload.Set{Bucket: "strict", Keys: 20}}
	}, append(sim.Moves, sim.ChangeCopies("plain"))...)
}

func TestSetsEndWholeThoughOneDiskRotsAndIsRolledBack(t *testing.T) {
	simulate(t, 45*time.Second, sim.Faults, func() []workload.Workload {
		return []workload.Workload{&workload.Set{Bucket: "strict", Keys: 40, StaleReads: true}}
	}, sim.Amnesia...)
}
