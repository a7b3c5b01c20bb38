package workload

import (
	"bytes"
	"fmt"
	"maps"
	"slices"

	"dynring/record"
	"dynring/storage"
	"dynring/topology"
)

// EqualReplicas takes the disks of all members, by name. It returns nil if each record is the
// same, byte for byte, on all its owners, and is on no other node. It has no use for the
// digests and trees with which the nodes compare themselves.
func EqualReplicas(disks map[string]storage.Disk) error {
	var newest *topology.Map
	held := map[string]map[string][]byte{}
	for name, disk := range disks {
		m, err := StoredMap(disk)
		if err == nil {
			held[name], err = Records(disk)
		}
		if err != nil {
			return fmt.Errorf("%s: %w", name, err)
		}
		if newest == nil || m.Epoch > newest.Epoch {
			newest = m
		}
	}
	for _, holder := range slices.Sorted(maps.Keys(held)) {
		for key, value := range held[holder] {
			var owners []string
			for _, id := range newest.Place(record.Key(key)).Owners {
				owner := newest.Name(id)
				if owners = append(owners, owner); !bytes.Equal(value, held[owner][key]) {
					return fmt.Errorf("replicas differ: %q is %.200x on %s and %.200x on %s", key, value, holder, held[owner][key], owner)
				}
			}
			if !slices.Contains(owners, holder) || !newest.InUse(record.Key(key)) {
				return fmt.Errorf("%s keeps %q, which is dropped or belongs to %v", holder, key, owners)
			}
		}
	}
	return nil
}

// StoredMap returns the cluster map on a node's disk.
func StoredMap(disk storage.Disk) (*topology.Map, error) {
	note, err := disk.ReadNote("cluster-map")
	if err != nil {
		return nil, err
	}
	return topology.Decode(note)
}

// Records returns all that a disk has of buckets and tables, by key.
func Records(disk storage.Disk) (found map[string][]byte, err error) {
	found = map[string][]byte{}
	snapshot := disk.Snapshot()
	defer snapshot.Close()
	snapshot.Scan([]byte{byte(record.KindBucket)}, []byte{byte(record.KindTable) + 1}, false, func(key []byte, _ int, value func() ([]byte, error)) bool {
		found[string(key)], err = value()
		return err == nil
	})
	return found, err
}
