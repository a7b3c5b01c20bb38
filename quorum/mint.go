package quorum

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"slices"
	"time"

	"dynring/codec"
	"dynring/record"
	"dynring/storage"
	"dynring/topology"
	"dynring/transport"
)

// Minter is a model whose writes must first be given a version, by one owner, from the
// record that it has stored.
type Minter interface {
	// Mint returns the whole record as the write leaves it, and a reply for the coordinator.
	// At an owner it runs under the store's lock.
	Mint(m Minting) (state, reply []byte, err error)
}

// Minting is one write at the node that gives it a version.
type Minting struct {
	Intent, Value []byte
	Stored        []byte
	Horizon       record.Time
	// Generation is the store's. Stored holds all that this node has minted for the key
	// under the same generation, unless the node is a StandIn, which stores nothing.
	Generation uint64
	StandIn    bool
	Forwarded  bool // the write may have been on its way for long
}

// Draft is a write that has no version yet.
type Draft struct {
	Key   record.Key
	Value []byte
	// Survey has the engine first ask a quorum what it holds, so that the write can follow
	// every one that has been acknowledged.
	Survey bool
	// Intent describes the write for the Minter, given the merged summaries of the survey
	// and the earliest time that the write may bear.
	Intent func(surveyed []byte, floor record.Time) ([]byte, error)
}

// Minted is the result of Mint.
type Minted struct {
	Reply    []byte
	Degraded bool
}

// Mint has an owner give the write a version and replicate it. A node that is no owner
// forwards it once: were it to try again after a time-out, the first owner could wake up
// and write it a second time, over later data.
func (e *Engine) Mint(ctx context.Context, draft Draft, o Options) (Minted, error) {
	r, err := e.begin(ctx, o)
	if err != nil {
		return Minted{}, err
	}
	defer r.end()
	r.writing = true
	for {
		if minted, err := r.mint(draft); !r.caughtUp(err) {
			return minted, err
		}
	}
}

func (r *request) mint(draft Draft) (Minted, error) {
	b, least, err := r.ballot(draft.Key)
	if err != nil {
		return Minted{}, err
	}
	owner := slices.Contains(b.nodes, r.cfg.Self)
	var answers []answer
	var surveyed []byte
	if draft.Survey {
		answers, surveyed, err = r.survey(draft.Key, b, least)
	} else if !owner {
		answers, err = r.gather(b.at(1), ballot{}, r.asking(draft.Key, readDigest))
	}
	if err != nil {
		return Minted{}, err
	}
	intent, err := draft.Intent(surveyed, r.m.Floor)
	if err != nil {
		return Minted{}, err
	}

	// Only a refusal, after which nothing was written, lets the next node try.
	m := Minting{Intent: intent, Value: draft.Value}
	if owner {
		var minted Minted
		if minted, err = r.mintHere(draft.Key, m); !mayForward(err) {
			return minted, err
		}
	}
	for _, id := range r.minterCandidates(b, answers) {
		var minted Minted
		if minted, err = r.forward(id, draft.Key, m); !mayForward(err) {
			return minted, err
		}
	}
	if r.Sloppy && !owner {
		return r.mintAsStandIn(draft.Key, m)
	}
	if err == nil {
		err = r.shortfall(b, 0, nil, ErrUnavailable)
	}
	return Minted{}, err
}

func mayForward(err error) bool {
	if err == nil {
		return false
	}
	_, stale := errors.AsType[*staleError](err)
	return !stale && (errors.Is(err, ErrDiskFull) || errors.Is(err, ErrUnavailable))
}

// minterCandidates returns the other owners in reach, first those that have just answered.
func (r *request) minterCandidates(b ballot, answers []answer) (nodes []topology.NodeID) {
	var order []int
	for _, a := range answers {
		order = append(order, a.index)
	}
	for _, i := range append(order, r.rank(b, nil)...) {
		if id := b.nodes[i]; id != r.cfg.Self && !slices.Contains(nodes, id) && (voters(answers).has(i) || r.responsive(id)) {
			nodes = append(nodes, id)
		}
	}
	return nodes
}

