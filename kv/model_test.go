package kv

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"dynring/codec"
	"dynring/quorum"
	"dynring/record"
	"dynring/vclock"
)

// history is the naive twin of a state: every write that it has heard of, named by its
// value, and whether that write still stands.
type history map[string]bool

func union(a, b history) history {
	all := history{}
	maps.Copy(all, a)
	for name, stands := range b {
		before, known := a[name]
		all[name] = stands && (before || !known)
	}
	return all
}

func (h history) replaced() history {
	all := history{}
	for name := range h {
		all[name] = false
	}
	return all
}

// view is a state or a context, beside the history that it stands for.
type view struct {
	encoded []byte
	seen    history
	horizon record.Time
}

type replica struct {
	view
	*model
	generation uint64
}

// world is replicas of one key, which write and exchange states at random.
type world struct {
	*testing.T
	seed       uint64
	random     *rand.Rand
	replicas   []*replica
	writes     map[string]version
	contexts   []view  // that clients hold, however old
	messages   []view  // on their way
	buried     history // overwrites that lost to one from before a horizon, and so for good
	now, floor record.Time
}

func newWorld(t *testing.T, seed uint64) *world {
	w := &world{T: t, seed: seed, random: rand.New(rand.NewPCG(seed, 0)), writes: map[string]version{}, now: 1000}
	w.contexts = []view{{encoded: encodeContext(nil)}}
	for range 3 {
		w.replicas = append(w.replicas, &replica{model: &model{random: w.random.Uint64, now: func() record.Time { return w.now }}})
	}
	return w
}

func pick[T any](w *world, from []T) T { return from[w.random.IntN(len(from))] }

func (w *world) decode(state []byte) object {
	o, err := decodeObject(state)
	require.NoError(w, err)
	return o
}

func (w *world) merged(a, b []byte, horizon record.Time) []byte {
	state, err := new(model).Merge(a, b, horizon)
	require.NoError(w, err)
	return state
}

// hiddenBy returns the overwrites standing in seen that lose to one that is also in these.
func (w *world) hiddenBy(these, seen history) history {
	hidden := history{}
	for name := range seen {
		for other := range these {
			if v, o := w.writes[name], w.writes[other]; seen[name] && seen[other] && v.overwrite && o.overwrite && o.rank > v.rank {
				hidden[name] = true
			}
		}
	}
	return hidden
}

// shows is the specification: what stands, unless it is hidden, deleted or expired.
func (w *world) shows(seen history) (values []string) {
	hidden := union(w.buried, w.hiddenBy(seen, seen))
	for name, stands := range seen {
		if v := w.writes[name]; stands && !hidden[name] && !v.deleted && (v.expires == 0 || v.expires > w.now) {
			values = append(values, name)
		}
	}
	return values
}

func (w *world) check() {
	for _, r := range w.replicas {
		var values []string
		for _, v := range w.decode(w.merged(r.encoded, nil, r.horizon)).live(w.now) {
			values = append(values, string(v.value))
		}
		require.ElementsMatch(w, w.shows(r.seen), values, "seed %d", w.seed)
	}
}

// mint makes a write at r, or at a stand-in, and sends it off.
func (w *world) mint(r *replica, overwrite bool) {
	name := fmt.Sprint("v", len(w.writes))
	// Clocks are skewed. The low digits keep ranks distinct, so the twin needs no dots.
	in := intent{version: version{overwrite: overwrite, deleted: w.random.IntN(4) == 0}}
	in.rank = max(w.now+record.Time(w.random.IntN(10)-5)*1000, w.floor) + record.Time(w.random.IntN(1000))
	if !in.deleted && w.random.IntN(4) == 0 {
		in.expires = w.now + record.Time(w.random.IntN(20000))
	}
	given := pick(w, w.contexts)
	if overwrite {
		given = pick(w, w.replicas).view
		in.follow(w.decode(given.encoded))
	} else {
		context := codec.NewReader(given.encoded)
		in.replaces = vclock.Read(&context)
	}
	standIn := w.random.IntN(8) == 0 && r.horizon == w.floor
	m := quorum.Minting{Intent: in.encode(), Value: []byte(name), Stored: r.encoded, Horizon: r.horizon, Generation: r.generation}
	base := r.seen
	if standIn {
		m.StandIn, m.Stored, base = true, nil, nil
	}
	if overwrite {
		given.seen = union(given.seen, base)
		in.follow(w.decode(m.Stored).purged(r.horizon))
	} else {
		given.seen = union(given.seen, w.hiddenBy(given.seen, base))
	}
	for _, other := range w.writes {
		if other.rank == in.rank {
			return
		}
	}
	state, context, err := r.Mint(m)
	require.NoError(w, err)
	w.writes[name] = in.version
	own := union(given.seen.replaced(), history{name: true})
	result := view{state, union(base, own), r.horizon}
	if !m.StandIn {
		r.view = result
	}
	w.contexts, w.messages = append(w.contexts, view{encoded: context, seen: own}), append(w.messages, result)
}

