package storage

import (
	"bytes"
	"context"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"dynring/wait"
)

const bulkSize = 64 << 10

func bulkKey(i int) []byte { return fmt.Appendf(nil, "k%05d", i) }

func openCollectable(t *testing.T, dir string) *Badger {
	t.Helper()
	b, err := OpenBadger(dir, slog.New(slog.DiscardHandler))
	require.NoError(t, err)
	return b
}

// setBulk gives the keys [first, end) a large value of one byte, or deletes them for 0.
func setBulk(t *testing.T, b *Badger, first, end int, fill byte) {
	t.Helper()
	var entries []Entry
	for i := first; i < end; i++ {
		if entries = append(entries, Entry{Key: bulkKey(i)}); fill != 0 {
			entries[i-first].Value = bytes.Repeat([]byte{fill}, bulkSize)
		}
	}
	for part := range slices.Chunk(entries, 100) {
		require.NoError(t, b.Commit(part))
	}
}

func TestReclaimFreesSpaceOnAnIdleStoreAndKeepsWhatIsLive(t *testing.T) {
	dir := t.TempDir()
	b := openCollectable(t, dir)
	setBulk(t, b, 0, 1000, 1)
	setBulk(t, b, 0, 900, 0)
	setBulk(t, b, 0, 100, 2)
	// What was garbage before a restart is found too.
	require.NoError(t, b.Close())
	b = openCollectable(t, dir)
	defer b.Close()

	// Readers must never meet a value whose file has just gone.
	reading, stop := context.WithCancel(t.Context())
	var readers sync.WaitGroup
	readers.Go(func() {
		for reading.Err() == nil {
			snapshot := b.pin()
			item, err := snapshot.txn.Get(bulkKey(900 + rand.IntN(100)))
			if wait.For(reading, 20*time.Millisecond); assert.NoError(t, err) {
				value, _ := valueOf(item)
				assert.Equal(t, bulkSize, len(value))
			}
			snapshot.Close()
		}
	})
	r := reclaimer{disk: b, garbage: leastGarbage}
	err := r.step(t.Context(), 0)
	stop()
	readers.Wait()
	require.NoError(t, err)
	require.Less(t, b.Used(), int64(200*bulkSize+8<<20))

	var fills []byte
	snapshot := b.Snapshot()
	defer snapshot.Close()
	snapshot.Scan(nil, nil, false, func(_ []byte, _ int, load func() ([]byte, error)) bool {
		value, err := load()
		require.NoError(t, err)
		require.Len(t, value, bulkSize)
		fills = append(fills, value[0])
		return true
	})
	require.Equal(t, slices.Concat(bytes.Repeat([]byte{2}, 100), bytes.Repeat([]byte{1}, 100)), fills)
	marks, _ := b.loneMarks(nil)
	require.Empty(t, marks)
}

func TestCollectingTheValueLogDoesNotUndoADelete(t *testing.T) {
	dir := t.TempDir()
	b := openCollectable(t, dir)
	setBulk(t, b, 0, 10, 1)
	setBulk(t, b, 1, 10, 0)
	require.NoError(t, b.Close())
	b = openCollectable(t, dir)
	require.NoError(t, b.flatten(t.Context()))

	// The delete lies below the copy that the collection makes, and is compacted without it.
	setBulk(t, b, 0, 1, 0)
	require.NoError(t, b.flush(t.Context()))
	_, err := b.clearMarks(t.Context())
	require.NoError(t, err)
	require.NoError(t, b.collectFile(0.5))
	require.NoError(t, b.db.Flatten(1))
	for range 2 {
		value, err := b.Get(bulkKey(0))
		require.NoError(t, err)
		require.Zero(t, len(value))
		require.NoError(t, b.Close())
		b = openCollectable(t, dir)
	}
	require.NoError(t, b.Close())
}
