package sim

import (
	"context"
	"math/rand/v2"
	"slices"
	"strings"
	"time"

	"github.com/stretchr/testify/require"

	"dynring/cluster"
	"dynring/status"
	"dynring/topology"
)

// Decay is damage that a node can notice, so strict quorums and coordination keep their promises.
var Decay = []Fault{{"rot", rot}, {"rot-log", rotLog}}

// Amnesia is damage that no node can notice: a disk forgets what it has synced. Every write of a
// strict quorum outlives it, but reads may be stale until repair, and coordination may lose changes.
var Amnesia = []Fault{{"roll-back", rollBack}, {"roll-back-records", rollBackRecords}}

// risk keeps faults to one disk at a time: no other is damaged or lost until the cluster has
// made up for the last.
type risk struct {
	departing topology.NodeID // the last member that a fault has set out to lose
	damaged   *Node
	unaware   *process // of the damaged node, which ran at the time
}

// mayRisk reports whether the cluster can do without the victim's disk, and returns its member.
func (c *Cluster) mayRisk(victim *Node) (topology.NodeID, bool) {
	m := c.events.newestMap()
	i := slices.IndexFunc(m.Members, func(member topology.Member) bool { return member.Name == victim.Config.Name })
	if i < 0 || c.risk.damaged != nil && c.risk.damaged != victim && !c.repaired(m) {
		return 0, false
	}
	id := m.Members[i].ID
	return id, c.risk.departing == id || m.Member(c.risk.departing) == nil && hasAllVoters(victim, m)
}

// mayLose is mayRisk for a fault that then takes the member away.
func (c *Cluster) mayLose(victim *Node) bool {
	id, may := c.mayRisk(victim)
	if may {
		c.risk.departing = id
	}
	return may
}

// mayDamage is mayRisk for a fault that then damages the disk, and has the node start again.
func (c *Cluster) mayDamage(victim *Node) bool {
	_, may := c.mayRisk(victim)
	if may {
		c.risk.damaged, c.risk.unaware = victim, victim.current()
	}
	return may
}

// repaired reports whether the damaged node is gone, or has started again and compared with all others.
func (c *Cluster) repaired(m *topology.Map) bool {
	n := c.risk.damaged
	if !slices.ContainsFunc(m.Members, func(member topology.Member) bool { return member.Name == n.Config.Name }) {
		return true
	}
	s := quickStatus(n)
	return n.current() != c.risk.unaware && s.Settled && slices.ContainsFunc(s.Nodes, func(o status.Node) bool {
		return o.Name == n.Config.Name && !o.Repair.Compared.IsZero() && o.Repair.Task == ""
	})
}

// hasAllVoters reports whether the node knows that the last member to go has been made up for.
func hasAllVoters(n *Node, m *topology.Map) bool {
	s := quickStatus(n)
	voters := slices.DeleteFunc(s.Nodes, func(n status.Node) bool { return n.Role == "observer" })
	return s.Epoch == m.Epoch && len(voters) >= m.Voters
}

// quickStatus is empty unless the node answers at once.
func quickStatus(n *Node) status.Cluster {
	ctx, cancel := context.WithTimeout(context.Background(), 100*time.Millisecond)
	defer cancel()
	s, _ := n.Client.Status(ctx)
	return s
}

// rot flips a bit in a share of the records and hints. A restart empties the cache that hides it.
func rot(c *Cluster, victim *Node, random *rand.Rand) func() {
	if !c.mayDamage(victim) {
		return nil
	}
	c.Logf("rot on %s", victim)
	snapshot := victim.Disk().Snapshot()
	defer snapshot.Close()
	snapshot.Scan(nil, nil, false, func(key []byte, _ int, _ func() ([]byte, error)) bool {
		if random.IntN(2) == 0 {
			victim.Disk().FlipBit(key)
		}
		return true
	})
	restart := func() { victim.Crash(); victim.Start() }
	if random.IntN(2) == 0 {
		return restart
	}
	restart()
	return nothing
}

func rotLog(c *Cluster, victim *Node, random *rand.Rand) func() {
	if !c.mayDamage(victim) {
		return nil
	}
	if victim.Crash(); random.IntN(3) == 0 {
		victim.LoseLog()
	} else {
		victim.DamageLog()
	}
	return victim.Start
}

// DamageLog flips a bit at the start of a stopped node's ZAB log, where it is no torn tail.
func (n *Node) DamageLog() {
	const inFirstFrame = 16
	n.c.Logf("damage the log of %s", n)
	names, err := n.Log().List()
	require.NoError(n.c.t, err)
	if i := slices.IndexFunc(names, func(name string) bool { return strings.HasPrefix(name, "log-") }); i >= 0 {
		n.Log().FlipBit(names[i], inFirstFrame)
	}
}

// LoseLog empties the folder of a stopped node's ZAB log.
func (n *Node) LoseLog() {
	n.c.Logf("lose the log of %s", n)
	n.setImage(Image{n.Disk(), emptyImage().log})
}

func rollBack(c *Cluster, victim *Node, random *rand.Rand) func() {
	return c.revert(victim, random, victim.Restore)
}

func rollBackRecords(c *Cluster, victim *Node, random *rand.Rand) func() {
	return c.revert(victim, random, victim.RestoreRecords)
}

// revert backs all nodes up, and a little later restores that or an earlier backup of the victim.
func (c *Cluster) revert(victim *Node, random *rand.Rand, restore func(Image)) func() {
	for _, n := range c.Running() {
		n.backups = append(n.backups, n.Backup())
	}
	time.Sleep(upTo(random, 2*time.Second))
	if len(victim.backups) == 0 || !c.mayDamage(victim) {
		return nil
	}
	victim.Crash()
	// The disk of a member that has been replaced is refused, and only an operator can empty it.
	if backup := pick(random, victim.backups); victim.idOn(backup) == victim.idOn(victim.live()) {
		restore(backup)
		victim.FillDisk(false) // the backup may have been taken while it was full
	}
	victim.Start()
	return nothing
}

// idOn returns the id that the node would have if it started on an image.
func (n *Node) idOn(i Image) topology.NodeID {
	folder, err := cluster.OpenFolder(i.records.Clone(), n.Config.Name, n.Config.Zone, n.c.draw, func() error { return nil })
	require.NoError(n.c.t, err)
	return folder.ID
}
