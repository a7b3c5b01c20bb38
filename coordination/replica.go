package coordination

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"io"

	"dynring/coordination/jute"
	"dynring/coordination/tree"
	"dynring/coordination/zab"
)

// A transaction is formatVersion and its kind, a byte each, and then what the kind's
// comment says, in package jute's encoding.
const formatVersion = 1

type kind byte

const (
	kindWrite   kind = iota + 1 // session, attachment, writes before it, caller, op code, the request
	kindOpen                    // session record
	kindResume                  // session record
	kindExpire                  // session and attachment, repeated
	kindSweep                   // nothing
	kindSwapMap                 // epoch, the map
	kindCommand                 // command id, its arguments
	// kindLimited carries its proposer's limit, so that replicas with other settings decide alike.
	kindLimited // the most that the tree may weigh, and then another kind and what follows that
)

func newTxn(k kind, size int) []byte { return append(make([]byte, 0, 2+size), formatVersion, byte(k)) }

// newLimitedTxn is for the kinds that can make the tree grow.
func (s *Service) newLimitedTxn(k kind, size int) []byte {
	return append(jute.AppendLong(newTxn(kindLimited, 9+size), s.config.TreeBytes), byte(k))
}

func (s *Service) encodeCommand(id CommandID, args []byte) []byte {
	return append(append(s.newLimitedTxn(kindCommand, 1+len(args)), byte(id)), args...)
}

// replica is the side of a Service that ZAB drives.
type replica struct{ *Service }

// Apply implements zab.App.
func (s replica) Apply(t zab.Txn) any {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.broken != nil {
		return nil
	}
	result, err := s.apply(s.tree.Begin(int64(t.Zxid), t.Time), jute.NewReader(t.Data))
	if err != nil {
		// To skip it would set this replica apart from those that understand it.
		s.broken = fmt.Errorf("coordination transaction %#x %w; run the version of dynd that wrote it", uint64(t.Zxid), err)
		s.fail(s.broken)
	}
	return result
}

func (s *Service) apply(txn *tree.Txn, r jute.Reader) (any, error) {
	if version := r.Byte(); version != formatVersion {
		return nil, fmt.Errorf("has format version %d, not %d", version, formatVersion)
	}
	var result outcome
	k := kind(r.Byte())
	if k == kindLimited {
		txn.LimitWeight(r.Long())
		k = kind(r.Byte())
	}
	switch k {
	case kindWrite:
		s.applyWrite(txn, &r)
		return nil, nil
	case kindOpen, kindResume:
		result.value, result.err = s.applyAttach(txn, tree.ReadSession(&r), k == kindOpen)
	case kindExpire:
		s.applyExpire(txn, &r)
	case kindSweep:
		txn.Sweep(sweepLimit)
	case kindSwapMap:
		result.value = s.applySwapMap(mapCell{uint64(r.Long()), bytes.Clone(r.Rest())})
	case kindCommand:
		id := CommandID(r.Byte())
		command := s.commands[id]
		if command == nil {
			return nil, fmt.Errorf("has the unknown command %d", id)
		}
		if result.value, result.err = command(txn, r.Rest()); result.err != nil {
			txn.Rollback()
		}
	default:
		return nil, fmt.Errorf("is of the unknown kind %d", k)
	}
	s.watches.fire(txn.Events())
	return result, nil
}

// snapshotHeader starts a snapshot. The cluster map follows it, and then the tree.
type snapshotHeader struct {
	Version  uint8
	MapEpoch uint64
	MapBytes uint32
}

// Snapshot implements zab.App.
func (s replica) Snapshot() func(io.Writer) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	frozen, cell, broken := s.tree.Snapshot(), s.cell, s.broken
	return func(w io.Writer) error {
		if broken != nil {
			return broken
		}
		header := snapshotHeader{formatVersion, cell.epoch, uint32(len(cell.encoded))}
		if err := binary.Write(w, binary.BigEndian, header); err != nil {
			return err
		}
		if _, err := w.Write(cell.encoded); err != nil {
			return err
		}
		return frozen.Encode(w)
	}
}

// Restore implements zab.App.
func (s replica) Restore(_ zab.Zxid, r io.Reader) error {
	var header snapshotHeader
	if err := binary.Read(r, binary.BigEndian, &header); err != nil {
		return fmt.Errorf("reading a coordination snapshot: %w", err)
	}
	if header.Version != formatVersion {
		return fmt.Errorf("the coordination snapshot has format version %d, not %d; run the version of dynd that wrote it", header.Version, formatVersion)
	}
	var encoded bytes.Buffer
	if _, err := io.CopyN(&encoded, r, int64(header.MapBytes)); err != nil {
		return fmt.Errorf("reading the cluster map in a coordination snapshot: %w", err)
	}
	restored, err := tree.Decode(r)
	if err != nil {
		return err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.tree = restored
	if header.MapEpoch > s.cell.epoch {
		s.setMap(mapCell{header.MapEpoch, encoded.Bytes()})
	}
	// The jump has passed over events and replies. Clients recover both by reconnecting.
	s.dropClientsLocked()
	return nil
}
