package query

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"math"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"dynring/api/cql/expr"
	"dynring/api/cql/fault"
	"dynring/api/cql/plan"
	"dynring/api/cql/schema"
	"dynring/quorum"
	"dynring/table"
)

const (
	// partitionsAtOnce is how many of those in an IN are read side by side.
	partitionsAtOnce = 8
	// A read that cannot know how many rows it needs asks for leastGuess, and then for twice as many each time.
	leastGuess = 256

	// A page that has been passing over dead or unwanted rows for this long ends early. An empty one
	// waits longer, because many programs take it for the end of the result.
	slowPage      = time.Second
	slowEmptyPage = 4 * time.Second
)

// source is where rows come from: the tables, or a virtual table.
type source interface {
	Get(ctx context.Context, t *table.Table, row []byte, family string, qualifier []byte, level quorum.Level) ([]table.Field, error)
	Read(ctx context.Context, q table.Query) (table.Page, error)
}

// reader fetches the stored rows of one page of a SELECT, and hands them to its collector.
// They come merged and repaired, so filters and limits see only live rows.
type reader struct {
	collector
	ctx     context.Context
	source  source
	level   quorum.Level
	columns []table.Columns
	guess   int
	began   time.Time // when it first had to fetch more
}

func (e *Engine) read(ctx context.Context, s *plan.Select, env expr.Env, o *Options) (Result, error) {
	r := &reader{ctx: ctx, source: e.cfg.Tables}
	var err error
	required := 1
	if stored := s.Table.Stored; stored == nil {
		r.source, err = e.virtualSource(ctx, s.Table, o)
	} else {
		r.level, err = e.readLevel(o.Consistency, stored)
		required = o.Consistency.required(stored.N)
	}
	if err == nil {
		err = r.begin(s, env, o)
	}
	if err == nil {
		err = r.run()
	}
	if err == nil || errors.Is(err, errPageFull) {
		err = r.finish(err != nil)
	}
	if err != nil {
		return Result{}, readFault(err, o.Consistency, required)
	}
	return r.result, nil
}

func (r *reader) run() (err error) {
	if r.columns, err = r.Where.Ranges(&r.env); err != nil {
		return err
	}
	rows := len(r.columns)
	nothing := rows == 0 || r.room() == 0
	if r.ReadsStatics {
		r.columns = append(r.columns, table.Column(schema.StaticFamily, nil))
	}
	if !r.Where.NamesPartitions() {
		tokens, err := r.Where.Tokens(&r.env)
		if err != nil || nothing || tokens.First > tokens.Last {
			return err
		}
		q := r.query(nil)
		q.Tokens = &tokens
		return r.resume(q)
	}
	var one [1][]byte
	keys, err := r.Where.AppendPartitions(one[:0], &r.env)
	if err = cmp.Or(err, plan.CheckKeys(len(keys), rows)); err != nil || nothing || len(keys) == 0 {
		return err
	}
	if r.cannotPage {
		return fault.Invalidf("Cannot page queries with both ORDER BY and an IN on the partition key; " +
			"give a LIMIT within the page size, turn paging off, or sort in the client")
	}
	if r.at.key != nil {
		i := slices.IndexFunc(keys, func(key []byte) bool { return bytes.Equal(key, r.at.key) })
		if i < 0 {
			return errPagingState
		}
		if keys = keys[i+1:]; r.at.family == schema.StaticFamily || r.at.family == schema.RowFamily && !r.OneRow {
			if err := r.resume(r.query(r.at.key)); err != nil {
				return err
			}
		}
	}
	if len(keys) == 1 {
		return r.scan(r.query(keys[0]), nil)
	}
	return r.scanPartitions(slices.Clone(keys))
}

func (r *reader) query(key []byte) table.Query {
	q := table.Query{Table: r.Table.Stored, Row: key, Columns: r.columns, ReverseColumns: r.Reversed, Level: r.level}
	if r.AllRowsCount && r.perPartition != math.MaxInt {
		q.PerFamily = r.perPartition
	}
	r.setLimits(&q)
	return q
}

