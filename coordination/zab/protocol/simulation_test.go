package protocol_test

import (
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"runtime/debug"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	. "dynring/coordination/zab/protocol"
	"dynring/topology"
)

var (
	seeds     = flag.Uint64("seeds", 200, "how many seeds to simulate")
	firstSeed = flag.Uint64("seed", 0, "the first seed")
)

const stepsPerSeed = 6000

// failure runs f, and returns how it broke a rule or crashed.
func failure(f func()) (report string) {
	defer func() {
		switch p := recover().(type) {
		case nil:
		case violation:
			report = string(p)
		default:
			report = fmt.Sprintf("%v\n%s", p, debug.Stack())
		}
	}()
	f()
	return ""
}

func TestSimulationLosesNothingAndRecovers(t *testing.T) {
	total := map[string]int{}
	for seed := *firstSeed; seed < *firstSeed+*seeds; seed++ {
		report := failure(func() {
			for what, count := range simulate(seed).count {
				total[what] += count
			}
		})
		if report != "" {
			t.Fatalf("%s\nreplay: go test ./coordination/zab/protocol -run SimulationLoses -seed %d -seeds 1", report, seed)
		}
	}
	t.Log(total)
	if *seeds >= 100 {
		require.ElementsMatch(t, slices.Collect(maps.Keys(total)), []string{
			"barriers", "commits", "crashes", "epochs", "failed writes", "renewals", "snapshots sent", "truncations", "voter changes", "wipes",
		}, "the faults must reach every path")
	}
}

func TestSimulationRepeatsItself(t *testing.T) {
	for seed := range uint64(5) {
		require.Equal(t, simulate(seed).states, simulate(seed).states)
	}
}

func oneOf[T any](r *rand.Rand, choices ...T) T { return choices[r.IntN(len(choices))] }

// simulate draws a group, its limits and its share of each fault from the seed.
func simulate(seed uint64) *world {
	r := rand.New(rand.NewPCG(seed, 1))
	limits := Limits{
		Batch: oneOf[int64](r, 1, 1, 200, 1<<20), Window: oneOf[int64](r, 1, 500, 1<<20), Backlog: oneOf[int64](r, 200, 1<<20),
		Retain: oneOf[int64](r, 0, 500, 1<<20, 1<<20), Lag: oneOf[int64](r, 4000, 1<<20), Snapshot: oneOf[int64](r, 300, 3000, 1<<20),
		Counter: oneOf[uint32](r, 8, 60, 1<<31, 1<<31),
	}
	w := newWorld(seed, oneOf(r, 1, 2, 3, 3, 3, 4, 5, 5), r.IntN(3), limits)
	var faults []func(*node)
	for _, fault := range []func(*node){
		(*node).crash, w.reboot, w.rebootAll, w.maybeWipe, w.severOne, w.cutOneWay, w.isolate, w.split, w.timeOut,
		func(n *node) { n.paused = true },
		func(n *node) { n.slowDisk = true },
		func(n *node) { n.slowApp = true },
		func(n *node) { n.fs.FailAfter(r.IntN(6)) },
	} {
		faults = append(faults, slices.Repeat([]func(*node){fault}, r.IntN(3))...)
	}
	faults = append(faults, w.reboot)
	faultEvery, tickEvery := oneOf(r, 30, 100, 300), oneOf(r, 10, 40, 200)
	requestEvery, changeEvery := oneOf(r, 4, 15, 60), oneOf(r, 10, 100, 1000)

	for range stepsPerSeed {
		n, leader := oneOf(r, w.nodes...), w.someLeader()
		idle := !w.step()
		switch {
		case r.IntN(faultEvery) == 0 && leader != nil && r.IntN(2) == 0:
			oneOf(r, faults...)(leader)
		case r.IntN(faultEvery) == 0:
			oneOf(r, faults...)(n)
		case r.IntN(faultEvery) < 3:
			w.mend(n)
		case r.IntN(changeEvery) == 0 && leader != nil:
			w.changeVoters(leader, n)
		case r.IntN(requestEvery) == 0 && n.machine != nil && !n.paused:
			oneOf(r, n.propose, n.propose, n.propose, n.barrier, func() { n.machine.Note(nil) })()
			n.attend()
		case r.IntN(tickEvery) == 0 || idle && r.IntN(4) == 0:
			n.tick()
		}
	}
	w.converge()
	return w
}

// someLeader returns one of the nodes that believe that they lead.
func (w *world) someLeader() *node {
	first := w.rng.IntN(len(w.nodes))
	for i := range w.nodes {
		if n := w.nodes[(first+i)%len(w.nodes)]; n.status.Role == Leader {
			return n
		}
	}
	return nil
}

func (w *world) mend(n *node) {
	n.paused, n.slowDisk, n.slowApp = false, false, false
	n.fs.SetFull(false)
	maps.DeleteFunc(w.cuts, func(pair [2]*node, _ bool) bool { return pair[0] == n || pair[1] == n })
	if n.machine == nil {
		n.start()
	}
}

func (w *world) reboot(n *node) {
	n.crash()
	n.fs.SetFull(false)
	n.start()
}

func (w *world) rebootAll(*node) {
	for _, n := range w.nodes {
		w.reboot(n)
	}
}

func (w *world) severOne(*node) {
	if len(w.ends) > 0 {
		oneOf(w.rng, w.ends...).sever()
	}
}

func (w *world) cutOneWay(n *node) { w.cuts[[2]*node{n, oneOf(w.rng, w.nodes...)}] = true }

func (w *world) isolate(n *node) { w.cut(n, w.nodes...) }

// split cuts the nodes into two sides, of which the one without n notices at once.
func (w *world) split(n *node) {
	var near, far []*node
	for _, other := range w.nodes {
		if other == n || w.rng.IntN(3) == 0 {
			near = append(near, other)
		} else {
			far = append(far, other)
		}
	}
	for _, other := range near {
		w.cut(other, far...)
	}
	for _, other := range far {
		w.timeOut(other)
	}
}

// timeOut makes one node's clock leap.
func (w *world) timeOut(n *node) {
	for range TimeoutTicks + 1 {
		n.tick()
	}
}

// survives reports whether most of the voters still have their disks without the given one.
func (w *world) survives(voters []topology.NodeID, without topology.NodeID) bool {
	left := 0
	for _, id := range voters {
		if id != without && w.node(id) != nil {
			left++
		}
	}
	return left > len(voters)/2
}

func (w *world) maybeWipe(n *node) {
	if !slices.ContainsFunc(w.voterSets, func(s voterSet) bool { return !w.survives(s.voters, n.id) }) {
		n.wipe()
	}
}

func (w *world) changeVoters(leader, n *node) {
	for !leader.paused && (len(leader.events) > 0 || leader.machine.HasEvents()) {
		leader.handleEvent() // so that its status names the voters that will change
	}
	id, votes := n.id, w.rng.IntN(3) > 0
	if !votes && len(leader.status.Voters) > 0 {
		id = oneOf(w.rng, leader.status.Voters...)
	}
	if !leader.paused && w.survives(leader.votersWith(id, votes), 0) {
		_ = leader.setVoter(id, votes) // a refusal is as good as no attempt
	}
	leader.attend()
}
