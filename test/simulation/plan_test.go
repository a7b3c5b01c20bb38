package simulation

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"time"

	"dynring/node"
	"dynring/table"
	"dynring/test/sim"
	"dynring/test/workload"
)

const (
	plainBucket = "plain"
	ordered     = "ordered"
	hashed      = "hashed"
)

// hazard is the worst that a run does to a disk, and so decides which promises it can check.
type hazard int

const (
	keepsAll      hazard = iota
	losesHints           // a node goes for good, or its disk rots
	forgetsSilent        // a disk is rolled back
)

// traffic is a workload, and the worst hazard under which its promise holds.
type traffic struct {
	bears hazard
	// make is told whether reads may be stale, so that only the final state can be judged.
	make func(stale bool) workload.Workload
}

func rowsOf(name string) traffic {
	return traffic{forgetsSilent, func(stale bool) workload.Workload {
		return &workload.Rows{Table: name, Rows: 24, Padding: 150, StaleReads: stale}
	}}
}

var traffics = map[string]traffic{
	"registers": {losesHints, func(bool) workload.Workload { return &workload.Registers{Bucket: plainBucket} }},
	"set": {forgetsSilent, func(stale bool) workload.Workload {
		return &workload.Set{Bucket: "strict", Keys: 6, StaleReads: stale}
	}},
	"sloppy-set": {keepsAll, func(bool) workload.Workload { return &workload.Set{Bucket: "sloppy", Keys: 6, Sloppy: true} }},
	ordered:      rowsOf(ordered),
	hashed:       rowsOf(hashed),
	"entries":    {losesHints, func(bool) workload.Workload { return &workload.Entries{Prefix: "entry"} }},
	"leases":     {losesHints, func(bool) workload.Workload { return &workload.Leases{Prefix: "lease"} }},
	"locks":      {losesHints, func(bool) workload.Workload { return &workload.Locks{Prefix: "lock"} }},
}

// faultList is some faults, their hazard, and in how many of ten runs they have a part.
type faultList struct {
	faults []sim.Fault
	hazard hazard
	inTen  int
}

var faultLists = []faultList{
	{sim.Faults, keepsAll, 10},
	{append(slices.Clone(sim.Moves), sim.ChangeCopies(plainBucket)), losesHints, 5},
	{sim.Decay, losesHints, 3},
	{sim.Amnesia, forgetsSilent, 1},
}

// plan is all that a seed decides before the run begins.
type plan struct {
	options   sim.Options
	hints     bool
	secret    bool
	faults    []sim.Fault
	hazard    hazard
	workloads []string
}

// newPlan picks what it is not given the names of.
func newPlan(seed uint64, faults, workloads []string) (plan, error) {
	random := rand.New(rand.NewPCG(seed, 0))
	p := plan{hints: random.IntN(3) > 0, secret: random.IntN(20) == 0, workloads: workloads}
	p.options = sim.Options{Seed: seed, Nodes: 3 + random.IntN(3), Zones: random.IntN(4), Names: random.IntN(2) == 0, Latency: time.Millisecond}
	for _, list := range faultLists {
		var chosen []sim.Fault
		if faults != nil {
			chosen = slices.DeleteFunc(slices.Clone(list.faults), func(f sim.Fault) bool { return !slices.Contains(faults, f.Name) })
		} else if random.IntN(10) < list.inTen {
			chosen = sim.Few(random, list.faults)
		}
		if p.faults = append(p.faults, chosen...); len(chosen) > 0 {
			p.hazard = max(p.hazard, list.hazard)
		}
	}
	if faults != nil && len(p.faults) != len(faults) {
		return p, fmt.Errorf("some of %v are no faults", faults)
	}
	if workloads == nil {
		p.pickWorkloads(random)
	}
	for _, name := range p.workloads {
		if t, known := traffics[name]; !known || t.bears < p.hazard {
			return p, fmt.Errorf("%q is no workload for these faults", name)
		}
	}
	p.options.Configure = p.configure
	return p, nil
}

// pickWorkloads takes one that deletes, so that there are purges, and one or two more.
func (p *plan) pickWorkloads(random *rand.Rand) {
	add := func(names ...string) {
		names = slices.DeleteFunc(names, func(name string) bool { return traffics[name].bears < p.hazard || slices.Contains(p.workloads, name) })
		p.workloads = append(p.workloads, names[random.IntN(len(names))])
	}
	add("registers", "registers", ordered, ordered, hashed)
	for range 1 + random.IntN(2) {
		add(slices.Sorted(maps.Keys(traffics))...)
	}
}

func (p plan) configure(c *node.Config) {
	c.TabletSize = table.MinTabletSize
	if !p.hints {
		c.HintLimit = 0 // all that a node misses is left to repair
	}
	if p.secret {
		c.Secret = []byte("a secret of the whole cluster")
	}
}

func (p plan) String() string {
	var faults []string
	for _, f := range p.faults {
		faults = append(faults, f.Name)
	}
	return fmt.Sprintf("%d nodes, %d zones, host names %v, hints %v, secret %v; workloads %s; faults %s",
		p.options.Nodes, p.options.Zones, p.options.Names, p.hints, p.secret, strings.Join(p.workloads, ","), strings.Join(faults, ","))
}
