package cluster

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"dynring/quorum"
	"dynring/record"
	"dynring/topology"
)

func majorities(record.Space, topology.Space) (r, w quorum.Level) {
	return quorum.Default, quorum.Default
}

// healthy returns a cluster of nodes n1, n2... in the given zones, and what they report.
func healthy(zones ...string) (*topology.Map, map[topology.NodeID]Report, Group) {
	var members []topology.Member
	reports := map[topology.NodeID]Report{}
	for i, zone := range zones {
		id := topology.NodeID(i + 1)
		members, reports[id] = append(members, topology.Member{ID: id, Name: fmt.Sprint("n", i+1), Zone: zone}), Report{Led: true}
	}
	m := topology.Found(1, 3, 3, members)
	return m, reports, Group{Leader: 1, Voters: m.Founders}
}

func TestANodeOfAZoneThatIsDownAlreadyCanStopUnlessItsVoteIsNeeded(t *testing.T) {
	m, reports, group := healthy("a", "b", "c", "a", "b", "c")
	delete(reports, 4)
	require.True(t, judgeStop(m, 1, reports, group, majorities).Safe)
	require.False(t, judgeStop(m, 2, reports, group, majorities).Safe)

	reports[2] = Report{}
	require.Equal(t, []string{"locks, configuration, ZooKeeper clients and changes to the cluster are left with 1 of the 2 voters that they need, " +
		"as n1 would be stopped and n2 is not in step with a leader"}, judgeStop(m, 1, reports, group, majorities).Reasons)
}

func TestNodesThatAreStoppingOrApartDoNotCount(t *testing.T) {
	for cause, report := range map[string]Report{
		"n2 is stopping":             {Led: true, Stopping: true},
		"n2 has no connection to n3": {Led: true, Unreached: []topology.NodeID{1, 3}},
	} {
		m, reports, group := healthy("a", "a", "a")
		reports[2] = report
		require.Contains(t, judgeStop(m, 1, reports, group, majorities).Reasons[0], cause)
	}
}

func TestAMoveNeedsAQuorumOfTheOwnersToBeToo(t *testing.T) {
	m, reports, group := healthy("a", "b", "c", "a")
	delete(reports, 4)
	group.Voters = []topology.NodeID{2}
	require.True(t, judgeStop(m, 1, reports, group, majorities).Safe)

	// Without zone c, the two nodes of zone a share keys.
	m, err := m.Edit(func(m *topology.Map) error { m.Member(3).State = topology.Leaving; return nil })
	require.NoError(t, err)
	require.False(t, judgeStop(m, 1, reports, group, majorities).Safe)
}

func TestAThousandTablesMakeOneReason(t *testing.T) {
	m, reports, group := healthy("a", "a", "a")
	m.Spaces = map[record.Space]topology.Space{}
	for i := range 1000 {
		m.Spaces[record.NewSpace(record.KindTable, fmt.Sprint("t", i))] = topology.Space{N: 2}
	}
	reasons := judgeStop(m, 1, reports, group, majorities).Reasons
	require.Len(t, reasons, 1)
	require.Contains(t, reasons[0], "table t0, table t1, table t2, table t3 and 996 more")
}

func TestOnlyAZoneWhoseLossCostsAQuorumIsNamed(t *testing.T) {
	for zones, want := range map[string]int{"aaa": 0, "abc": 0, "aabc": 0, "ab": 0, "aab": 1, "aabb": 2} {
		m, _, _ := healthy(strings.Split(zones, "")...)
		require.Len(t, zoneAdvice(m), want, zones)
	}
	m, _, _ := healthy("a", "a", "b", "b", "c")
	m.N = 5
	require.Empty(t, zoneAdvice(m), "three of five copies outlive any zone")
}
