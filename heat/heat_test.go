package heat

import (
	"strconv"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
)

func TestOnlyAKeyThatStandsOutIsHotAndOnlyForAWhile(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var m Meter[string]
		afterWindow := func(key func(i int) string) (Spot, bool) {
			for i := range 100_000 {
				m.Note("b", key(i))
			}
			time.Sleep(window)
			return m.Hottest()
		}
		_, found := afterWindow(strconv.Itoa)
		require.False(t, found)

		spot, _ := afterWindow(func(i int) string { return strconv.Itoa(i * (i % 2)) })
		require.Equal(t, "0", spot.Key)
		require.LessOrEqual(t, spot.PerSecond, int64(10_000))
		require.Greater(t, spot.PerSecond, int64(9_000))

		time.Sleep(window)
		_, found = m.Hottest()
		require.False(t, found)
	})
}

func BenchmarkNote(b *testing.B) {
	var m Meter[string]
	keys := make([]string, 1000)
	for i := range keys {
		keys[i] = "user" + strconv.Itoa(i)
	}
	for i := 0; b.Loop(); i++ {
		m.Note("bucket", keys[i%len(keys)])
	}
}
