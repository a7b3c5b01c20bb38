package protocol_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	. "dynring/coordination/zab/protocol"
	"dynring/topology"
)

func sampleMessages() []Message {
	entries := []Entry{
		{Zxid: FirstOf(2), Time: -1, Kind: EntryNewLeader},
		{Zxid: FirstOf(2) + 1, Time: 1 << 41, Origin: 1<<64 - 1, Data: []byte("data")},
		VotersEntry(FirstOf(2)+2, []topology.NodeID{1, 2}),
	}
	return []Message{
		{Kind: KindPing},
		{Kind: KindStanding, Phase: PhaseLeading, Epoch: MaxEpoch, Leader: 2, Zxid: FirstOf(1)},
		{Kind: KindNewEpoch, Epoch: 9, Zxid: FirstOf(8)},
		{Kind: KindPromise, Epoch: 2},
		{Kind: KindRefuse, Epoch: 7, Round: 2},
		{Kind: KindFollow, Commit: 1, History: []Zxid{FirstOf(1), 1}},
		{Kind: KindSync, Epoch: 2, Zxid: FirstOf(1), Commit: FirstOf(2)},
		{Kind: KindSnapshot},
		{Kind: KindBroadcast, Commit: FirstOf(2), Round: 3, Barrier: 4, Entries: entries},
		{Kind: KindAck, Zxid: FirstOf(1), Barrier: 1, Entries: []Entry{{Data: []byte("x")}, {Kind: EntryNote}}},
	}
}

func TestMessagesSurviveEncodingAndNoPartOfOneIsAccepted(t *testing.T) {
	for _, m := range sampleMessages() {
		encoded := m.Append(nil)
		decoded, err := DecodeMessage(encoded)
		require.NoError(t, err)
		require.Equal(t, m, decoded)
		for n := range encoded {
			_, err := DecodeMessage(encoded[:n])
			require.ErrorIs(t, err, ErrMalformed)
		}
		_, err = DecodeMessage(append(encoded, 0))
		require.ErrorIs(t, err, ErrMalformed)
	}
}

// FuzzMessage also hands what it decodes to a leader, a follower and a node that is looking.
func FuzzMessage(f *testing.F) {
	for _, m := range sampleMessages() {
		f.Add(m.Append(nil))
	}
	f.Fuzz(func(t *testing.T, encoded []byte) {
		m, err := DecodeMessage(encoded)
		if err != nil {
			return
		}
		again, err := DecodeMessage(m.Append(nil))
		require.NoError(t, err)
		require.Equal(t, m, again)

		w := newWorld(0, 3, 0, DefaultLimits())
		w.settle()
		w.nodes[0].crash()
		w.nodes[0].start()
		for _, e := range w.ends {
			if machine := e.owner.machine; !e.closed {
				for _, link := range []*Link{e.link, machine.Accept(e.link.Peer)} {
					machine.Receive(link, m)
					machine.Outgoing(link, nil)
				}
				machine.Tick()
				machine.Events(nil)
				machine.NextWrite()
				machine.Written()
			}
		}
	})
}

func FuzzBatch(f *testing.F) {
	f.Add(Founding([]topology.NodeID{1, 2, 3}).Append(nil))
	f.Add(Batch{Epoch: 2, After: 1, Entries: sampleMessages()[8].Entries}.Append(nil))
	f.Fuzz(func(t *testing.T, encoded []byte) {
		if b, err := DecodeBatch(encoded); err == nil {
			again, err := DecodeBatch(b.Append(nil))
			require.NoError(t, err)
			require.Equal(t, b, again)
			require.GreaterOrEqual(t, b.Last(), max(b.After, b.Commit))
		}
	})
}
