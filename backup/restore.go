package backup

import (
	"context"
	"encoding/binary"
	"fmt"
	"maps"
	"slices"
	"time"

	"dynring/auth"
	"dynring/backup/archive"
	"dynring/cluster"
	"dynring/kv"
	"dynring/quorum"
	"dynring/record"
	"dynring/table"
	"dynring/topology"
)

// BeginRestore gives an empty cluster the backup's schema, and shuts out all users but admin
// until EndRestore. It also takes up a restore of the same backup that did not end.
func (s *Service) BeginRestore(ctx context.Context, r *archive.Restore) error {
	m, err := s.latestMap(ctx)
	if err != nil {
		return err
	}
	if err := s.checkFit(r); err != nil {
		return err
	}
	if m.Restoring == 0 {
		if err := s.checkNoData(ctx, m, r.ID); err != nil {
			return err
		}
	}
	if _, err := s.cfg.Cluster.Change(ctx, func(m *topology.Map) error { return install(m, r.ID, &r.Schema) }); err != nil {
		return err
	}
	return s.openTree(ctx, r)
}

// checkFit refuses a backup that no emptying of this cluster would help.
func (s *Service) checkFit(r *archive.Restore) error {
	if _, err := auth.Names(r.Schema.Users); err != nil {
		return quorum.Errorf(ErrRefused, "the backup's users cannot be read: %v", err)
	}
	if _, err := epochAfter(r); err != nil {
		return err
	}
	// Restored timestamps would hide new writes, and fencing tokens go by the clock. A small lead passes by itself.
	if lead := r.Schema.Ended.Wall().Sub(s.cfg.Now()); lead > 0 {
		return quorum.Errorf(quorum.ErrUnavailable, "the backup ended at %s, which by this node's clock is %v from now; set the clocks right, or wait",
			r.Schema.Ended.Wall().Format(time.RFC3339), lead.Round(time.Millisecond))
	}
	return s.cfg.Cluster.ClockSkew()
}

func notEmpty(m *topology.Map, id uint64, what string) error {
	if m.Restored == id {
		return quorum.Errorf(ErrRefused, "this backup has been restored to this cluster already, which %s", what)
	}
	return quorum.Errorf(ErrRefused, "a restore needs an empty cluster, and this one %s; nothing was written: check --addr, and remove that or start a new cluster", what)
}

// checkNoData looks for what the map does not tell of.
func (s *Service) checkNoData(ctx context.Context, m *topology.Map, id uint64) error {
	if path := s.anyZnode(); path != "" {
		return notEmpty(m, id, fmt.Sprintf("has the znode %q", path))
	}
	buckets, err := s.cfg.Engine.Spaces(ctx, record.KindBucket)
	if err != nil {
		return err
	}
	for _, name := range buckets {
		scan := quorum.Scan{Space: name, Shelf: m.Space(name).Shelves[0], Thorough: true}
		for page, first := (archive.Page{}), true; first || page.Next != nil; first = false {
			if page, err = s.fill(ctx, scan, quorum.Range{Start: page.Next}, 1); err != nil {
				return err
			}
			if len(page.Records) > 0 { // A delete too would hide the restored key.
				return notEmpty(m, id, fmt.Sprintf("has keys or recent deletes in %s (see dynctl bucket drop)", archive.Describe(name)))
			}
		}
	}
	return nil
}

func checkNoSchema(m *topology.Map, id uint64) error {
	for _, name := range slices.Sorted(maps.Keys(m.Spaces)) {
		if name.Kind() != record.KindBucket {
			return notEmpty(m, id, "has the "+archive.Describe(name))
		}
	}
	if len(m.Catalog) > 0 {
		return notEmpty(m, id, "has a CQL keyspace")
	}
	users, err := auth.Names(m.Users)
	if len(users) > 0 {
		return notEmpty(m, id, "has the user "+users[0])
	}
	return err
}