// setLimits asks for about as many rows as the page can take.
func (r *reader) setLimits(q *table.Query) {
	rows := min(r.room(), table.MaxRows)
	switch {
	case r.Totals():
		rows = table.MaxRows
	case !r.AllRowsCount:
		rows = max(rows, r.guess, leastGuess)
	}
	if q.Row != nil && !r.Grouped && len(r.filter) == 0 {
		rows = min(rows, max(r.perPartition, r.guess))
	}
	if q.RowLimit, q.CellLimit = rows, rows; r.ReadsStatics {
		if q.CellLimit++; q.Row == nil {
			q.CellLimit = 2 * rows
		}
	}
}

// resume is scan from where the last page ended, if there was one.
func (r *reader) resume(q table.Query) error {
	at := r.at
	if at.key == nil {
		return r.scan(q, nil)
	}
	q.After = &table.Position{Row: at.key, Family: at.family, Qualifier: at.qualifier}
	if at.family == schema.RowFamily {
		q.After.Taken = at.taken
	}
	if at.family != "" {
		r.enter(at.key)
		r.taken = at.taken
	}
	if at.family != "" && r.ReadsStatics {
		statics, err := r.source.Get(r.ctx, q.Table, at.key, schema.StaticFamily, nil, r.level)
		if err != nil {
			return err
		}
		r.addStatics(statics)
	}
	return r.scan(q, nil)
}

func (r *reader) scanPartitions(keys [][]byte) error {
	for some := range slices.Chunk(keys, partitionsAtOnce) {
		var fetching errgroup.Group
		pages, q := make([]table.Page, len(some)), r.query(some[0])
		for i, key := range some {
			q := q
			q.Row = key
			fetching.Go(func() (err error) {
				pages[i], err = r.fetch(&q)
				return err
			})
		}
		if err := fetching.Wait(); err != nil {
			return err
		}
		for i, key := range some {
			q.Row = key
			if err := r.scan(q, &pages[i]); err != nil {
				return err
			}
		}
	}
	return nil
}

func (r *reader) fetch(q *table.Query) (table.Page, error) {
	if q.Row == nil || !r.OneRow || r.ReadsStatics {
		return r.source.Read(r.ctx, *q)
	}
	qualifier := q.Columns[0].Start
	fields, err := r.source.Get(r.ctx, q.Table, q.Row, schema.RowFamily, qualifier, q.Level)
	if len(fields) == 0 {
		return table.Page{}, err
	}
	page := &struct { // in one allocation
		rows  [1]table.Row
		cells [1]table.Cell
	}{cells: [1]table.Cell{{Family: schema.RowFamily, Qualifier: qualifier, Fields: fields}}}
	page.rows[0] = table.Row{Key: q.Row, Cells: page.cells[:]}
	return table.Page{Rows: page.rows[:]}, err
}

// scan reads a query to its end, or until the page is full. first is its first page, if that has been fetched.
func (r *reader) scan(q table.Query, first *table.Page) (err error) {
	for ; ; first = nil {
		var page table.Page
		if first != nil {
			page = *first
		} else if page, err = r.fetch(&q); err != nil {
			return err
		}
		if err := r.addPage(page.Rows); err != nil {
			return err
		}
		next := page.Next
		if next != nil && r.taken >= r.perPartition && bytes.Equal(next.Row, r.partition) {
			next = &table.Position{Row: next.Row}
		}
		if next == nil || next.Family == "" || !bytes.Equal(next.Row, r.partition) {
			if err := r.leave(); err != nil || next == nil || next.Family == "" && q.Row != nil {
				return err
			}
		}
		if err := r.checkTime(next); err != nil {
			return err
		}
		q.After, r.guess = next, min(2*q.RowLimit, table.MaxRows)
		r.setLimits(&q)
	}
}

// checkTime ends a slow page at a position, if it can be resumed there.
func (r *reader) checkTime(next *table.Position) error {
	if r.began.IsZero() {
		r.began = time.Now()
	}
	took := time.Since(r.began)
	if !r.paged || r.group.open || took < slowPage || r.result.RowCount == 0 && took < slowEmptyPage {
		return r.ctx.Err()
	}
	r.at = place{key: next.Row, family: next.Family, qualifier: next.Qualifier, taken: r.taken}
	return errPageFull
}

var errResultSize = fault.Invalidf("the result would have more than %d bytes; read it in pages, or select less", MaxResultSize)
