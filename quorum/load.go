package quorum

import (
	"context"

	"golang.org/x/sync/errgroup"

	"dynring/record"
	"dynring/storage"
	"dynring/topology"
)

// loadsAtOnce bounds the writes that one Load has under way.
const loadsAtOnce = 4

// Load merges any number of records of one shelf, with ascending keys, into their replicas.
// It keeps the records. After an error some may be stored, and it is safe to call again.
func (e *Engine) Load(ctx context.Context, records []record.Record) error {
	for {
		m, err := e.Map()
		if err != nil {
			return err
		}
		var writes errgroup.Group
		writes.SetLimit(loadsAtOnce)
		for rest := records; len(rest) > 0; {
			batch := firstWrite(m, rest)
			rest = rest[len(batch):]
			writes.Go(func() error { return e.writeEverywhere(ctx, batch) })
		}
		// Under another map, the records of a batch may not have had the same owners.
		if err := writes.Wait(); err != nil || e.cfg.Maps.Current() == m {
			return err
		}
	}
}

// firstWrite returns as many of the first records as make one write.
func firstWrite(m *topology.Map, records []record.Record) []record.Record {
	first, cost := records[0].Key, 0
	span := m.SpanFrom(m.Space(first.Space()), first.Position())
	for i, r := range records {
		if cost += commitCost(records[i : i+1]); i > 0 && (cost > storage.MaxCommitCost/2 || !span.Contains(r.Key.Position())) {
			return records[:i]
		}
	}
	return records
}

// writeEverywhere keeps to the pace of the slowest owner, which would otherwise be left to
// hints, and makes do with a majority if an owner fails.
func (e *Engine) writeEverywhere(ctx context.Context, records []record.Record) error {
	_, err := e.Write(ctx, records, Options{Level: All})
	if err != nil {
		_, err = e.Write(ctx, records, Options{Level: Majority})
	}
	return err
}