// survey merges the summaries of a majority. Writes that need less than one may be on
// any owner, so those ask every owner that is up.
func (r *request) survey(key record.Key, b, least ballot) (answers []answer, merged []byte, err error) {
	model, err := r.Model(key)
	if err != nil {
		return nil, nil, err
	}
	want := b.at(Majority)
	if b.need < want.need {
		want = b.at(All)
	} else if !r.Sloppy {
		least = want
	}
	if answers, err = r.gather(want, least, r.asking(key, readSummary)); err != nil {
		return nil, nil, err
	}
	sources := answers
	if r.Sloppy && !b.met(voters(answers)) {
		sources = slices.Concat(answers, r.askStandIns(key, len(b.nodes)-len(answers)))
	} else if state, ok := agreed(answers); ok {
		sources = []answer{{Stored: storage.Stored{State: state}}}
	}
	merged, err = r.mergeAll(model, sources)
	return answers, merged, err
}

func (r *request) mintHere(key record.Key, m Minting) (minted Minted, err error) {
	d, err := r.plan(key)
	if err != nil {
		return minted, err
	}
	self := slices.Index(d.nodes, r.cfg.Self)
	minter := r.minters[key.Kind()]
	if self < 0 || minter == nil {
		return minted, Errorf(ErrUnavailable, "%s cannot write this key", r.m.Name(r.cfg.Self))
	}
	var state []byte
	d.skip = vote(self)
	// The record goes out while it is synced here. Should this node lose it in a crash,
	// it comes back as a new actor.
	err = r.cfg.Store.Update([][]byte{key}, func(_ int, before storage.Stored) (_ []byte, err error) {
		m.Stored, m.Horizon, m.Generation = before.State, r.m.Horizon, r.cfg.Store.Generation()
		state, minted.Reply, err = minter.Mint(m)
		return state, err
	}, d.expect(self))
	if err != nil {
		r.lease.Release() // for the result that will not come
		return Minted{}, classify(err)
	}
	minted.Degraded, err = r.complete(d, []record.Record{{Key: key, State: state}})
	return minted, err
}

func (r *request) mintAsStandIn(key record.Key, m Minting) (Minted, error) {
	d, err := r.plan(key)
	if err != nil {
		return Minted{}, err
	}
	m.StandIn, m.Horizon = true, r.m.Horizon
	state, reply, err := r.minters[key.Kind()].Mint(m)
	if err != nil {
		return Minted{}, err
	}
	degraded, err := r.complete(d, []record.Record{{Key: key, State: state}})
	return Minted{reply, degraded}, err
}

// forward has another node mint the write:
//
//	level | sloppy (1) | time left | key | intent | value    →    degraded (1) | reply
func (r *request) forward(to topology.NodeID, key record.Key, m Minting) (Minted, error) {
	left := time.Until(r.deadline)
	head := codec.AppendBool(binary.AppendVarint(nil, int64(r.Level)), r.Sloppy)
	head = codec.AppendBytes(codec.AppendBytes(binary.AppendVarint(head, int64(left)), key), m.Intent)
	result := make(chan answer, 1)
	r.lease.extend()
	r.send(r.m, to, transport.MethodMint, head, bytes.Clone(m.Value), func(reply []byte, err error) {
		result <- answer{Stored: storage.Stored{State: reply}, err: err}
		r.lease.Release()
	})
	a := answer{err: transport.ErrTimeout}
	timer := time.NewTimer(left)
	defer timer.Stop()
	select {
	case a = <-result:
	case <-timer.C:
	case <-r.ctx.Done():
	}
	if a.err == nil {
		in := codec.NewReader(a.State)
		return Minted{Degraded: in.Bool(), Reply: in.Rest()}, nil
	}
	if slices.ContainsFunc(wireKinds, func(kind error) bool { return errors.Is(a.err, kind) }) {
		return Minted{}, a.err
	}
	return Minted{}, Errorf(ErrUnknownOutcome, "the write went to %s, but %v; it may or may not take effect, so read before you rely on it", r.m.Name(to), a.err)
}

func (e *Engine) serveMint(c call, in codec.Reader) {
	o := Options{Level: Level(in.Varint()), Sloppy: in.Bool()}
	left, key := time.Duration(in.Varint()), record.ReadKey(&in)
	m := Minting{Intent: in.Bytes(), Value: in.Rest(), Forwarded: true}
	if err := in.Finish(); err != nil {
		c.fail(err)
		return
	}
	// Ending a little early gets the reason back before the coordinator gives up.
	r := e.newRequest(e.ctx, o, c.Lease, min(left, e.cfg.Timeout)*9/10)
	e.spawn(c.fail, func() {
		minted, err := r.mintHere(key, m)
		c.end(codec.AppendBool(nil, minted.Degraded), minted.Reply, err)
	})
}
