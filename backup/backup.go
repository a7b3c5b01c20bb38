// Package backup is a node's side of backing up and restoring a cluster. It works on records,
// whatever their model, and keeps nothing between requests: dynctl knows how far it has come,
// and can go on through any node.
package backup

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"iter"
	"maps"
	"slices"
	"time"

	"dynring/backup/archive"
	"dynring/cluster"
	"dynring/coordination"
	"dynring/quorum"
	"dynring/record"
	"dynring/topology"
)

const (
	maxPageRecords = 16384
	// pageTime ends a page that has many empty spans to pass.
	pageTime = time.Second
)

// ErrRefused says that the cluster is not in a state for the request. Nothing was changed.
var ErrRefused = errors.New("refused")

// Cluster is what the service needs of package cluster.
type Cluster interface {
	Change(ctx context.Context, edit func(*topology.Map) error) (*topology.Map, error)
	ClockSkew() error
}

// Config is what a Service is handed.
type Config struct {
	Engine  *quorum.Engine
	Maps    *quorum.Maps
	Cluster Cluster
	Group   *coordination.Service // not started yet
	// ChangeLog is the space whose records are changes to others, until those have them.
	ChangeLog record.Space
	Timeout   time.Duration // of one exchange with the leader
	Now       func() time.Time
	Random    func() uint64
}

// Service is one node's door to backups.
type Service struct{ cfg Config }

// New adds the commands of a restore to the group.
func New(cfg Config) *Service {
	s := &Service{cfg}
	s.registerCommands()
	return s
}

func (s *Service) now() record.Time { return record.TimeOf(s.cfg.Now()) }

// latestMap has every change that was acknowledged before the call.
func (s *Service) latestMap(ctx context.Context) (*topology.Map, error) {
	return s.cfg.Cluster.Change(ctx, func(*topology.Map) error { return cluster.ErrNoChange })
}

// Begin returns the plan of a new backup, and the znodes in chunks.
func (s *Service) Begin(ctx context.Context) (*archive.Plan, iter.Seq[[]byte], error) {
	plan := &archive.Plan{ID: s.cfg.Random() | 1, Began: s.now()}
	names, err := s.cfg.Engine.Spaces(ctx, record.KindBucket)
	if err != nil {
		return nil, nil, fmt.Errorf("list the buckets: %w", err)
	}
	m, err := s.latestMap(ctx)
	if err != nil {
		return nil, nil, err
	}
	if m.Restoring != 0 {
		return nil, nil, quorum.Errorf(ErrRefused, "this cluster holds only part of a backup; run dynctl restore again to finish that first")
	}
	ctx, cancel := context.WithTimeout(ctx, s.cfg.Timeout)
	defer cancel()
	znodes, err := s.cfg.Group.Freeze(ctx)
	if err != nil {
		return nil, nil, err
	}

	plan.Cluster, plan.Epoch, plan.Zxid = m.Cluster, m.Epoch, znodes.Zxid()
	plan.Spaces = s.spaces(m, names)
	return plan, znodes.Chunks(archive.PageSize), nil
}

// spaces describes those that a map declares, and more.
func (s *Service) spaces(m *topology.Map, more []record.Space) (spaces []archive.Space) {
	names := slices.AppendSeq(more, maps.Keys(m.Spaces))
	slices.Sort(names)
	for _, name := range slices.Compact(names) {
		layout := m.Space(name)
		layout.N, layout.NextN = cmp.Or(layout.NextN, layout.N), 0
		spaces = append(spaces, archive.Space{Name: name, Layout: layout, First: name == s.cfg.ChangeLog})
	}
	return spaces
}

// Schema returns the end of a backup.
func (s *Service) Schema(ctx context.Context) (*archive.Schema, error) {
	m, err := s.latestMap(ctx)
	if err != nil {
		return nil, err
	}
	return &archive.Schema{Cluster: m.Cluster, Ended: s.now(), Spaces: s.spaces(m, nil), LastShelf: m.LastShelf, Catalog: m.Catalog, Users: m.Users}, nil
}

// Page reads the next records of a part, merged from all their replicas in reach.
func (s *Service) Page(ctx context.Context, r archive.PageRequest) (archive.Page, error) {
	switch m, err := s.cfg.Engine.Map(); {
	case err != nil:
		return archive.Page{}, err
	case m.Cluster != r.Cluster:
		return archive.Page{}, quorum.Errorf(ErrRefused, "the backup was begun on cluster %s, and this is cluster %s; correct --addr, or name a new folder", r.Cluster, m.Cluster)
	case m.Epoch < r.Epoch:
		return archive.Page{}, quorum.Errorf(quorum.ErrUnavailable, "this node has yet to hear of the latest schema; try again")
	}
	page, err := s.fill(ctx, quorum.Scan{Space: r.Space, Shelf: r.Shelf, Thorough: true}, quorum.Range{Start: r.Start, End: r.End}, maxPageRecords)
	if errors.Is(err, quorum.ErrDropped) {
		return archive.Page{}, nil // The schema will tell, and void the shelf's other pages.
	}
	if err != nil {
		return archive.Page{}, fmt.Errorf("read %s: %w", archive.Describe(r.Space), err)
	}
	return page, nil
}

// fill scans from span to span, until it has a page.
func (s *Service) fill(ctx context.Context, scan quorum.Scan, left quorum.Range, limit int) (page archive.Page, err error) {
	room := archive.PageSize
	for start := time.Now(); ; left.Start = page.Next {
		scan.Ranges, scan.Limit, scan.Bytes = []quorum.Range{left}, limit-len(page.Records), room
		found, err := s.cfg.Engine.Scan(ctx, scan, quorum.Majority)
		if err != nil {
			return page, err
		}
		page.Records = slices.Grow(page.Records, len(found.Records))
		for _, r := range found.Records {
			if room <= 0 { // Replicas that differ give more than was asked of each.
				page.Next = r.Key.Position()
				return page, nil
			}
			if r.State != nil {
				page.Records, room = append(page.Records, r), room-len(r.Key)-len(r.State)
			}
		}
		if page.Next = found.Next; page.Next == nil || room <= 0 || len(page.Records) >= limit || time.Since(start) > pageTime {
			return page, nil
		}
	}
}
