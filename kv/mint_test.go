package kv

import (
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"dynring/codec"
	"dynring/quorum"
	"dynring/record"
	"dynring/vclock"
)

// owner mints writes of one key from what it has stored.
type owner struct {
	model
	state []byte
}

func newOwner() *owner {
	return &owner{model: model{random: rand.Uint64, now: func() record.Time { return 0 }}}
}

// write returns the write's context.
func (o *owner) write(t testing.TB, in intent, value string, forwarded bool) vclock.Clock {
	state, reply, err := o.Mint(quorum.Minting{Intent: in.encode(), Value: []byte(value), Stored: o.state, Forwarded: forwarded})
	require.NoError(t, err)
	o.state = state
	r := codec.NewReader(reply)
	return vclock.Read(&r)
}

func (o *owner) hear(t *testing.T, from *owner) {
	var err error
	o.state, err = o.Merge(o.state, from.state, 0)
	require.NoError(t, err)
}

func (o *owner) shows(t *testing.T) (shown []string) {
	stored, err := decodeObject(o.state)
	require.NoError(t, err)
	for _, v := range values(stored.live(0)) {
		shown = append(shown, string(v.Data))
	}
	return shown
}

func overwriteAt(rank record.Time) intent {
	return intent{version: version{overwrite: true, rank: rank}}
}

func TestDeletingTheWinnerDoesNotUncoverTheOverwriteItHid(t *testing.T) {
	a, b := newOwner(), newOwner()
	a.write(t, overwriteAt(1), "loser", false)
	context := b.write(t, overwriteAt(2), "winner", false)
	a.hear(t, b)
	a.write(t, intent{context, version{deleted: true, rank: 3}}, "", false)
	require.Empty(t, a.shows(t))
}

func TestLateForwardedOverwriteDoesNotBeatALaterOne(t *testing.T) {
	a := newOwner()
	a.write(t, overwriteAt(2), "later", false)
	a.write(t, overwriteAt(1), "late", true)
	require.Equal(t, []string{"later"}, a.shows(t))
}

func TestClientThatOnlyWritesKeepsOneVersionAndASmallContext(t *testing.T) {
	a, b := newOwner(), newOwner()
	var context vclock.Clock
	for i := range 500 {
		at, other := []*owner{a, b}[i/50%2], []*owner{b, a}[i/50%2]
		context = at.write(t, intent{replaces: context}, strings.Repeat("v", i), false)
		other.hear(t, at)
		require.Len(t, other.shows(t), 1)
	}
	require.Less(t, len(encodeContext(context)), 100)
}

// standIn has o mint a write without its record, and hands the result to an owner.
func (o *owner) standIn(t *testing.T, in intent, value string, to *owner) (context []byte) {
	state, context, err := o.Mint(quorum.Minting{Intent: in.encode(), Value: []byte(value), StandIn: true})
	require.NoError(t, err)
	to.hear(t, &owner{state: state})
	return context
}

func (o *owner) stored(t *testing.T) object {
	stored, err := decodeObject(o.state)
	require.NoError(t, err)
	return stored
}

func TestAStandInThatReplacesItsOwnWritesStaysOneActor(t *testing.T) {
	standIn, hints := newOwner(), newOwner()
	var context vclock.Clock
	for range 100 {
		r := codec.NewReader(standIn.standIn(t, intent{replaces: context}, "with its last context", hints))
		context = vclock.Read(&r)
	}
	for range 100 {
		in := overwriteAt(1)
		in.follow(hints.stored(t))
		standIn.standIn(t, in, "overwrite", hints)
	}
	require.Len(t, hints.stored(t).clock, 1)
	standIn.standIn(t, intent{replaces: context}, "with an old context", hints)
	require.ElementsMatch(t, []string{"overwrite", "with an old context"}, hints.shows(t))
}

func TestAKeyWithThousandsOfActorsCanStillBeResolved(t *testing.T) {
	var crowded object
	for i := range 6000 {
		dot := vclock.Dot{Actor: vclock.Actor(i), Counter: 1}
		crowded.clock = append(crowded.clock, vclock.Entry{Actor: dot.Actor, Counter: dot.Counter})
		if i%2 == 1 {
			crowded.versions = append(crowded.versions, version{dot: dot, value: []byte("sibling")})
		}
	}
	a, key := newOwner(), record.Key("key")
	a.state = crowded.encode()
	for range 4 {
		stored := a.stored(t)
		context, err := openContext(key, codec.Token(key, encodeContext(trimmed(stored.clock, stored))))
		require.NoError(t, err)
		a.write(t, intent{replaces: context}, "merged", false)
	}
	require.Equal(t, []string{"merged"}, a.shows(t))
}

func FuzzContext(f *testing.F) {
	key := record.NewKey(record.NewSpace(record.KindBucket, "b"), 0, []byte("k"))
	f.Add(encodeContext(vclock.Clock{{Actor: 1, Counter: 2, Beyond: []uint64{4}}}))
	f.Add(encodeContext(nil))
	// A checksum is no signature: whatever a client seals must leave a record that can be read.
	f.Fuzz(func(t *testing.T, payload []byte) {
		_, err := openContext(append(key, 'x'), codec.Token(key, payload))
		require.ErrorIs(t, err, quorum.ErrInvalid)
		context, err := openContext(key, codec.Token(key, payload))
		if err != nil {
			require.ErrorIs(t, err, quorum.ErrInvalid)
			return
		}
		a := newOwner()
		a.write(t, intent{replaces: context}, "value", false)
		require.Equal(t, []string{"value"}, a.shows(t))
	})
}

func FuzzState(f *testing.F) {
	a := newOwner()
	for rank := range record.Time(3) {
		a.write(f, intent{version: version{rank: rank, expires: rank, overwrite: rank == 0, contentType: []byte("type")}}, "value", false)
		f.Add(a.state, int64(rank))
	}
	f.Fuzz(func(t *testing.T, state []byte, horizon int64) {
		a.Due(state)
		merged, err := a.Merge(a.state, state, record.Time(horizon))
		if err == nil {
			_, err = a.Summary(merged)
			require.NoError(t, err)
		}
	})
}
