package zab

import (
	"bufio"
	"context"
	"io"

	"dynring/coordination/zab/protocol"
)

const restoreBufferBytes = 256 << 10

// problems are the disk's errors that have not been overcome yet.
type problems struct {
	log, snapshot error
	changed       bool
}

// report records, under the lock, how a write of the log or of a snapshot went.
func (n *Node) report(problem *error, err error) {
	if (*problem == nil) == (err == nil) || n.ctx.Err() != nil {
		return
	}
	*problem, n.problems.changed = err, true
	n.wakeApply.Raise()
	if err != nil {
		n.config.Log.Error("coordination cannot write to disk, and keeps trying", "error", err)
	} else {
		n.config.Log.Info("coordination can write to disk again")
	}
}

// writeLog syncs whatever has piled up during the sync before.
func (n *Node) writeLog() {
	for await(n.ctx, n.wakeLog) {
		n.mu.Lock()
		if !n.machine.HasWrite() {
			n.mu.Unlock()
			continue
		}
		batch := n.machine.NextWrite()
		n.mu.Unlock()
		if !n.appendBatch(batch) {
			return
		}
	}
	// A last frame records the commit, and makes damage to the one before it differ from a torn
	// tail. The next start does without it if need be.
	n.mu.Lock()
	batch := n.machine.NextWrite()
	n.mu.Unlock()
	if batch.Last() != 0 {
		_ = n.store.Log.Append(batch)
	}
}

// appendBatch tries until the batch is on disk, and reports false if the node stops first.
func (n *Node) appendBatch(batch protocol.Batch) bool {
	for {
		err := n.store.Log.Append(batch)
		n.step(func() {
			n.report(&n.problems.log, err)
			if err != nil {
				n.machine.WriteFailed()
			} else {
				n.machine.Written()
			}
		})
		if err == nil {
			return true
		}
		if !n.sleep(n.config.ElectionTimeout / 2) {
			return false
		}
	}
}

// startSnapshot takes a view of the application, and writes it in the background.
func (n *Node) startSnapshot(of protocol.Snapshot) {
	if of.Zxid != Zxid(n.applied.Load()) {
		n.step(n.machine.SnapshotFailed) // a restore has overtaken it
		return
	}
	write := n.config.App.Snapshot()
	n.workers.Go(func() {
		stored, err := n.store.Snapshots.Write(of, func(w io.Writer) error { return write(stoppable{n.ctx, w}) })
		if err == nil {
			err = n.store.Log.Trim(stored.Zxid)
		}
		n.step(func() {
			n.report(&n.problems.snapshot, err)
			if err != nil {
				n.machine.SnapshotFailed()
			} else {
				n.machine.SnapshotTaken(stored)
			}
		})
	})
}

// stoppable keeps Close from waiting for a large snapshot.
type stoppable struct {
	ctx context.Context
	w   io.Writer
}

func (s stoppable) Write(p []byte) (int, error) {
	if err := s.ctx.Err(); err != nil {
		return 0, err
	}
	return s.w.Write(p)
}

// restore loads the latest snapshot into the application, unless that is already past it.
func (n *Node) restore() error {
	r, err := n.store.Snapshots.Open()
	if err != nil {
		return err
	}
	defer r.Close()
	if r.Zxid <= Zxid(n.applied.Load()) {
		return nil
	}
	if err := n.config.App.Restore(r.Zxid, bufio.NewReaderSize(r.State(), restoreBufferBytes)); err != nil {
		return err
	}
	n.applied.Store(uint64(r.Zxid))
	return nil
}
