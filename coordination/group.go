package coordination

import (
	"context"
	"net"
	"slices"

	"dynring/coordination/jute"
	"dynring/coordination/zab"
	"dynring/topology"
)

// mapCell holds the cluster map, beside the tree and out of clients' reach. It starts at
// epoch 1 with no bytes, which stands for the founding map.
type mapCell struct {
	epoch   uint64
	encoded []byte
}

// SwapMap makes encoded the cluster map of epoch next, if the present one is of an earlier
// epoch. Unless it fails, OnMap has by then been called with the map that won.
func (s *Service) SwapMap(ctx context.Context, next uint64, encoded []byte) (swapped bool, err error) {
	value, err := s.commit(ctx, append(jute.AppendLong(newTxn(kindSwapMap, 8+len(encoded)), next), encoded...))
	swapped, _ = value.(bool)
	return swapped, err
}

func (s *Service) applySwapMap(next mapCell) bool {
	if next.epoch <= s.cell.epoch {
		return false
	}
	s.setMap(next)
	return true
}

func (s *Service) setMap(next mapCell) {
	s.cell = next
	if s.config.OnMap != nil {
		s.config.OnMap(next.epoch, next.encoded)
	}
}

// Status gives the leader, the voters and, at the leader, the peers that have caught up.
// It is zero before Start.
func (s *Service) Status() zab.Status {
	if node := s.standing.Load().node; node != nil {
		return node.Status()
	}
	return zab.Status{}
}

// Changed returns a channel that is closed at the next change of role, leader, voters or
// caught-up peers. Take it before reading Status.
func (s *Service) Changed() <-chan struct{} { return s.standing.Load().changed }

// Role says whether a member is, as far as this node knows, the leader, a follower or an observer.
func (s *Service) Role(id topology.NodeID) zab.Role {
	switch st := s.standing.Load(); {
	case id == st.Leader:
		return zab.Leader
	case slices.Contains(st.Voters, id):
		return zab.Follower
	default:
		return zab.Observer
	}
}

// Accept takes over a connection that a peer's Config.Dial opened.
func (s *Service) Accept(from topology.NodeID, conn net.Conn) {
	if node := s.standing.Load().node; node != nil {
		node.Accept(from, conn)
	} else {
		_ = conn.Close() // The peer dials again.
	}
}

// SetPeers names all members. Before Start, which is given them, it does nothing.
func (s *Service) SetPeers(ids []topology.NodeID) {
	if node := s.standing.Load().node; node != nil {
		node.SetPeers(ids)
	}
}

// AddVoter gives a vote to a peer that has caught up. Only the leader can.
func (s *Service) AddVoter(ctx context.Context, id topology.NodeID) error {
	if node := s.standing.Load().node; node != nil {
		return node.AddVoter(ctx, id)
	}
	return zab.ErrNotLeader
}

// RemoveVoter makes a voter an observer. Only the leader can.
func (s *Service) RemoveVoter(ctx context.Context, id topology.NodeID) error {
	if node := s.standing.Load().node; node != nil {
		return node.RemoveVoter(ctx, id)
	}
	return zab.ErrNotLeader
}

// Recover makes the stopped node that owns fs the only voter, for when a majority is lost for good.
func Recover(fs zab.FS, id topology.NodeID) error { return zab.Recover(fs, id) }

// Outrun has zxids soon jump to the given epoch, if this node leads. A Command may call it,
// and so reach the leader.
func (s *Service) Outrun(epoch uint32) {
	if node := s.standing.Load().node; node != nil {
		node.Outrun(epoch)
	}
}
