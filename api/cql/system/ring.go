// Package system shows the cluster and its schema as Cassandra does: in the tables that
// drivers read as they connect, and in the answers to DESCRIBE.
package system

import (
	"context"
	"encoding/binary"
	"net/netip"
	"strconv"

	"dynring/api/cql/fault"
	"dynring/api/cql/schema"
	"dynring/api/cql/types"
	"dynring/gossip"
	"dynring/quorum"
	"dynring/topology"
)

const (
	// Datacenter is the name of the only one. It is the name that drivers' examples use.
	Datacenter = "datacenter1"
	// CQLVersion and releaseVersion are those of Cassandra 4.0, the first from which drivers
	// expect system.peers_v2 and DESCRIBE.
	CQLVersion     = "3.4.5"
	releaseVersion = "4.0.0"
)

// Ring is one node's view of the cluster.
type Ring struct {
	Self      topology.NodeID
	Maps      *quorum.Maps
	Directory *gossip.Directory
}

// Member is a node that drivers should know.
type Member struct {
	topology.Member
	IP                netip.Addr
	CQLPort, PeerPort uint16
	Up                bool
	Starts            uint64
}

// Same reports whether drivers would take both for one host.
func (m Member) Same(other Member) bool {
	return m.ID == other.ID && m.IP == other.IP && m.CQLPort == other.CQLPort
}

// members returns those who hold data now, down or up. One whose address is not known is
// left out, as drivers would drop it.
func (r Ring) members(m *topology.Map) (members []Member) {
	for _, member := range m.Members {
		n, _ := r.Directory.Node(member.ID)
		if (member.State == topology.Active || member.State == topology.Leaving) && n.IP().IsValid() && n.CQLPort != 0 {
			members = append(members, Member{member, n.IP(), n.CQLPort, n.PeerPort, n.Alive, n.Starts})
		}
	}
	return members
}

// Follow calls see with the members, and again whenever they may have changed, until ctx
// ends. The node must have a map.
func (r Ring) Follow(ctx context.Context, see func([]Member)) {
	for ctx.Err() == nil {
		gossiped := r.Directory.Changed()
		m, replaced := r.Maps.Watch()
		see(r.members(m))
		select {
		case <-gossiped:
		case <-replaced:
		case <-ctx.Done():
		}
	}
}

func (r Ring) current() (*topology.Map, error) {
	if m := r.Maps.Current(); m != nil {
		return m, nil
	}
	return nil, fault.Errorf(fault.Bootstrapping, "this node has not joined its cluster yet")
}

// clusterName differs between clusters, since drivers go by it to notice a stranger.
func clusterName(m *topology.Map) string { return "dynring-" + m.Cluster.String() }

// rows returns a row for this node, or one for each of the others, with what columns adds to it.
func (r Ring) rows(self bool, columns func(*topology.Map, Member, row)) rowsFunc {
	return func(_ context.Context, s *schema.Schema) (rows []row, _ error) {
		m, err := r.current()
		if err != nil {
			return nil, err
		}
		for _, member := range r.members(m) {
			if (member.ID == r.Self) == self {
				rows = append(rows, memberRow(m, member, s))
				columns(m, member, rows[len(rows)-1])
			}
		}
		return rows, nil
	}
}

// memberRow gives every member this node's schema version. A change returns only once all
// nodes in reach have it, and the old version of a dead one would stall drivers for nothing.
func memberRow(m *topology.Map, member Member, s *schema.Schema) row {
	tokens := make([]string, len(member.Tokens))
	for i, token := range member.Tokens {
		tokens[i] = strconv.FormatInt(int64(token), 10)
	}
	hostID := binary.BigEndian.AppendUint64(binary.BigEndian.AppendUint64(nil, uint64(member.ID)), uint64(m.Cluster))
	return row{
		"data_center": []byte(Datacenter), "rack": []byte(member.Zone), "host_id": hostID,
		"release_version": []byte(releaseVersion), "schema_version": s.Version[:], "tokens": types.TextSetValue(tokens),
	}
}

func port(n uint16) []byte { return types.IntValue(int32(n)) }

func localColumns(m *topology.Map, self Member, r row) {
	r["key"], r["bootstrapped"], r["cluster_name"] = []byte("local"), []byte("COMPLETED"), []byte(clusterName(m))
	r["cql_version"], r["native_protocol_version"] = []byte(CQLVersion), []byte("4")
	r["partitioner"] = []byte("org.apache.cassandra.dht.Murmur3Partitioner")
	r["gossip_generation"] = types.IntValue(int32(self.Starts))
	r["rpc_address"], r["rpc_port"] = self.IP.AsSlice(), port(self.CQLPort)
	r["broadcast_address"], r["broadcast_port"] = self.IP.AsSlice(), port(self.PeerPort)
	r["listen_address"], r["listen_port"] = self.IP.AsSlice(), port(self.PeerPort)
}

func peerColumns(_ *topology.Map, peer Member, r row) {
	r["peer"], r["rpc_address"] = peer.IP.AsSlice(), peer.IP.AsSlice()
}

func peerV2Columns(_ *topology.Map, peer Member, r row) {
	r["peer"], r["peer_port"] = peer.IP.AsSlice(), port(peer.PeerPort)
	r["native_address"], r["native_port"] = peer.IP.AsSlice(), port(peer.CQLPort)
}
