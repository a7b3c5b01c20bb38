// Package simulation has a seed pick a cluster, its traffic and its faults, and checks every
// promise that those faults leave standing.
package simulation

import (
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"runtime/debug"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"dynring/api/wire"
	"dynring/test/sim"
	"dynring/test/workload"
)

var (
	seeds     = flag.Uint64("seeds", 5, "how many runs to make")
	firstSeed = flag.Uint64("first-seed", 1, "the seed of the first")

	onlyFaults, onlyWorkloads []string
)

func init() {
	list := func(into *[]string) func(string) error {
		return func(names string) error { *into = strings.Split(names, ","); return nil }
	}
	flag.Func("faults", "use these faults, with commas between, whatever the seed", list(&onlyFaults))
	flag.Func("workloads", "likewise for workloads", list(&onlyWorkloads))
}

// A run has a few acts of traffic under faults. Between them it idles, which costs little,
// until a purge begins: the next act then falls into the middle of that.
const (
	acts         = 3
	actLength    = 5 * time.Second
	longestPause = 35 * time.Second
	longestPurge = 200 * time.Millisecond
	workers      = 6
)

// enoughForAll is how many runs are sure to have every kind of event between them.
const enoughForAll = 100

func TestPromisesHoldUnderFaults(t *testing.T) {
	defer debug.SetGCPercent(debug.SetGCPercent(400))
	total := map[string]int{}
	for seed := *firstSeed; seed < *firstSeed+*seeds; seed++ {
		p, err := newPlan(seed, onlyFaults, onlyWorkloads)
		require.NoError(t, err)
		t.Run(fmt.Sprint("seed=", seed), func(t *testing.T) {
			t.Log(p)
			sim.Run(t, p.options, func(t *testing.T, c *sim.Cluster) {
				for what, count := range simulate(t, c, p) {
					total[what] += count
				}
				total["runs passed"]++
			})
		})
	}
	for _, what := range slices.Sorted(maps.Keys(total)) {
		t.Logf("%9d %s", total[what], what)
	}
	if *seeds >= enoughForAll && onlyFaults == nil && onlyWorkloads == nil {
		for _, what := range allEvents() {
			require.Positive(t, total[what], "no run had: %s", what)
		}
	}
}

func allEvents() []string {
	events := []string{sim.Purged, sim.Split, sim.Shifted, sim.Joined, sim.Left}
	for _, list := range faultLists {
		for _, fault := range list.faults {
			events = append(events, fault.Name)
		}
	}
	for name := range traffics {
		events = append(events, name+" acknowledged")
	}
	return events
}

// simulate makes one run, and counts what happened in it.
func simulate(t *testing.T, c *sim.Cluster, p plan) map[string]int {
	random := rand.New(rand.NewPCG(p.options.Seed, 3))
	var workloads []workload.Workload
	for _, name := range p.workloads {
		w := traffics[name].make(p.hazard == forgetsSilent)
		if rows, ok := w.(*workload.Rows); ok {
			createTable(t, c, rows.Table)
		}
		workloads = append(workloads, w)
	}
	drive := func(length time.Duration) (wait func()) {
		var running sync.WaitGroup
		for _, w := range workloads {
			seed := random.Uint64()
			running.Go(func() { workload.Run(t.Context(), w, workers/len(workloads), length, seed, c.AnyClient) })
		}
		return running.Wait
	}

	drive(time.Second)() // so that even the first fault has something to lose
	for act := range acts {
		if act > 0 {
			c.AwaitPurge(longestPause)
		}
		wait := drive(actLength + 2*time.Second)
		time.Sleep(time.Duration(random.Float64() * random.Float64() * float64(longestPurge)))
		c.Torment(actLength, p.faults)
		wait()
	}
	c.Recover()
	c.Eventually(c.EqualReplicas) // before the checks, whose reads would repair
	happened := c.Happened()
	require.True(t, slices.ContainsFunc(p.faults, func(f sim.Fault) bool { return happened[f.Name] > 0 }), "no fault struck")

	through := c.AnyClient(random)
	for i, w := range workloads {
		name, counts := p.workloads[i], w.Counts()
		require.Positive(t, counts.Done, "nothing of %s was acknowledged", name)
		happened[name+" acknowledged"] = counts.Done
		happened["requests refused"] += counts.Refused
		happened["requests of unknown outcome"] += counts.Unknown
		if err := w.Check(t.Context(), through); err != nil {
			t.Fatalf("%s broke its promise: %v", name, err)
		}
	}
	return happened
}

// createTable makes one whose deletes may be purged at once.
func createTable(t *testing.T, c *sim.Cluster, name string) {
	settings := wire.TableSettings{Grace: new("1s"), Families: map[string]wire.Family{workload.Family: {}}}
	_, err := c.Nodes[0].Client.CreateTable(t.Context(), name, wire.TableDefinition{Ordered: new(name == ordered), TableSettings: settings})
	require.NoError(t, err)
	c.WaitSettled()
}
