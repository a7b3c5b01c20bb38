package quorum

import (
	"math/bits"
	"slices"
	"strconv"

	"dynring/topology"
)

// Level says how many owners must answer: a number from 1 to N, or one of the constants.
type Level int

// Levels that depend on N.
const (
	Default  Level = 0 // a majority, unless the bucket says otherwise
	Majority Level = -1
	All      Level = -2
)

// ParseLevel reads r or w as users write them.
func ParseLevel(s string) (Level, error) {
	switch s {
	case "":
		return Default, nil
	case "one":
		return 1, nil
	case "quorum":
		return Majority, nil
	case "all":
		return All, nil
	}
	n, err := strconv.ParseUint(s, 10, 8)
	if err != nil || n == 0 {
		return 0, Errorf(ErrInvalid, "%.40q is no quorum: give a number from 1 to N, one, quorum or all", s)
	}
	return Level(n), nil
}

func (l Level) String() string {
	switch l {
	case Default, Majority:
		return "quorum"
	case All:
		return "all"
	default:
		return strconv.Itoa(int(l))
	}
}

// Of returns how many of n owners the level asks for.
func (l Level) Of(n int) int {
	switch l {
	case Default, Majority:
		return n/2 + 1
	case All:
		return n
	default:
		return min(int(l), n)
	}
}

// Check refuses a level that a space with n copies cannot meet.
func (l Level) Check(n int) error {
	if l < All || int(l) > n {
		return Errorf(ErrInvalid, "a quorum of %d is more than the %d copies that are kept: give 1 to %d, one, quorum or all", l, n, n)
	}
	return nil
}

// votes is a set of a ballot's nodes, by index.
type votes uint64

func vote(i int) votes         { return 1 << i }
func (v votes) has(i int) bool { return v&vote(i) != 0 }
func (v votes) count() int     { return bits.OnesCount64(uint64(v)) }

// ballot decides whether a set of nodes is a quorum. During a move it must be one of both
// the owners and the owners to be, so a node that is still empty never decides anything.
type ballot struct {
	nodes          []topology.NodeID
	owners, next   votes
	need, needNext int
}

func newBallot(p topology.Placement, level Level) ballot {
	b := ballot{nodes: p.Nodes(), owners: vote(len(p.Owners)) - 1}
	for _, id := range p.Next {
		b.next |= vote(slices.Index(b.nodes, id))
	}
	return b.at(level)
}

// at returns the same ballot at another level.
func (b ballot) at(level Level) ballot {
	b.need = level.Of(b.owners.count())
	b.needNext = min(level.Of(b.next.count()), b.next.count())
	return b
}

// thorough returns the ballots of a read that misses as little as it can. It wants every
// owner, for the writes that asked for one copy, and needs enough to meet each majority.
func (b ballot) thorough() (wanted, least ballot) {
	least = b
	least.need, least.needNext = (b.owners.count()+1)/2, (b.next.count()+1)/2
	return b.at(All), least
}

func (b ballot) all() votes { return b.owners | b.next }

// among returns the ballot's nodes that are in a set.
func (b ballot) among(set map[topology.NodeID]bool) (v votes) {
	for i, id := range b.nodes {
		if set[id] {
			v |= vote(i)
		}
	}
	return v
}

func (b ballot) met(v votes) bool {
	return (v&b.owners).count() >= b.need && (v&b.next).count() >= b.needNext
}

// helps reports whether node i would bring v nearer to a quorum.
func (b ballot) helps(v votes, i int) bool {
	return b.owners.has(i) && (v&b.owners).count() < b.need || b.next.has(i) && (v&b.next).count() < b.needNext
}

// tally returns how many of v count, and how many must, in the list that falls short.
func (b ballot) tally(v votes) (have, need int) {
	if have = (v & b.owners).count(); have < b.need {
		return have, b.need
	}
	return (v & b.next).count(), b.needNext
}
