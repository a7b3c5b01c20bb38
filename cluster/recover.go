package cluster

import (
	"errors"
	"fmt"

	"dynring/status"
	"dynring/storage"
	"dynring/topology"
)

// recoveryLeap puts a recovered map ahead of any that the lost majority may have committed.
const recoveryLeap = 1 << 20

// Recover rewrites a stopped node's folder for when a majority of the voters is gone for
// good: the lost nodes are barred, and resetVoters makes this node the only voter.
// Nothing changes unless confirm agrees.
func Recover(disk storage.Disk, lost []string, confirm func(status.Removal) error, resetVoters func(topology.NodeID) error) error {
	id, err := readIdentity(disk)
	if err != nil {
		return err
	}
	m, err := readMap(disk)
	if err != nil {
		return err
	}
	if m == nil || m.Member(id.ID) == nil || id.Outdated {
		return errors.New("the data folder is not that of a member; run this on a surviving node, with its --data-dir")
	}
	m, err = m.Edit(func(next *topology.Map) error {
		next.Epoch += recoveryLeap
		for _, name := range lost {
			member := named(next, name)
			if member == nil {
				return fmt.Errorf("no member is named %q", name)
			}
			if member.ID == id.ID {
				return fmt.Errorf("%s is this node; name those that are gone", name)
			}
			dismiss(next, member, true)
		}
		if self := next.Member(id.ID); self.State == topology.Leaving {
			self.State = topology.Active
		}
		plan, _ := describeRemoval(next)
		plan.Warnings = append(plan.Warnings, "locks, configuration, znodes and settings go back to what "+id.Name+" has; later changes to them will be lost")
		return confirm(plan)
	})
	if err != nil {
		return err
	}
	if err := resetVoters(id.ID); err != nil {
		return err
	}
	return disk.WriteNote(mapNote, m.Encode())
}
