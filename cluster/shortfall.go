package cluster

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/dustin/go-humanize/english"

	"dynring/quorum"
	"dynring/record"
	"dynring/topology"
)

// absences says, for each member that quorums cannot count on, why not: "is down".
type absences map[topology.NodeID]string

func (a absences) spares(id topology.NodeID) bool { return a[id] == "" }

// explain says why those of the nodes that are absent are so.
func (a absences) explain(m *topology.Map, nodes []topology.NodeID) string {
	var causes []string
	for _, id := range nodes {
		if !a.spares(id) {
			causes = append(causes, m.Name(id)+" "+a[id])
		}
	}
	slices.Sort(causes)
	return listOf(slices.Compact(causes))
}

// outOfService returns the members that take no writes.
func outOfService(m *topology.Map, reports map[topology.NodeID]Report) absences {
	absent := absences{}
	for _, member := range m.Members {
		switch report, up := reports[member.ID]; {
		case member.Lost:
			absent[member.ID] = "has lost its data, which is still being rebuilt"
		case !up:
			absent[member.ID] = "is down"
		case report.DiskFree < report.DiskReserve:
			absent[member.ID] = "has a full disk"
		}
	}
	return absent
}

// ReachesQuorums reports whether this node is connected to enough replicas of every key. It asks nobody.
func (c *Cluster) ReachesQuorums() bool {
	m := c.cfg.Maps.Current()
	if m == nil {
		return false
	}
	absent := absences{}
	for _, member := range m.Members {
		if member.Lost || !c.reaches(member.ID) {
			absent[member.ID] = "is out of reach"
		}
	}
	return len(shortfalls(m, c.cfg.Levels, absent)) == 0
}

// Levels gives the quorums that reads and writes in a space need unless they ask for others.
type Levels func(record.Space, topology.Space) (r, w quorum.Level)

// shortfall is a lack of replicas for some keys.
type shortfall struct {
	have, need int
	causes     string
}

// shortfalls describes the buckets and tables that lack a quorum for some of their keys.
func shortfalls(m *topology.Map, levels Levels, absent absences) (lines []string) {
	if len(absent) == 0 {
		return nil
	}
	type layout struct {
		n, nextN int
		r, w     quorum.Level
	}
	hashed := map[layout]shortfall{} // a thousand tables have a few layouts among them
	spaces := map[shortfall][]string{}
	check := func(name string, s topology.Space, r, w quorum.Level) {
		l := layout{s.N, s.NextN, r, w}
		worst, known := hashed[l]
		if s.Ordered() {
			worst = worstShortfall(m, s, absent, r, w)
		} else if !known {
			worst = worstShortfall(m, s, absent, r, w)
			hashed[l] = worst
		}
		if worst.have < worst.need {
			spaces[worst] = append(spaces[worst], name)
		}
	}
	check("buckets with default settings", topology.Space{N: m.N}, quorum.Default, quorum.Default)
	for _, name := range slices.Sorted(maps.Keys(m.Spaces)) {
		r, w := levels(name, m.Spaces[name])
		if s := m.Spaces[name]; name.Kind() != record.KindBucket {
			check("table "+name.Name(), s, r, w)
		} else if (layout{s.N, s.NextN, r, w}) != (layout{n: m.N}) {
			check(fmt.Sprintf("bucket %q", name.Name()), s, r, w)
		}
	}
	for s, names := range spaces {
		lines = append(lines, fmt.Sprintf("some keys of %s are left with %d of the %s that they need, as %s", listOf(names), s.have, english.Plural(s.need, "replica", ""), s.causes))
	}
	slices.Sort(lines)
	return lines[:min(len(lines), mostListed)]
}

func worstShortfall(m *topology.Map, s topology.Space, absent absences, levels ...quorum.Level) (worst shortfall) {
	for _, span := range m.Spans(s) {
		for _, level := range levels {
			if have, need := level.Tally(span.Placement, absent.spares); need-have > worst.need-worst.have {
				worst = shortfall{have, need, absent.explain(m, span.Nodes())}
			}
		}
	}
	return worst
}

// voteShortfall says why ZAB has no majority, or nothing if it has one.
func voteShortfall(m *topology.Map, voters []topology.NodeID, absent absences) string {
	have, need := quorum.Majority.Tally(topology.Placement{Owners: voters}, absent.spares)
	if len(voters) == 0 || have >= need {
		return ""
	}
	return fmt.Sprintf("locks, configuration, ZooKeeper clients and changes to the cluster are left with %d of the %s that they need, as %s",
		have, english.Plural(need, "voter", ""), absent.explain(m, voters))
}

const mostListed = 5

// listOf joins items into a phrase of bounded length.
func listOf(items []string) string {
	if len(items) > mostListed {
		items = append(slices.Clone(items[:mostListed-1]), fmt.Sprintf("%d more", len(items)-mostListed+1))
	}
	if last := len(items) - 1; last > 0 {
		return strings.Join(items[:last], ", ") + " and " + items[last]
	}
	return strings.Join(items, "")
}
