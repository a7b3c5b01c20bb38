package wire

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

func TestBytesAreTextOnlyWhenValidUTF8(t *testing.T) {
	for value, want := range map[string]string{
		"":         `{"value":""}`,
		"é <b>":    `{"value":"é <b>"}`,
		"\xff\x00": `{"value_base64":"/wA="}`,
	} {
		line, err := Marshal(NewValue([]byte(value)))
		require.NoError(t, err)
		require.Equal(t, want+"\n", string(line))

		var back Value
		require.NoError(t, Unmarshal(line, &back))
		got, err := back.Decode()
		require.NoError(t, err)
		require.Equal(t, value, string(got))
	}
}

func TestBytesNeedExactlyOneForm(t *testing.T) {
	for text, want := range map[string]string{
		`{}`:                              `"key" is missing`,
		`{"key":null}`:                    `"key" is missing`,
		`{"key":"a","key_base64":"YQ=="}`: "keep one",
	} {
		var key Key
		require.NoError(t, Unmarshal([]byte(text), &key))
		_, err := key.Decode()
		require.ErrorContains(t, err, want)
	}
}

func TestUnmarshalAltersNothingInSilence(t *testing.T) {
	for text, want := range map[string]string{
		"{\"key\":\"\xff\"}":     "not valid UTF-8",
		`{"key":"\udcff"}`:       `\udcff is half of a surrogate pair`,
		`{"key":"\ud83d\u0041"}`: "surrogate",
		`{"key":"\ud83d`:         "surrogate",
		`{"kee":"a"}`:            `unknown field "kee"`,
		`{"key":"a"}{"key":"b"}`: "more follows",
		`{"key":7}`:              `"key" is a JSON number; it must be a string`,
		`{"key_base64":"!"}`:     "base64",
		`["a"]`:                  "found a JSON array in place of an object",
		`{"key":"a\`:             "ends too early",
		``:                       "ends too early",
	} {
		require.ErrorContains(t, Unmarshal([]byte(text), new(Op)), want, text)
	}
	var key Key
	require.NoError(t, Unmarshal([]byte(`{"key":"\ud83d\ude00 \\ud83d \ufffd"}`), &key))
	require.Equal(t, "😀 \\ud83d \ufffd", *key.Text)
}

func TestDurationsCarryAUnit(t *testing.T) {
	for text, want := range map[string]time.Duration{
		"30s": 30 * time.Second, "7d": 168 * time.Hour, "1.5d": 36 * time.Hour,
		"1d12h30m": 36*time.Hour + 30*time.Minute, "250ms": 250 * time.Millisecond, "none": NoExpiry,
	} {
		got, err := ParseTTL(text)
		require.NoError(t, err)
		require.Equal(t, want, got)
		again, err := ParseTTL(FormatTTL(got))
		require.NoError(t, err)
		require.Equal(t, want, again)
	}
	for _, text := range []string{"", "30", "0", "0s", "-5s", "1d-5s", "d", "7days", "1w", "200000d", "1e9d", "5 s"} {
		_, err := ParseTTL(text)
		require.Error(t, err, text)
	}
}
