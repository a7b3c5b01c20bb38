package sim

import (
	"math/rand/v2"
	"slices"
	"syscall"
	"time"

	"dynring/test/workload"
	"dynring/transport/memnet"
)

// Fault starts some trouble for a running node, and returns what ends it.
type Fault func(c *Cluster, victim *Node, random *rand.Rand) (mend func())

// Faults are those after which every promise of a quorum still holds: no disk forgets
// what it has synced.
var Faults = []Fault{
	Partition, CutOneWay, CutPair, Congest,
	Crash, PowerCut, Restart, Freeze, SkewClock,
	SlowDisk, FailDisk, FillDisk,
}

// Torment picks a few faults from each list and inflicts them, overlapping, for as long as
// asked. With only some in each run, none is always drowned out by the others. At the end
// it mends all and starts every node; one that has been removed must find that out itself.
func (c *Cluster) Torment(length time.Duration, lists ...[]Fault) {
	random := rand.New(rand.NewPCG(c.options.Seed, 2))
	var chosen []Fault
	for _, faults := range lists {
		for range min(len(faults), 2+random.IntN(4)) {
			chosen = append(chosen, pick(random, faults))
		}
	}
	type trouble struct {
		mend func()
		ends time.Time
	}
	const mostAtOnce = 3
	var troubles []trouble
	for end := time.Now().Add(length); time.Now().Before(end) || len(troubles) > 0; {
		if running := c.Running(); time.Now().Before(end) && len(troubles) < mostAtOnce && len(running) > 0 {
			mend := pick(random, chosen)(c, pick(random, running), random)
			troubles = append(troubles, trouble{mend, time.Now().Add(upTo(random, 10*time.Second))})
		}
		time.Sleep(upTo(random, 3*time.Second))
		// Strike while the requests of a beat are in flight.
		time.Sleep(time.Until(time.Now().Truncate(workload.Beat).Add(workload.Beat + upTo(random, workload.Beat/4))))
		troubles = slices.DeleteFunc(troubles, func(t trouble) bool {
			over := time.Now().After(t.ends)
			if over {
				t.mend()
			}
			return over
		})
	}
	c.operators.Wait()
	time.Sleep(stopTimeout) // a node may be leaving although its removal has been called off
	for _, n := range c.Nodes {
		n.Start()
	}
}

func pick[T any](random *rand.Rand, from []T) T { return from[random.IntN(len(from))] }

// upTo favours short times, and reaches the long ones that outlast time-outs.
func upTo(random *rand.Rand, most time.Duration) time.Duration {
	share := random.Float64()
	return time.Duration(share * share * float64(most))
}

// Partition cuts the victim off, perhaps with another.
func Partition(c *Cluster, victim *Node, random *rand.Rand) func() {
	c.Isolate(victim, pick(random, c.Nodes))
	return c.Heal
}

// CutOneWay leaves the victim deaf or dumb.
func CutOneWay(c *Cluster, victim *Node, random *rand.Rand) func() {
	deaf := random.IntN(2) == 0
	for _, other := range c.Except(victim) {
		if deaf {
			c.SetRoute(other, victim, memnet.Route{Cut: true})
		} else {
			c.SetRoute(victim, other, memnet.Route{Cut: true})
		}
	}
	return c.Heal
}

// CutPair parts two nodes that all others still reach.
func CutPair(c *Cluster, victim *Node, random *rand.Rand) func() {
	c.SetRoute(victim, pick(random, c.Except(victim)), memnet.Route{Cut: true})
	return c.Heal
}

// Congest makes each route from the victim slow in its own way, and lossy.
func Congest(c *Cluster, victim *Node, random *rand.Rand) func() {
	for _, other := range c.Except(victim) {
		c.SetRoute(victim, other, memnet.Route{Delay: upTo(random, time.Second), Jitter: upTo(random, time.Second), Loss: 0.3})
	}
	return c.Heal
}

// Crash cuts the victim's power.
func Crash(_ *Cluster, victim *Node, _ *rand.Rand) func() {
	victim.Crash()
	return victim.Start
}

// PowerCut crashes every node at once, and starts them again.
func PowerCut(c *Cluster, _ *Node, _ *rand.Rand) func() {
	running := c.Running()
	for _, n := range running {
		n.Crash()
	}
	for _, n := range running {
		n.Start()
	}
	return func() {}
}

// Restart stops the victim in good order. With names, it comes back at a new address.
func Restart(c *Cluster, victim *Node, _ *rand.Rand) func() {
	if victim.Stop(); c.options.Names {
		victim.Relocate()
	}
	return victim.Start
}

// Freeze pauses the victim.
func Freeze(_ *Cluster, victim *Node, _ *rand.Rand) func() {
	victim.Freeze()
	return victim.Thaw
}

// SkewClock makes the victim's wall clock jump, by a little or by years.
func SkewClock(_ *Cluster, victim *Node, random *rand.Rand) func() {
	scale := pick(random, []time.Duration{time.Second, time.Hour, 2 * 365 * 24 * time.Hour})
	victim.SetClock(time.Duration((2*random.Float64() - 1) * float64(scale)))
	return func() { victim.SetClock(0) }
}

// SlowDisk delays the victim's syncs, at worst past the time-out of a request.
func SlowDisk(_ *Cluster, victim *Node, random *rand.Rand) func() {
	victim.SlowDisk(upTo(random, 6*time.Second))
	return func() { victim.SlowDisk(0) }
}

// FailDisk makes the victim's syncs fail.
func FailDisk(_ *Cluster, victim *Node, _ *rand.Rand) func() {
	victim.FailDisk(syscall.EIO)
	return func() { victim.FailDisk(nil) }
}

// FillDisk takes the victim's free space.
func FillDisk(_ *Cluster, victim *Node, _ *rand.Rand) func() {
	victim.FillDisk(true)
	return func() { victim.FillDisk(false) }
}
