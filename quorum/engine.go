// Package quorum replicates records as Dynamo does. A write goes to all N owners and is
// acknowledged once W have synced it; a read asks R, and repairs what differs before it
// answers. Unlike in Dynamo, quorums are strict unless a request says otherwise: a hint
// is kept for a missing owner, and counts for nothing.
//
// Every call between nodes bears the epoch of the caller's map and is served only at that
// epoch, which is what lets ownership change and tombstones go under load.
package quorum

import (
	"context"
	"errors"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"dynring/record"
	"dynring/storage"
	"dynring/topology"
	"dynring/transport"
)

// Config is what an Engine is handed.
type Config struct {
	Self      topology.NodeID
	Store     *storage.Store
	Transport *transport.Transport
	Maps      *Maps
	// CatchUp returns once Maps has reached an epoch that a peer is known to have.
	CatchUp   func(ctx context.Context, from topology.NodeID, epoch uint64) error
	Timeout   time.Duration // of one request
	HintLimit int64         // bytes of hints on this node; more are dropped, and left to repair
	ReadBytes int64         // bounds the large records that this node's requests are reading; 0 means 64 MiB
	Log       *slog.Logger
}

// Stats counts what an Engine has done since it started.
type Stats struct {
	SpareReads, ReadRepairs                   atomic.Uint64
	HintsStored, HintsDelivered, HintsDropped atomic.Uint64
}

// Engine coordinates requests, and serves as a replica for other coordinators.
type Engine struct {
	Stats Stats

	cfg     Config
	models  record.Models
	minters map[record.Kind]Minter
	peers   peerHealth
	hints   hints
	reads   readMemory
	waiting atomic.Int64 // goroutines that serve calls
	idlers  atomic.Int64
	idle    chan func() // hands work to one of them

	ctx    context.Context
	cancel context.CancelFunc
	tasks  sync.WaitGroup
}

// New returns an engine that is idle until Start.
func New(cfg Config) *Engine {
	e := &Engine{cfg: cfg, models: record.Models{}, minters: map[record.Kind]Minter{}, idle: make(chan func())}
	e.ctx, e.cancel = context.WithCancel(context.Background())
	e.hints.open(e)
	e.reads.open(cfg.ReadBytes)
	return e
}

// Register sets the model of a kind of record, before Start. A model that is also a
// Minter can be used with Mint.
func (e *Engine) Register(kind record.Kind, model record.Model) {
	e.models[kind] = model
	if minter, ok := model.(Minter); ok {
		e.minters[kind] = minter
	}
}

// Start begins to serve peers and to deliver hints.
func (e *Engine) Start() {
	e.handle(transport.MethodRead, e.serveRead)
	e.handle(transport.MethodWrite, e.serveWrite)
	e.handle(transport.MethodMint, e.serveMint)
	e.handle(transport.MethodScan, e.serveScan)
	e.handle(transport.MethodSpaces, e.serveSpaces)
	e.tasks.Go(e.hints.deliverLoop)
}

// Close waits for all work on the store. Close the transport first, so that writes still
// on their way become hints.
func (e *Engine) Close() {
	e.cancel()
	e.tasks.Wait()
	e.cfg.Maps.close()
}

// Map returns the current cluster map.
func (e *Engine) Map() (*topology.Map, error) {
	if m := e.cfg.Maps.Current(); m != nil {
		return m, nil
	}
	return nil, errNoMap
}

// Model returns the model of a key.
func (e *Engine) Model(key record.Key) (record.Model, error) {
	if model, ok := e.models[key.Kind()]; ok {
		return model, nil
	}
	return nil, Errorf(ErrInvalid, "this dynd does not know records of kind %q", key.Kind())
}

// Options are the choices of one request.
type Options struct {
	Level Level
	// Sloppy lets other nodes stand in for owners, and makes do with those in reach.
	Sloppy bool
}

// request is one read or write that this node coordinates.
type request struct {
	*Engine
	Options
	ctx      context.Context
	deadline time.Time
	lease    Lease         // on the map that the request began under
	m        *topology.Map // the one that it now goes by
	allowed  allowance     // of the present round of reads
	writing  bool          // so what it reads goes to no client
}

func (e *Engine) begin(ctx context.Context, o Options) (*request, error) {
	lease, err := e.cfg.Maps.Lease()
	if err != nil {
		return nil, err
	}
	return e.newRequest(ctx, o, lease, e.cfg.Timeout), nil
}

func (e *Engine) newRequest(ctx context.Context, o Options, lease Lease, timeout time.Duration) *request {
	return &request{Engine: e, Options: o, ctx: ctx, deadline: time.Now().Add(timeout), lease: lease, m: lease.Map}
}

func (r *request) end() { r.lease.Release() }

// caughtUp reports whether err, after which nothing was written, may have come of an
// outdated map, and the request now has a newer one.
func (r *request) caughtUp(err error) bool {
	return errors.Is(err, ErrUnavailable) && r.takeNewerMap(err)
}

// takeNewerMap goes on to the map that this node has got meanwhile, or that err tells of.
// Under the old one, owners that have since left only look dead.
func (r *request) takeNewerMap(err error) bool {
	ctx, cancel := context.WithDeadline(r.ctx, r.deadline)
	defer cancel()
	if stale, ok := errors.AsType[*staleError](err); ok && ctx.Err() == nil {
		_ = r.cfg.CatchUp(ctx, stale.node, r.m.Epoch+1) // if it fails, there is no newer map
	}
	m := r.cfg.Maps.Current()
	if m == r.m || ctx.Err() != nil {
		return false
	}
	r.m = m
	return true
}

// patience is how long a request that can do without a node waits for it.
func (e *Engine) patience() time.Duration { return e.cfg.Timeout / 10 }
