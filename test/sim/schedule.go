package sim

import (
	"math/rand/v2"
	"slices"
	"time"

	"dynring/test/workload"
)

// Fault is one kind of trouble.
type Fault struct {
	Name string
	// Strike starts it for a running node, and returns what ends it, or nil if it cannot happen now.
	Strike func(c *Cluster, victim *Node, random *rand.Rand) (mend func())
}

func nothing() {}

// Few picks some faults of a list. With only a few in each run, none is always drowned out by
// the others.
func Few(random *rand.Rand, faults []Fault) (chosen []Fault) {
	for range min(len(faults), 1+random.IntN(4)) {
		chosen = append(chosen, pick(random, faults))
	}
	return chosen
}

// Torment inflicts faults, overlapping, for about as long as asked, and then mends them all.
// The seed alone decides their order, their lengths and the pauses between them. The first of a
// run is the first in the list, which should be one that can always strike.
func (c *Cluster) Torment(length time.Duration, faults []Fault) {
	type trouble struct {
		mend func()
		ends time.Time
	}
	const mostAtOnce = 3
	var troubles []trouble
	mendFirst := func() {
		time.Sleep(time.Until(troubles[0].ends))
		troubles[0].mend()
		troubles = troubles[1:]
	}
	for planned := time.Duration(0); planned < length; {
		// What a fault draws depends on what it meets, so it has a generator of its own.
		random := rand.New(rand.NewPCG(c.schedule.Uint64(), 0))
		fault, lasts, pause := pick(random, faults), upTo(random, 7*time.Second), upTo(random, 3*time.Second)
		offset := upTo(random, workload.Beat/4)
		if !c.tormented {
			fault, c.tormented = faults[0], true
		}
		if victim := c.victim(random); victim != nil {
			c.Logf("FAULT %s, for %s", fault.Name, lasts)
			if mend := fault.Strike(c, victim, random); mend != nil {
				c.events.count(fault.Name)
				troubles = append(troubles, trouble{mend, time.Now().Add(lasts)})
				slices.SortStableFunc(troubles, func(a, b trouble) int { return a.ends.Compare(b.ends) })
			}
		}
		planned += pause
		next := time.Now().Add(pause)
		for len(troubles) >= mostAtOnce || len(troubles) > 0 && troubles[0].ends.Before(next) {
			mendFirst()
		}
		time.Sleep(time.Until(next))
		// Strike while the requests of a beat are in flight.
		time.Sleep(time.Until(time.Now().Truncate(workload.Beat).Add(workload.Beat + offset)))
	}
	for len(troubles) > 0 {
		mendFirst()
	}
}

// victim returns a node that runs, if any does: the one that it draws, or else the next.
func (c *Cluster) victim(random *rand.Rand) *Node {
	first := random.IntN(len(c.Nodes))
	for _, n := range slices.Concat(c.Nodes[first:], c.Nodes[:first]) {
		if n.Process() != nil {
			return n
		}
	}
	return nil
}

// Recover waits until the cluster has settled after faults, with no help but a supervisor's,
// which starts members that do not run. A node that has been removed must find that out itself.
func (c *Cluster) Recover() {
	c.t.Helper()
	c.operators.Wait()
	c.Eventually(func() error {
		for _, member := range c.events.newestMap().Members {
			c.Named(member.Name).Start() // it may have left just as its removal was called off
		}
		return c.settled()
	})
}

func pick[T any](random *rand.Rand, from []T) T { return from[random.IntN(len(from))] }

// upTo favours short times, and reaches the long ones that outlast time-outs.
func upTo(random *rand.Rand, most time.Duration) time.Duration {
	share := random.Float64()
	return time.Duration(share * share * float64(most))
}
