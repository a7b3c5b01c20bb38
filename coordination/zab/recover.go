package zab

import (
	"errors"

	"dynring/coordination/zab/protocol"
	"dynring/coordination/zab/store"
	"dynring/topology"
)

// Recover is for when most voters are gone for good. It makes the stopped node that owns fs
// the only voter, commits its whole log, and jumps far ahead in epochs, so that zxids keep
// growing. Whatever that node lacks is lost, on other survivors too, which become observers.
// The lost voters must be kept out of Peers.
func Recover(fs FS, id topology.NodeID) error {
	s, stored, err := store.Open(fs, store.DefaultOptions())
	if err != nil {
		return err
	}
	batch, err := protocol.Recovery(stored, id)
	if err == nil {
		err = s.Log.Append(batch)
	}
	return errors.Join(err, s.Log.Close())
}
