package sim

import (
	"math/rand/v2"
	"syscall"
	"time"

	"dynring/transport/memnet"
)

// Faults are those after which every promise of a quorum still holds: no disk forgets
// what it has synced.
var Faults = []Fault{
	{"partition", partition}, {"cut-one-way", cutOneWay}, {"cut-pair", cutPair}, {"congest", congest},
	{"crash", crash}, {"power-cut", powerCut}, {"restart", restart}, {"freeze", freeze}, {"skew-clock", skewClock},
	{"slow-disk", slowDisk}, {"fail-disk", failDisk}, {"fill-disk", fillDisk},
}

// partition cuts the victim off, perhaps with another.
func partition(c *Cluster, victim *Node, random *rand.Rand) func() {
	c.Isolate(victim, pick(random, c.Nodes))
	return c.Heal
}

// cutOneWay leaves the victim deaf or dumb.
func cutOneWay(c *Cluster, victim *Node, random *rand.Rand) func() {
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

// cutPair parts two nodes that all others still reach.
func cutPair(c *Cluster, victim *Node, random *rand.Rand) func() {
	c.SetRoute(victim, pick(random, c.Except(victim)), memnet.Route{Cut: true})
	return c.Heal
}

// congest makes each route from the victim slow in its own way, and lossy.
func congest(c *Cluster, victim *Node, random *rand.Rand) func() {
	for _, other := range c.Except(victim) {
		c.SetRoute(victim, other, memnet.Route{Delay: upTo(random, time.Second), Jitter: upTo(random, time.Second), Loss: 0.3})
	}
	return c.Heal
}

// crash cuts the victim's power.
func crash(_ *Cluster, victim *Node, _ *rand.Rand) func() {
	victim.Crash()
	return victim.Start
}

// powerCut crashes every node at once, and starts them again.
func powerCut(c *Cluster, _ *Node, _ *rand.Rand) func() {
	running := c.Running()
	for _, n := range running {
		n.Crash()
	}
	for _, n := range running {
		n.Start()
	}
	return nothing
}

// restart stops the victim in good order. With names, it comes back at a new address.
func restart(c *Cluster, victim *Node, _ *rand.Rand) func() {
	victim.Log().SetFull(false) // a start writes to it
	if victim.Stop(); c.options.Names {
		victim.Relocate()
	}
	return victim.Start
}

// freeze pauses the victim.
func freeze(_ *Cluster, victim *Node, _ *rand.Rand) func() {
	victim.Freeze()
	return victim.Thaw
}

// skewClock makes the victim's wall clock jump, by a little or by years.
func skewClock(_ *Cluster, victim *Node, random *rand.Rand) func() {
	scale := pick(random, []time.Duration{time.Second, time.Hour, 2 * 365 * 24 * time.Hour})
	victim.SetClock(time.Duration((2*random.Float64() - 1) * float64(scale)))
	return func() { victim.SetClock(0) }
}

// slowDisk delays the victim's syncs, at worst past the time-out of a request.
func slowDisk(_ *Cluster, victim *Node, random *rand.Rand) func() {
	victim.SlowDisk(upTo(random, 6*time.Second))
	return func() { victim.SlowDisk(0) }
}

// failDisk makes the victim's syncs fail.
func failDisk(_ *Cluster, victim *Node, _ *rand.Rand) func() {
	victim.FailDisk(syscall.EIO)
	return func() { victim.FailDisk(nil) }
}

// fillDisk takes the victim's free space, and at times the last of it, which its ZAB log needs.
func fillDisk(_ *Cluster, victim *Node, random *rand.Rand) func() {
	log := victim.Log()
	victim.FillDisk(true)
	log.SetFull(random.IntN(2) == 0)
	return func() { victim.FillDisk(false); log.SetFull(false) }
}