// install edits the map for the start of a restore.
func install(m *topology.Map, id uint64, schema *archive.Schema) (err error) {
	switch {
	case m.Restoring == id:
		return cluster.ErrNoChange
	case m.Restoring != 0:
		return quorum.Errorf(ErrRefused, "this cluster holds part of another backup; finish restoring that one, or start a new cluster")
	}
	if err := checkNoSchema(m, id); err != nil {
		return err
	}
	// Tables keep their ids, which come from this counter.
	m.LastShelf = max(m.LastShelf, schema.LastShelf)
	for _, space := range schema.Spaces {
		m.Spaces[space.Name] = relocated(m, space)
	}
	if _, err := kv.Declared(m); err != nil {
		return quorum.Errorf(ErrRefused, "the backup's bucket settings cannot be read: %v", err)
	}
	if err := table.CheckMap(m); err != nil {
		return quorum.Errorf(ErrRefused, "the backup's tables cannot be read: %v", err)
	}
	// The records are older than anything that this cluster has vouched for. Under its horizon,
	// a row's marker would be purged as it arrived, and uncover what it hides.
	m.Horizon = 0
	m.MoveEpoch = m.Epoch // ends a round of purging that is under way
	m.Restoring, m.Catalog = id, schema.Catalog
	m.Users, err = auth.OnlyAdmin()
	return err
}

// relocated puts a space on this cluster's ring, and on shelves that hold nothing dropped.
func relocated(m *topology.Map, space archive.Space) topology.Space {
	layout := space.Layout
	if space.Name.Kind() == record.KindBucket {
		layout.Shelves = m.Space(space.Name).Shelves
		return layout
	}
	layout.Tablets, layout.Shelves = table.SpreadEmpty(m, layout), nil
	for range space.Layout.Shelves {
		m.LastShelf++
		layout.Shelves = append(layout.Shelves, m.LastShelf)
	}
	return layout
}

var errNotRestoring = quorum.Errorf(ErrRefused, "this cluster is not restoring that backup; start with dynctl restore")

func checkRestoring(m *topology.Map, id uint64) error {
	if m.Restoring != id || id == 0 {
		return errNotRestoring
	}
	return nil
}

// Store writes records of the backup that is being restored. It changes and keeps them.
func (s *Service) Store(ctx context.Context, id uint64, batch archive.Batch) error {
	if m, err := s.cfg.Engine.Map(); err == nil && m.Restoring != id {
		if _, err := s.latestMap(ctx); err != nil { // This node may have missed the beginning.
			return err
		}
	}
	// The lease holds back the first purge after the restore, should this request be a late one.
	lease, err := s.cfg.Maps.Lease()
	if err != nil {
		return err
	}
	defer lease.Release()
	if err := checkRestoring(lease.Map, id); err != nil {
		return err
	}
	first := batch.Records[0].Key
	name, shelves := first.Space(), lease.Map.Space(first.Space()).Shelves
	if batch.Family >= len(shelves) {
		return quorum.Errorf(ErrRefused, "%s was dropped or altered during the restore; start again with a new cluster", archive.Describe(name))
	}
	model, err := s.cfg.Engine.Model(first)
	if err != nil {
		return err
	}
	for _, r := range batch.Records {
		if _, err := model.Merge(nil, r.State, 0); err != nil {
			return quorum.Errorf(quorum.ErrInvalid, "a record of %s cannot be read: %v", archive.Describe(name), err)
		}
		binary.BigEndian.PutUint32(r.Key[len(name):], uint32(shelves[batch.Family]))
	}
	return s.cfg.Engine.Load(ctx, batch.Records)
}

// EndRestore lets the backup's users in, and upkeep go on. It can be repeated.
func (s *Service) EndRestore(ctx context.Context, r *archive.Restore) error {
	if err := s.checkFit(r); err != nil {
		return err
	}
	if err := s.closeTree(ctx, r.ID); err != nil {
		return err
	}
	_, err := s.cfg.Cluster.Change(ctx, func(m *topology.Map) error {
		if m.Restoring == 0 && m.Restored == r.ID {
			return cluster.ErrNoChange
		}
		err := checkRestoring(m, r.ID)
		m.Restoring, m.Restored, m.Users = 0, r.ID, r.Schema.Users
		m.MoveEpoch = m.Epoch // has nodes drop what a move sent astray
		return err
	})
	return err
}
