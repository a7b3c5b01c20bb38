package table

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"golang.org/x/sync/errgroup"

	"dynring/quorum"
	"dynring/record"
)

// writesAtOnce bounds how many of one call's changes are under way.
const writesAtOnce = 128

// Check returns the error, if any, with which Write would refuse the changes for their content.
func (s *Store) Check(changes ...Change) error {
	_, err := s.prepare(changes, s.clock.tick(0), 0)
	return err
}

// Write checks all the changes, and then applies each as one transaction on each of its
// replicas. If only some are applied, the error is quorum.ErrUnknownOutcome.
func (s *Store) Write(ctx context.Context, level quorum.Level, changes ...Change) error {
	// The lease keeps the horizon behind the times in these records until they are stored.
	lease, err := s.cfg.Maps.Lease()
	if err != nil {
		return err
	}
	defer lease.Release()
	now := s.clock.tick(lease.Map.Floor)
	for first := true; ; first = false {
		writes, err := s.prepare(changes, now, lease.Map.Floor)
		if err != nil && !first && (len(changes) > 1 || !errors.Is(err, ErrNoTable)) {
			return quorum.Errorf(quorum.ErrUnknownOutcome, "the schema changed during the write, which may or may not take effect: %v", err)
		}
		if err != nil {
			return err
		}
		// This node may learn only now that a table was truncated before the write began.
		if err = s.writeAll(ctx, level, writes); s.cfg.Maps.Current() == lease.Map || s.inUse(writes) {
			return err
		}
	}
}

func (s *Store) prepare(changes []Change, now int64, floor record.Time) ([][]record.Record, error) {
	writes := make([][]record.Record, 0, len(changes))
	for _, c := range changes {
		t, err := s.latest(c.Table)
		if err != nil {
			return nil, err
		}
		records, timed, err := c.records(t, now, floor)
		if err == nil && timed {
			err = s.checkClock()
		}
		if err != nil {
			return nil, err
		}
		if s.heat.Note(t.Name, c.Row); len(records) > 0 {
			writes = append(writes, records)
		}
	}
	return writes, nil
}

func (s *Store) inUse(writes [][]record.Record) bool {
	m := s.cfg.Maps.Current()
	return !slices.ContainsFunc(slices.Concat(writes...), func(r record.Record) bool { return !m.InUse(r.Key) })
}

func (s *Store) writeAll(ctx context.Context, level quorum.Level, writes [][]record.Record) error {
	if len(writes) == 1 {
		_, err := s.cfg.Engine.Write(ctx, writes[0], quorum.Options{Level: level})
		return err
	}
	var all errgroup.Group
	all.SetLimit(writesAtOnce)
	results := make([]error, len(writes))
	for i := range writes {
		all.Go(func() error {
			results[i] = s.writeAll(ctx, level, writes[i:i+1])
			return results[i]
		})
	}
	err := all.Wait()
	mayShow := func(err error) bool { return err == nil || errors.Is(err, quorum.ErrUnknownOutcome) }
	if mayShow(err) || !slices.ContainsFunc(results, mayShow) {
		return err
	}
	return &partialError{err}
}

// partialError says that one of several changes was refused. It is not of its cause's
// kind, which would promise that nothing was written.
type partialError struct{ cause error }

func (e *partialError) Error() string {
	return fmt.Sprintf("only some of the rows may have been changed: %v", e.cause)
}
func (*partialError) Unwrap() error        { return quorum.ErrUnknownOutcome }
func (e *partialError) As(target any) bool { return errors.As(e.cause, target) }
