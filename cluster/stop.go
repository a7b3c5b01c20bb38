package cluster

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"dynring/status"
	"dynring/topology"
)

// CanStop says whether every quorum would hold without a member. It needs none itself, and
// reserves nothing: two members that can each stop may not both.
func (c *Cluster) CanStop(ctx context.Context, name string) (status.Stop, error) {
	if c.cfg.Maps.Current() == nil {
		return status.Stop{}, c.unformed()
	}
	reports := c.Reports(ctx)
	for id, report := range reports {
		if report.Epoch > c.cfg.Maps.Current().Epoch {
			if err := c.CatchUp(ctx, id, report.Epoch); err != nil {
				return status.Stop{}, err
			}
		}
	}
	m := c.cfg.Maps.Current()
	member, err := memberNamed(m, name)
	if err != nil {
		return status.Stop{}, err
	}
	return judgeStop(m, member.ID, reports, c.cfg.Consensus.Group(), c.cfg.Levels), nil
}

func judgeStop(m *topology.Map, stopping topology.NodeID, reports map[topology.NodeID]Report, group Group, levels Levels) status.Stop {
	absent := outOfService(m, reports)
	absent[stopping] = "would be stopped"
	// A node that has just come back answers before all the others use it.
	serving := maps.Clone(absent)
	for id, report := range reports {
		cutOff := slices.IndexFunc(report.Unreached, serving.spares)
		switch {
		case !serving.spares(id):
		case report.Stopping:
			absent[id] = "is stopping"
		case cutOff >= 0:
			absent[id] = "has no connection to " + m.Name(report.Unreached[cutOff])
		}
	}
	verdict := status.Stop{Reasons: shortfalls(m, levels, absent)}

	for id, report := range reports {
		if absent.spares(id) && !report.Led {
			absent[id] = "is not in step with a leader"
		}
	}
	if len(group.Voters) == 0 {
		verdict.Reasons = append(verdict.Reasons, "the node that was asked does not know the voters yet; ask again, or ask another")
	} else if reason := voteShortfall(m, group.Voters, absent); reason != "" {
		verdict.Reasons = append(verdict.Reasons, reason)
	}
	verdict.Safe = len(verdict.Reasons) == 0

	report, up := reports[stopping]
	note := func(applies bool, text string) {
		if applies {
			verdict.Notes = append(verdict.Notes, m.Name(stopping)+" "+text)
		}
	}
	note(!up, "is down already")
	note(up && group.Leader == stopping, "is the leader, so coordination pauses for an election")
	note(m.Moving() && (m.Member(stopping).State == topology.Leaving || slices.Contains(m.Fetchers(), stopping)), "takes part in the move under way, which may have to wait for it")
	note(report.Hints > 0, fmt.Sprintf("keeps %d hints, which wait on its disk until it is back", report.Hints))
	return verdict
}
