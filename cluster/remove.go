package cluster

import (
	"context"
	"errors"
	"fmt"
	"hash/crc32"
	"slices"

	"dynring/quorum"
	"dynring/status"
	"dynring/topology"
)

// Why a change of members is refused.
var (
	ErrNoMember = errors.New("no such member")
	ErrRefused  = errors.New("refused")
)

func memberNamed(m *topology.Map, name string) (*topology.Member, error) {
	if member := named(m, name); member != nil {
		return member, nil
	}
	return nil, quorum.Errorf(ErrNoMember, "no member is named %.100q; dynctl status lists them", name)
}

// PlanRemoval says what Remove would do.
func (c *Cluster) PlanRemoval(ctx context.Context, name string) (plan status.Removal, err error) {
	m := c.cfg.Maps.Current()
	if m == nil {
		return plan, c.unformed()
	}
	reports := c.Reports(ctx)
	_, err = m.Edit(func(next *topology.Map) error {
		plan, err = remove(next, name, reports)
		return err
	})
	return plan, err
}

// Remove starts to take a member out, live or dead. If agreed names a plan, the removal
// must still be that one.
func (c *Cluster) Remove(ctx context.Context, name, agreed string, force bool) (plan status.Removal, err error) {
	if c.cfg.Maps.Current() == nil {
		return plan, c.unformed()
	}
	reports := c.Reports(ctx)
	_, err = c.Change(ctx, func(next *topology.Map) (err error) {
		switch plan, err = remove(next, name, reports); {
		case err != nil:
			return err
		case agreed != "" && agreed != plan.Plan:
			return quorum.Errorf(ErrRefused, "the cluster has changed since the plan was made; look at the new one")
		case plan.NeedsForce != "" && !force:
			return quorum.Errorf(ErrRefused, "%s", plan.NeedsForce)
		}
		return nil
	})
	return plan, err
}

// remove makes the change and describes it, so that plan and result cannot differ.
func remove(m *topology.Map, name string, reports map[topology.NodeID]Report) (status.Removal, error) {
	member, err := memberNamed(m, name)
	if err != nil {
		return status.Removal{}, err
	}
	_, up := reports[member.ID]
	owned := member.State == topology.Active || member.State == topology.Rebuilding
	dismiss(m, member, !up)
	if !slices.ContainsFunc(m.Members, func(other topology.Member) bool { return other.State == topology.Active }) {
		return status.Removal{}, quorum.Errorf(ErrRefused, "%s is the last active node; add another first, and wait until it is active", name)
	}
	plan, staying := describeRemoval(m)
	plan.Down = !up
	var used int64
	for _, report := range reports {
		used += report.DiskUsed
	}
	for _, change := range plan.Nodes {
		// A share counts copies, and there are fewer of those once there are fewer than N nodes.
		gain := change.After*float64(min(m.N, staying)) - change.Before*float64(min(m.N, len(m.Members)))
		plan.Bytes += int64(max(0, gain) * float64(used) / float64(min(m.N, len(reports))))
	}
	if n := mostCopies(m); owned && staying < n {
		plan.NeedsForce = fmt.Sprintf("that would leave %d nodes for %d copies; to replace %s, stop it and start an empty node under its name; "+
			"to go on with fewer copies, use --force", staying, n, name)
	}
	return plan, nil
}

func mostCopies(m *topology.Map) int {
	n := m.N
	for _, s := range m.Spaces {
		n = max(n, s.N, s.NextN)
	}
	return n
}

// describeRemoval describes the move in a map that is being edited, and counts who stays.
func describeRemoval(m *topology.Map) (plan status.Removal, staying int) {
	m.Refresh()
	before, after := ownership(m, m.Ring()), ownership(m, m.NextRing())
	sum := crc32.NewIEEE()
	for _, member := range m.Members {
		plan.Nodes = append(plan.Nodes, status.Change{Name: member.Name, Before: before[member.ID], After: after[member.ID]})
		_, _ = fmt.Fprint(sum, member.ID, member.State, member.Lost)
	}
	plan.Plan = fmt.Sprintf("%08x", sum.Sum32())

	var some, all bool
	spaces := []topology.Space{{N: m.N}}
	for _, s := range m.Spaces {
		spaces = append(spaces, s)
	}
	for _, s := range spaces {
		for _, span := range m.Spans(s) {
			left := len(slices.DeleteFunc(slices.Clone(span.Owners), func(id topology.NodeID) bool { return !m.Expects(id) }))
			some = some || len(span.Owners)-left >= quorum.Majority.Of(len(span.Owners))
			all = all || left == 0
		}
	}
	if all {
		plan.Warnings = append(plan.Warnings, "some keys have all their copies on nodes that are gone, and will be lost")
	}
	if some {
		plan.Warnings = append(plan.Warnings, "some keys have a majority of their copies on nodes that are gone; acknowledged writes that had reached only those will be lost")
	}
	return plan, len(after)
}

// Cancel calls off a member's join or removal. Until a move ends, its old owners have
// every write, so there is nothing to undo.
func (c *Cluster) Cancel(ctx context.Context, name string) error {
	_, err := c.Change(ctx, func(m *topology.Map) error {
		member, err := memberNamed(m, name)
		if err != nil {
			return err
		}
		switch member.State {
		case topology.Active:
			return quorum.Errorf(ErrRefused, "%s is neither joining nor leaving; to take it out, use dynctl node remove", name)
		case topology.Arriving, topology.Joining, topology.Rebuilding:
			dismiss(m, member, false)
			member = named(m, name) // the one that it was to replace, if any
		case topology.Leaving:
		}
		if member != nil {
			member.State, member.Lost = topology.Active, false
		}
		return nil
	})
	return err
}
