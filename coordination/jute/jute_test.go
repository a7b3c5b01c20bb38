package jute

import (
	"testing"

	"github.com/stretchr/testify/require"
)

func TestFieldsComeBackAsWritten(t *testing.T) {
	b := AppendBool(AppendLong(AppendInt(nil, int32(-7)), int64(-1<<40)), true)
	b = AppendStrings(AppendBuffer(AppendBuffer(b, nil), []byte{}), []string{"a", ""})
	r := NewReader(b)
	require.Equal(t, int32(-7), r.Int())
	require.Equal(t, int64(-1<<40), r.Long())
	require.True(t, r.Bool())
	require.Nil(t, r.Buffer())
	require.Equal(t, []byte{}, r.Buffer())
	require.Equal(t, []string{"a", ""}, r.Strings())
	require.NoError(t, r.Err())
	require.Empty(t, r.Rest())
}

func TestImpossibleLengthsFail(t *testing.T) {
	for _, length := range []int32{-2, 5, 1<<31 - 1} {
		record := append(AppendInt(nil, length), "four"...)
		buffer, vector := NewReader(record), NewReader(record)
		require.Nil(t, buffer.Buffer())
		require.Zero(t, vector.Count())
		require.ErrorIs(t, buffer.Err(), ErrMalformed)
		require.ErrorIs(t, vector.Err(), ErrMalformed)
	}
}
