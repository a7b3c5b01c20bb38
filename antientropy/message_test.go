package antientropy

import (
	"testing"

	"github.com/stretchr/testify/require"

	"dynring/record"
	"dynring/ring"
	"dynring/topology"
)

// FuzzRequest also puts what it has decoded to use, since a peer's regions index the tree.
func FuzzRequest(f *testing.F) {
	lower, upper := record.Bounds(table, 1, []byte("a"), nil)
	regions := []region{{lower: lower, upper: upper}, {class: 3, first: 5, end: ring.Cells}}
	f.Add(request{kind: askHashes, epoch: 7, moveEpoch: 2, missed: true, regions: regions}.encode())
	for _, s := range selections(regions) {
		f.Add(request{kind: askRecords, selection: s, digests: []uint64{1, 2}}.encode())
	}
	m := topology.Found(1, 3, 3, []topology.Member{{ID: 1}})
	f.Fuzz(func(t *testing.T, b []byte) {
		q, err := decodeRequest(b)
		if err != nil {
			return
		}
		again, err := decodeRequest(q.encode())
		require.NoError(t, err)
		require.Equal(t, q, again)

		tree := newTree(3)
		tree.setClass(table, ordered)
		for _, r := range q.regions {
			require.True(t, tree.tally(r).empty())
		}
		q.selection.filter(m)(hashedKey(bucket, 0, 1))
	})
}

func FuzzAnswer(f *testing.F) {
	f.Add(append(answerHead(3, true), encodeTallies([]tally{{sum: 1, weight: -2}})...))
	f.Add(page{sample(1, 1, 3), []byte("next")}.append(answerHead(3, true)))
	f.Add(append(answerHead(3, false), "no"...))
	f.Fuzz(func(t *testing.T, b []byte) {
		_, body, _ := decodeAnswer(b)
		if tallies, err := decodeTallies(body, 1); err == nil {
			again, err := decodeTallies(encodeTallies(tallies), 1)
			require.NoError(t, err)
			require.Equal(t, tallies, again)
		}
		if p, err := decodePage(body); err == nil {
			again, err := decodePage(p.append(nil))
			require.NoError(t, err)
			require.Equal(t, p, again)
		}
	})
}
