package quorum

import (
	"bytes"
	"context"
	"maps"
	"slices"

	"golang.org/x/sync/errgroup"

	"dynring/codec"
	"dynring/record"
	"dynring/ring"
	"dynring/storage"
	"dynring/topology"
	"dynring/transport"
)

// A replica cuts its page off at whichever limit it meets first, so that dead or
// unwanted records cannot make one page costly.
const (
	maxScanPassed = 20000
	maxScanRead   = 32 << 20
	maxScanSent   = 4 << 20
)

// Listing asks for the summaries of the records on one shelf of a hashed space.
type Listing struct {
	Space  record.Space `msgpack:"space"`
	Shelf  record.Shelf `msgpack:"shelf"`
	Start  []byte       `msgpack:"start"`  // a position
	Prefix []byte       `msgpack:"prefix"` // of what follows the token
	Limit  int          `msgpack:"limit"`
}

// listCall is a Listing cut to one span.
type listCall struct {
	Listing Listing `msgpack:"listing"`
	End     []byte  `msgpack:"end"`
}

// Page is part of a listing. It may be empty before the end.
type Page struct {
	Records []record.Record
	Next    []byte // the position to go on from, or nil at the end
}

// List returns the next page of a listing, merged from a quorum and repaired.
func (e *Engine) List(ctx context.Context, l Listing, level Level) (Page, error) {
	r, err := e.begin(ctx, Options{Level: level})
	if err != nil {
		return Page{}, err
	}
	defer r.end()
	for {
		if page, err := r.list(l); !r.caughtUp(err) {
			return page, err
		}
	}
}

func (r *request) list(l Listing) (Page, error) {
	b, _, err := r.ballot(record.NewKey(l.Space, l.Shelf, l.Start))
	if err != nil {
		return Page{}, err
	}
	c := listCall{l, r.m.SpanFrom(r.m.Space(l.Space), l.Start).End}
	answers, err := r.gather(b, b, r.askingAll(transport.MethodScan, codec.Marshal(c), func() ([]byte, error) { return r.listLocal(c) }))
	if err != nil {
		return Page{}, err
	}

	// Past the earliest point where a replica was cut off, its records are unknown.
	page := Page{Next: c.End}
	copies := map[string][][]byte{}
	for _, a := range answers {
		in := codec.NewReader(a.State)
		next, records := in.Bytes(), record.Read(&in)
		if err := in.Finish(); err != nil {
			return Page{}, err
		}
		if next != nil && (page.Next == nil || bytes.Compare(next, page.Next) < 0) {
			page.Next = next
		}
		for _, rec := range records {
			copies[string(rec.Key)] = append(copies[string(rec.Key)], rec.State)
		}
	}
	var disputed []int
	for _, name := range slices.Sorted(maps.Keys(copies)) {
		key, states := record.Key(name), copies[name]
		if page.Next != nil && bytes.Compare(key.Position(), page.Next) >= 0 {
			break
		}
		if len(states) < len(answers) || len(slices.CompactFunc(states, bytes.Equal)) > 1 {
			disputed = append(disputed, len(page.Records))
		}
		page.Records = append(page.Records, record.Record{Key: key, State: states[0]})
	}
	return page, r.settle(page.Records, disputed)
}

// settle replaces the disputed summaries by those of full reads, which repair them.
func (r *request) settle(records []record.Record, disputed []int) error {
	reads, ctx := errgroup.WithContext(r.ctx)
	reads.SetLimit(16)
	for _, i := range disputed {
		reads.Go(func() error {
			reading, err := r.Read(ctx, records[i].Key, r.Options)
			if err != nil {
				return err
			}
			summary, err := r.reduce(records[i].Key, storage.Stored{State: reading.State}, readSummary)
			records[i].State = summary.State
			return err
		})
	}
	return reads.Wait()
}

// askingAll asks every node the same, and this one by running local.
func (r *request) askingAll(method transport.Method, body []byte, local func() ([]byte, error)) question {
	return func(i int, id topology.NodeID, _ bool, answers chan<- answer) {
		done := func(reply []byte, err error) { answers <- answer{i, storage.Stored{State: reply}, err} }
		if id == r.cfg.Self {
			r.spawnLeased(r.lease, func(err error) { done(nil, err) }, func() { done(local()) })
		} else {
			r.send(r.m, id, method, nil, body, done)
		}
	}
}

func (e *Engine) serveScan(c call, in codec.Reader) {
	e.spawn(c.fail, func() {
		var list listCall
		var reply []byte
		err := codec.Unmarshal(in.Rest(), &list)
		if err == nil {
			reply, err = e.listLocal(list)
		}
		c.end(nil, reply, err)
	})
}

// listLocal returns this replica's page:
//
//	position at which it was cut off, if it was | records
func (e *Engine) listLocal(c listCall) (_ []byte, err error) {
	var records []record.Record
	var next []byte
	var passed, read, sent int
	l := c.Listing
	lower, upper := record.Bounds(l.Space, l.Shelf, l.Start, c.End)
	if !record.Key(lower).Valid() {
		return nil, codec.ErrMalformed
	}
	e.cfg.Store.Scan(lower, upper, func(item storage.Item) bool {
		position := record.Key(item.Key).Position()
		if len(records) >= l.Limit || passed >= maxScanPassed || read >= maxScanRead || sent >= maxScanSent {
			next = bytes.Clone(position)
			return false
		}
		if passed++; !bytes.HasPrefix(position[min(ring.TokenSize, len(position)):], l.Prefix) {
			return true
		}
		var stored storage.Stored
		if stored, err = item.Load(); err == nil {
			stored, err = e.reduce(item.Key, stored, readSummary)
		}
		records = append(records, record.Record{Key: bytes.Clone(item.Key), State: stored.State})
		read, sent = read+item.Size, sent+len(item.Key)+len(stored.State)
		return err == nil
	})
	return record.Append(codec.AppendBytes(nil, next), records), err
}
