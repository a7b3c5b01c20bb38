package transport

import (
	"bytes"
	"io"
	"runtime"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestNoFlippedBitPassesForAFrame(t *testing.T) {
	frame := appendFrame(nil, methodFailure, 6, [][]byte{[]byte("disk "), []byte("fault")})
	for bit := range 8 * len(frame) {
		flipped := bytes.Clone(frame)
		flipped[bit/8] ^= 1 << (bit % 8)
		_, _, _, err := newFrameReader(bytes.NewReader(flipped)).next()
		require.Error(t, err, "bit %d", bit)
	}
}

func TestClaimedLengthCostsNoMemoryUntilItIsSent(t *testing.T) {
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	_, _, _, err := newFrameReader(bytes.NewReader(append([]byte{0x0f, 0xff, 0xff, 0xff}, make([]byte, 100)...))).next()
	runtime.ReadMemStats(&after)
	require.ErrorIs(t, err, io.ErrUnexpectedEOF)
	require.Less(t, after.TotalAlloc-before.TotalAlloc, uint64(4<<20))
}

func FuzzFrames(f *testing.F) {
	f.Add(appendFrame(appendFrame(nil, MethodRead, 1, nil), methodReply, 2, [][]byte{[]byte("body")}))
	f.Fuzz(func(t *testing.T, b []byte) {
		var read []byte
		for frames := newFrameReader(bytes.NewReader(b)); ; {
			m, id, body, err := frames.next()
			if err != nil {
				break
			}
			read = appendFrame(read, m, id, [][]byte{body})
		}
		require.True(t, bytes.HasPrefix(b, read))
	})
}

func TestOutboxKeepsTheOrderOfCopiedAndLargeBodies(t *testing.T) {
	var out outbox
	var wire bytes.Buffer
	sizes := []int{largeTail, 0, largeTail - 1, 3 * largeTail, largeTail, 5}
	body := func(i int) []byte { return bytes.Repeat([]byte{byte(i)}, sizes[i]) }
	for i := range sizes {
		out.add(MethodWrite, uint32(i), [][]byte{[]byte("head")}, body(i))
	}
	counted := out.size
	require.NoError(t, out.flush(&wire))
	require.NoError(t, out.flush(&wire), "the second finds it empty")
	require.Equal(t, counted, wire.Len())
	frames := newFrameReader(&wire)
	for i := range sizes {
		_, id, got, err := frames.next()
		require.NoError(t, err)
		require.Equal(t, uint32(i), id)
		require.Equal(t, append([]byte("head"), body(i)...), got)
	}
}
