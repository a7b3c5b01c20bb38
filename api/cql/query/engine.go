// Package query runs CQL statements on package table. Package syntax parses them, and package
// plan checks them against the schema; what is left for here is all that needs I/O.
// Every error that it returns is a *fault.Error.
package query

import (
	"context"
	"errors"
	"log/slog"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"dynring/api/cql/expr"
	"dynring/api/cql/fault"
	"dynring/api/cql/plan"
	"dynring/api/cql/schema"
	"dynring/api/cql/syntax"
	"dynring/auth"
	"dynring/quorum"
	"dynring/table"
)

// Config is what an Engine needs.
type Config struct {
	Tables     *table.Store
	Datacenter string
	Members    func() int // how many nodes the cluster has, up or down
	Builtin    []BuiltinKeyspace
	// Describe answers a DESCRIBE in full. keyspace is the one in use.
	Describe func(ctx context.Context, s *schema.Schema, keyspace string, d *syntax.Describe) (*Result, error)
	Now      func() time.Time
	Random   func() uint64
	Log      *slog.Logger
}

// Engine runs statements. It is safe for concurrent use.
type Engine struct {
	cfg     Config
	world   expr.World
	builtin []*schema.Keyspace
	virtual map[*schema.Table]VirtualTable

	loaded  atomic.Pointer[schema.Schema]
	loading sync.Mutex // so that a change is loaded once, however many requests meet it

	background context.Context
	stop       context.CancelFunc
	running    sync.WaitGroup
	forgetting chan struct{} // a slot for each entry that is being deleted from the batch log
}

// world is what functions see of the node.
type world struct{ cfg *Config }

func (w world) Now() time.Time { return w.cfg.Now() }
func (w world) Random() uint64 { return w.cfg.Random() }

func (w world) Timestamp() (int64, error) { return w.cfg.Tables.Timestamp() }

// New returns an engine.
func New(cfg Config) (*Engine, error) {
	e := &Engine{cfg: cfg, virtual: map[*schema.Table]VirtualTable{}, forgetting: make(chan struct{}, maxForgetting)}
	e.world = world{&e.cfg}
	for _, k := range cfg.Builtin {
		if err := e.addBuiltin(k); err != nil {
			return nil, err
		}
	}
	e.background, e.stop = context.WithCancel(context.Background())
	return e, nil
}

// Start begins to complete the logged batches that their coordinators left unfinished.
func (e *Engine) Start() { e.running.Go(e.replayBatches) }

// Close ends the engine's own work. No statement may be running.
func (e *Engine) Close() {
	e.stop()
	e.running.Wait()
}

// Schema returns the schema as this node knows it.
func (e *Engine) Schema() (*schema.Schema, error) {
	from, err := e.cfg.Tables.Schema()
	if s := e.loaded.Load(); err == nil && s != nil && s.Version == from.Version {
		return s, nil
	}
	e.loading.Lock()
	defer e.loading.Unlock()
	if from, err = e.cfg.Tables.Schema(); errors.Is(err, quorum.ErrUnavailable) {
		return nil, fault.Errorf(fault.Bootstrapping, "%v", err)
	} else if err != nil {
		return nil, fault.Errorf(fault.Server, "%v", err)
	}
	s := e.loaded.Load()
	if s == nil || s.Version != from.Version {
		s, err = schema.Load(from, e.builtin, s)
		e.loaded.Store(s)
	}
	return s, err
}

// AwaitSchema returns the schema once its version differs from that of known, which may be nil.
// If the context ends first, it returns that error.
func (e *Engine) AwaitSchema(ctx context.Context, known *schema.Schema) (*schema.Schema, error) {
	var from *table.Schema
	for {
		var err error
		if from, err = e.cfg.Tables.AwaitSchema(ctx, from); err != nil {
			return nil, err
		}
		if s, err := e.Schema(); err != nil || known == nil || s.Version != known.Version {
			return s, err
		}
	}
}

// Statement is a prepared statement. It follows changes of the schema by itself, and is safe for concurrent use.
type Statement struct {
	Binds        []ColumnSpec
	PartitionKey []uint16     // the markers that give it, if markers give all of it
	Columns      []ColumnSpec // of the result, if it is a SELECT
	Qualified    bool         // whether it means the same whatever keyspace is in use

	keyspace, text string
	needs          []auth.Grant
	latest         atomic.Pointer[checked]
}

// checked is a statement's plan for one version of the schema.
type checked struct {
	*plan.Plan
	version        [16]byte
	columnsChanged bool
}

