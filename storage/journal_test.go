package storage

import (
	"bytes"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"dynring/storage/disk"
)

func contents(d Disk) map[string]string {
	all := map[string]string{}
	snapshot := d.Snapshot()
	defer snapshot.Close()
	snapshot.Scan(nil, nil, false, func(key []byte, _ int, value func() ([]byte, error)) bool {
		b, _ := value()
		all[string(key)] = fmt.Sprintf("%d %x", len(b), b[:4])
		return true
	})
	return all
}

// cutFS calls cut before each sync of a file.
type cutFS struct {
	*disk.Mem
	cut func()
}

type cutFile struct {
	disk.File
	cut func()
}

func (c cutFS) Create(name string) (disk.File, error) {
	f, err := c.Mem.Create(name)
	return cutFile{f, c.cut}, err
}

func (c cutFile) Sync() error {
	c.cut()
	return c.File.Sync()
}

func TestPowerCutAtAnyMomentKeepsEveryCommitWhole(t *testing.T) {
	for seed := range uint64(4) {
		sizes := []int{4, 300, 3000, directSize}
		if seed == 3 { // In the others, chapters get to fill up.
			sizes = append(sizes, clearingSize)
		}
		synctest.Test(t, func(t *testing.T) {
			random := rand.New(rand.NewPCG(seed, 0))
			table, folder := NewMemoryDisk(), disk.NewMem()
			before, after := map[string]string{}, map[string]string{}
			cut := func() {
				if random.IntN(3) > 0 {
					return
				}
				survivor, err := OpenJournal(table.Clone(), folder.Crash(random), quiet)
				require.NoError(t, err)
				if got := contents(survivor); !maps.Equal(got, after) {
					require.Equal(t, before, got)
				}
				require.NoError(t, survivor.Close())
			}
			// The table is slow, so that chapters are caught half handed on.
			table.BeforeCommit(func() error { time.Sleep(300 * time.Millisecond); return nil })
			j, err := OpenJournal(table, cutFS{folder, cut}, quiet)
			require.NoError(t, err)
			for round := range 120 {
				var entries []Entry
				for _, k := range random.Perm(30)[:1+random.IntN(3)] {
					e := Entry{Key: fmt.Append(nil, "key", k)}
					if delete(after, string(e.Key)); random.IntN(5) > 0 {
						e.Value = bytes.Repeat([]byte{byte(round)}, sizes[random.IntN(len(sizes))])
						after[string(e.Key)] = fmt.Sprintf("%d %x", len(e.Value), e.Value[:4])
					}
					entries = append(entries, e)
				}
				require.NoError(t, j.Commit(entries))
				before = maps.Clone(after)
				require.Equal(t, after, contents(j))
				cut()
				time.Sleep(time.Duration(random.IntN(400)) * time.Millisecond)
			}
			require.NoError(t, j.Close())
			require.Equal(t, after, contents(table))
		})
	}
}

func TestJournalWaitsOutAFailingTableAndStaysBounded(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		table := NewMemoryDisk()
		j, err := OpenJournal(table, disk.NewMem(), quiet)
		require.NoError(t, err)
		table.BeforeCommit(func() error { return errors.New("no space left") })
		value, taken := make([]byte, directSize/2), 0
		for ; j.Commit([]Entry{{fmt.Append(nil, taken), value}}) == nil; taken++ {
			require.LessOrEqual(t, taken*len(value), 2*chapterSize)
		}
		require.Len(t, contents(j), taken)

		table.BeforeCommit(nil)
		time.Sleep(10 * time.Second)
		require.Len(t, contents(table), taken)
		require.NoError(t, j.Commit([]Entry{{[]byte("more"), value}}))
		require.NoError(t, j.Close())
	})
}

func FuzzJournalFile(f *testing.F) {
	folder := disk.NewMem()
	files, err := openJournalFiles(folder, 0, nil)
	require.NoError(f, err)
	files.begin(1)
	require.NoError(f, files.append([]Entry{{[]byte("a"), []byte("value")}, {[]byte("b"), nil}}))
	f.Add(files.buffer)
	f.Fuzz(func(t *testing.T, data []byte) {
		file, err := disk.NewMem().Create("odd")
		require.NoError(t, err)
		_, err = file.WriteAt(data, 0)
		require.NoError(t, err)
		require.NoError(t, replayChapter(file, 1, func(_ uint64, entries []Entry) { require.LessOrEqual(t, len(entries), len(data)) }))
	})
}
