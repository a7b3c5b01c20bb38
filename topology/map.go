// Package topology defines the cluster map: who the members are, which buckets and tables
// exist, and so where every record belongs. A Map is immutable, and each change makes
// one with the next epoch.
package topology

import (
	"fmt"
	"slices"

	"dynring/codec"
	"dynring/record"
	"dynring/ring"
)

// MaxN is the most copies that a space can have.
const MaxN = 15

// State is a member's part in the ring.
type State string

// A move is under way while any member is Joining, Rebuilding or Leaving. Until it ends,
// records belong both to the ring as it is and to the ring as it will be.
const (
	// Arriving is on neither ring. A newcomer is so until the others can reach it, and again
	// if it goes down, since quorums would wait for it.
	Arriving   State = "arriving"
	Joining    State = "joining"
	Rebuilding State = "rebuilding" // joins in the place of a lost member
	Active     State = "active"
	Leaving    State = "leaving"
)

// Member is one node of the cluster.
type Member struct {
	ID     NodeID       `msgpack:"id"`
	Name   string       `msgpack:"name"`
	Zone   string       `msgpack:"zone"`
	State  State        `msgpack:"state"`
	Tokens []ring.Token `msgpack:"tokens"`
	// NextTokens replace Tokens when the move ends, if it would leave the ring uneven otherwise.
	NextTokens []ring.Token `msgpack:"next_tokens,omitempty"`
	// Lost marks a Leaving member whose disk is gone: nobody waits for it.
	Lost bool `msgpack:"lost,omitempty"`
}

func (m Member) moves() bool { return m.State != Active && m.State != Arriving }

// Owns reports whether the member is on the ring that holds the data now.
func (m Member) Owns() bool { return m.State == Active || m.State == Leaving }

// Map is the cluster's shape at one epoch. Change it only inside Edit.
type Map struct {
	Cluster ClusterID `msgpack:"cluster"`
	Epoch   uint64    `msgpack:"epoch"`
	N       int       `msgpack:"n"` // copies, where a space does not say
	Members []Member  `msgpack:"members"`
	// Voters is how many members vote in ZAB, once there are enough.
	Voters int `msgpack:"voters"`
	// Founders are ZAB's first voters. Later changes are in its own log.
	Founders []NodeID `msgpack:"founders"`

	// MoveEpoch is the epoch at which the move under way last changed its goal. What a node
	// fetched for it since then still counts.
	MoveEpoch uint64 `msgpack:"move_epoch"`

	Spaces    map[record.Space]Space `msgpack:"spaces"`
	LastShelf record.Shelf           `msgpack:"last_shelf"`
	// Catalog holds what front ends declare beside tables, such as keyspaces.
	Catalog map[string][]byte `msgpack:"catalog,omitempty"`
	// Users is package auth's. It holds password hashes, so it is shown to nobody.
	Users []byte `msgpack:"users,omitempty"`

	// Floor is the earliest time that a new write may bear. Horizon follows it: every
	// replica has every write from before the horizon, so tombstones that old can go.
	Floor   record.Time `msgpack:"floor"`
	Horizon record.Time `msgpack:"horizon"`

	// Restoring names the backup that is being restored, and Restored the last that was.
	Restoring uint64 `msgpack:"restoring,omitempty"`
	Restored  uint64 `msgpack:"restored,omitempty"`

	current, next *Ring // the same unless members are moving
	edges         [][]byte
}

// Found returns the first map of a cluster. Only ID, Name and Zone of the members are read.
func Found(cluster ClusterID, n, voters int, members []Member) *Map {
	m := &Map{Cluster: cluster, Epoch: 1, N: n, Voters: voters}
	for _, member := range members {
		member.State, member.Tokens = Active, m.ChooseTokens(member)
		m.Members = append(m.Members, member)
	}
	for len(m.Founders) < m.voterCount(Active) {
		m.Founders = append(m.Founders, m.bestVoter(m.Founders, func(NodeID) bool { return true }))
	}
	m.rebalance()
	m.FinishMove()
	m.buildRings()
	return m
}

// Ring places tokens on members.
type Ring = ring.Ring[NodeID]

// Ring returns the ring that holds the data now.
func (m *Map) Ring() *Ring { return m.current }

// NextRing returns the ring as it will be once members have moved.
func (m *Map) NextRing() *Ring { return m.next }

// Member finds a member by id, or returns nil.
func (m *Map) Member(id NodeID) *Member {
	if i := slices.IndexFunc(m.Members, func(member Member) bool { return member.ID == id }); i >= 0 {
		return &m.Members[i]
	}
	return nil
}

// Expects reports whether a node is a member that is up, or may come back.
func (m *Map) Expects(id NodeID) bool {
	member := m.Member(id)
	return member != nil && !member.Lost
}

// Name returns a member's name, or else the id.
func (m *Map) Name(id NodeID) string {
	if member := m.Member(id); member != nil {
		return member.Name
	}
	return id.String()
}

// Edit returns the map of the next epoch, as change leaves a deep copy of this one.
func (m *Map) Edit(change func(*Map) error) (*Map, error) {
	next, err := Decode(m.Encode())
	if err != nil {
		return nil, err
	}
	next.Epoch++
	if err := change(next); err != nil {
		return nil, err
	}
	if !slices.Equal(next.memberChanges(), m.memberChanges()) {
		next.Refresh()
	} else {
		next.buildRings()
	}
	if !slices.Equal(next.moveGoal(), m.moveGoal()) {
		next.MoveEpoch = next.Epoch
	}
	return next, nil
}

const formatVersion = 1

// Encode returns a version byte and the map in msgpack.
func (m *Map) Encode() []byte { return append([]byte{formatVersion}, codec.Marshal(m)...) }

// Decode reads what Encode wrote.
func Decode(b []byte) (*Map, error) {
	r := codec.NewReader(b)
	if version := r.Byte(); version != formatVersion {
		return nil, fmt.Errorf("cluster map has format version %d, and this dynd reads only version %d", version, formatVersion)
	}
	m := &Map{}
	if err := codec.Unmarshal(r.Rest(), m); err != nil {
		return nil, fmt.Errorf("read cluster map: %w", err)
	}
	if m.Spaces == nil {
		m.Spaces = map[record.Space]Space{}
	}
	m.buildRings()
	return m, nil
}
