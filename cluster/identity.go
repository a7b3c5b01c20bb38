package cluster

import (
	"errors"
	"fmt"

	"dynring/codec"
	"dynring/record"
	"dynring/storage"
	"dynring/topology"
)

// The notes that a node keeps beside its records.
const (
	identityNote  = "identity"
	mapNote       = "cluster-map"
	addressesNote = "addresses"
)

// folderVersion is the format of the data folder as a whole: its notes, and the layout of its keys.
const folderVersion = 1

// Identity is who a data folder belongs to. On disk it is folderVersion and then msgpack.
type Identity struct {
	ID     topology.NodeID `msgpack:"id"`
	Name   string          `msgpack:"name"`
	Zone   string          `msgpack:"zone"`
	Starts uint64          `msgpack:"starts"`
	// HasLog is set once ZAB has started. From then on, being a founder gives no vote.
	HasLog bool `msgpack:"has_log"`
	// Vouched is the latest horizon that this disk has agreed to. The cluster never sets a
	// later one, so meeting one shows that the disk has been rolled back.
	Vouched record.Time `msgpack:"vouched"`
	// Stamped is the last such horizon that has been stamped among the records too.
	Stamped record.Time `msgpack:"stamped"`
	// Outdated marks such a disk for erasing at the next start.
	Outdated bool `msgpack:"outdated"`
	// Rejoin is the cluster that an erased node goes back to, whatever its seeds say.
	Rejoin topology.ClusterID `msgpack:"rejoin"`
}

func readIdentity(disk storage.Disk) (id Identity, err error) {
	note, err := disk.ReadNote(identityNote)
	if err != nil || len(note) == 0 {
		return id, err
	}
	if note[0] != folderVersion {
		return id, fmt.Errorf("the data folder has format version %d, and this dynd reads only version %d", note[0], folderVersion)
	}
	return id, codec.Unmarshal(note[1:], &id)
}

func (id Identity) write(disk storage.Disk) error {
	if err := disk.WriteNote(identityNote, append([]byte{folderVersion}, codec.Marshal(id)...)); err != nil {
		return fmt.Errorf("write the node's identity: %w", err)
	}
	return nil
}

func readMap(disk storage.Disk) (*topology.Map, error) {
	note, err := disk.ReadNote(mapNote)
	if err != nil || len(note) == 0 {
		return nil, err
	}
	return topology.Decode(note)
}

// Folder is what a node knows before it has met any other.
type Folder struct {
	Identity
	Map *topology.Map // nil if the node is fresh
	// Outrun takes the place of Map if the records alone have gone back behind its horizon.
	Outrun    *topology.Map
	Addresses []byte // for gossip.NewDirectory
}

// OpenFolder reads a disk's notes and counts the start. An empty or outdated disk becomes
// a new node; eraseLog is to remove the ZAB log of the old one.
func OpenFolder(disk storage.Disk, name, zone string, random func() uint64, eraseLog func() error) (f Folder, err error) {
	if f.Identity, err = readIdentity(disk); err != nil {
		return f, err
	}
	if f.Outdated {
		if err := errors.Join(disk.Erase(), eraseLog(), disk.WriteNote(mapNote, []byte{})); err != nil {
			return f, fmt.Errorf("erase the outdated data: %w", err)
		}
		f.Identity = Identity{Rejoin: f.Rejoin}
	}
	if f.Map, err = readMap(disk); err != nil {
		return f, err
	}
	if f.Addresses, err = disk.ReadNote(addressesNote); err != nil {
		return f, err
	}
	switch {
	case f.Map == nil && (f.HasLog || holdsRecords(disk)), f.Map != nil && f.ID == 0:
		return f, errors.New("the data folder has lost some of its files; empty it, and the node rebuilds from the others")
	case f.Map != nil && (f.Name != name || f.Zone != zone):
		return f, fmt.Errorf("the data folder is that of node %q in zone %q of cluster %s; start it with that --name and --zone, or use another --data-dir",
			f.Name, f.Zone, f.Map.Cluster)
	case f.ID == 0 || f.Name != name || f.Zone != zone:
		f.ID, f.Name, f.Zone = topology.NodeID(max(1, random())), name, zone
	}
	f.Starts++
	err = f.write(disk)
	f.checkStamp(disk)
	return f, err
}

// checkStamp takes back what the node has vouched for since its records were copied.
func (f *Folder) checkStamp(disk storage.Disk) {
	stamp, ok := storage.ReadStamp(disk)
	if !ok || record.Time(stamp) >= f.Stamped || f.Map == nil || len(f.Map.Members) == 1 {
		return
	}
	if f.Vouched, f.Stamped = record.Time(stamp), record.Time(stamp); f.Map.Horizon > f.Vouched {
		f.Map, f.Outrun = nil, f.Map
	}
}

func holdsRecords(disk storage.Disk) (found bool) {
	snapshot := disk.Snapshot()
	defer snapshot.Close()
	snapshot.Scan(nil, nil, false, func([]byte, int, func() ([]byte, error)) bool { found = true; return false })
	return found
}

// remember changes the identity, durably.
func (c *Cluster) remember(change func(*Identity)) error {
	c.notes.Take()
	defer c.notes.Release()
	return c.rememberLocked(change)
}

func (c *Cluster) rememberLocked(change func(*Identity)) error {
	id := c.identity
	if change(&id); id == c.identity {
		return nil
	}
	if err := id.write(c.cfg.Disk); err != nil {
		return err
	}
	c.identity = id
	return nil
}

// vouch records that this node has done its part for a horizon at floor, and has stamped that.
func (c *Cluster) vouch(floor record.Time) error {
	return c.remember(func(id *Identity) { id.Vouched, id.Stamped = max(id.Vouched, floor), floor })
}
