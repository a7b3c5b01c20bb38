package sim

import (
	"math/rand/v2"
	"time"

	"github.com/stretchr/testify/require"

	"dynring/record"
	"dynring/ring"
	"dynring/storage"
	"dynring/storage/disk"
	"dynring/test/workload"
	"dynring/topology"
)

// Image is all that a node has on disk.
type Image struct {
	records *storage.MemoryDisk
	log     *disk.Mem
}

func emptyImage() Image { return Image{storage.NewMemoryDisk(), disk.NewMem()} }

// afterCrash copies the image. With no random, nothing unsynced is kept.
func (i Image) afterCrash(random *rand.Rand) Image {
	return Image{i.records.Clone(), i.log.Crash(random)}
}

func (n *Node) live() Image {
	n.mu.Lock()
	defer n.mu.Unlock()
	return n.image
}

func (n *Node) setImage(i Image) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.image = i
}

// Disk returns the disk of the node's records and notes. A crash replaces it.
func (n *Node) Disk() *storage.MemoryDisk { return n.live().records }

// Log returns the folder of the node's ZAB log. A crash replaces it.
func (n *Node) Log() *disk.Mem { return n.live().log }

// Backup copies what the node has synced.
func (n *Node) Backup() Image { return n.live().afterCrash(nil) }

// Restore crashes the node, and rolls its disk back to a backup.
func (n *Node) Restore(backup Image) {
	n.Crash()
	n.c.Logf("replace the disk of %s", n)
	n.setImage(backup.afterCrash(nil))
}

// RestoreRecords is Restore for the records alone. The notes and the ZAB log stay as they are.
func (n *Node) RestoreRecords(backup Image) {
	n.Crash()
	n.c.Logf("replace the records of %s", n)
	n.Disk().CopyTable(backup.records)
}

// Wipe crashes the node, and empties its disk.
func (n *Node) Wipe() { n.Restore(emptyImage()) }

// diskFaults touch the records, and outlast restarts.
type diskFaults struct {
	delay time.Duration
	err   error
}

// SlowDisk adds a delay to each sync of records. Zero ends that.
func (n *Node) SlowDisk(delay time.Duration) {
	n.c.Logf("disk of %s is slowed by %s", n, delay)
	n.mu.Lock()
	defer n.mu.Unlock()
	n.faults.delay = delay
}

// FailDisk makes each sync of records fail. nil ends that.
func (n *Node) FailDisk(err error) {
	n.c.Logf("disk of %s fails with %v", n, err)
	n.mu.Lock()
	defer n.mu.Unlock()
	n.faults.err = err
}

// FillDisk leaves the node no free space, or with false, plenty. It learns so from its next sync.
func (n *Node) FillDisk(full bool) {
	n.c.Logf("disk of %s is full: %v", n, full)
	free := int64(1 << 40)
	if full {
		free = 0
	}
	n.Disk().SetFree(free)
}

func (n *Node) beforeCommit(p *process) error {
	n.mu.Lock()
	faults := n.faults
	n.mu.Unlock()
	latency := n.c.options.Latency
	select {
	case <-time.After(faults.delay + latency + time.Duration(p.draw()%uint64(latency))):
	case <-p.gone:
	}
	p.waitWhileFrozen()
	return faults.err
}

// Map returns the cluster map that the node has stored.
func (n *Node) Map() *topology.Map {
	n.c.t.Helper()
	m, err := n.storedMap()
	require.NoError(n.c.t, err, "%s has no map", n)
	return m
}

func (n *Node) storedMap() (*topology.Map, error) { return workload.StoredMap(n.Disk()) }

// Records returns all that the node's disk has of buckets and tables, by key.
func (n *Node) Records() map[string][]byte {
	found, err := workload.Records(n.Disk())
	require.NoError(n.c.t, err)
	return found
}

// EqualReplicas returns nil if each record of a running node is the same on all its owners,
// and on no other node.
func (c *Cluster) EqualReplicas() error {
	disks := map[string]storage.Disk{}
	for _, n := range c.Running() {
		disks[n.Config.Name] = n.Disk()
	}
	return workload.EqualReplicas(disks)
}

func recordKey(m *topology.Map, bucket, key string) record.Key {
	space := record.NewSpace(record.KindBucket, bucket)
	return record.NewKey(space, m.Space(space).Shelves[0], ring.Hash([]byte(key)).Position(), []byte(key))
}

// Stored returns the bytes that the node's disk has for a key, or nil.
func (n *Node) Stored(bucket, key string) []byte {
	value, err := n.Disk().Get(recordKey(n.Map(), bucket, key))
	require.NoError(n.c.t, err)
	return value
}

// Damage flips a bit of a key's record on the disk. A running node may still have a good
// copy in its cache.
func (n *Node) Damage(bucket, key string) {
	n.c.t.Helper()
	n.DamageRecord(recordKey(n.Map(), bucket, key))
}

// DamageRecord is Damage for any record.
func (n *Node) DamageRecord(key []byte) {
	n.c.t.Helper()
	n.c.Logf("damage %q on %s", key, n)
	require.True(n.c.t, n.Disk().FlipBit(key), "%s has no such record", n)
}
