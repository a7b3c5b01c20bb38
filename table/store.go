// Package table is Bigtable's data model on the replication engine: sorted rows, declared
// families, and columns of named, timestamped fields that merge by Cassandra's rules.
//
// Each column is a record, so a write costs the same in a row of any size. A delete of
// several columns is a marker at the head of their row, which every read fetches along
// with them. What markers hide, and versions past a family's limit, each replica turns
// into tombstones in the background; a marker therefore never outlives its use.
//
// An ordered table is cut into tablets, which the ZAB leader splits, merges and spreads.
// Unlike in Bigtable a tablet has no single server: it is N equal replicas.
package table

import (
	"context"
	"errors"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"dynring/heat"
	"dynring/quorum"
	"dynring/record"
	"dynring/storage"
	"dynring/topology"
	"dynring/transport"
	"dynring/wait"
)

// Limits, in bytes where they are sizes.
const (
	MaxNameSize   = 128
	MaxTables     = 2000
	MaxFamilies   = 64
	MaxVersions   = 1_000_000
	MaxTTL        = 100 * 365 * 24 * time.Hour
	MaxKeySize    = 64000 // of a row key and a qualifier together
	MaxValueSize  = 16 << 20
	MaxChangeSize = 64 << 20
	MaxOps        = 10000 // in one change
	MaxRows       = 10000 // in one page
	MinTabletSize = 4 << 10
)

// Defaults.
const (
	DefaultGrace      = time.Hour
	DefaultTabletSize = 128 << 20
)

// Refusals beside those of package quorum. Nothing was written.
var (
	ErrNoTable  = errors.New("no such table")
	ErrExists   = errors.New("the table exists")
	ErrTooLarge = errors.New("too large")
)

func invalid(format string, args ...any) error {
	return quorum.Errorf(quorum.ErrInvalid, format, args...)
}

// Cluster is what the model needs of package cluster.
type Cluster interface {
	Change(ctx context.Context, edit func(*topology.Map) error) (*topology.Map, error)
	ClockSkew() error
}

// Config is what a Store is handed.
type Config struct {
	Self       topology.NodeID
	Engine     *quorum.Engine
	Maps       *quorum.Maps
	Storage    *storage.Store
	Transport  *transport.Transport
	Cluster    Cluster
	Now        func() time.Time
	TabletSize int64 // bytes at which a tablet splits
	Log        *slog.Logger
}

// Store is the cluster's tables, as one node serves them.
type Store struct {
	cfg     Config
	schema  atomic.Pointer[Schema]
	loading sync.Mutex // so that a new map is read once, however many requests meet it
	clock   clock
	ledger  ledger
	heat    heat.Meter[[]byte]

	cancel context.CancelFunc
	tasks  sync.WaitGroup
}

// New registers the model with the engine, and starts to look after this node's share of
// the tables.
func New(cfg Config) *Store {
	s := &Store{cfg: cfg, ledger: newLedger()}
	s.clock.wall = cfg.Now
	cfg.Engine.Register(record.KindTable, filteredModel{ledger: &s.ledger})
	cfg.Storage.Observe(s.observe)
	cfg.Transport.Handle(transport.MethodTablets, s.serveSizes)
	var ctx context.Context
	ctx, s.cancel = context.WithCancel(context.Background())
	s.tasks.Go(func() { s.surveyLoop(ctx) })
	return s
}

// Close ends the work in the background. Call it before the engine's Close.
func (s *Store) Close() {
	s.cancel()
	s.tasks.Wait()
}

func (s *Store) observe(key []byte, before, after storage.Stored) {
	if k := record.Key(key); k.Kind() == record.KindTable && k.Valid() {
		s.ledger.note(k, before.State, after.State)
		if after.State != nil {
			s.clock.observe(readHeader(after.State).newest)
		}
	}
}

// awaitMap returns once the map may have changed, which is when replaced is closed.
func awaitMap(ctx context.Context, replaced <-chan struct{}) error {
	if replaced == nil {
		wait.For(ctx, 100*time.Millisecond) // nothing announces the first map
		return ctx.Err()
	}
	select {
	case <-replaced:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}
