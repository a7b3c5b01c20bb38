package query

import (
	"cmp"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"time"

	"dynring/api/cql/fault"
	"dynring/api/cql/schema"
	"dynring/api/cql/syntax"
	"dynring/codec"
	"dynring/quorum"
	"dynring/record"
	"dynring/table"
)

// A logged batch is first stored as an entry of the table schema.BatchLog, and that is deleted
// once the batch is applied. Every node looks for entries that have stayed, and applies them. All
// timestamps and expiries in an entry are fixed, so to apply one twice does no harm.
//
//	row        shard (1)
//	qualifier  time in microseconds (8) | random (8)
//	value      version (1) | count | for each change:
//	             keyspace | table | table's id | its truncations | row | count | for each op:
//	               kind (1) | family | qualifier | end | field | value | timestamp | expiry
const (
	entryVersion = 1
	logShards    = 32 // spread the log over the ring; each costs a read when it is searched

	// replayAge is how long an entry is left to its coordinator.
	replayAge = 10 * time.Second
	// replayInterval is the mean time between two searches, by any node of the cluster.
	replayInterval = 5 * time.Second

	maxForgetting = 256
)

// entry is the place of a batch in the log.
type entry struct {
	log            *table.Table
	row, qualifier []byte
}

// change returns the change that stores an entry or, with a later timestamp, deletes it.
func (e entry) change(kind table.Kind, value []byte, timestamp int64) table.Change {
	op := table.Op{Kind: kind, Family: schema.RowFamily, Qualifier: e.qualifier, Value: value, Timestamp: timestamp}
	return table.Change{Table: e.log, Row: e.row, Ops: []table.Op{op}}
}

func (e *Engine) forget(ctx context.Context, at entry) error {
	return e.cfg.Tables.Write(ctx, quorum.Majority, at.change(table.DeleteColumn, nil, 1))
}

func (w *writer) sendLogged(level quorum.Level) error {
	start := time.Now()
	at, err := w.log()
	if err != nil {
		return err
	}
	err = w.cfg.Tables.Write(w.ctx, level, w.Changes...)
	if err == nil {
		w.forgetSoon(at)
		return nil
	}
	// A refusal promises that nothing is written, so it stands only if no node can have replayed the entry.
	if !errors.Is(err, quorum.ErrUnknownOutcome) && w.forget(w.ctx, at) == nil && time.Since(start) < replayAge/2 {
		return err
	}
	if w.consistency == Any {
		return nil
	}
	return fmt.Errorf("the batch is logged, and may be completed later: %w: %w", quorum.ErrUnknownOutcome, err)
}

// forgetSoon spares the client the wait. If the delete fails, the batch is merely applied again.
func (w *writer) forgetSoon(at entry) {
	e := w.Engine
	select {
	case e.forgetting <- struct{}{}:
		e.running.Go(func() {
			_ = e.forget(e.background, at)
			<-e.forgetting
		})
	default:
		_ = e.forget(w.ctx, at)
	}
}

// log stores the changes in a shard that is in reach: on a majority of its replicas or, if
// the client asks for only one replica and no shard has a majority, on one.
func (w *writer) log() (at entry, err error) {
	if err := w.cfg.Tables.Check(w.Changes...); err != nil {
		return at, err
	}
	value := w.encode()
	if len(value) > table.MaxValueSize {
		return at, fault.Invalidf("a logged batch can have at most %d bytes, and this one has %d; send it in parts, or UNLOGGED", table.MaxValueSize, len(value))
	}
	if at.log, err = w.cfg.Tables.Table(schema.BatchLog); err != nil {
		return at, err
	}
	now, err := w.world.Timestamp()
	if err != nil {
		return at, err
	}
	first, attempts := w.cfg.Random(), uint64(logShards)
	if w.consistency.required(at.log.N) == 1 {
		attempts *= 2
	}
	at.qualifier = binary.BigEndian.AppendUint64(binary.BigEndian.AppendUint64(nil, uint64(now)), first)
	for i := range attempts {
		level := quorum.Majority
		if i >= logShards {
			level = 1
		}
		at.row = []byte{byte((first + i) % logShards)}
		if err = w.cfg.Tables.Write(w.ctx, level, at.change(table.Set, value, 0)); !errors.Is(err, quorum.ErrUnavailable) {
			break
		}
	}
	return at, w.fault(err, batchLogWrite)
}

