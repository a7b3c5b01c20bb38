package sim

import (
	"math/rand/v2"
)

// Amnesia are faults in which a disk forgets what it has synced. They strike only the first
// node, so every write of a strict quorum outlives them. Reads may be stale until repair.
var Amnesia = []Fault{RollBack, Rot}

// RollBack takes a backup, and later restores that or an earlier one.
func RollBack(c *Cluster, _ *Node, random *rand.Rand) func() {
	n := c.Nodes[0]
	c.backups = append(c.backups, n.Backup())
	return func() {
		n.Restore(pick(random, c.backups))
		n.FillDisk(false) // the backup may have been taken while it was full
		n.Start()
	}
}

// Rot damages a share of the records and hints, and empties the cache that would hide it.
func Rot(c *Cluster, _ *Node, random *rand.Rand) func() {
	n := c.Nodes[0]
	n.Crash()
	snapshot := n.Disk().Snapshot()
	defer snapshot.Close()
	c.Logf("rot on %s", n)
	snapshot.Scan(nil, nil, false, func(key []byte, _ int, _ func() ([]byte, error)) bool {
		return random.IntN(3) > 0 || n.Disk().FlipBit(key)
	})
	n.Start()
	return func() {}
}
