package cluster

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"dynring/antientropy"
	"dynring/codec"
	"dynring/record"
	"dynring/topology"
	"dynring/transport"
	"dynring/wait"
)

const (
	// The floor stays purgeLag behind the slowest clock, so that new writes are well above it.
	purgeLag = 20 * time.Second
	// The leader looks for something to purge every purgePoll. A round changes the map three
	// times and compares all replicas, so the next waits for purgeRest.
	purgePoll = 10 * time.Second
	purgeRest = 20 * time.Second
)

var errRoundOver = errors.New("the owners have changed")

// step is something that each member is asked to do. The numbers are on the wire.
type step uint8

const (
	stepFence   step = iota // finish all work under older maps
	stepHints               // deliver all hints
	stepPrepare             // fetch all that other replicas have, and drop what is not owned
	stepVouch               // deliver all hints, and note on disk that the floor may become the horizon
	stepScrub
	stepCompare
)

type stepCall struct {
	Step  step        `msgpack:"step"`
	Epoch uint64      `msgpack:"epoch"`
	Floor record.Time `msgpack:"floor"`
}

// Upkeep is the repair work that takes all members: moving the horizon, and repair on demand.
type Upkeep struct {
	*Cluster
	repairer *antientropy.Repairer
	prepared atomic.Int64 // the last floor that this process has done stepPrepare for

	mu  sync.Mutex
	run *repairRun // the last that was started here
}

// NewUpkeep joins a repairer to the cluster, before Open.
func NewUpkeep(c *Cluster, repairer *antientropy.Repairer) *Upkeep {
	u := &Upkeep{Cluster: c, repairer: repairer}
	c.SetFetcher(repairer)
	c.AddReporter(func(r *Report) { r.Repair, r.Due = repairer.Report(), repairer.Due() })
	c.WhileLeading(u.purgeLoop)
	c.handle(transport.MethodStep, func(r transport.Request) (any, error) {
		var call stepCall
		if err := codec.Unmarshal(r.Body, &call); err != nil {
			return nil, err
		}
		if err := c.CatchUp(c.ctx, r.From, call.Epoch); err != nil {
			return nil, err
		}
		return true, u.take(c.ctx, call)
	})
	return u
}

func (u *Upkeep) purgeLoop(ctx context.Context) {
	for wait.For(ctx, purgePoll) {
		m := u.cfg.Maps.Current()
		floor, ok := u.nextFloor(ctx, m)
		if !ok {
			continue
		}
		if err := u.moveHorizon(ctx, m.MoveEpoch, floor); err != nil && ctx.Err() == nil {
			u.cfg.Log.Info("the purge of deleted data is put off", "error", err)
		}
		wait.For(ctx, purgeRest)
	}
}

// nextFloor reports whether a round can succeed now, and would free any space.
func (u *Upkeep) nextFloor(ctx context.Context, m *topology.Map) (record.Time, bool) {
	if m.Moving() || m.Restoring != 0 { // a restore may bring a delete before what it hides
		return 0, false
	}
	reports := u.Reports(ctx)
	floor, due := record.Never, record.Never
	for _, member := range m.Members {
		report, up := reports[member.ID]
		if !up || len(report.Unreached) > 0 {
			return 0, false
		}
		if floor = min(floor, record.TimeOf(report.Clock.Add(-purgeLag))); report.Due >= m.Horizon {
			due = min(due, report.Due)
		}
	}
	floor = max(floor, m.Floor)
	return floor, due < floor
}

// moveHorizon is one round. Nothing of it is stored but the floor, which does no harm alone,
// so a round that fails is simply begun again.
func (u *Upkeep) moveHorizon(ctx context.Context, moveEpoch uint64, floor record.Time) error {
	stages := []struct {
		edit  func(*topology.Map)
		steps []step
	}{
		// No new write is below the floor. Those in flight end, on replicas or as hints; the
		// hints reach replicas; and each replica takes what the others have.
		{func(m *topology.Map) { m.Floor = max(m.Floor, floor) }, []step{stepFence, stepHints, stepPrepare}},
		// Copies that were read before then may lack a tombstone. They too must arrive, or be
		// refused, while the tombstone is still there to meet them.
		{func(*topology.Map) {}, []step{stepFence, stepVouch}},
		{func(m *topology.Map) { m.Horizon = max(m.Horizon, floor) }, nil},
	}
	for _, stage := range stages {
		m, err := u.Change(ctx, func(m *topology.Map) error {
			if m.MoveEpoch != moveEpoch {
				return errRoundOver
			}
			stage.edit(m)
			return nil
		})
		for _, step := range stage.steps {
			if err == nil {
				err = errors.Join(u.everyMember(ctx, m, stepCall{step, m.Epoch, floor})...)
			}
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// everyMember has all members take a step at once, and returns the error of each.
func (u *Upkeep) everyMember(ctx context.Context, m *topology.Map, call stepCall) []error {
	failures := make([]error, len(m.Members))
	var calls sync.WaitGroup
	for i, member := range m.Members {
		calls.Go(func() {
			var err error
			if member.ID == u.self {
				err = u.take(ctx, call)
			} else {
				_, err = ask[bool](ctx, u.Cluster, member.ID, transport.MethodStep, call)
			}
			if err != nil {
				failures[i] = fmt.Errorf("%s: %w", member.Name, err)
			}
		})
	}
	calls.Wait()
	return failures
}

func (u *Upkeep) take(ctx context.Context, call stepCall) error {
	switch call.Step {
	case stepFence:
		return u.cfg.Maps.Drain(ctx, call.Epoch)
	case stepHints:
		return u.repairer.DeliverHints(ctx)
	case stepPrepare:
		err := u.repairer.PrepareHorizon(ctx, call.Epoch)
		if err == nil {
			u.prepared.Store(int64(call.Floor))
		}
		return err
	case stepVouch:
		// The node may have started again since, on an older disk.
		if record.Time(u.prepared.Load()) != call.Floor {
			return errors.New("the node has restarted")
		}
		if err := u.repairer.DeliverHints(ctx); err != nil {
			return err
		}
		if err := u.repairer.Stamp(call.Floor); err != nil {
			return err
		}
		return u.vouch(call.Floor)
	case stepScrub:
		return u.repairer.Scrub(ctx)
	case stepCompare:
		return u.repairer.Pass(ctx)
	}
	return fmt.Errorf("step %d is unknown to this dynd", call.Step)
}
