package tablefile

import (
	"math/rand/v2"
	"os"
	"strconv"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestRepeatsAreTheSameInMemoryAndOnDisk(t *testing.T) {
	const keeps = 2
	folder := t.TempDir()
	t.Setenv("TMPDIR", folder)
	for _, limit := range []int{100, sightingsInMemory} {
		r, random := newRepeats(limit), rand.New(rand.NewPCG(1, 2))
		lines, want, wantSurplus := map[[2]string]map[int64]int{}, map[int]int{}, 0
		for line := 1; line <= 5000; line++ {
			name, timestamp := [2]string{strconv.Itoa(random.IntN(50)), strconv.Itoa(random.IntN(30))}, random.Int64N(5)-2
			require.NoError(t, r.add(name[0], name[1], timestamp, line, keeps))
			require.Less(t, len(r.held), limit)
			if lines[name] == nil {
				lines[name] = map[int64]int{}
			}
			if earlier, ok := lines[name][timestamp]; ok {
				want[earlier] = line
			} else if len(lines[name]) >= keeps {
				wantSurplus++
			}
			lines[name][timestamp] = line
		}
		found := map[int]int{}
		surplus, err := r.find(func(line, later int) { found[line] = later })
		require.NoError(t, err)
		require.Equal(t, want, found)
		require.Equal(t, wantSurplus, surplus)
		r.close()
	}
	left, err := os.ReadDir(folder)
	require.NoError(t, err)
	require.Empty(t, left)
}
