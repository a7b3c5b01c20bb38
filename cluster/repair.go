package cluster

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"dynring/quorum"
	"dynring/status"
	"dynring/topology"
	"dynring/wait"
)

// ErrNoRepair says that this node has no repair to report on.
var ErrNoRepair = errors.New("no repair has been started through this node since it started")

// repairRun is a repair on demand. It goes on when its client has left.
type repairRun struct {
	result status.RepairRun // guarded by the Upkeep's mu
	done   chan struct{}
}

// StartRepair has every member compare its records with all other replicas now, after
// rereading them if scrub is set. If this node is running such a repair, that one goes on.
func (u *Upkeep) StartRepair(scrub bool) error {
	m := u.cfg.Maps.Current()
	if m == nil {
		return u.unformed()
	}
	u.mu.Lock()
	defer u.mu.Unlock()
	if run := u.run; run != nil && !run.result.Done {
		if scrub && !run.result.Scrub {
			return quorum.Errorf(ErrRefused, "a repair without a scrub is under way; try again when it has ended")
		}
		return nil
	}
	run := &repairRun{status.RepairRun{ID: fmt.Sprintf("%016x", u.cfg.Random()), Scrub: scrub}, make(chan struct{})}
	u.run = run
	go func() {
		began, nodes := time.Now(), u.repair(u.ctx, m, scrub)
		u.mu.Lock()
		defer u.mu.Unlock()
		run.result.Done, run.result.Progress, run.result.Seconds, run.result.Nodes = true, 1, time.Since(began).Seconds(), nodes
		close(run.done)
	}()
	return nil
}

func (u *Upkeep) repair(ctx context.Context, m *topology.Map, scrub bool) (nodes []status.Repaired) {
	before, scrubs := u.Reports(ctx), make([]error, len(m.Members))
	if scrub {
		scrubs = u.everyMember(ctx, m, stepCall{Step: stepScrub, Epoch: m.Epoch})
	}
	comparisons := u.everyMember(ctx, m, stepCall{Step: stepCompare, Epoch: m.Epoch})
	after := u.Reports(ctx)
	for i, member := range m.Members {
		a, b := after[member.ID].Repair, before[member.ID].Repair
		node := status.Repaired{
			Name: member.Name, Damaged: max(0, a.Damaged-b.Damaged), Mended: max(0, a.Mended-b.Mended),
			Bytes: max(0, a.BytesReceived+a.BytesSent-b.BytesReceived-b.BytesSent),
		}
		if err := cmp.Or(scrubs[i], comparisons[i]); err != nil {
			node.Error = errors.Unwrap(err).Error()
		}
		if !member.Lost {
			nodes = append(nodes, node)
		}
	}
	slices.SortFunc(nodes, func(a, b status.Repaired) int { return strings.Compare(a.Name, b.Name) })
	return nodes
}

// AwaitRepair describes the last repair started here, once it has ended or after patience.
func (u *Upkeep) AwaitRepair(ctx context.Context, patience time.Duration) (status.RepairRun, error) {
	u.mu.Lock()
	run := u.run
	u.mu.Unlock()
	if run == nil {
		return status.RepairRun{}, ErrNoRepair
	}
	wait.ForOr(ctx, patience, run.done)
	u.mu.Lock()
	result := run.result
	u.mu.Unlock()
	if !result.Done {
		result.Task, result.Progress = slowest(u.Reports(ctx))
	}
	return result, nil
}

// slowest returns the earliest task that any node is at, and the least progress in it.
func slowest(reports map[topology.NodeID]Report) (task string, progress float64) {
	for _, task := range []string{status.TaskIndexing, status.TaskScrubbing, status.TaskComparing} {
		var shares []float64
		for _, report := range reports {
			if report.Repair.Task == task {
				shares = append(shares, report.Repair.Progress)
			}
		}
		if len(shares) > 0 {
			return task, slices.Min(shares)
		}
	}
	return status.TaskComparing, 0
}
