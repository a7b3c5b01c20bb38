package cluster

import (
	"context"
	"slices"
	"time"

	"dynring/topology"
	"dynring/wait"
)

// Fetcher brings a node the records that a move gives it.
type Fetcher interface {
	// Fill returns nil once this node has all that it must fetch under m. Each owner that it
	// reads has first stopped serving older epochs, so nothing is written behind its back.
	Fill(ctx context.Context, m *topology.Map, progress func(done, total float64)) error
}

// SetFetcher is called before Start.
func (c *Cluster) SetFetcher(f Fetcher) { c.fetcher = f }

// fetchState says how far this node has come with a move. It is not stored: after a
// restart the node fetches again, and finds little to do.
type fetchState struct {
	MoveEpoch uint64  `msgpack:"move_epoch"`
	Progress  float64 `msgpack:"progress"`
	Done      bool    `msgpack:"done"`
	Problem   string  `msgpack:"problem"`
}

const moveRetry = 500 * time.Millisecond

// fetchLoop does this node's part of every move.
func (c *Cluster) fetchLoop() {
	for c.ctx.Err() == nil {
		m, replaced := c.cfg.Maps.Watch()
		state := *c.fetched.Load()
		if !m.Moving() || state.Done && state.MoveEpoch == m.MoveEpoch {
			wait.ForOr(c.ctx, time.Hour, replaced)
			continue
		}
		if err := c.fetch(m); err != nil && c.cfg.Maps.Current().MoveEpoch == m.MoveEpoch && c.ctx.Err() == nil {
			if err.Error() != state.Problem {
				c.cfg.Log.Warn("the move waits", "error", err)
			}
			c.fetched.Store(&fetchState{m.MoveEpoch, c.fetched.Load().Progress, false, err.Error()})
			wait.ForOr(c.ctx, moveRetry, replaced)
		}
	}
}

// fetch gives up as soon as the move changes its goal.
func (c *Cluster) fetch(m *topology.Map) error {
	if slices.Contains(m.Fetchers(), c.self) {
		ctx, cancel := context.WithCancel(c.ctx)
		defer cancel()
		c.tasks.Go(func() {
			defer cancel()
			for now, replaced := c.cfg.Maps.Watch(); now.MoveEpoch == m.MoveEpoch && wait.ForOr(ctx, time.Hour, replaced); {
				now, replaced = c.cfg.Maps.Watch()
			}
		})
		progress := func(done, total float64) {
			c.fetched.Store(&fetchState{MoveEpoch: m.MoveEpoch, Progress: done / max(total, done, 1e-9)})
		}
		if err := c.fetcher.Fill(ctx, m, progress); err != nil {
			return err
		}
	}
	c.fetched.Store(&fetchState{MoveEpoch: m.MoveEpoch, Progress: 1, Done: true})
	return nil
}

// steer is the leader's duty: it has the voters follow membership, and ends each move
// when its time has come. All that it goes by is in the map, so any leader can take over.
func (c *Cluster) steer(ctx context.Context) {
	for ctx.Err() == nil {
		m, replaced := c.cfg.Maps.Watch()
		delay := time.Second
		if slices.ContainsFunc(m.Members, func(member topology.Member) bool { return member.State == topology.Arriving }) {
			delay /= 10
		}
		changed, err := c.steerVoters(ctx, m)
		busy := m.Moving() || slices.ContainsFunc(m.Members, func(member topology.Member) bool {
			return member.State == topology.Arriving && c.reaches(member.ID)
		})
		if err == nil && !changed && busy {
			err = c.steerMove(ctx, m)
		}
		if err != nil {
			c.cfg.Log.Debug("cannot steer yet", "error", err)
		}
		if changed || busy || c.votersWillChange(m) {
			delay = 50 * time.Millisecond * time.Duration(1+len(m.Members)/10)
		}
		wait.ForOr(ctx, delay, replaced)
	}
}

func (c *Cluster) steerVoters(ctx context.Context, m *topology.Map) (changed bool, err error) {
	group := c.cfg.Consensus.Group()
	add, remove := m.NextVoterChange(group.Voters, func(id topology.NodeID) bool {
		return id == c.self || slices.Contains(group.CaughtUp, id)
	})
	ctx, cancel := context.WithTimeout(ctx, changeTimeout)
	defer cancel()
	switch {
	case add != 0:
		c.cfg.Log.Info("adding a voter", "peer", m.Name(add))
		return true, c.cfg.Consensus.AddVoter(ctx, add)
	case remove != 0:
		c.cfg.Log.Info("removing a voter", "peer", m.Name(remove))
		return true, c.cfg.Consensus.RemoveVoter(ctx, remove)
	}
	return false, nil
}

func (c *Cluster) votersWillChange(m *topology.Map) bool {
	add, remove := m.NextVoterChange(c.cfg.Consensus.Group().Voters, c.reaches)
	return add != 0 || remove != 0
}

func (c *Cluster) steerMove(ctx context.Context, m *topology.Map) error {
	reports := c.Reports(ctx)
	states := newcomerStates(m, reports)
	if len(states) == 0 && (!m.Moving() || len(c.holdUps(m, reports)) > 0) {
		return nil
	}
	_, err := c.Change(ctx, func(next *topology.Map) error {
		if next.MoveEpoch != m.MoveEpoch {
			return ErrNoChange
		}
		if len(states) == 0 {
			next.FinishMove()
		}
		for id, state := range states {
			if member := next.Member(id); member != nil {
				member.State = state
			}
		}
		return nil
	})
	return err
}

// newcomerStates returns the newcomers that are to enter the move, or to step out of it.
func newcomerStates(m *topology.Map, reports map[topology.NodeID]Report) map[topology.NodeID]topology.State {
	states := map[topology.NodeID]topology.State{}
	isUp := func(id topology.NodeID) bool { _, up := reports[id]; return up }
	for _, member := range m.Members {
		switch report, up := reports[member.ID]; {
		case member.State == topology.Arriving && up && report.Epoch >= m.Epoch && !slices.ContainsFunc(report.Unreached, isUp):
			states[member.ID] = topology.Joining
		case member.State == topology.Joining && !up:
			states[member.ID] = topology.Arriving
		}
	}
	return states
}

// holdUps says, by node, what a move still waits for.
func (c *Cluster) holdUps(m *topology.Map, reports map[topology.NodeID]Report) map[topology.NodeID]string {
	reasons := map[topology.NodeID]string{}
	voters := c.cfg.Consensus.Group().Voters
	for _, member := range m.Members {
		switch report, up := reports[member.ID]; {
		case member.State != topology.Leaving:
		case !up && !member.Lost:
			reasons[member.ID] = "is down; start it, or run dynctl node remove again to go on without it"
		case report.Hints > 0:
			// One may be the only copy of a sloppy write.
			reasons[member.ID] = "still keeps hints; their owners must be up, or be removed"
		case slices.Contains(voters, member.ID):
			reasons[member.ID] = "still has a vote"
		}
	}
	for _, id := range m.Fetchers() {
		switch report, up := reports[id]; {
		case !up:
			reasons[id] = "is down; start, replace or remove it, or call the move off with dynctl node cancel"
		case report.Fetch.MoveEpoch == m.MoveEpoch && report.Fetch.Problem != "":
			reasons[id] = "cannot fetch its data: " + report.Fetch.Problem
		case report.Fetch.MoveEpoch != m.MoveEpoch || !report.Fetch.Done:
			reasons[id] = "is fetching its data"
		}
	}
	return reasons
}
