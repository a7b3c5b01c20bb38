package backup

import (
	"context"
	"encoding/binary"
	"time"

	"dynring/backup/archive"
	"dynring/codec"
	"dynring/coordination"
	"dynring/coordination/tree"
	"dynring/coordination/zab"
	"dynring/coordination/zab/protocol"
	"dynring/quorum"
	"dynring/wait"
)

// The ids of this package's commands follow that of package config. The arguments of each
// start with the backup's id (8).
const (
	commandOpen  coordination.CommandID = iota + 32 // the epoch that zxids must reach
	commandGraft                                    // a chunk of znodes
	commandClose
)

// epochJump is more epochs than the old cluster can have used since the backup, even if it
// was recovered from the loss of a majority meanwhile.
const epochJump = 2 * protocol.RecoveryJump

// maxChunkSize keeps a chunk and the head of its command within one transaction.
const maxChunkSize = zab.MaxTxnSize - 64

func epochAfter(restore *archive.Restore) (uint32, error) {
	epoch := zab.Zxid(restore.Zxid).Epoch() + epochJump
	if epoch > protocol.MaxEpoch-epochJump {
		return 0, quorum.Errorf(ErrRefused, "the backup's zxids leave no room for greater ones")
	}
	return epoch, nil
}

func (s *Service) registerCommands() {
	register := func(id coordination.CommandID, apply func(txn *tree.Txn, backup string, args *codec.Reader) error) {
		s.cfg.Group.Register(id, func(txn *tree.Txn, args []byte) (any, error) {
			r := codec.NewReader(args[8:])
			return zab.Zxid(txn.Zxid()), apply(txn, string(args[:8]), &r)
		})
	}
	register(commandOpen, func(txn *tree.Txn, backup string, args *codec.Reader) error {
		txn.SetFilling(backup)
		s.cfg.Group.Outrun(uint32(args.Uvarint()))
		return nil
	})
	register(commandGraft, func(txn *tree.Txn, backup string, args *codec.Reader) error {
		if txn.Filling() != backup {
			return errNotRestoring
		}
		chunk, err := tree.ReadChunk(args.Rest())
		if err == nil {
			err = txn.Graft(chunk)
		}
		if err != nil {
			return quorum.Errorf(quorum.ErrInvalid, "the znodes cannot be restored: %v", err)
		}
		if txn.Overweight() {
			return quorum.Errorf(ErrRefused, "the backup's configuration and znodes take more than half of --memory; raise it on all nodes")
		}
		return nil
	})
	register(commandClose, func(txn *tree.Txn, backup string, _ *codec.Reader) error {
		if txn.Filling() == backup {
			txn.SetFilling("")
		}
		return nil
	})
}

// submit returns the zxid of the command.
func (s *Service) submit(ctx context.Context, command coordination.CommandID, id uint64, args []byte) (zab.Zxid, error) {
	ctx, cancel := context.WithTimeout(ctx, s.cfg.Timeout)
	defer cancel()
	result, err := s.cfg.Group.Submit(ctx, command, append(binary.BigEndian.AppendUint64(nil, id), args...))
	zxid, _ := result.(zab.Zxid)
	return zxid, err
}

// anyZnode returns a path that a new cluster does not have, or "".
func (s *Service) anyZnode() (found string) {
	s.cfg.Group.Read(func(v coordination.View) {
		for path := range v.Descendants("/") {
			if !tree.IsBuiltIn(path) {
				found = path
				return
			}
		}
	})
	return found
}

// openTree returns once the tree takes the backup's znodes, and zxids have passed theirs.
func (s *Service) openTree(ctx context.Context, restore *archive.Restore) error {
	epoch, err := epochAfter(restore)
	if err != nil {
		return err
	}
	for {
		zxid, err := s.submit(ctx, commandOpen, restore.ID, binary.AppendUvarint(nil, uint64(epoch)))
		if err != nil || zxid.Epoch() >= epoch {
			return err
		}
		if !wait.For(ctx, 20*time.Millisecond) {
			return ctx.Err()
		}
	}
}

// Graft adds znodes of the backup that is being restored. Chunks must come in their order.
func (s *Service) Graft(ctx context.Context, id uint64, chunk []byte) error {
	if len(chunk) > maxChunkSize {
		return quorum.Errorf(quorum.ErrInvalid, "a chunk of znodes has at most %d bytes, and this one has %d", maxChunkSize, len(chunk))
	}
	_, err := s.submit(ctx, commandGraft, id, chunk)
	return err
}

func (s *Service) closeTree(ctx context.Context, id uint64) error {
	_, err := s.submit(ctx, commandClose, id, nil)
	return err
}
