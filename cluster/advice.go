package cluster

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/dustin/go-humanize"

	"dynring/quorum"
	"dynring/status"
	"dynring/topology"
)

// advise says what is wrong, and what to do about it.
func advise(s *status.Cluster, m *topology.Map, reports map[topology.NodeID]Report, group Group, levels Levels) {
	var downVoters []string
	for _, member := range m.Members {
		report, up := reports[member.ID]
		if up {
			s.Advise(status.Warning, nodeAdvice(member.Name, report)...)
			continue
		}
		if !member.Lost {
			s.Advise(status.Warning, fmt.Sprintf("%s is down: start it; or replace it by starting an empty node under its name; or run dynctl node remove %[1]s", member.Name))
		}
		if slices.Contains(group.Voters, member.ID) {
			downVoters = append(downVoters, member.Name)
		}
	}
	s.Advise(status.Warning, zoneAdvice(m)...)
	if len(downVoters) > 0 && 2*len(downVoters) >= len(group.Voters) {
		s.Advise(status.Critical, "too few voters are up for locks, configuration and changes to the cluster: start them; only if their disks are gone for good, "+
			"stop a surviving node and run there: dynd recover --lost "+strings.Join(downVoters, ","))
	} else if group.Leader == 0 {
		s.Advise(status.Warning, "this node knows no leader, so its locks and configuration wait: if that lasts, check the connections between the voters")
	}
	s.Advise(status.Critical, shortfalls(m, levels, outOfService(m, reports))...)
	if m.Restoring != 0 {
		s.Advise(status.Critical, "a restore is unfinished, so only admin can log in: if dynctl restore has stopped, run it again")
	}
}

func nodeAdvice(name string, r Report) (lines []string) {
	if r.Skewed {
		lines = append(lines, name+"'s clock is far from the others', so it refuses what depends on the time: set it right")
	}
	const remedy = "free some space, enlarge the disk, delete data or add a node"
	// A quarter of its data is what a node may gain when one of five is removed.
	switch room := r.DiskFree - r.DiskReserve; {
	case room < 0:
		lines = append(lines, fmt.Sprintf("%s's disk is full, so it refuses writes: %s", name, remedy))
	case room < max(r.DiskUsed/4, r.DiskReserve):
		lines = append(lines, fmt.Sprintf("%s's disk is filling, and it will refuse writes after %s more: %s", name, humanize.IBytes(uint64(room)), remedy))
	}
	return lines
}

// zoneAdvice names the zones whose loss would cost some keys their majority. A cluster in
// one zone has not asked to outlive it.
func zoneAdvice(m *topology.Map) (lines []string) {
	zoneOf, zones := map[topology.NodeID]string{}, map[string]bool{}
	for _, member := range m.Members {
		zoneOf[member.ID] = member.Zone
		if member.State != topology.Leaving && member.State != topology.Arriving {
			zones[member.Zone] = true
		}
	}
	counts := map[int]bool{m.N: true}
	for _, s := range m.Spaces {
		counts[s.N] = true
	}
	told := map[string]bool{}
	for _, n := range slices.Sorted(maps.Keys(counts)) {
		if len(zones) < 2 || len(zones) >= n {
			continue
		}
		for _, token := range m.NextRing().Tokens() {
			owners, copies := m.NextRing().Owners(token, n), map[string]int{}
			for _, id := range owners {
				copies[zoneOf[id]]++
			}
			for zone, held := range copies {
				if held > 1 && len(owners)-held < quorum.Majority.Of(len(owners)) && !told[zone] {
					told[zone] = true
					lines = append(lines, fmt.Sprintf("zone %s holds %d of the %d copies of some keys, which lose their quorum if it fails: add nodes in another zone", zone, held, len(owners)))
				}
			}
		}
	}
	slices.Sort(lines)
	return lines
}
