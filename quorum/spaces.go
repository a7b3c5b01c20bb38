package quorum

import (
	"context"
	"slices"

	"dynring/codec"
	"dynring/record"
	"dynring/storage"
	"dynring/topology"
	"dynring/transport"
)

// Spaces returns the spaces of a kind in which any replica has a record, live or not.
func (e *Engine) Spaces(ctx context.Context, kind record.Kind) ([]record.Space, error) {
	r, err := e.begin(ctx, Options{})
	if err != nil {
		return nil, err
	}
	defer r.end()
	for {
		if spaces, err := r.spaces(kind); !r.caughtUp(err) {
			return spaces, err
		}
	}
}

func (r *request) spaces(kind record.Kind) ([]record.Space, error) {
	ask := r.askingAll(transport.MethodSpaces, []byte{byte(kind)}, func() ([]byte, error) { return codec.Marshal(r.LocalSpaces(kind)), nil })
	var spaces []record.Space
	asked, heard := map[topology.NodeID]bool{}, map[topology.NodeID]bool{}
	// A node answers for all its spans at once, so most spans have their quorum already.
	for _, span := range r.m.Spans(topology.Space{N: r.m.N}) {
		b, least := newBallot(span.Placement, Majority).thorough()
		if least.met(b.among(heard)) && !slices.ContainsFunc(b.nodes, func(id topology.NodeID) bool { return !asked[id] }) {
			continue // or each span would wait for a slow node anew
		}
		answers, err := r.gather(b, least, func(i int, id topology.NodeID, _ bool, answers chan<- answer) {
			if asked[id] = true; heard[id] {
				answers <- answer{index: i}
			} else {
				ask(i, id, true, answers)
			}
		})
		if err != nil {
			return nil, err
		}
		for _, a := range answers {
			var found []record.Space
			if heard[b.nodes[a.index]] = true; a.State != nil {
				if err := codec.Unmarshal(a.State, &found); err != nil {
					return nil, err
				}
			}
			spaces = append(spaces, found...)
		}
	}
	spaces = slices.DeleteFunc(spaces, func(s record.Space) bool { return !record.NewKey(s, 0).Valid() })
	slices.Sort(spaces)
	return slices.Compact(spaces), nil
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

func (e *Engine) serveSpaces(c call, in codec.Reader) {
	kind := record.Kind(in.Byte())
	e.spawn(c.fail, func() { c.end(nil, codec.Marshal(e.LocalSpaces(kind)), in.Finish()) })
}

// LocalSpaces returns the spaces of a kind in which this node has a record.
func (e *Engine) LocalSpaces(kind record.Kind) (spaces []record.Space) {
	snapshot := e.cfg.Store.Snapshot()
	defer snapshot.Close()
	for from := []byte{byte(kind)}; from != nil; {
		lower := from
		from = nil
		snapshot.Scan(lower, []byte{byte(kind) + 1}, false, func(item storage.Item) bool {
			key := record.Key(item.Key)
			if key.Valid() {
				spaces = append(spaces, key.Space())
				from = record.PrefixEnd([]byte(key.Space()))
			}
			return from == nil
		})
	}
	return spaces
}
