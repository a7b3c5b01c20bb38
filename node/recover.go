package node

import (
	"errors"

	"dynring/cluster"
	"dynring/coordination"
	"dynring/status"
	"dynring/topology"
)

// Recover makes a stopped node the only voter and bars the lost nodes, if confirm agrees.
func Recover(dataDir string, env Env, lost []string, confirm func(status.Removal) error) error {
	disk, err := env.OpenDisk(dataDir) // and so locks the folder
	if err != nil {
		return err
	}
	resetVoters := func(id topology.NodeID) error { return coordination.Recover(env.OpenLog(dataDir), id) }
	return errors.Join(cluster.Recover(disk, lost, confirm, resetVoters), disk.Close())
}
