package quorum

import (
	"bytes"
	"context"
	"errors"
	"slices"

	"dynring/record"
	"dynring/storage"
	"dynring/topology"
)

// Reading is the result of a read.
type Reading struct {
	State    []byte // nil if there is no record
	Degraded bool   // a sloppy read heard from fewer owners than it asked for
}

// Read returns a record, merged from a quorum. That quorum holds it by then, so no
// later read goes back in time.
func (e *Engine) Read(ctx context.Context, key record.Key, o Options) (Reading, error) {
	r, err := e.begin(ctx, o)
	if err != nil {
		return Reading{}, err
	}
	defer r.end()
	for {
		if reading, err := r.read(key); !r.caughtUp(err) {
			return reading, err
		}
	}
}

// ballot returns the ballot of a key at the request's level, and the least that the
// request can do with.
func (r *request) ballot(key record.Key) (b, least ballot, err error) {
	space := r.m.Space(key.Space())
	if !slices.Contains(space.Shelves, key.Shelf()) {
		return b, b, ErrDropped
	}
	b = newBallot(r.m.PlaceIn(space, key.Position()), r.Level)
	if least = b; r.Sloppy {
		least.need, least.needNext = 0, 0
	}
	return b, least, r.Level.Check(max(space.N, space.NextN))
}

func (r *request) read(key record.Key) (Reading, error) {
	b, least, err := r.ballot(key)
	if err != nil {
		return Reading{}, err
	}
	model, err := r.Model(key)
	if err != nil {
		return Reading{}, err
	}
	answers, err := r.gather(b, least, func(i int, id topology.NodeID, everything bool, answers chan<- answer) {
		mode := readDigest
		if everything || r.Sloppy {
			mode = readWhole
		}
		r.askRead(i, id, key, mode, answers)
	})
	if err != nil {
		return Reading{}, err
	}
	if state, ok := agreed(answers); ok && b.met(voters(answers)) {
		state, err = model.Merge(state, nil, r.m.Horizon)
		return Reading{State: state}, err
	}

	if slices.ContainsFunc(answers, func(a answer) bool { return a.State == nil && a.Digest != 0 }) {
		if answers, err = r.gather(b, least, r.asking(key, readWhole)); err != nil {
			return Reading{}, err
		}
	}
	return r.reconcile(key, model, b, answers)
}

func (r *request) asking(key record.Key, mode readMode) question {
	return func(i int, id topology.NodeID, _ bool, answers chan<- answer) { r.askRead(i, id, key, mode, answers) }
}

// agreed returns the state that all the answers stand for, if they do and one bears it.
func agreed(answers []answer) (state []byte, ok bool) {
	for _, a := range answers {
		if a.Digest != answers[0].Digest {
			return nil, false
		}
		if a.State != nil || a.Digest == 0 {
			state, ok = a.State, true
		}
	}
	return state, ok
}

func voters(answers []answer) (v votes) {
	for _, a := range answers {
		v |= vote(a.index)
	}
	return v
}

func (r *request) mergeAll(model record.Model, answers []answer) (merged []byte, err error) {
	for _, a := range answers {
		if merged, err = model.Merge(merged, a.State, r.m.Horizon); err != nil {
			return nil, err
		}
	}
	return merged, nil
}

// reconcile merges whole answers, and writes the result back.
func (r *request) reconcile(key record.Key, model record.Model, b ballot, answers []answer) (Reading, error) {
	reading := Reading{Degraded: !b.met(voters(answers))}
	sources := answers
	if reading.Degraded {
		sources = slices.Concat(answers, r.askStandIns(key, len(b.nodes)-len(answers)))
	}
	var err error
	if reading.State, err = r.mergeAll(model, sources); err != nil {
		return Reading{}, err
	}
	if reading.State == nil && voters(answers)&b.owners == 0 {
		// A stand-in that has nothing knows nothing.
		return Reading{}, r.shortfall(b.at(1), 0, nil, ErrUnavailable)
	}

	if current := r.holders(model, answers, reading.State); current != voters(answers) {
		err = r.writeBack(b, voters(answers), current, []record.Record{{Key: key, State: reading.State}})
	}
	return reading, err
}

// holders returns the nodes that answered with state. One that has yet to purge is not behind.
func (r *request) holders(model record.Model, answers []answer, state []byte) (current votes) {
	for _, a := range answers {
		if held, err := model.Merge(a.State, nil, r.m.Horizon); err == nil && bytes.Equal(held, state) {
			current |= vote(a.index)
		}
	}
	return current
}

// writeBack returns once a quorum holds records that the current nodes hold already.
func (r *request) writeBack(b ballot, asked, current votes, records []record.Record) error {
	r.Stats.ReadRepairs.Add(uint64(len(records)))
	d := r.newDelivery(b)
	d.skip, d.stored = current, current
	if r.Sloppy {
		d.skip |= b.all() &^ asked // the others have their hints
	}
	d.send(records)
	_, err := d.wait(ErrUnavailable)
	switch {
	case r.Sloppy:
		return nil
	case errors.Is(err, ErrDiskFull):
		return Errorf(ErrUnavailable, "%v", err)
	}
	return err
}

// standIns returns up to n nodes that can stand in for a key's owners.
func (r *request) standIns(key record.Key, n int) []topology.NodeID {
	nodes := slices.DeleteFunc(r.m.StandIns(key), func(id topology.NodeID) bool { return !r.responsive(id) })
	return nodes[:min(n, len(nodes), topology.MaxN)]
}

func (r *request) askStandIns(key record.Key, n int) []answer {
	b := newBallot(topology.Placement{Owners: r.standIns(key, n)}, All)
	answers, _ := r.gather(b, ballot{}, r.asking(key, readHints)) // whatever they say is a bonus
	return answers
}

// Copy is what one owner holds of a record.
type Copy struct {
	ID   topology.NodeID
	Node string
	storage.Stored
	Err error
}

// Inspect returns every owner's copy of a record, and repairs nothing.
func (e *Engine) Inspect(ctx context.Context, key record.Key) ([]Copy, error) {
	r, err := e.begin(ctx, Options{})
	if err != nil {
		return nil, err
	}
	defer r.end()
	nodes := r.m.Place(key).Nodes()
	answers := make(chan answer, len(nodes))
	for i, id := range nodes {
		r.askRead(i, id, key, readWhole, answers)
	}
	copies := make([]Copy, len(nodes))
	for range nodes {
		a := <-answers
		copies[a.index] = Copy{nodes[a.index], r.m.Name(nodes[a.index]), a.Stored, a.err}
	}
	return copies, nil
}
