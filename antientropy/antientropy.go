// Package antientropy makes a node hold what the cluster map says it should: it fetches
// what other replicas have and this one lacks, drops what it no longer owns, purges what
// the horizon has passed, and rereads its disk for damage.
//
// Replicas are compared by Merkle trees, as in Dynamo. Unlike there, a hash is the sum of
// its records' digests, so it follows each write without reading anything, and any run of
// leaves has a hash: a move or a split rebuilds no tree. Data is only ever pulled, so each
// node sets its own pace.
package antientropy

import (
	"context"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"dynring/quorum"
	"dynring/record"
	"dynring/status"
	"dynring/storage"
	"dynring/topology"
	"dynring/transport"
	"dynring/wait"
)

// retryDelay is how long background work rests after a failure.
const retryDelay = 2 * time.Second

// Config is what a Repairer is handed.
type Config struct {
	Self      topology.NodeID
	Store     *storage.Store
	Transport *transport.Transport
	Maps      *quorum.Maps
	Engine    *quorum.Engine
	// CatchUp returns once Maps has reached an epoch that a peer is known to have.
	CatchUp func(ctx context.Context, from topology.NodeID, epoch uint64) error
	Now     func() time.Time // the wall clock, for reports only
	Timeout time.Duration    // of a client's request; a peer that is silent for a few is given up
	Log     *slog.Logger
}

// Stats counts what a Repairer has done since it started.
type Stats struct {
	BytesReceived atomic.Int64 // on connections that this node opened
	BytesSent     atomic.Int64 // likewise
	Mended        atomic.Int64 // records that a peer's copy changed
	Damaged       atomic.Int64 // records found unreadable, missing or reverted
	Dropped       atomic.Int64 // records that no longer belonged here
	Purged        atomic.Int64 // records that the horizon removed or shrank
}

// Repairer is one node's anti-entropy.
type Repairer struct {
	Stats Stats

	cfg      Config
	models   [256]record.Model
	pacer    pacer
	index    index
	passes   passes
	suspects suspects
	clean    gauge // the newest epoch for which nothing is left to drop

	beforeHorizon []func(context.Context) error

	ctx     context.Context
	cancel  context.CancelFunc
	closing sync.Mutex // orders the start of tasks with Close
	tasks   sync.WaitGroup
}

// New returns a repairer that is idle until Start.
func New(cfg Config) *Repairer {
	r := &Repairer{cfg: cfg}
	r.ctx, r.cancel = context.WithCancel(context.Background())
	r.pacer.maps = cfg.Maps
	r.index.init(r)
	r.passes.init(r)
	r.suspects.Repairer, r.suspects.keys = r, map[string]uint64{}
	return r
}

// BeforeHorizon adds, before Start, work that every member must finish once it has all the
// writes from before the floor, and before the horizon moves there.
func (r *Repairer) BeforeHorizon(work func(context.Context) error) {
	r.beforeHorizon = append(r.beforeHorizon, work)
}

// Start begins to serve peers and to work in the background, as soon as there is a map.
// The engine must have all its models.
func (r *Repairer) Start() {
	for kind := range r.models {
		r.models[kind], _ = r.cfg.Engine.Model(record.Key{byte(kind)}) // other kinds are no records
	}
	r.cfg.Store.Observe(r.index.observe)
	r.cfg.Transport.HandleStream(transport.ServiceRepair, r.serve)
	for _, loop := range []func(){r.index.maintain, r.passes.loop, r.tidyLoop} {
		r.tasks.Go(func() {
			for r.cfg.Maps.Current() == nil {
				if !wait.For(r.ctx, 100*time.Millisecond) {
					return
				}
			}
			loop()
		})
	}
}

// Close ends all work and waits for it. Close the engine and the store afterwards.
func (r *Repairer) Close() {
	r.closing.Lock()
	r.cancel()
	r.closing.Unlock()
	r.tasks.Wait()
}

// enter makes a caller's goroutine one that Close cancels and waits for, until it calls leave.
func (r *Repairer) enter(ctx context.Context) (_ context.Context, leave func()) {
	ctx, cancel := context.WithCancel(ctx)
	r.closing.Lock()
	defer r.closing.Unlock()
	if r.ctx.Err() != nil {
		cancel()
		return ctx, cancel
	}
	r.tasks.Add(1)
	stop := context.AfterFunc(r.ctx, cancel)
	return ctx, func() { stop(); cancel(); r.tasks.Done() }
}

// PrepareHorizon does this node's part in moving the horizon to the floor of an epoch that
// all members have fenced: it fetches all that other replicas have, and waits until it
// keeps no record that it does not own, which a purge would miss and a move bring back.
func (r *Repairer) PrepareHorizon(ctx context.Context, epoch uint64) error {
	ctx, leave := r.enter(ctx)
	defer leave()
	if err := r.Pass(ctx); err != nil {
		return err
	}
	for _, work := range r.beforeHorizon {
		if err := work(ctx); err != nil {
			return err
		}
	}
	return r.clean.await(ctx, epoch)
}

// DeliverHints is the engine's, in a way that Close waits for.
func (r *Repairer) DeliverHints(ctx context.Context) error {
	ctx, leave := r.enter(ctx)
	defer leave()
	if err := ctx.Err(); err != nil {
		return err
	}
	return r.cfg.Engine.DeliverHints(ctx)
}

// Stamp notes among the records that they are ready for a horizon at floor.
func (r *Repairer) Stamp(floor record.Time) error {
	ctx, leave := r.enter(r.ctx)
	defer leave()
	if err := ctx.Err(); err != nil {
		return err
	}
	return r.cfg.Store.Stamp(int64(floor))
}

// Due returns a time such that a horizon past it may free space on this node, or Never.
func (r *Repairer) Due() record.Time { return r.index.due() }

// Report says how far this node's data can be trusted, and what is being done about it.
func (r *Repairer) Report() status.Repair {
	report := status.Repair{
		Damaged: r.Stats.Damaged.Load(), Mended: r.Stats.Mended.Load(),
		BytesReceived: r.Stats.BytesReceived.Load(), BytesSent: r.Stats.BytesSent.Load(),
	}
	r.passes.report(&report)
	r.index.report(&report)
	return report
}