func (w *writer) encode() []byte {
	b := binary.AppendUvarint([]byte{entryVersion}, uint64(len(w.Changes)))
	for i, c := range w.Changes {
		t := w.Tables[i]
		b = codec.AppendBytes(codec.AppendBytes(b, t.Keyspace), t.Name)
		b = binary.AppendUvarint(binary.AppendUvarint(b, t.Stored.ID), uint64(t.Truncations))
		b = binary.AppendUvarint(codec.AppendBytes(b, c.Row), uint64(len(c.Ops)))
		for _, op := range c.Ops {
			b = codec.AppendBytes(append(b, byte(op.Kind)), op.Family)
			for _, part := range [...][]byte{op.Qualifier, op.End, op.Field, op.Value} {
				b = codec.AppendBytes(b, part)
			}
			b = binary.AppendVarint(binary.AppendVarint(b, op.Timestamp), int64(op.Expires))
		}
	}
	return b
}

// decodeEntry returns the changes of a batch, but for those to tables since dropped or truncated.
func decodeEntry(s *schema.Schema, value []byte) (changes []table.Change, err error) {
	r := codec.NewReader(value)
	if version := r.Byte(); version != entryVersion {
		return nil, fmt.Errorf("it has format version %d, and this dynd knows only %d", version, entryVersion)
	}
	for range r.Count(6) {
		t, gone := s.Lookup(syntax.Name{Keyspace: string(r.Bytes()), Name: string(r.Bytes())})
		id, truncations := r.Uvarint(), r.Uvarint()
		c := table.Change{Row: r.Bytes()}
		for range r.Count(8) {
			c.Ops = append(c.Ops, table.Op{
				Kind: table.Kind(r.Byte()), Family: string(r.Bytes()), Qualifier: r.Bytes(), End: r.Bytes(), Field: r.Bytes(), Value: r.Bytes(),
				Timestamp: r.Varint(), Expires: record.Time(r.Varint()),
			})
		}
		if gone == nil && t.Stored != nil && t.Stored.ID == id && uint64(t.Truncations) == truncations {
			c.Table = t.Stored
			changes = append(changes, c)
		}
	}
	return changes, r.Finish()
}

// replayBatches searches the log until the engine is closed. While a node is down, the tombstones
// of entries pile up and a search takes longer, so it then rests longer too.
func (e *Engine) replayBatches() {
	var took time.Duration
	for {
		pause := replayInterval * time.Duration(max(e.cfg.Members(), 1))
		pause = pause/2 + time.Duration(e.cfg.Random()%uint64(pause)) + min(10*took, 5*time.Minute)
		select {
		case <-e.background.Done():
			return
		case <-time.After(pause):
		}
		log, err := e.cfg.Tables.Table(schema.BatchLog)
		if err != nil {
			continue
		}
		start := time.Now()
		for shard := range byte(logShards) {
			if err := e.replayShard(log, []byte{shard}); err != nil {
				e.cfg.Log.Debug("part of the batch log is out of reach", "error", err)
			}
		}
		took = time.Since(start)
	}
}

func (e *Engine) replayShard(log *table.Table, row []byte) error {
	end := binary.BigEndian.AppendUint64(nil, uint64(e.cfg.Now().Add(-replayAge).UnixMicro()))
	q := table.Query{Table: log, Row: row, Columns: []table.Columns{{Family: schema.RowFamily, End: end}}, Level: quorum.Majority}
	for {
		page, err := e.cfg.Tables.Read(e.background, q)
		// Only after the read is this node sure to know the tables that the entries name.
		s, errSchema := e.Schema()
		if err = cmp.Or(err, errSchema); err != nil {
			return err
		}
		for _, found := range page.Rows {
			for _, cell := range found.Cells {
				if err := e.replay(s, entry{log, row, cell.Qualifier}, cell.Fields[0].Value); err != nil {
					return err
				}
			}
		}
		if q.After = page.Next; q.After == nil {
			return nil
		}
	}
}

// replay applies an entry. One that cannot be applied yet stays, and holds up no other.
func (e *Engine) replay(s *schema.Schema, at entry, value []byte) error {
	changes, err := decodeEntry(s, value)
	if err != nil {
		e.cfg.Log.Error("cannot read an entry of the batch log", "table", schema.BatchLog, "error", err)
		return nil
	}
	if e.cfg.Tables.Write(e.background, quorum.Majority, changes...) != nil {
		return e.background.Err()
	}
	return e.forget(e.background, at)
}
