package query

import (
	"context"
	"errors"

	"dynring/api/cql/expr"
	"dynring/api/cql/fault"
	"dynring/api/cql/plan"
	"dynring/api/cql/schema"
	"dynring/quorum"
	"dynring/table"
)

// writer runs one write or batch. All of it is evaluated and checked before any is sent.
type writer struct {
	*Engine
	plan.Mutation
	ctx         context.Context
	env         expr.Env
	consistency Consistency
	cover       func(size int) error
}

func (e *Engine) newWriter(ctx context.Context, env expr.Env, o *Options) *writer {
	w := &writer{Engine: e, ctx: ctx, env: env, consistency: o.Consistency, cover: o.Cover}
	w.Reader, w.Timestamp = w, o.Timestamp
	return w
}

// Fields implements plan.Reader.
func (w *writer) Fields(t *schema.Table, key []byte, family string, qualifier []byte) ([]table.Field, error) {
	level, err := w.readLevel(w.consistency, t.Stored)
	if err != nil {
		return nil, err
	}
	fields, err := w.cfg.Tables.Get(w.ctx, t.Stored, key, family, qualifier, level)
	return fields, readFault(err, w.consistency, w.consistency.required(t.Stored.N))
}

// Batch runs writes together, with one timestamp. Those to one partition are applied as a unit.
// A logged batch is applied in full or not at all, even if this node dies.
func (e *Engine) Batch(ctx context.Context, kind BatchKind, entries []BatchEntry, o *Options) (Result, error) {
	if kind == Counter {
		return Result{}, fault.Unsupported("counters")
	}
	w := e.newWriter(ctx, expr.Env{World: e.world}, o)
	var err error
	for i := 0; i < len(entries) && err == nil; i++ {
		err = w.add(entries[i])
	}
	return w.finish(batchType(kind == Logged), err)
}

func batchType(logged bool) string {
	if logged {
		return loggedWrite
	}
	return unloggedWrite
}

func (w *writer) add(entry BatchEntry) error {
	c, err := w.check(entry.Statement)
	if err != nil {
		return err
	}
	write, ok := c.Action.(*plan.Write)
	if !ok {
		return fault.Invalidf("a batch can hold only INSERT, UPDATE and DELETE")
	}
	if w.env.Values, err = bind(c.Binds, entry.Values, nil); err != nil {
		return err
	}
	return write.AddTo(&w.Mutation, &w.env)
}

func (w *writer) batch(b *plan.Batch) (_ Result, err error) {
	w.Timestamp, err = plan.Timestamp(b.Timestamp, &w.env, w.Timestamp)
	for i := 0; i < len(b.Writes) && err == nil; i++ {
		err = b.Writes[i].AddTo(&w.Mutation, &w.env)
	}
	return w.finish(batchType(b.Logged), err)
}

// finish sends what has been gathered, unless gathering it has failed.
func (w *writer) finish(writeType string, err error) (Result, error) {
	if writeType == loggedWrite && len(w.Changes) < 2 {
		writeType = unloggedWrite // one change is whole anyway
	}
	if err == nil && w.cover != nil { // IN can make a large write of a small request.
		err = w.cover(w.Size())
	}
	if err == nil {
		err = w.send(writeType == loggedWrite)
	}
	if err != nil {
		return Result{}, w.fault(err, writeType)
	}
	return Result{Kind: Void}, nil
}

func (w *writer) fault(err error, writeType string) error {
	required := 1
	if len(w.Changes) > 0 {
		required = w.consistency.required(w.Changes[0].Table.N)
	}
	return writeFault(err, w.consistency, required, writeType)
}

func (w *writer) send(logged bool) error {
	if w.consistency == Serial || w.consistency == LocalSerial {
		return fault.Invalidf("the consistency levels SERIAL and LOCAL_SERIAL are not for writes; use QUORUM")
	}
	var one [1]quorum.Level
	levels, mixed := one[:0], false
	for _, c := range w.Changes {
		level, err := w.level(w.consistency, c.Table)
		if err != nil {
			return err
		}
		levels = append(levels, level)
		mixed = mixed || level != levels[0]
	}
	if len(levels) == 0 {
		return nil
	}
	level := levels[0]
	if mixed { // the tables differ in their factors, and one has fewer copies than it should
		level = quorum.All
	}
	if logged {
		return w.sendLogged(level)
	}
	err := w.cfg.Tables.Write(w.ctx, level, w.Changes...)
	if w.consistency == Any && (errors.Is(err, quorum.ErrUnavailable) || errors.Is(err, quorum.ErrUnknownOutcome)) {
		// ANY asks only that the write be stored somewhere, to be delivered later.
		_, err = w.log()
	}
	return err
}