// deliver has the receiver catch up with the sender's map first, as the engine does.
func (w *world) deliver(message view, to *replica) {
	horizon := max(to.horizon, message.horizon)
	to.view = view{w.merged(to.encoded, message.encoded, horizon), union(to.seen, message.seen), horizon}
}

// advanceHorizon does what the cluster does before a purge. Replicas hear of it later.
func (w *world) advanceHorizon() {
	for _, message := range w.messages {
		w.deliver(message, w.replicas[0])
	}
	for range 2 {
		for i, r := range w.replicas {
			w.deliver(r.view, w.replicas[(i+1)%len(w.replicas)])
		}
	}
	w.messages, w.floor = nil, w.now
	old := maps.Clone(w.replicas[0].seen)
	maps.DeleteFunc(old, func(name string, _ bool) bool { return w.writes[name].rank >= w.floor })
	w.buried = union(w.buried, w.hiddenBy(old, w.replicas[0].seen))
}

func (w *world) step(purging bool) {
	w.now += 1000
	r := pick(w, w.replicas)
	switch n := w.random.IntN(20); {
	case n < 6:
		w.mint(r, n < 2)
	case n < 9:
		w.contexts = append(w.contexts, view{encoded: encodeContext(w.decode(r.encoded).clock), seen: r.seen})
	case n < 12:
		w.messages = append(w.messages, r.view)
	case n < 16 && len(w.messages) > 0:
		w.deliver(pick(w, w.messages), r)
	case n == 16:
		r.generation++
	case n == 17 && purging:
		w.advanceHorizon()
	case n > 17:
		r.horizon = w.floor
	}
}

func TestReplicasShowWhatTheirCausalHistoriesSay(t *testing.T) {
	for seed := range uint64(60) {
		w := newWorld(t, seed)
		for range 80 {
			w.step(seed%2 == 0)
			w.check()
		}
	}
}

func TestMergeObeysItsLawsAtAnyHorizon(t *testing.T) {
	for seed := range uint64(60) {
		w := newWorld(t, seed)
		for range 80 {
			w.step(seed%2 == 0)
			join := func(a, b []byte) []byte { return w.merged(a, b, w.floor) }
			summary := func(state []byte) []byte {
				s, err := new(model).Summary(state)
				require.NoError(t, err)
				return s
			}
			a, b, c := w.replicas[0].encoded, w.replicas[1].encoded, pick(w, append(slices.Clip(w.messages), w.replicas[2].view)).encoded
			require.Equal(t, join(a, b), join(b, a))
			require.Equal(t, join(join(a, b), c), join(a, join(b, c)))
			require.Equal(t, join(a, nil), join(a, a))
			require.Equal(t, join(a, b), join(join(a, b), b))
			require.Equal(t, summary(join(a, b)), join(summary(a), summary(b)))
		}
	}
}

func TestHorizonLeavesOnlyWhatIsShownAndDueSaysWhen(t *testing.T) {
	for seed := range uint64(60) {
		w := newWorld(t, seed)
		for range 40 {
			w.step(true)
		}
		w.now += 1e9
		w.advanceHorizon()
		state, m := w.replicas[0].encoded, new(model)
		if due := m.Due(state); due != record.Never {
			require.Less(t, len(w.merged(state, nil, due+1)), len(state))
		}
		purged := w.merged(state, nil, w.floor)
		require.Len(t, w.decode(purged).versions, len(w.shows(w.replicas[0].seen)))
		require.LessOrEqual(t, len(w.decode(purged).clock), len(w.decode(purged).versions))
		require.Equal(t, record.Never, m.Due(purged))
	}
}
