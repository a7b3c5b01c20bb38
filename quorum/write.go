package quorum

import (
	"context"
	"errors"
	"time"

	"dynring/record"
	"dynring/storage"
	"dynring/topology"
	"dynring/transport"
)

var errKnownFull = classify(storage.ErrFull)

// Write merges records into their replicas, as one change on each. The keys are distinct
// and have the same owners. It keeps the records, and reports whether a sloppy write
// reached fewer owners than it asked for.
func (e *Engine) Write(ctx context.Context, records []record.Record, o Options) (degraded bool, err error) {
	if err := CheckSize(records); err != nil {
		return false, err
	}
	r, err := e.begin(ctx, o)
	if err != nil {
		return false, err
	}
	defer r.end()
	d, err := r.plan(records[0].Key)
	if err != nil {
		return false, err
	}
	return r.complete(d, records)
}

// CheckSize refuses records that are too many for one Write.
func CheckSize(records []record.Record) error {
	if commitCost(records) > storage.MaxCommitCost {
		return classify(storage.ErrTooLarge)
	}
	return nil
}

// commitCost leaves room for states that grow as they merge, and for the keys of hints.
func commitCost(records []record.Record) (cost int) {
	for _, r := range records {
		cost += storage.Cost(hintPrefixSize+len(r.Key), storage.MaxStateSize)
	}
	return cost
}

// plan refuses a write, before anything is sent, if its quorum is known to be out of reach.
func (r *request) plan(key record.Key) (*delivery, error) {
	b, least, err := r.ballot(key)
	if err != nil {
		return nil, err
	}
	d := r.newDelivery(b)
	var able votes
	var failures []answer
	for i, id := range b.nodes {
		switch h := r.health(id); {
		case r.peers.isFull(id):
			failures = append(failures, answer{index: i, err: errKnownFull})
		case h.Busy:
			failures = append(failures, answer{index: i, err: classify(transport.ErrBusy)})
		case h.Connected:
			able |= vote(i)
			if h.Silence >= r.patience() {
				d.silent |= vote(i)
			}
		}
	}
	if !least.met(able) {
		return nil, r.shortfall(b, able, failures, ErrUnavailable)
	}
	if !least.met(able &^ d.silent) {
		d.silent = 0 // they are the only hope
	}
	return d, nil
}

// complete sends the records and waits for a quorum, under newer maps if it must.
func (r *request) complete(d *delivery, records []record.Record) (bool, error) {
	for first := true; ; first = false {
		d.send(records)
		degraded, err := d.wait(ErrUnknownOutcome)
		if err != nil && r.takeNewerMap(err) { // to merge the same records twice does no harm
			if d, err = r.plan(records[0].Key); err == nil {
				continue
			}
		}
		if err != nil && !errors.Is(err, ErrUnknownOutcome) && (!first || !errors.Is(err, ErrDiskFull) || d == nil) {
			err = Errorf(ErrUnknownOutcome, "the write may or may not take effect: %v", err)
		}
		return degraded, err
	}
}

// delivery is one sending of records to their owners. It goes on after its request has
// ended, until each owner has the records or a hint waits for it.
type delivery struct {
	*request
	ballot
	m       *topology.Map // the request may move on to another
	records []record.Record
	results chan answer
	skip    votes // are sent nothing
	silent  votes // get a hint at once, rather than a queue

	// The rest belongs to the request's goroutine.
	pending, stored votes
	failures        []answer
	stoodIn         votes // owners that a stand-in has been asked for
	standIns        []topology.NodeID
	standInsPending int
	standInsStored  int
	standInUnsure   bool // one failed, and may have the records even so
}

const standInIndex = -1

func (r *request) newDelivery(b ballot) *delivery {
	// Each owner gives one result, and so may its stand-in.
	return &delivery{request: r, ballot: b, m: r.m, results: make(chan answer, 2*len(b.nodes))}
}

func (d *delivery) send(records []record.Record) {
	d.records = records
	head, body := encodeWrite(0, records)
	for i, id := range d.nodes {
		if d.skip.has(i) {
			continue
		}
		done := d.expect(i)
		switch {
		case d.peers.isFull(id):
			d.results <- answer{index: i, err: errKnownFull}
			d.lease.Release()
		case id == d.cfg.Self:
			d.mergeLocal(d.lease, keysOf(records), records, done)
		case d.silent.has(i):
			done(transport.ErrTimeout)
		default:
			d.request.send(d.m, id, transport.MethodWrite, head, body, func(_ []byte, err error) { done(err) })
		}
	}
}