// Prepare parses and checks a statement. keyspace is the one in use, if any. login, unless
// it is nil, must have the rights that the statement takes.
func (e *Engine) Prepare(login *auth.Login, keyspace, text string) (*Statement, error) {
	current, err := e.Schema()
	if err != nil {
		return nil, err
	}
	parsed, markers, err := syntax.Parse(text)
	if err != nil {
		return nil, err
	}
	s := &Statement{keyspace: keyspace, text: text, needs: e.needsOf(parsed, keyspace)}
	if login != nil {
		if err := s.Authorize(login); err != nil {
			return nil, err
		}
	}
	p, err := plan.Of(current, keyspace, parsed, markers)
	if err != nil {
		return nil, err
	}
	s.Binds, s.PartitionKey, s.Columns, s.Qualified = p.Binds, p.PartitionKey, p.Columns, p.Qualified
	s.latest.Store(&checked{Plan: p, version: current.Version})
	return s, nil
}

// check returns the statement's plan for the present schema.
func (e *Engine) check(s *Statement) (*checked, error) {
	current, err := e.Schema()
	if err != nil {
		return nil, err
	}
	if c := s.latest.Load(); c.version == current.Version {
		return c, nil
	}
	p, err := plan.New(current, s.keyspace, s.text)
	if err != nil {
		return nil, err
	}
	if !sameSpecs(p.Binds, s.Binds) {
		return nil, fault.Errorf(fault.Unprepared, "the types of the statement's markers have changed; prepare it again")
	}
	c := &checked{p, current.Version, !sameSpecs(p.Columns, s.Columns)}
	s.latest.Store(c)
	return c, nil
}

func sameSpecs(a, b []ColumnSpec) bool {
	return slices.EqualFunc(a, b, func(a, b ColumnSpec) bool { return a.Name == b.Name && a.Type.Same(b.Type) })
}

// Stale reports whether preparing the statement again would give other metadata, or an error.
func (e *Engine) Stale(s *Statement) bool {
	c, err := e.check(s)
	return err != nil || c.columnsChanged || !slices.Equal(c.PartitionKey, s.PartitionKey)
}

// Execute runs a statement.
func (e *Engine) Execute(ctx context.Context, s *Statement, o *Options) (Result, error) {
	c, err := e.check(s)
	if err != nil {
		return Result{}, err
	}
	values, err := bind(s.Binds, o.Values, o.Names)
	if err != nil {
		return Result{}, err
	}
	env := expr.Env{World: e.world, Values: values}
	switch action := c.Action.(type) {
	case *plan.Select:
		result, err := e.read(ctx, action, env, o)
		result.Kind, result.Columns, result.ColumnsChanged = Rows, c.Columns, c.columnsChanged
		return result, err
	case *plan.Write:
		w := e.newWriter(ctx, env, o)
		return w.finish(simpleWrite, action.AddTo(&w.Mutation, &w.env))
	case *plan.Batch:
		return e.newWriter(ctx, env, o).batch(action)
	case *plan.Truncate:
		return e.truncate(ctx, action.Table)
	case *syntax.Definition:
		return e.define(ctx, action)
	case *syntax.Use:
		return e.use(action.Keyspace)
	default:
		return e.describe(ctx, action.(*syntax.Describe), o)
	}
}

// bind returns the values in the order of the markers.
func bind(markers []ColumnSpec, values []Value, names []string) ([]Value, error) {
	if names == nil || len(names) != len(values) {
		if len(values) != len(markers) {
			return nil, fault.Invalidf("the statement has %d bind markers, but %d values were given", len(markers), len(values))
		}
		return values, nil
	}
	byName := make(map[string]Value, len(names))
	for i, name := range names {
		byName[name] = values[i]
	}
	ordered := make([]Value, len(markers))
	for i, marker := range markers {
		var ok bool
		if ordered[i], ok = byName[marker.Name]; !ok {
			return nil, fault.Invalidf("no value was given for the marker %s", marker.Name)
		}
	}
	return ordered, nil
}

func (e *Engine) use(keyspace string) (Result, error) {
	s, err := e.Schema()
	if err == nil && s.Keyspace(keyspace) == nil {
		err = schema.NoKeyspace(keyspace)
	}
	return Result{Kind: SetKeyspace, Keyspace: keyspace}, err
}

func (e *Engine) define(ctx context.Context, d *syntax.Definition) (Result, error) {
	setting := schema.Setting{Builtin: e.builtin, Known: e.loaded.Load(), Datacenter: e.cfg.Datacenter, Now: e.cfg.Now().UnixMicro(), NewID: [16]byte(expr.RandomUUID(e.world))}
	var change schema.Change
	err := e.cfg.Tables.ChangeSchema(ctx, func(edit *table.Edit) (err error) {
		change, err = schema.Apply(edit, d, setting)
		return err
	})
	if err != nil || change == (schema.Change{}) {
		return Result{Kind: Void}, writeFault(err, Quorum, 1, simpleWrite)
	}
	return Result{Kind: SchemaChange, Change: change}, nil
}

func (e *Engine) truncate(ctx context.Context, t *schema.Table) (Result, error) {
	err := e.cfg.Tables.ChangeSchema(ctx, func(edit *table.Edit) error { return schema.Truncate(edit, t) })
	return Result{Kind: Void}, writeFault(err, Quorum, 1, simpleWrite)
}
