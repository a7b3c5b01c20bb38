package cql

import (
	"errors"
	"runtime/debug"
	"slices"
	"time"

	"dynring/api/cql/fault"
	"dynring/api/cql/frame"
	"dynring/api/cql/query"
)

// serve answers a request that prepares or runs statements.
func (r *request) serve() {
	s, began := r.conn.server, time.Now()
	defer func() {
		if cause := recover(); cause != nil { // One statement that meets a bug must not end the node.
			s.Log.Error("panic serving a CQL request", "cause", cause, "stack", string(debug.Stack()))
			r.fail(errors.New("internal error; the node's log has the details"))
		}
		s.metrics.seconds.Observe(time.Since(began).Seconds())
		r.finish()
	}()
	err := r.open()
	if err == nil {
		switch r.Op {
		case frame.OpExecute:
			err = r.execute()
		case frame.OpQuery:
			err = r.query()
		case frame.OpPrepare:
			err = r.prepare()
		default:
			err = r.batch()
		}
	}
	if err != nil {
		r.fail(err)
	}
}

func (r *request) parse(text string) (*query.Statement, error) {
	if err := r.in.Err(); err != nil {
		return nil, err
	}
	return r.conn.server.Engine.Prepare(&r.conn.login, r.options.Keyspace, text)
}

func (r *request) query() error {
	text := r.in.LongText()
	r.readParameters()
	statement, err := r.parse(text)
	if err != nil {
		return err
	}
	return r.answer(r.conn.server.Engine.Execute(r.conn.server.ctx, statement, &r.options))
}

func (r *request) prepare() error {
	s, text := r.conn.server, r.in.LongText()
	if len(text) > maxPreparedText {
		return fault.Invalidf("a prepared statement may have %d bytes, and this has %d; bind its values", maxPreparedText, len(text))
	}
	statement, err := r.parse(text)
	if err != nil {
		return err
	}
	id := s.prepared.add(r.options.Keyspace, text, statement)
	r.reply(frame.OpResult, appendPrepared(r.out, id, statement))
	return nil
}

var errUnprepared = fault.Errorf(fault.Unprepared, "this node does not know the statement's id; prepare it again")

func (r *request) lookUp(id []byte) (*prepared, error) {
	if err := r.in.Err(); err != nil {
		return nil, err
	}
	r.statementID = id
	if p := r.conn.server.prepared.get(id); p != nil {
		return p, p.statement.Authorize(&r.conn.login)
	}
	return nil, errUnprepared
}

func (r *request) execute() error {
	id := r.in.ShortBytes()
	r.readParameters()
	p, err := r.lookUp(id)
	if err != nil {
		return err
	}
	r.skipColumns = r.skipColumns && !p.reshaped
	return r.answer(r.conn.server.Engine.Execute(r.conn.server.ctx, p.statement, &r.options))
}

func (r *request) batch() error {
	s, kind := r.conn.server, query.BatchKind(r.in.Byte())
	if kind > query.Counter {
		r.in.Failf("unknown kind of BATCH %d", int(kind))
	}
	entries := make([]query.BatchEntry, r.in.Count())
	ids := make([][]byte, len(entries))
	for i := range entries {
		var err error
		if entries[i].Statement, ids[i], err = r.readBatched(); err != nil {
			return err
		}
		entries[i].Values = r.readValues(false)
	}
	if r.readParameters(); r.in.Err() != nil {
		return r.in.Err()
	}
	result, err := s.Engine.Batch(s.ctx, kind, entries, &r.options)
	if err != nil && asFault(err).Code == fault.Unprepared {
		if i := slices.IndexFunc(entries, func(e query.BatchEntry) bool { return s.Engine.Stale(e.Statement) }); i >= 0 {
			r.statementID = ids[i]
		}
	}
	return r.answer(result, err)
}

// readBatched reads one statement of a batch, given as text or by its id.
func (r *request) readBatched() (statement *query.Statement, id []byte, err error) {
	const byText, byID = 0, 1
	switch form := r.in.Byte(); form {
	case byText:
		statement, err = r.parse(r.in.LongText())
		return statement, nil, err
	case byID:
		p, err := r.lookUp(r.in.ShortBytes())
		if err != nil {
			return nil, nil, err
		}
		return p.statement, r.statementID, nil
	default:
		return nil, nil, fault.Errorf(fault.Protocol, "unknown kind of statement %d in a BATCH", form)
	}
}

func (r *request) answer(result query.Result, err error) error {
	if err != nil {
		return err
	}
	if result.Kind == query.SetKeyspace {
		r.conn.keyspace.Store(new(result.Keyspace))
	}
	if r.Flags&frame.Tracing != 0 {
		result.Warnings = append(result.Warnings, "dynring does not support tracing; the statement ran without it")
	}
	body := r.out
	if len(result.Warnings) > 0 {
		body, r.replyFlags = frame.AppendStrings(body, result.Warnings...), frame.Warning
	}
	r.reply(frame.OpResult, appendResult(body, &result, r.skipColumns && !result.ColumnsChanged))
	return nil
}