// expect returns what is to be called with the result of node i.
func (d *delivery) expect(i int) func(error) {
	d.pending |= vote(i)
	d.lease.extend()
	return func(err error) {
		switch id := d.nodes[i]; {
		case err == nil:
		case errors.Is(err, ErrDiskFull):
			d.peers.noteFull(id) // hints would only fill other disks; repair catches it up
		case id != d.cfg.Self && d.m.Expects(id):
			d.hints.keep(d.lease, id, d.records)
		}
		d.results <- answer{index: i, err: err}
		d.lease.Release()
	}
}

// wait returns once a quorum has stored the records, or else an error of the given kind.
func (d *delivery) wait(kind error) (degraded bool, err error) {
	timer := time.NewTimer(min(d.patience(), time.Until(d.deadline)))
	defer timer.Stop()
	for waits := 0; !d.met(d.stored); {
		if hopeless := !d.met(d.stored | d.pending); hopeless || waits > 0 {
			if stale := d.staleness(); stale != nil {
				return false, stale
			}
			if d.Sloppy && d.makeDo(waits) {
				return true, nil
			}
			if hopeless && d.over() {
				return false, d.failure(kind)
			}
		}
		select {
		case a := <-d.results:
			d.take(a)
		case <-timer.C:
			left := time.Until(d.deadline)
			if left <= 0 {
				return false, d.shortfall(d.ballot, d.stored, d.failures, kind)
			}
			waits++
			timer.Reset(min(d.patience(), left))
		case <-d.ctx.Done():
			return false, Errorf(kind, "the request was called off")
		}
	}
	return false, nil
}

func (d *delivery) take(a answer) {
	if a.index == standInIndex {
		if d.standInsPending--; a.err == nil {
			d.standInsStored++
		} else if !errors.Is(a.err, ErrDiskFull) {
			d.standInUnsure = true
		}
		return
	}
	if d.pending &^= vote(a.index); a.err == nil {
		d.stored |= vote(a.index)
	} else {
		d.failures = append(d.failures, a)
	}
}

func (d *delivery) staleness() error {
	for _, f := range d.failures {
		if stale, ok := errors.AsType[*staleError](f.err); ok {
			return stale
		}
	}
	return nil
}

// over reports whether results still to come can change nothing for a write without a quorum.
func (d *delivery) over() bool {
	return d.pending == 0 && d.standInsPending == 0 || !d.Sloppy && !d.onlyRefused()
}

// onlyRefused reports whether every result so far is a full disk, which takes nothing.
func (d *delivery) onlyRefused() bool {
	for _, f := range d.failures {
		if !errors.Is(f.err, ErrDiskFull) {
			return false
		}
	}
	return d.stored == 0 && d.standInsStored == 0 && !d.standInUnsure
}

func (d *delivery) failure(kind error) error {
	if d.onlyRefused() {
		kind = ErrDiskFull
	}
	return d.shortfall(d.ballot, d.stored|d.pending, d.failures, kind)
}

// makeDo has other nodes stand in for the owners that failed or, after a wait, are silent.
// It reports whether the write is now as safe as the nodes within reach can make it.
func (d *delivery) makeDo(waits int) bool {
	for i, owner := range d.nodes {
		if (d.stored | d.stoodIn | d.skip).has(i) || d.pending.has(i) && waits == 0 {
			continue
		}
		if d.stoodIn == 0 {
			d.standIns = d.request.standIns(d.records[0].Key, len(d.nodes))
		}
		if d.stoodIn |= vote(i); len(d.standIns) > 0 {
			d.standIn(d.standIns[0], owner)
			d.standIns = d.standIns[1:]
		}
	}
	copies := d.stored.count() + d.standInsStored
	return copies >= d.need || copies > 0 && (waits > 1 || d.standInsPending == 0 && (d.pending == 0 || waits > 0))
}

func (d *delivery) standIn(id, owner topology.NodeID) {
	d.standInsPending++
	d.lease.extend()
	done := func(err error) {
		d.results <- answer{index: standInIndex, err: err}
		d.lease.Release()
	}
	if id == d.cfg.Self {
		d.hints.store(d.lease, owner, d.records, done)
	} else {
		head, body := encodeWrite(owner, d.records)
		d.request.send(d.m, id, transport.MethodWrite, head, body, func(_ []byte, err error) { done(err) })
	}
}
